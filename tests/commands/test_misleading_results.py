"""Inputs that could give a misleading result: label leakage, and rows that a file would reveal."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    fit_to_json,
    make_blobs,
    make_noise,
    parse_suggested_flags,
    raises_code,
    run_failing,
    run_fisher,
    write_file,
)
from numpy.testing import assert_allclose
from samples.reports import PRIORS_ADVICE

import fisher_cli


@pytest.mark.parametrize("seed", range(5))
def test_rounding_error_in_derived_columns_is_not_perfect_separation(seed):
    frame = make_blobs(60, 3, 5, seed, separation=10)
    x = frame.iloc[:, :3] + 30
    derived = x.assign(mean=x.mean(axis=1), red=2 * x.x0 - x.x1 - x.x2, green=2 * x.x1 - x.x0)
    model = fit_to_json(derived.round(6).assign(label=frame.label))
    assert model["rank"] == 3
    assert model["separating"] == []
    assert_allclose(model["eigenvalues"], fit_to_json(frame)["eigenvalues"], rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "classes"), [("earlier", ["north", "south"]), ("y_pred", ["0", "1"])]
)
def test_column_of_earlier_predictions_is_an_error_unless_trusted(name, classes):
    frame = make_noise(60).replace({"label": dict(zip(["c0", "c1"], classes, strict=True))})
    frame[name] = frame.label.where(np.arange(60) % 5 > 0, classes[0])
    path = write_file("rows.csv", frame)
    assert parse_suggested_flags(run_failing("evaluate", path)) == ["--exclude", name]
    assert name in run_fisher("fit", path, "--trust", name).json["columns"]


def test_yes_or_no_feature_is_not_treated_as_earlier_predictions():
    frame = make_noise(60).replace({"label": {"c0": "no", "c1": "yes"}})
    frame["smoker"] = frame.label.where(np.arange(60) % 5 > 0, "no")
    assert "smoker" in fit_to_json(frame)["columns"]


@pytest.mark.slow
def test_evaluating_a_projection_warns_of_the_earlier_model_and_not_of_the_label():
    path = write_file("rows.csv", make_noise(40, 200))
    projections = run_fisher("project", "-", path, stdin=run_fisher("fit", path).data).data
    run = run_fisher("evaluate", "-c", "LD*", stdin=projections)
    assert "'LD1' comes from an earlier model's projection" in run.errors
    assert "invalid" in run.errors
    assert "Possible leakage" not in run.errors


@pytest.mark.slow
@pytest.mark.parametrize("row_index", [3, 5_990])
def test_na_is_a_missing_level_if_a_numeric_column_also_has_it(row_index):
    frame = make_blobs(6_000).assign(sex=["f", "m", "NA", "f", "m"] * 1_200).astype({"x0": object})
    # So far, `NA` is the reference level.
    assert "sex=f" in fit_to_json(frame.to_csv(index=False))["features"]
    frame.loc[row_index, "x0"] = "NA"
    content = frame.to_csv(index=False)
    model = fit_to_json(content)
    assert model["text_columns"][0]["levels"] == ["f", "m"]
    assert model["na"] == ["NA"]
    assert sum(model["counts"]) == 4_799
    assert "NA" in fit_to_json(content, na="")["text_columns"][0]["levels"]


@pytest.mark.parametrize("options", [{}, {"weights": "w"}])
@pytest.mark.parametrize("level", ["Asked twice", "zero"])
def test_level_with_one_row_does_not_change_the_scatter(level, options):
    frame = make_blobs(60, 2, 2).assign(note=["b", "c"] * 30, w=np.linspace(0.5, 3, 60))
    expected = fit_to_json(frame, **options)
    frame.loc[58, "note"] = level
    actual = fit_to_json(frame, **options)
    assert actual["features"] == expected["features"]
    assert_allclose(actual["within_scatter"], expected["within_scatter"])


@pytest.mark.parametrize("case", ["duplicate", "weight", "indicator"])
def test_level_with_one_distinct_row_gets_no_feature(case):
    frame = make_blobs(60, 2, 2).assign(note=["b", "c"] * 29 + ["b", "zero"], w=1)
    if case == "duplicate":
        frame = pd.concat([frame, frame[59:]], ignore_index=True)
    elif case == "weight":
        frame.loc[59, "w"] = 3
    else:
        frame = pd.get_dummies(frame, columns=["note"], prefix_sep="=", drop_first=True, dtype=int)
    assert fit_to_json(frame, weights="w")["features"] == ["x0", "x1", "note=c"]


def test_moments_rejects_a_column_of_names_that_fit_excludes():
    names = [f"Person {letter}" for letter in "ABCDEFGHIJ"]
    path = write_file("rows.csv", make_noise(10).assign(name=names))
    assert parse_suggested_flags(run_failing("moments", path)) == ["--exclude", "name"]
    assert "name" not in run_fisher("fit", path).json["columns"]


def test_moments_warns_that_a_level_with_one_row_reveals_it():
    path = write_file("rows.csv", make_noise(10).assign(note=["rare", *["usual"] * 9]))
    assert "reveals that row" in run_fisher("moments", path).errors


def test_outliers_in_a_wide_table_get_one_warning():
    frame = make_noise(40, 500)
    frame.iloc[:8, :8] += 500 * np.eye(8)
    errors = run_fisher("fit", "-q", write_file("rows.csv", frame)).errors
    assert errors.count("outlier") == 1
    assert "8 of 500 columns" in errors
    assert "lies far from" not in errors


@pytest.mark.slow
@pytest.mark.parametrize(("minority_count", "has_advice"), [(100, False), (50, True)])
def test_only_imbalanced_classes_get_advice_on_the_minority_class(minority_count, has_advice):
    frame = make_blobs(200, 1, 2, separation=2)
    fisher_cli.fit(frame, cutoff={"c0": 1e-200}).save("model.json")
    frame = frame.drop(frame.index[frame.label == "c1"][minority_count:])
    text = run_fisher("evaluate", write_file("rows.csv", frame), "--model", "model.json").text
    text = " ".join(text.split())
    assert "no better than the baseline" in text
    assert (PRIORS_ADVICE in text) == has_advice


@pytest.mark.parametrize("path", ["run --final.csv", "a --label b.csv"])
def test_path_that_contains_a_flag_is_unchanged_in_errors(path):
    with raises_code("io-error", fisher_cli.DataError) as raised:
        fisher_cli.fit(path)
    assert f"Cannot read {path}:" in str(raised.value)


def test_reason_never_starts_as_a_spreadsheet_formula():
    frame = (
        make_blobs(60, 1, 2, separation=3).rename(columns={"x0": "=2+2"}).replace({"c0": "=1+1"})
    )
    predictions = fisher_cli.fit(frame).predict(frame, reasons=1)
    assert predictions.reason_1.dropna().str.startswith("'=2+2'=").all()
    assert set(predictions.predicted) == {"=1+1", "c1"}
