"""`--missing fill`: the marginal model in prediction, and EM in fitting."""

from collections import Counter
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers import (
    IRIS,
    dump_model_json,
    fit_to_json,
    get_shared_path,
    get_warning_codes,
    make_blobs,
    make_noise,
    predict_probabilities,
)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fisher_cli
from fisher_cli.stats import em
from fisher_cli.stats.conditional import iter_conditional_distributions
from fisher_cli.stats.moments import Moments
from fisher_cli.stats.pooled import PooledCovariance


def mask_values(frame, proportion, seed=0, label="label"):
    """Return `frame` with a random `proportion` of its feature values missing."""
    is_missing = np.random.default_rng(seed).random(frame.shape) < proportion
    return frame.mask(is_missing & (frame.columns != label))


@pytest.mark.slow
@given(
    st.integers(2, 4),
    st.sets(st.sampled_from(["x0", "x1", "x2", "site"]), min_size=1, max_size=3),
    st.sampled_from([{}, {"priors": "equal"}, {"shrinkage": 0.3}, {"quadratic": True}]),
)
def test_a_missing_value_gives_the_predictions_of_the_model_without_its_column(
    class_count, missing_columns, options
):
    rows = make_blobs(150, 3, class_count).assign(site=list("aabbc") * 30)
    rows["x1"] = 1e6 + 1e3 * rows["x1"]
    new = rows.assign(**dict.fromkeys(missing_columns, np.nan))
    outputs = {"probabilities": True, "typicality": True}
    options = options | {"calibration": "none"}
    actual = fisher_cli.fit(rows, **options).predict(new, missing="fill", **outputs)
    expected = fisher_cli.fit(rows, exclude=missing_columns, **options).predict(rows, **outputs)
    assert (actual.pop("features_used") == 4 - len(missing_columns)).all()
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("options", [{"threshold": "midpoint"}, {"cost": {("c0", "c1"): 4}}])
def test_the_projection_of_an_incomplete_row_determines_its_class(options):
    rows = make_blobs(200, 4, 2, separation=0.5).iloc[30:]
    model = fisher_cli.fit(rows, missing="fill", **options)
    new = rows.assign(x2=np.nan)
    expected = fisher_cli.fit(rows, exclude="x2", **options).predict(rows)["predicted"]
    assert model.predict(new)["predicted"].equals(expected)
    assert (model.project(new)["projection"] > model.threshold).equals(expected == "c1")


def test_a_missing_value_in_a_collinear_column_changes_no_probability():
    rows = make_blobs(120, 3).eval("total = x0 + x1\ncopy = 2 * x2")
    model = fisher_cli.fit(rows, missing="fill")
    for column in ("total", "x0", "copy"):
        actual = predict_probabilities(model, rows.assign(**{column: np.nan}))
        assert_allclose(actual, predict_probabilities(model, rows), atol=1e-4)


@pytest.mark.parametrize("missing_count", [1, 2, 6, 7, 11])
def test_any_number_of_missing_values_gives_the_conditional_normal(missing_count):
    random = np.random.default_rng(missing_count)
    x = random.normal(size=(60, 12)) @ random.normal(size=(12, 12)) * np.logspace(-3, 3, 12)
    moments = Moments.from_rows(x, np.zeros(60, int), 1, None, by_class=False)
    covariance = np.cov(x.T)
    deviations = x - x.mean(axis=0)
    is_missing = random.permuted(np.tile(np.arange(12) < missing_count, (60, 1)), axis=1)
    observed = np.where(is_missing, np.nan, deviations)
    (conditional,) = iter_conditional_distributions(
        PooledCovariance.from_moments(moments, 0).covariance, observed
    )
    for row, m in enumerate(is_missing):
        slopes = np.linalg.solve(covariance[~m][:, ~m], covariance[~m][:, m])
        assert_allclose(conditional.means[:, row], deviations[row, ~m] @ slopes, rtol=1e-6)
        expected = covariance[m][:, m] - covariance[m][:, ~m] @ slopes
        assert_allclose(conditional.covariances[:, :, row], expected, rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("is_collinear", [False, True])
def test_em_converges_to_the_same_moments_with_and_without_a_warm_start(is_collinear):
    rows = mask_values(make_blobs(9000, 4, 2).eval("x1 = x1 + 2 * x0"), 0.15)
    if is_collinear:  # x3 equals x2 in the complete rows only
        rows["x3"] = rows["x3"].mask(rows.notna().all(axis=1), rows["x2"])
    actual = fit_to_json(rows, missing="fill")
    with mock.patch.object(em, "_WARM_START_FACTOR", np.inf):
        expected = fit_to_json(rows, missing="fill")
    assert (
        actual["means"] == expected["means"]
    ) == is_collinear  # singular rows disable the warm start
    assert_allclose(actual["means"], expected["means"], atol=2e-4)
    assert_allclose(actual["within_scatter"], expected["within_scatter"], atol=4e-4 * len(rows))


def test_unrepresentative_complete_rows_do_not_bias_em():
    random = np.random.default_rng(0)
    n = 12_000
    label = np.arange(n) % 2
    row_index = np.arange(n)
    score, age = random.normal(size=(2, n))
    debt = np.where(row_index < 3000, 0.01 * (row_index == 0), random.gamma(4, 250, n))
    rows = pd.DataFrame({"debt": debt, "score": score + 2 * label, "age": age, "label": label})
    rows.loc[3000:10_999, "score"] = rows.loc[11_000:, "age"] = np.nan
    model = fit_to_json(rows, missing="fill")
    assert_allclose(np.array(model["means"])[:, 1], [0, 2], atol=0.1)
    assert_allclose(model["within_scatter"][1][1] / n, 1, atol=0.1)


@pytest.mark.slow
def test_variances_are_recovered_when_most_values_are_missing():
    rows = make_blobs(800, 20, 3)
    actual = fit_to_json(mask_values(rows, 0.7), missing="fill")
    expected = fit_to_json(rows)
    variances = [np.diagonal(model["within_scatter"]) for model in (actual, expected)]
    assert_allclose(*variances, rtol=0.5)


def test_em_warns_at_the_iteration_limit(caplog):
    rows = mask_values(make_blobs(300, 4, 2), 0.3)
    with mock.patch.object(em, "_MAX_ITERATIONS", 2):
        fit_to_json(rows, missing="fill")
    assert "imputation-not-converged" in get_warning_codes(caplog)


def test_em_converges_with_a_column_that_determines_the_class(caplog):
    rows = make_blobs(3000, 2, 6)
    rows["x0"] = pd.factorize(rows["label"])[0].astype(float)
    assert fit_to_json(mask_values(rows, 0.3), missing="fill")["within_scatter"][0][0] < 1e-12
    assert "imputation-not-converged" not in get_warning_codes(caplog)


@pytest.mark.parametrize(
    ("row_count", "observed_proportion"), [(300, 0.6), (12_000, 0.6), (6000, 0.1)]
)
def test_em_equals_the_closed_form_for_one_incomplete_column(row_count, observed_proportion):
    """Anderson (1957): regress the column on the others and the class, in the complete rows."""
    rows = make_blobs(row_count, 3, 3).eval("x2 = x2 + x0")
    rows.loc[rows.groupby("label")["x0"].rank(pct=True) > observed_proportion, "x2"] = np.nan
    model = fit_to_json(rows, missing="fill")
    is_observed = rows["x2"].notna()
    design = np.column_stack([pd.get_dummies(rows["label"]), rows[["x0", "x1"]]]).astype(float)
    slopes, (squares,), *_ = np.linalg.lstsq(design[is_observed], rows["x2"][is_observed])
    expected = rows.assign(x2=design @ slopes).groupby("label")
    assert_allclose(model["means"], expected.mean(), atol=1e-3)
    deviations = (expected.obj.drop(columns="label") - expected.transform("mean")).to_numpy()
    scatter = deviations.T @ deviations + np.diag([0, 0, len(rows) * squares / is_observed.sum()])
    assert_allclose(model["within_scatter"], scatter, rtol=1e-3)


def test_integer_weights_equal_duplicate_rows():
    rows = mask_values(make_blobs(90, 3), 0.15).assign(n=[1, 2, 3] * 30)
    duplicated = rows.loc[rows.index.repeat(rows["n"])].drop(columns="n")
    actual = fit_to_json(rows, missing="fill", weights="n")
    expected = fit_to_json(duplicated, missing="fill")
    assert_allclose(actual["axes"], expected["axes"], rtol=1e-9)


def test_imputation_does_not_change_the_model_of_complete_rows():
    rows = make_blobs().assign(site=["a", "b"] * 45)
    assert fit_to_json(rows, missing="fill") == fit_to_json(rows) | {"missing": "fill"}


def test_a_constant_column_stays_constant_and_a_sparse_column_separates_no_classes():
    rows = mask_values(make_noise(200).assign(constant=0.1), 0.2)
    rows["rare"] = pd.Series([1.5, 2.5], rows.drop_duplicates("label").index)
    model = fit_to_json(rows, missing="fill")
    assert model["w"][3] == 0
    assert model["separating"] == []
    assert model["within_sd"][4] > 0.25


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(200, 12), (40, 60)])
def test_imputation_does_not_leak_held_out_labels(shape):
    tables = (mask_values(make_noise(*shape, seed), 0.5, seed) for seed in range(1_600 // shape[0]))
    scores = pd.DataFrame(fisher_cli.evaluate(rows, missing="fill", folds=4) for rows in tables)
    assert scores["accuracy"].mean() < 0.56
    assert scores["log_loss"].mean() > 0.68


@pytest.mark.slow
def test_leave_one_out_equals_fitting_without_each_row():
    rows = mask_values(make_blobs(30, 3), 0.15)
    options = {"missing": "fill", "priors": "equal"}
    options["calibration"] = "none"
    log_probabilities = []
    for i, label in rows["label"].items():
        model = fisher_cli.fit(rows.drop(i), **options)
        log_probabilities.append(
            np.log(model.predict(rows.loc[[i]], probabilities=True)[f"p_{label}"][i])
        )
    assert_allclose(
        fisher_cli.evaluate(rows, loo=True, **options)["log_loss"], -np.mean(log_probabilities)
    )


def test_wide_data_is_imputed_with_column_means():
    rows = mask_values(make_blobs(30, 250, 2), 0.05)
    imputed = rows.fillna(rows.mean(numeric_only=True))
    model = fisher_cli.fit(rows, missing="fill")
    expected = fisher_cli.fit(imputed)
    assert_allclose(model.w, expected.w, rtol=1e-8)
    assert_allclose(model.project(rows), expected.project(imputed), atol=1e-8)
    assert model.predict(rows, typicality=True).notna().all(axis=None)


def test_a_missing_value_in_a_text_column_is_a_level():
    rows = make_blobs(90, 2).assign(site=["a", None, "b"] * 30)
    model = fisher_cli.fit(rows, missing="fill")
    imputed = rows.fillna("z")
    assert dump_model_json(model)["features"] == ["x0", "x1", "site=b", "site=(missing)"]
    assert_allclose(
        predict_probabilities(model, rows), predict_probabilities(fisher_cli.fit(imputed), imputed)
    )
    reduced_model = fisher_cli.fit(rows, exclude="site")
    assert_allclose(
        predict_probabilities(model, rows.assign(site="new")),
        predict_probabilities(reduced_model, rows),
    )


def test_a_class_with_no_complete_row_is_kept():
    rows = make_blobs(120, 3, separation=6)
    for j in range(3):
        rows.loc[(rows["label"] == "c1") & (rows.index % 3 == j), f"x{j}"] = np.nan
    rows.loc[0:9, "label"] = rows["label"].str.upper()
    options = {"missing": "fill", "ignore_case": True}
    assert fit_to_json(rows, **options)["counts"] == [40, 40, 40]
    assert fisher_cli.evaluate(rows, **options)["per_class"]["c1"]["recall"] > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(("name", "label"), [("wine", "cultivar"), ("penguins", "species")])
def test_ten_percent_missing_values_barely_reduce_accuracy(name, label):
    rows = pd.read_csv(get_shared_path(f"data/{name}.csv"))
    complete_scores = fisher_cli.evaluate(rows, label, missing="fill")
    for seed in range(3):
        scores = fisher_cli.evaluate(mask_values(rows, 0.1, seed, label), label, missing="fill")
        assert scores["rows"] == len(rows)
        assert not any(scores["unscored"])
        assert scores["accuracy"] > complete_scores["accuracy"] - 0.05


def test_a_missing_level_with_one_training_row_is_marginalized():
    rows = make_blobs(200, 2, 2).assign(site=["a", "b"] * 100)
    model = fisher_cli.fit(rows.assign(site=rows["site"].mask(rows.index == 3)), missing="fill")
    model.save("model.json")
    actual = predict_probabilities(fisher_cli.load("model.json"), rows.assign(site=None))
    assert_allclose(actual, predict_probabilities(fisher_cli.fit(rows, exclude="site"), rows))


@pytest.mark.slow
def test_a_sparse_training_column_barely_reduces_accuracy_on_complete_rows():
    rows = pd.read_csv(IRIS)
    scores = []
    for random in map(np.random.default_rng, range(20)):
        full = rows.assign(extra=random.normal(size=150))
        sparse = rows.assign(extra=full["extra"].sample(10, random_state=random))
        model = fisher_cli.fit(sparse, "species", missing="fill")
        scores.append(fisher_cli.evaluate(full, model=model)["accuracy"])
    assert min(scores) > 0.9


@pytest.mark.parametrize("proportion", [0.1, 0.35])
@pytest.mark.parametrize("held_out_shift", [0, 0.05])
def test_a_warm_start_from_all_rows_reaches_the_estimate_of_the_subset(proportion, held_out_shift):
    random = np.random.default_rng(0)
    labels = np.arange(60_000) % 2
    x = random.normal(size=(len(labels), 4)) @ random.normal(size=(4, 4)) + labels[:, None]
    x[:6_000] += held_out_shift
    x[random.random(x.shape) < proportion] = np.nan
    pass_counts = Counter()

    def split_rows(name, rows):
        subset, classes = x[rows], labels[rows]
        is_complete = ~np.isnan(subset).any(axis=1)

        def reduce_rows(statistic):
            pass_counts[name] += 1
            return statistic(subset[~is_complete], classes[~is_complete], None)

        complete = Moments.from_rows(subset[is_complete], classes[is_complete], 2, None, False)
        return complete, reduce_rows

    full = em.estimate_moments_by_em(*split_rows("full", slice(None)))
    warm_start = full.estimate_without_rows(*split_rows("held out", slice(6_000)))
    actual = em.estimate_moments_by_em(*split_rows("warm", slice(6_000, None)), warm_start).moments
    em.estimate_moments_by_em(*split_rows("cold", slice(6_000, None)))
    with mock.patch.object(em, "_TOLERANCE", 1e-7):
        expected = em.estimate_moments_by_em(*split_rows("exact", slice(6_000, None))).moments

    std = expected.compute_total_std()
    if held_out_shift:  # any trace of the held-out rows would show
        assert abs((full.moments.means - expected.means) / std).max() > 2e-3
    else:
        assert pass_counts["warm"] < pass_counts["cold"]
    assert_allclose(actual.means / std, expected.means / std, rtol=0, atol=1e-4)
    difference = (actual.scatter.to_matrix() - expected.scatter.to_matrix()) / expected.dof
    assert abs(difference / np.outer(std, std)).max() < 1e-4
