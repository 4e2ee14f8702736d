"""Partitioned directories, list columns, and Parquet's less common encodings and types."""

import os
from datetime import datetime

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import (
    dump_model_json,
    make_blobs,
    predict_probabilities,
    run_failing,
    run_fisher,
    write_file,
)
from numpy.testing import assert_allclose

import fisher_cli

SITES = ["007", "a/b c", None, "007", "a/b c"]


def write_partitions(writer):
    rows = make_blobs(300, 2).assign(site=SITES * 60, year=[2020, 2021, 2022, 2023] * 75)
    if writer == "pandas":
        rows.to_parquet("table", partition_cols=["site", "year"])
    else:
        duckdb.sql("copy rows to 'table' (format parquet, partition_by (site, year))")
    write_file("table/_SUCCESS", "")
    return rows


@pytest.mark.slow
@pytest.mark.parametrize("writer", ["pandas", "duckdb"])
def test_a_partitioned_directory_is_one_table(writer):
    rows = write_partitions(writer)
    run_fisher("fit", "table", "-o", "model.json", env=os.environ)
    actual, expected = fisher_cli.load("model.json"), fisher_cli.fit(rows)
    assert actual.features == expected.features == ["x0", "x1", "site=a/b c", "year"]
    assert_allclose(actual.means, expected.means)
    assert fisher_cli.evaluate("table")["rows"] == fisher_cli.evaluate(rows)["rows"]
    run_fisher("predict", "model.json", "table/", "--output-dir", "out", "--missing", "fill")
    scored = pd.read_parquet("out/table.parquet").sort_values("x0", ignore_index=True)
    assert scored[rows.columns].equals(rows.sort_values("x0", ignore_index=True))


def test_the_label_may_be_a_partition_key():
    (rows := make_blobs(300, 2)).to_parquet("table", partition_cols=["label"])
    assert_allclose(fisher_cli.fit("table").means, fisher_cli.fit(rows).means)
    assert fisher_cli.fit("table", classes=["c1", "c2"]).classes == ["c1", "c2"]


@pytest.mark.slow
def test_an_invalid_directory_is_rejected():
    os.mkdir("table")
    assert "it has no files" in run_failing("fit", "table")
    make_blobs(30, 2).to_parquet("table/a.parquet")
    run_fisher("fit", "table", "-o", "model.json")
    overwrite = ("predict", "model.json", "table", "-o", "table/a.parquet")
    assert "also an input" in run_failing(*overwrite, status=2)
    make_blobs(30, 3).to_parquet("table/b.parquet")
    assert "b.parquet: its columns differ" in run_failing("fit", "table")
    write_file("table/c.csv", "x\n")
    assert "it has table/c.csv" in run_failing("fit", "table")


@pytest.mark.slow
@pytest.mark.parametrize("list_type", ["double[]", "double[3]", "float[3]", "int[]"])
def test_a_list_column_is_a_feature_for_each_position(list_type):
    rows = make_blobs(90, 3)
    rows.iloc[:, :3] = (rows.iloc[:, :3] * 9).round()
    if list_type.endswith("[3]"):  # pandas cannot read DuckDB's null arrays
        rows = rows[rows.x0 != 0].reset_index(drop=True)
    query = f"select if(x0 = 0, null, [x0, x1, x2]::{list_type}) e, label from rows"
    duckdb.sql(query).write_parquet("a.parquet")
    expected = fisher_cli.fit(rows[rows.x0 != 0])
    for data in ("a.parquet", pd.read_parquet("a.parquet")):
        model = fisher_cli.fit(data)
        assert model.features == ["e[0]", "e[1]", "e[2]"]
        assert_allclose(
            predict_probabilities(model, data)[rows.x0 != 0],
            predict_probabilities(expected, rows[rows.x0 != 0]),
        )
        assert list(model.predict(data, keep="*")) == ["e", "label", "predicted", "confidence"]
    model.save("model.json")
    run_fisher("predict", "model.json", "a.parquet", "-o", "b.parquet")
    assert pq.read_table("b.parquet").select([0, 1]).equals(pq.read_table("a.parquet"))


@pytest.mark.slow
def test_a_list_column_is_selected_by_its_name_and_checked_in_every_row():
    rows = make_blobs(1500, 2)
    lists = np.random.default_rng(0).normal(size=(1500, 2)).tolist()
    rows.assign(e=[*lists[:-1], [1.0]]).to_parquet("a.parquet")
    assert "row 1500, column 'e': the list's length is 1" in run_failing("fit", "a.parquet")
    assert fisher_cli.fit("a.parquet", exclude="e").features == ["x0", "x1"]
    rows.assign(e=lists, id=range(1500)).to_parquet("b.parquet")
    assert fisher_cli.fit("b.parquet", columns="e").features == ["e[0]", "e[1]"]
    labels = write_file("labels.csv", rows[["x0"]].set_axis(["y"], axis=1).assign(id=range(1500)))
    for data, join in [("b.parquet", labels), (labels, "b.parquet")]:
        assert fisher_cli.fit(data, join=join, columns="e").features == ["e[0]", "e[1]"]


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_delta_encoded_text_is_read(encoding):
    rows = make_blobs(600, 2, 2).assign(label=["a"] * 300 + ["b"] * 300)
    rows.to_parquet("a.parquet", use_dictionary=False, column_encoding={"label": encoding})
    assert dump_model_json(fisher_cli.fit("a.parquet")) == dump_model_json(fisher_cli.fit(rows))


def test_an_int96_timestamp_in_year_9999_does_not_overflow():
    table = pa.table(make_blobs(30, 2)).append_column(
        "until", pa.array([datetime(9999, 12, 31)] * 30)
    )
    pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    run = run_fisher("predict", "-", "a.parquet", stdin=run_fisher("fit", "a.parquet").data)
    assert set(run.frame["until"]) == {"9999-12-31"}


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"env": os.environ}], ids=["with pandas", "without"])
def test_a_pandas_index_and_periods_are_not_features(options):
    months = pd.period_range("2020-01", periods=3, freq="M").repeat(10)
    rows = (
        make_blobs(30, 2).assign(month=months).set_axis(pd.Index(np.arange(30) ** 2, name="acct"))
    )
    rows.to_parquet("a.parquet")
    model = run_fisher("fit", "a.parquet", **options)
    assert model.json["features"] == fisher_cli.fit(rows).features == ["x0", "x1"]
    assert (
        run_fisher("predict", "-", "a.parquet", stdin=model.data, **options).frame.month[0]
        == "2020-01"
    )
    run_fisher("predict", "-", "a.parquet", "-o", "b.parquet", stdin=model.data, **options)
    assert pd.read_parquet("b.parquet")[rows.columns].equals(rows)


def test_types_do_not_depend_on_the_first_partition():
    rows = make_blobs(90, 1).assign(
        part=[0, 0, *[1] * 88], zone=["10", "20", "20", "30", "30"] * 18
    )
    rows["e"] = [None, None, *np.random.default_rng(0).normal(size=(88, 2)).tolist()]
    duckdb.sql("copy rows to 'table' (format parquet, partition_by part)")
    model = fisher_cli.fit("table", exclude="part")
    assert model.features == ["x0", "zone=20", "zone=30", "e[0]", "e[1]"]
