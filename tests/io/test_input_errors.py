"""An input with no usable table, or a column that it lacks, is rejected with a remedy."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import TIMBER, make_blobs, raises_matching, write_file
from samples.forms import write_workbook

import fisher_cli
from fisher_cli import UsageError


@pytest.mark.parametrize(
    ("content", "options", "code", "pattern"),
    [
        (TIMBER, {"skip_rows": 20}, "empty-input", "skip_rows=20"),
        ("\n", {"transpose": True}, "empty-input", r"a\.csv"),
        ("x\n1\n2\n", {"transpose": True}, "single-column", "`delimiter`"),
        (TIMBER, {"label": "3"}, "unknown-column", "'3'.*header=False"),
        (TIMBER, {"label": "label", "delimiter": ";"}, "unknown-column", "`delimiter`"),
        (TIMBER.replace("height", "label"), {"label": "label"}, "ambiguous-column", "'label'"),
        (TIMBER.encode("utf-16")[:-1], {}, "invalid-encoding", "utf-16.*`encoding`"),
    ],
    ids=["skipped", "empty", "one column", "number", "delimiter", "two labels", "odd utf-16"],
)
def test_an_unusable_csv_file_is_rejected(content, options, code, pattern):
    with raises_matching(code, pattern):
        fisher_cli.fit(write_file("a.csv", content), **options)


def test_a_workbook_of_empty_sheets_is_rejected():
    with raises_matching("empty-input", r"a\.xlsx"):
        fisher_cli.fit(write_workbook("a.xlsx", [], []))


def test_a_parquet_file_without_columns_is_rejected():
    pq.write_table(pa.table({}), "a.parquet")
    with raises_matching("no-columns", r"a\.parquet"):
        fisher_cli.fit("a.parquet")


def test_duplicate_parquet_column_names_are_rejected():
    pq.write_table(pa.table(make_blobs(30, 2)).rename_columns(["x", "x", "label"]), "a.parquet")
    with raises_matching("duplicate-columns", "'x'"):
        fisher_cli.fit("a.parquet")


def test_the_files_of_a_directory_must_have_the_same_column_order(tmp_path):
    (tmp_path / "table").mkdir()
    frame = make_blobs(30, 2)
    frame.to_parquet("table/a.parquet")
    frame[["x1", "x0", "label"]].to_parquet("table/b.parquet")
    with raises_matching("column-order-mismatch", r"b\.parquet"):
        fisher_cli.fit("table")


@pytest.mark.parametrize(
    ("content", "code"), [("id,size\n", "no-rows"), ("id,size\n,1\n,2\n", "empty-join-key")]
)
def test_a_joined_file_without_keys_is_rejected(content, code):
    left = make_blobs(30, 2).assign(id=range(30))
    with raises_matching(code, r"right\.csv"):
        fisher_cli.fit(left, join=write_file("right.csv", content), on="id")


def test_the_sheet_option_suggests_join_sheet_for_a_joined_workbook(timber):
    with raises_matching("inapplicable-option", "`join_sheet`", UsageError):
        fisher_cli.fit(pd.read_csv(timber), join=write_workbook("a.xlsx", [["id"]]), sheet=1)
