"""`predict` on single specimens: distances, counts of features and absent columns."""

import re

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from helpers import (
    IRIS,
    force_block_size,
    get_shared_path,
    get_warning_codes,
    make_blobs,
    parse_suggested_flags,
    raises_code,
    run_failing,
    run_fisher,
    write_file,
)
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.spatial.distance import mahalanobis

import fisher_cli


def make_mixed_rows(rows=300):
    frame = make_blobs(rows)
    return frame.assign(site=np.where(frame.x1 + np.sin(frame.index) > 0, "north", "south"))


def parse_expected_accuracies(caplog):
    pattern = r"about (\d+)%.*?, against (\d+)%"
    return [int(text) / 100 for text in re.search(pattern, caplog.text).groups()]


@pytest.mark.parametrize("quadratic", [False, True])
@pytest.mark.parametrize("missing_names", [[], ["sepal_width", "petal_length"]])
def test_distances_and_typicalities_equal_those_of_scipy(quadratic, missing_names):
    iris = pd.read_csv(IRIS)
    model = fisher_cli.fit(iris, quadratic=quadratic)
    rows = iris[::25].assign(**dict.fromkeys(missing_names, np.nan))
    actual = model.predict(rows, distances=True, typicality=True, missing="fill")
    groups = dict(list(iris.drop(columns=missing_names).set_index("species").groupby("species")))
    for name, group in groups.items():
        covariance = group.cov() if quadratic else sum(each.cov() for each in groups.values()) / 3
        precision = np.linalg.inv(covariance)
        x = rows[group.columns].to_numpy()
        expected = np.array([mahalanobis(row, group.mean(), precision) ** 2 for row in x])
        assert_allclose(actual[f"d2_{name}"], expected)
        dof, p = (49 if quadratic else 147), x.shape[1]
        f_ratios = expected * 50 / 51 * (dof - p + 1) / (dof * p)
        assert_allclose(actual[f"typicality_{name}"], stats.f.sf(f_ratios, p, dof - p + 1))
    for _, row in actual.iterrows():
        assert row.typicality == pytest.approx(row[f"typicality_{row.predicted}"])


def test_distances_with_few_rows_use_held_out_typicality():
    frame = make_blobs(40, 30, separation=2)
    actual = fisher_cli.fit(frame[:30]).predict(frame[30:], distances=True, typicality=True)
    nearest = actual.filter(regex="^d2_").idxmin(axis=1).str.removeprefix("d2_")
    assert (nearest == frame.label[30:]).all()
    assert all(row.typicality == row[f"typicality_{row.predicted}"] for _, row in actual.iterrows())


@pytest.mark.parametrize(("feature_count", "options"), [(3, {"kernel": True}), (300, {})])
def test_distances_without_a_covariance_are_an_error(feature_count, options):
    frame = make_blobs(60, feature_count)
    with raises_code("typicality-unavailable") as raised:
        fisher_cli.fit(frame, **options).predict(frame, distances=True)
    assert "distances=True needs" in str(raised.value)


def test_features_used_is_an_integer_in_every_format():
    frame = make_mixed_rows()
    model = fisher_cli.fit(frame)
    rows = frame[:4].drop(columns="label")
    rows.loc[0, ["x0", "x1"]] = None
    rows.loc[1, "site"] = "unseen"
    rows.loc[2] = None
    path = write_file("rows.csv", rows.assign(id=list("abcd")))
    expected = [3, 4, None, 5]
    assert "features_used" not in model.predict(frame)
    column = model.predict(path, missing="fill", reasons=1)["features_used"]
    assert column.equals(pd.Series(expected, dtype="Int64"))
    for suffix in ("csv", "parquet", "xlsx"):
        fisher_cli.predict(model, path, f"out.{suffix}", missing="fill", only=True, digits=1)
    assert pd.read_csv("out.csv", dtype=str).features_used.dropna().tolist() == ["3", "4", "5"]
    column = pq.read_table("out.parquet")["features_used"]
    assert (column.type, column.to_pylist()) == ("int64", expected)
    cells = openpyxl.load_workbook("out.xlsx").active["C"]
    assert [cell.value for cell in cells] == ["features_used", *expected]


def test_warnings_name_the_sparsest_patterns_whatever_the_blocks(caplog):
    frame = make_blobs(400, 6)
    model = fisher_cli.fit(frame)
    for row, count in [(5, 1), (100, 2), (200, 5), (250, 5), (300, 3), (390, 4)]:
        frame.iloc[row, :count] = None
    path = write_file("rows.csv", frame)
    with force_block_size(2000):
        model.predict(path, missing="fill")
    matches = re.findall(r"line (\d+) has (\d) of the 6", caplog.text)
    assert matches == [("202", "1"), ("392", "2"), ("302", "3")]


@pytest.mark.parametrize("options", [{}, {"pca": 1}, {"shrinkage": 1}, {"cost": "c0:c1=30"}])
@pytest.mark.parametrize("observed_count", [1, 3, 8])
def test_expected_accuracy_is_that_on_new_rows(observed_count, options, caplog):
    frame = make_blobs(22_000, 10, 4, separation=0.6)
    model = fisher_cli.fit(frame[:2000], **options)
    new_rows = frame[2000:]
    absent = list(frame.columns[observed_count:-1])
    predicted = model.predict(new_rows.drop(columns=absent), absent=absent).predicted
    actual = [
        (each == new_rows.label).mean() for each in (predicted, model.predict(new_rows).predicted)
    ]
    assert_allclose(parse_expected_accuracies(caplog), actual, atol=0.04)


def test_expected_accuracy_of_a_fragmentary_skull_is_that_of_cross_validation(caplog):
    crania = pd.read_csv(get_shared_path("data/crania.csv")).drop(columns=["ID", "Sex"])
    fisher_cli.fit(crania, "Population").predict(crania[["GOL", "XCB"]][:1], absent="*")
    expected = [
        fisher_cli.evaluate(crania, "Population", columns=columns, loo=True)["accuracy"]
        for columns in ("GOL,XCB", "*")
    ]
    assert_allclose(parse_expected_accuracies(caplog), expected, atol=0.04)


def test_uninformative_column_of_imbalanced_classes_has_a_balanced_accuracy_of_half(caplog):
    frame = make_blobs(2000, 1, 10, separation=0).replace(
        {"label": r"c[1-9]"}, "common", regex=True
    )
    frame["signal"] = np.sin(frame.index) + 4 * (frame.label == "c0")
    fisher_cli.fit(frame, trust="*").predict(frame[["x0"]], absent="signal")
    assert "about 90% (balanced accuracy 50%), against 100%" in caplog.text


def test_a_model_with_costs_reports_the_recall_of_each_class(caplog):
    frame = make_blobs(4000, 1, 2, separation=0)
    frame["signal"] = np.sin(frame.index) + 8 * (frame.label == "c0")
    model = fisher_cli.fit(frame, trust="*", cost={("c0", "c1"): 5})
    model.predict(frame[["x0"]], absent="signal")
    # Without information, the class whose errors cost more is always predicted.
    assert "about 50% (recall 100% of 'c0' and 0% of 'c1'), against 100%" in caplog.text


def test_model_with_no_covariance_says_that_it_has_no_expected_accuracy(caplog):
    frame = make_blobs(30, 300)
    fisher_cli.fit(frame).predict(frame[:1].drop(columns="x7"), absent="x7")
    assert "sparse-rows" in get_warning_codes(caplog)
    assert "cannot estimate the accuracy" in caplog.text


@pytest.mark.parametrize("names", [["x0"], ["site"], ["x0", "x1", "x2", "x3"], ["x2", "site"]])
def test_absent_columns_equal_empty_ones_and_a_model_without_them(names):
    frame = make_mixed_rows()
    model = fisher_cli.fit(frame)
    rows = frame.drop(columns=names)
    path = write_file("rows.csv", rows)
    actual = model.predict(path, absent=names, probabilities=True)
    empty = frame.assign(**dict.fromkeys(names))
    assert_frame_equal(actual, model.predict(empty, missing="fill", probabilities=True))
    expected = fisher_cli.fit(rows, "label").predict(rows, probabilities=True)
    assert_frame_equal(actual.drop(columns="features_used"), expected)
    assert_frame_equal(model.project(rows, absent=names), model.project(empty, missing="fill"))
    scores = fisher_cli.evaluate(path, model=model, absent=names)
    assert scores["accuracy"] == pytest.approx((expected.predicted == frame.label).mean())
    fisher_cli.predict(model, path, "out.parquet", absent=names)
    assert list(pd.read_parquet("out.parquet"))[: len(rows.columns)] == list(rows)


def test_absent_text_column_is_not_the_level_for_missing_values():
    frame = make_mixed_rows(600)
    frame.loc[(frame.label == "c0") & (frame.index % 4 > 0), "site"] = None
    model = fisher_cli.fit(frame, missing="fill")
    rows = frame.drop(columns="site")
    expected = fisher_cli.fit(rows).predict(rows).confidence
    assert_allclose(model.predict(rows, absent="site").confidence, expected)


def test_column_named_in_absent_is_used_if_the_input_has_it():
    model = fisher_cli.fit(IRIS)
    actual = model.predict(IRIS, absent="petal*")
    assert (actual.pop("features_used") == 4).all()
    assert_frame_equal(actual, model.predict(IRIS))


def test_missing_column_stops_a_model_that_imputes_and_the_error_names_the_flag():
    run_fisher("fit", IRIS, "--missing", "fill", "-o", "model.json")
    renamed = pd.read_csv(IRIS).rename(columns={"petal_width": "petal_wdth"})
    command = ["predict", "model.json", write_file("rows.csv", renamed)]
    assert "Did you mean 'petal_wdth'" in run_failing(*command, "--absent", "sepal*")
    flags = parse_suggested_flags(run_failing(*command))
    assert flags == ["--absent", "petal_width"]
    assert {row["features_used"] for row in run_fisher(*command, *flags).rows} == {"3"}


def test_invalid_uses_of_absent_are_errors():
    frame = make_blobs()
    model = fisher_cli.fit(frame)
    with raises_code("unknown-column"):
        model.predict(frame, absent="x9")
    with raises_code("unknown-column"):
        model.predict(frame[["label"]].assign(other=1), absent="*")
    with raises_code("conflicting-options"):
        model.predict(frame, absent="x0", missing="skip")
    with raises_code("conflicting-options"):
        fisher_cli.fit(frame, preprocess="snv").predict(frame, absent="x0")
    with raises_code("missing-option"):
        fisher_cli.evaluate(frame, absent="x0")


def test_new_columns_are_not_features_of_a_later_model():
    run_fisher("fit", IRIS, "-o", "model.json")
    rows = run_fisher("predict", "model.json", IRIS, "--distances", "--missing", "fill").data
    model = run_fisher("fit", "-l", "species", "-C", "predicted,confidence", stdin=rows, status=1)
    assert "'d2_setosa'" in model.errors
