"""`--missing fill` in each command."""

import numpy as np
import pytest
from helpers import get_shared_path, make_blobs, run_failing, run_fisher, write_file
from numpy.testing import assert_allclose

pytestmark = pytest.mark.slow

ROWS = make_blobs(120, 3).round(4).assign(site=["a", "b", "c"] * 40)
IS_MISSING = (np.random.default_rng(0).random(ROWS.shape) < 0.15) & (ROWS.columns != "label")
INCOMPLETE_ROWS = ROWS.mask(IS_MISSING)


def test_skipped_rows_suggest_imputation_and_the_model_saves_it():
    assert "--missing fill" in run_failing("fit", write_file("incomplete.csv", INCOMPLETE_ROWS))
    run = run_fisher(
        "fit", "incomplete.csv", "--missing", "fill", "-o", "model.json", "--plot", "fit.png"
    )
    assert (
        f"120 used ({INCOMPLETE_ROWS.isna().any(axis=1).sum()} with imputed values), 0 skipped"
        in run.errors
    )
    for command in ("predict", "project"):
        run = run_fisher(command, "model.json", "incomplete.csv", "--only", "--plot", "new.png")
        assert run.frame.notna().all(axis=None)
        assert "rows imputed, for missing values" in run.errors
    scores = run_fisher("evaluate", "incomplete.csv", "--model", "model.json", "--json").json
    assert scores["unscored"] == [0, 0, 0]
    predict = ["predict", "model.json", "incomplete.csv", "--missing"]
    assert run_fisher(*predict, "skip").frame["confidence"].hasnans
    assert "is missing" in run_fisher(*predict, "error", status=1).errors
    assert "Imputed values in 47 rows" in run_fisher("explain", "model.json", "--full").text


def test_a_row_with_no_feature_stays_unscored():
    run_fisher("fit", write_file("rows.csv", ROWS), "--missing", "fill", "-o", "model.json")
    new = "x0,x1,x2,site,id\n,,,,1\n,,,z,2\n1,,,,3\n,,,a,4\n"
    run = run_fisher("predict", "model.json", "--missing", "fill", stdin=new)
    assert run.frame["predicted"].notna().tolist() == [False, False, True, True]
    assert "2 of 4 rows left unscored" in run.errors


def test_imputation_does_not_depend_on_pipes_or_thread_count():
    frame = make_blobs(60_000, 8).round(4)
    frame = frame.mask(
        (np.random.default_rng(0).random(frame.shape) < 0.1) & (frame.columns != "label")
    )
    text = frame.to_csv(index=False)
    model = run_fisher("fit", write_file("large.csv", text), "--missing", "fill", "-j", 1)
    assert run_fisher("fit", "--missing", "fill", "-j", 3, stdin=text).data == model.data
    complete_model = run_fisher("fit", stdin=make_blobs(60_000, 8).to_csv(index=False)).json
    assert_allclose(model.json["means"], complete_model["means"], atol=0.02)
    assert "1,000 rows" in run_failing("evaluate", "large.csv", "--missing", "fill", "--loo")


def test_imputation_with_moments_files_matches_imputation_of_rows():
    write_file("incomplete.csv", INCOMPLETE_ROWS)
    run_fisher("moments", "incomplete.csv", "--missing", "fill", "-o", "imputed.json")
    actual = run_fisher("fit", "imputed.json")
    expected = run_fisher("fit", "incomplete.csv", "--missing", "fill")
    assert_allclose(actual.json["axes"], expected.json["axes"], rtol=1e-10)
    assert actual.json["missing"] == "fill"
    assert sum(run_fisher("fit", "imputed.json", "incomplete.csv").json["counts"]) == 2 * len(
        INCOMPLETE_ROWS
    )
    run_fisher("moments", "incomplete.csv", "--missing", "skip", "-o", "skipped.json")
    assert "Recompute it with --missing fill" in run_failing(
        "fit", "skipped.json", "--missing", "fill"
    )

    run_fisher("moments", write_file("rows.csv", ROWS), "-o", "rows.json")
    write_file("few.csv", INCOMPLETE_ROWS[:5].iloc[:, ::-1])
    actual = run_fisher("fit", "rows.json", "few.csv", "--missing", "fill").json
    expected = run_fisher("fit", "rows.csv", "few.csv", "--missing", "fill").json
    assert_allclose(actual["axes"], expected["axes"])


def test_a_column_or_class_with_only_missing_values_is_reported():
    write_file("rows.csv", ROWS.assign(x1=np.nan))
    assert "'x1' has only missing values" in run_failing(
        "fit", "rows.csv", "--missing", "fill", "--trust", "x1"
    )
    write_file("rows.csv", ROWS.assign(x1=ROWS["x1"].mask(ROWS["label"] == "c2")))
    assert (
        "Class 'c2' has no value in 'x1'"
        in run_fisher("fit", "rows.csv", "--missing", "fill").errors
    )


def test_all_horse_colic_rows_are_used():
    flags = [get_shared_path("data/as-found/horse-colic.data"), "-H", "-l", 24, "-C", "3,25:28"]
    assert "--missing fill" in run_failing("fit", *flags)
    model = run_fisher("fit", *flags, "--missing", "fill").json
    assert (sum(model["counts"]), model["filled_rows"]) == (300, 294)


def test_wide_data_is_imputed():
    run = run_fisher("fit", get_shared_path("faults/wide-gaps.csv"), "--missing", "fill")
    assert run.json["counts"] == [15, 15]
    assert "--missing fill" in run_failing("fit", get_shared_path("faults/wide-gaps.csv"))
