"""The public functions, `Model` and `Scores`."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    IRIS,
    ROOT,
    dump_model_json,
    make_blobs,
    predict_probabilities,
    raises_code,
    save_moments,
    write_file,
)
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from PIL import Image

import fisher_cli


@pytest.mark.parametrize(
    "options", [{}, {"quadratic": True, "pca": 3}, {"stepwise": True, "cost": "c0:c1=2"}]
)
def test_a_saved_model_loads_exactly(options):
    frame = make_blobs(classes=2).assign(site=["a", "b", "c"] * 30)
    model = fisher_cli.fit(frame, **options)
    model.save("first.json")
    fisher_cli.load("first.json").save("second.json.gz")
    loaded = fisher_cli.load("second.json.gz")
    assert_array_equal(predict_probabilities(loaded, frame), predict_probabilities(model, frame))
    assert loaded.explain("json") == model.explain("json")


def test_scoring_keeps_the_index_and_does_not_modify_the_dataframe():
    frame = make_blobs().set_axis([f"row{n}" for n in range(90)])
    frame.iloc[3, 0] = np.nan
    original = frame.copy()
    model = fisher_cli.fit(frame)
    predicted, projected = model.predict(frame), model.project(frame, components=1)
    assert (list(predicted), list(projected)) == (["predicted", "confidence"], ["LD1"])
    assert predicted.index.equals(frame.index) and projected.index.equals(frame.index)
    assert list(predicted.index[predicted["predicted"].isna()]) == ["row3"]
    assert frame.equals(original)
    assert model.predict(frame.iloc[:0]).shape == (0, 2)


def test_pandas_dtypes_determine_the_features():
    frame = make_blobs(classes=2).assign(
        count=pd.array([1, 5, None] + [1, 2, 4] * 29, "Int64"),
        flag=[True, False, False] * 30,
        kind=pd.Categorical(["u", "v"] * 45),
        grade=pd.Categorical([1, 1, 1, 5, 5] * 18),
        when=pd.date_range("2024-01-01", periods=90),
        numerals=["1.5", "2"] * 45,
        label=[1.0, 2.0, np.nan] + [1.0, 2.0, 2.0] * 29,
    )
    model = fisher_cli.fit(frame.rename(columns={"x0": 0}))
    assert model.classes == [1.0, 2.0]
    assert model.features == [
        "0",
        "x1",
        "x2",
        "x3",
        "count",
        "flag=True",
        "kind=v",
        "grade=5",
        "numerals",
    ]


def test_unknown_keyword_and_array_data_raise_type_error():
    with raises_code("unknown-keyword", TypeError) as raised:
        fisher_cli.fit(IRIS, shrink=1)
    assert "fit() has no keyword 'shrink'. Did you mean 'shrinkage'?" in str(raised.value)
    with raises_code("invalid-data-type", TypeError):
        fisher_cli.fit(np.eye(3))


def test_infinity_error_names_the_row_and_the_column():
    frame = make_blobs()
    frame.loc[70, "x1"] = np.inf
    with pytest.raises(fisher_cli.DataError, match="row 70, column 'x1'"):
        fisher_cli.fit(frame)


@pytest.mark.parametrize("name", ["linear.json", "quadratic.json", "moments.json"])
def test_files_of_format_version_1_load(name):
    """These files are never regenerated. The probabilities are computed from the rows."""
    path = ROOT / "tests" / "version_1" / name
    model = fisher_cli.fit(path) if name == "moments.json" else fisher_cli.load(path)
    rows = path.with_name("rows.csv")
    options = {"linear.json": {"stepwise": True}, "quadratic.json": {"quadratic": True, "pca": 3}}
    assert predict_probabilities(model, rows) == pytest.approx(
        predict_probabilities(
            fisher_cli.fit(rows, calibration="none", **options.get(name, {})), rows
        ),
        abs=1e-9,
    )
    assert "Centroids" in model.explain(full=True)


def test_moments_of_version_1_merge_with_new_ones():
    directory = ROOT / "tests" / "version_1"
    save_moments("new.json", directory / "rows.csv")
    merged = fisher_cli.fit([directory / "moments.json", "new.json"])
    assert merged.axes == pytest.approx(fisher_cli.fit([directory / "rows.csv"] * 2).axes, abs=1e-9)


def test_integer_valued_floats_match_between_dataframe_and_csv():
    frame = (
        make_blobs(classes=2, separation=9)
        .replace({"c0": 0.0, "c1": 1.0})
        .assign(site=[1.0, 2.0, 3.0] * 30)
    )
    frame.to_csv("data.csv", index=False)
    for train, test in [(frame, "data.csv"), ("data.csv", frame)]:
        model = fisher_cli.fit(train, categorical="site", positive=0.0)
        assert fisher_cli.evaluate(test, model=model)["accuracy"] == 1


def test_class_options_accept_series_dicts_and_strings():
    frame = make_blobs(91, classes=2)
    proportions = frame["label"].value_counts(normalize=True)
    model = fisher_cli.fit(frame, priors=proportions, cost={"c0:c1": np.int64(3)})
    assert model.threshold == pytest.approx(fisher_cli.fit(frame, cost="c0:c1=3").threshold)
    assert model.predict(frame, cutoff={"c0": 0.2}).equals(model.predict(frame, cutoff="c0=0.2"))
    for invalid_keywords in ({"priors": [0.5, 0.5]}, {"weights": np.ones(91)}):
        with raises_code("invalid-option-value", TypeError):
            fisher_cli.fit(frame, **invalid_keywords)


def test_dataframe_without_columns_is_rejected():
    with raises_code("no-columns", fisher_cli.DataError):
        fisher_cli.fit(pd.DataFrame(), "a")


def test_saved_figure_has_the_requested_size():
    frame = make_blobs()
    fisher_cli.fit(frame).plot(frame, "figure.tiff", ellipses=True, size="3.5x3in", dpi=100)
    with Image.open("figure.tiff") as image:
        assert image.size == (350, 300)


@pytest.mark.slow
def test_a_report_has_the_scores_of_evaluate():
    frame = make_blobs()
    fisher_cli.report(frame, "report.html", priors="equal")
    page = Path("report.html").read_text()
    scores = fisher_cli.evaluate(frame, priors="equal")
    assert f"the accuracy is {scores['accuracy']:.1%}" in page
    assert "priors=" in page
    fisher_cli.report(frame, "check.md", model=fisher_cli.fit(frame))
    assert "These are the training rows" in Path("check.md").read_text()


@pytest.mark.slow
def test_a_plot_is_a_figure_that_keeps_its_style():
    frame = make_blobs().replace({"c0": "$a_$"})
    model, scores = fisher_cli.fit(frame), fisher_cli.evaluate(frame)
    for figure in (
        model.plot(frame, size=(3.5, 3), axes=(2, 1)),
        model.plot_weights(),
        scores.plot(),
    ):
        assert isinstance(figure, Figure) and figure._repr_png_().startswith(b"\x89PNG")
        figure.axes[0].set_title("Custom title")
        figure.savefig("figure.pdf")
        assert b"/Type3" not in Path("figure.pdf").read_bytes()


def test_model_tables_match_pandas_statistics():
    iris = pd.read_csv(IRIS)
    tables, groups = fisher_cli.fit(iris).tables(), iris.groupby("species")
    pd.testing.assert_frame_equal(tables["group_means"], groups.mean(), check_names=False)
    pd.testing.assert_frame_equal(tables["group_sds"], groups.std(), check_names=False)
    scores = iris.iloc[:, :4].assign(**{"(constant)": 1}) @ tables["raw_coefficients"]
    assert scores.groupby(iris.species).mean().to_numpy() == pytest.approx(tables["centroids"])
    assert tables["eigenvalues"].eigenvalues.tolist() == pytest.approx([32.1919, 0.2854], abs=1e-4)
    assert "shrunk" in fisher_cli.fit(iris, shrinkage=0.5).tables()["eigenvalues"].attrs["note"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"kernel": True}, {"quadratic": True}, {"stepwise": True}, {"cutoff": ("c0", 0.3)}]
)
def test_every_kind_of_model_renders_as_escaped_html(options):
    frame = make_blobs(classes=2).rename(columns={"x0": "<b>"})
    model = fisher_cli.fit(frame, **options)
    scores = fisher_cli.evaluate(frame, repeats=2, **options)
    assert "&lt;b&gt;" in model._repr_html_() and "<b>" not in model._repr_html_()
    assert f"{scores['accuracy']:.1%}" in scores._repr_html_()
    assert model.tables()["counts"].rows.tolist() == [45, 45]
    assert scores.tables()["repeats"].accuracy.mean() == pytest.approx(scores["accuracy"])


def test_held_out_predictions_align_with_the_dataframe_index():
    frame = make_blobs().set_axis(range(100, 190))
    scores = fisher_cli.evaluate(frame, predictions=True, prefix="cv_")
    confusion = pd.crosstab(frame.label, scores.predictions.cv_predicted)
    assert confusion.to_numpy().tolist() == scores["confusion"]
    fisher_cli.evaluate(frame, predictions="held.csv")
    assert pd.read_csv("held.csv").predicted.tolist() == scores.predictions.cv_predicted.tolist()
    assert pickle.loads(pickle.dumps(scores)) == json.loads(json.dumps(scores))


def test_a_failed_gate_writes_nothing():
    with pytest.raises(fisher_cli.GateError, match="accuracy is"):
        fisher_cli.evaluate(IRIS, min={"accuracy": 0.999}, predictions="held.csv")
    assert not Path("held.csv").exists()


def test_keep_and_prefix_determine_the_output_columns():
    frame = make_blobs().assign(id=range(90), when=pd.date_range("2024-01-01", periods=90))
    model = fisher_cli.fit(frame)
    actual = model.predict(frame, keep=["id", "when"], prefix="new_", reasons=1)
    assert list(actual) == ["id", "when", "new_predicted", "new_confidence", "new_reason_1"]
    assert actual[["id", "when"]].equals(frame[["id", "when"]])
    projected = model.project(write_file("rows.csv", frame), keep="id")
    assert projected.id.tolist() == list(map(str, range(90)))


@pytest.mark.parametrize("options", [{}, {"pca": 2, "positive": "c0"}, {"shrinkage": 0.3}])
def test_quadratic_model_has_no_linear_rule_but_projects(options):
    frame = make_blobs(classes=2)
    model = fisher_cli.fit(frame, quadratic=True, **options)
    assert model.w is model.threshold is None
    assert not {"w", "threshold"} & dump_model_json(model).keys()
    expected = frame.iloc[:, :4] @ fisher_cli.fit(frame, **options).w
    np.testing.assert_allclose(fisher_cli.load("saved.json").project(frame).projection, expected)


def test_scores_of_a_path_have_tables_but_no_predictions():
    scores = fisher_cli.evaluate(IRIS, loo=True)
    confusion = scores.tables()["confusion"]
    assert confusion.index.tolist() == ["setosa", "versicolor", "virginica"]
    assert confusion.to_numpy().tolist() == [[50, 0, 0], [0, 48, 2], [0, 1, 49]]  # as in MASS::lda
    with raises_code("missing-option") as raised:
        _ = scores.predictions
    assert "predictions=True" in str(raised.value)


def test_plot_function_accepts_a_model_path():
    fisher_cli.fit(IRIS).save("model.json")
    assert isinstance(fisher_cli.plot(Path("model.json"), IRIS, "figure.svg"), Figure)
    assert "<svg" in Path("figure.svg").read_text()


@pytest.mark.slow
def test_report_records_the_call_without_the_rows():
    frame = make_blobs()
    fisher_cli.report([frame, Path(write_file("rows.csv", frame))], "report.md", folds=2)
    text = Path("report.md").read_text().replace("\\", "")
    assert "fisher_cli.report([frame, 'rows.csv'], 'report.md', folds=2)" in text


@pytest.mark.slow
def test_a_small_job_loads_no_library_that_it_does_not_use():
    code = (
        f"import sys, fisher_cli; fisher_cli.check(fisher_cli.fit({IRIS!r}), {IRIS!r}); "
        "print({'matplotlib', 'pandas', 'scipy'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
