"""`--log` and `--log1p` in each command."""

import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest
from helpers import make_blobs, run_failing, run_fisher, write_file
from numpy.testing import assert_allclose

pytestmark = pytest.mark.slow

ROWS = make_blobs(120, 3).round(4).assign(site=["a", "b", "c"] * 40)
IS_MISSING = (np.random.default_rng(0).random(ROWS.shape) < 0.15) & (ROWS.columns != "label")
RAW_ROWS = ROWS.assign(x0=np.exp(ROWS["x0"]), x1=np.expm1(abs(ROWS["x1"])))
LOG_FLAGS = ("--log", "x0", "--log1p", "x1")


def test_log_transforms_match_precomputed_logs():
    write_file("raw.csv", RAW_ROWS)
    write_file("precomputed.csv", ROWS.assign(x1=abs(ROWS["x1"])))
    run_fisher("fit", "raw.csv", *LOG_FLAGS, "-o", "logs.json")
    run_fisher("fit", "precomputed.csv", "-o", "model.json")
    for command in ("predict", "project"):
        actual = run_fisher(command, "logs.json", "raw.csv", "--only").frame
        pd.testing.assert_frame_equal(
            actual, run_fisher(command, "model.json", "precomputed.csv", "--only").frame
        )
    actual = run_fisher("evaluate", "raw.csv", *LOG_FLAGS, "--json").json
    assert_allclose(
        actual["log_loss"], run_fisher("evaluate", "precomputed.csv", "--json").json["log_loss"]
    )
    rule = run_fisher("explain", "logs.json").text
    assert "× ln(x0)" in rule
    assert "× ln(1+x1)" in rule


def test_moments_files_save_their_transforms():
    run_fisher("moments", write_file("a.csv", RAW_ROWS[:60]), *LOG_FLAGS, "-o", "a.json")
    run_fisher("moments", write_file("b.csv", RAW_ROWS[60:]), "-o", "b.json")
    expected = run_fisher("fit", "a.csv", "b.csv", *LOG_FLAGS).json
    assert_allclose(run_fisher("fit", "a.json", "b.csv").json["axes"], expected["axes"])
    assert "the transforms of 'x0' and 'x1'" in run_failing("fit", "a.json", "b.json")
    assert "Recompute it with --log" in run_failing("fit", "b.json", "--log", "x0")


def test_invalid_transforms_are_errors():
    run_fisher("fit", write_file("raw.csv", RAW_ROWS), *LOG_FLAGS, "-o", "model.json")
    write_file("zero.csv", RAW_ROWS.assign(x0=RAW_ROWS["x0"].mask(RAW_ROWS.index == 7, 0)))
    for command in (["fit", *LOG_FLAGS], ["evaluate", *LOG_FLAGS], ["predict", "model.json"]):
        message = run_failing(*command, "zero.csv")
        assert "line 9, column 'x0': '0.0' has no log" in message
        assert "--log1p" in message
    assert "column 'x2'" in run_failing("fit", "raw.csv", "--log1p", "x2")
    assert "'site' is not a numeric feature" in run_failing("fit", "raw.csv", "--log", "site")
    assert "Choose one" in run_failing("fit", "raw.csv", "--log", "x0", "--log1p", "x0", status=2)
    model = run_fisher("fit", "raw.csv", "-C", "x2", "--log", "*", "--log1p", "x1").json
    assert model["logs"] == {"x0": "log", "x1": "log1p"}


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_a_unit_change_is_detected_after_log_transforms(factor):
    run_fisher(
        "fit",
        write_file("raw.csv", RAW_ROWS.assign(x0=RAW_ROWS["x0"] ** 0.5)),
        *LOG_FLAGS,
        "-o",
        "model.json",
    )
    write_file("new.csv", RAW_ROWS.assign(x0=RAW_ROWS["x0"] ** 0.5 * factor))
    assert "Are the units" in run_failing("predict", "model.json", "new.csv")


@pytest.mark.parametrize("classes", [["c0", "c1"], ["c0", "c1", "c2"]])
def test_sql_applies_transforms_and_returns_null_for_missing_values(classes):
    rows = RAW_ROWS.mask(IS_MISSING).query("label in @classes")
    run_fisher(
        "fit", write_file("rows.csv", rows), *LOG_FLAGS, "--missing", "fill", "-o", "model.json"
    )
    expected = run_fisher("predict", "model.json", "rows.csv").frame["predicted"]
    expected = [*expected.where(rows.notna().all(axis=1).to_numpy(), "NULL"), "NULL", "NULL"]
    rows = pd.concat([rows, RAW_ROWS[:1].assign(x0=0.0), RAW_ROWS[:1].assign(x1=-1.0)])
    expression = run_fisher("explain", "model.json", "--format", "sql").text
    query = f"SELECT COALESCE({expression}, 'NULL') FROM t"
    with sqlite3.connect(":memory:") as sqlite, duckdb.connect() as duckdb_connection:
        rows.to_sql("t", sqlite)
        duckdb_connection.register("t", rows)
        for database in (sqlite, duckdb_connection):
            assert [label for (label,) in database.execute(query).fetchall()] == expected
