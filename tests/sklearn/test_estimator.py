"""`FisherDiscriminant` follows scikit-learn's conventions, and predicts as the command does."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import IRIS, make_blobs, make_rings, run_fisher, write_file
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fisher_cli
from fisher_cli.io import table
from fisher_cli.sklearn import FisherDiscriminant

MODEL_OPTIONS = [
    {},
    {"shrinkage": "auto"},
    {"shrinkage": [0, 0.5]},
    {"quadratic": True},
    {"pooling": 0.5},
    {"pca": 2},
    {"stepwise": True},
    {"kernel": True},
    {"auto": True},
    {"missing": "fill"},
    {"threshold": "midpoint"},
]


def split_label(frame):
    return frame.drop(columns="label"), frame.label


def make_mixed_frame(classes=2, row_count=120):
    return make_blobs(row_count, classes=classes, separation=0.7).assign(
        site=["a", "b", "c"] * (row_count // 3), member=[True, False] * (row_count // 2)
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("options", MODEL_OPTIONS, ids=str)
def test_check_estimator_passes(options):
    results = check_estimator(FisherDiscriminant(**options))
    failed_or_skipped = {result["check_name"] for result in results if result["status"] != "passed"}
    assert failed_or_skipped <= {"check_array_api_input"}  # scikit-learn skips it by default


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [*MODEL_OPTIONS, {"cost": {("c0", "c1"): 4}}, {"recall": {"c0": 0.9}}, {"positive": "c0"}],
    ids=str,
)
def test_estimator_and_command_predict_alike_from_either_model_file(options):
    frame = make_mixed_frame().assign(w=np.arange(120) // 3 % 3)
    if "missing" in options:
        frame.loc[::7, "x1"], frame.loc[::5, "site"] = np.nan, None
    x, y = split_label(frame.drop(columns="w"))
    estimator = FisherDiscriminant(**options).fit(x, y, sample_weight=frame.w)
    estimator.save("estimator.json")
    model = fisher_cli.fit(write_file("rows.csv", frame), "label", weights="w", **options)
    model.save("api.json")
    for path in ("estimator.json", "api.json"):
        expected = run_fisher("predict", path, "rows.csv", "--probabilities").frame
        for candidate, rows in [(estimator, x), (FisherDiscriminant.load(path), frame)]:
            assert_array_equal(candidate.predict(rows), expected.predicted)
            assert_allclose(candidate.predict_proba(rows), expected[["p_c0", "p_c1"]], atol=1e-7)
            assert_array_equal(candidate.decision_function(rows) > 0, expected.predicted == "c1")
    cloned = clone(FisherDiscriminant.load("api.json"))
    if not (cloned.kernel or cloned.max_features):
        assert_allclose(
            cloned.fit(x, y, frame.w).decision_function(x), estimator.decision_function(x)
        )
    scores = run_fisher("project", "api.json", "rows.csv").frame[["LD1"]]
    assert_allclose(estimator.transform(x), scores, atol=1e-6)


@pytest.mark.parametrize("names", [["10", "9"], [3, 1, 2], [True, False]])
def test_attributes_match_linear_discriminant_analysis(names):
    x, y = split_label(make_blobs(91, classes=len(names)))
    x, y = x.to_numpy(), np.array(names)[y.str[1].astype(int)]
    actual = FisherDiscriminant().fit(x, y)
    expected = LinearDiscriminantAnalysis(solver="eigen").fit(x, y)
    for name in ("priors_", "means_", "explained_variance_ratio_"):
        assert_allclose(getattr(actual, name), getattr(expected, name))
    assert_array_equal(actual.classes_, expected.classes_)
    bias_correction = 91 / (91 - len(names))
    assert_allclose(actual.covariance_, expected.covariance_ * bias_correction)
    contrasts = [
        m.coef_ if len(names) == 2 else np.diff(m.coef_, axis=0) for m in (actual, expected)
    ]
    assert_allclose(contrasts[0] * bias_correction, contrasts[1])
    assert_allclose((x - actual.xbar_) @ actual.scalings_, actual.transform(x))
    actual.save("model.json")
    loaded = FisherDiscriminant.load("model.json")
    assert loaded.predict(x).tolist() == actual.predict(x).tolist()
    assert_allclose(loaded.predict_log_proba(x), np.log(actual.predict_proba(x)), atol=1e-12)


@pytest.mark.parametrize(
    ("classes", "options"),
    [(3, {"max_features": 2}), (2, {"cutoff": ("c0", 0.2)}), (2, {"positive": "c0", "pca": 2})],
)
def test_the_coefficients_give_the_decision_function(classes, options):
    x, y = split_label(make_blobs(classes=classes))
    model = FisherDiscriminant(**options).fit(x, y)
    assert_allclose((x @ model.coef_.T + model.intercept_).squeeze(), model.decision_function(x))
    assert not hasattr(FisherDiscriminant(quadratic=True).fit(x, y), "coef_")


@pytest.mark.parametrize(
    "options", [{}, {"quadratic": True, "calibration": "none"}, {"stepwise": True}]
)
def test_partial_fit_in_any_order_equals_fit(options):
    x, y = split_label(make_mixed_frame(3).sort_values(["label", "site"]))
    model = FisherDiscriminant(**options).partial_fit(x[:10], y[:10], classes=["c0", "c1", "c2"])
    with pytest.raises(ValueError, match="only one class"):
        model.predict(x)
    assert not model.partial_fit(x[10:70], y[10:70]).predict_proba(x)[:, 2].any()
    model = pickle.loads(pickle.dumps(model)).partial_fit(x[70:], y[70:])
    assert_allclose(
        model.predict_proba(x), FisherDiscriminant(**options).fit(x, y).predict_proba(x)
    )
    assert not hasattr(FisherDiscriminant(kernel=True), "partial_fit")


def test_estimator_works_in_grid_searches_and_pipelines():
    x, y = split_label(make_rings())
    pipeline = make_pipeline(StandardScaler(), FisherDiscriminant())
    search = GridSearchCV(pipeline, {"fisherdiscriminant__pooling": np.array([0.0, 1.0])}).fit(x, y)
    assert search.best_params_ == {"fisherdiscriminant__pooling": 0}
    iris = pd.read_csv(IRIS)
    x, y = iris.iloc[:, :4].set_axis(range(7, 157)), iris.species
    assert cross_val_score(FisherDiscriminant(), x, y).mean() == pytest.approx(0.98)
    scores = FisherDiscriminant(n_components=1).set_output(transform="pandas").fit_transform(x, y)
    assert list(scores) == ["LD1"] and scores.index.equals(x.index)


def test_every_column_is_used_without_validation_warnings(caplog):
    frame = make_blobs().round(1).assign(id=range(90), subject=["A", "a", "NA"] * 30)
    frame.loc[3, "x0"] = -999
    model = FisherDiscriminant().fit(*split_label(frame))
    assert model.features_ == ["x0", "x1", "x2", "x3", "id", "subject=NA", "subject=a"]
    assert not caplog.text


@pytest.mark.parametrize(
    ("change", "expected_text"),
    [
        ({"site": "z"}, "'site' has the level 'z'"),
        ({"x1": np.nan}, "NaN, in 'x1'"),
        ({"x1": "a"}, "'a'"),
    ],
)
def test_unscorable_rows_raise_value_error(change, expected_text):
    x, y = split_label(make_mixed_frame())
    with pytest.raises(ValueError, match=expected_text):
        FisherDiscriminant().fit(x, y).predict(x.assign(**change))


def test_groups_stay_in_one_fold():
    duplicates = make_blobs(30, 200, 2, separation=0).loc[np.repeat(range(30), 3)]
    x, y = split_label(duplicates)
    x = x + np.random.default_rng(0).normal(0, 0.1, x.shape)
    model = FisherDiscriminant().fit(x, y, groups=duplicates.index)
    assert model.predict_proba(x).max() < 0.9
    assert FisherDiscriminant().fit(x, y).predict_proba(x).max() > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    "convert", [np.asarray, np.float32, pd.DataFrame, lambda x: pd.DataFrame(x).astype({0: "f4"})]
)
def test_large_inputs_are_neither_changed_nor_copied(convert, monkeypatch):
    monkeypatch.setattr(table, "_BLOCK_CELLS", 10_000)
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 200_000)
    values = (random.normal(size=(len(y), 40)) + y[:, None] / 9).astype("f4").astype(float)
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(values, y).predict_proba(values)
    x = convert(values.copy())
    FisherDiscriminant().fit(x[:2000], y[:2000])  # so that what it imports is not counted
    tracemalloc.start()
    actual = FisherDiscriminant(jobs=2).fit(x, y).predict_proba(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 4
    assert_array_equal(x, values)
    assert_allclose(actual, expected, atol=1e-4)


def test_a_model_of_the_command_gets_the_classes_that_pandas_would_read():
    frame = make_blobs(separation=9).replace({"c0": 2, "c1": 10, "c2": 1}).astype({"label": int})
    run_fisher("fit", write_file("rows.csv", frame), "-o", "model.json")
    loaded = FisherDiscriminant.load("model.json")
    assert loaded.classes_.tolist() == [1, 2, 10] and loaded.score(frame, frame.label) == 1


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame])
def test_a_loaded_stepwise_model_takes_the_same_rows(convert):
    x, y = split_label(make_blobs())
    model = FisherDiscriminant(max_features=2).fit(x := convert(x), y := " " + y)
    model.save("model.json")
    assert_array_equal(FisherDiscriminant.load("model.json").predict(x), model.predict(x))


def test_partial_fit_accepts_equal_labels_of_another_dtype():
    x, y = split_label(make_blobs(classes=2))
    expected = FisherDiscriminant().fit(x, y).predict_proba(x)
    y = y == "c1"
    model = FisherDiscriminant().partial_fit(x[:40], y[:40], classes=[0, 1])
    assert_allclose(model.partial_fit(x[40:], y[40:] * 1.0).predict_proba(x), expected)


def test_failed_fit_resets_the_earlier_fit():
    x, y = split_label(make_blobs())
    model = FisherDiscriminant().fit(x, y)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(x.assign(x0=np.nan), y)
    assert model.partial_fit(x, y).model_.tables()["counts"].rows.tolist() == [30, 30, 30]


def test_a_polars_frame_is_read_as_pandas_would():
    x, y = split_label(make_mixed_frame().assign(wait=pd.to_timedelta(np.arange(120) % 7, "D")))
    x = x.assign(zip=pd.Categorical(["1", "2", "30", "4"] * 30))
    from_polars = FisherDiscriminant().fit(pl.from_pandas(x), y)
    from_pandas = FisherDiscriminant().fit(x, y)
    assert from_polars.features_ == from_pandas.features_
    assert_allclose(from_pandas.predict_proba(pl.from_pandas(x)), from_polars.predict_proba(x))


def test_loaded_estimator_has_the_features_and_the_class_means():
    x, y = split_label(make_blobs())
    FisherDiscriminant().fit(x, y).save("model.json")
    loaded = FisherDiscriminant.load("model.json")
    assert loaded.features_ == list(x.columns)
    assert loaded.model_.classes == ["c0", "c1", "c2"]
    assert_allclose(loaded.means_, x.groupby(y).mean())
