"""Rows written as Parquet and as workbooks, and typed rows written as CSV."""

import os
from datetime import date, datetime, time
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest
from helpers import ROOT, make_blobs, run_failing, run_fisher, write_file
from pandas.testing import assert_frame_equal
from python_calamine import CalamineWorkbook

import fisher_cli

pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")

ROWS = make_blobs(60, 2)
READERS = {"parquet": pd.read_parquet, "xlsx": lambda p: pd.read_excel(p, engine="calamine")}
# A value of each type, and its text.
TYPED = {
    "9007199254740993": "9007199254740993",
    "7::utinyint": "7",
    "5.1::float": "5.1",
    "0.1::double + 0.2": "0.30000000000000004",
    "'inf'::double": "inf",
    "1.50::decimal(9, 2)": "1.50",
    "12345678901234567890.12": "12345678901234567890.12",
    "true": "True",
    "' 007 '": " 007 ",
    "date '2020-01-02'": "2020-01-02",
    "timestamp '2020-01-02 03:04:05'": "2020-01-02 03:04:05",
    "'2020-01-02 03:04:05.123456789'::timestamp_ns": "2020-01-02 03:04:05.123456789",
    "timestamptz '2020-01-02 03:04:05+00'": "2020-01-02 03:04:05.000000Z",
    "time '00:00:00'": "00:00:00",
    "[1, 2]": "[1,2]",
    "from_hex('ff00')": "0xff00",
    "{'a': 1.5, 'b': ['x']}": '{"a":"1.5","b":["x"]}',
    "'00000000-0000-0000-0000-000000000001'::uuid": "00000000-0000-0000-0000-000000000001",
}


@pytest.fixture(autouse=True)
def fitted_rows(tmp_path):
    fisher_cli.fit(write_file(tmp_path / "rows.csv", ROWS)).save(tmp_path / "model.json")


@pytest.fixture
def typed_path():
    """Parquet with a column of each type. They are null in all but the first row."""
    values = ", ".join(
        f"if(x0 = {ROWS.x0[0]}::double, {v}, null) t{j}" for j, v in enumerate(TYPED)
    )
    duckdb.sql(f"copy (select *, {values} from 'rows.csv') to 'typed.parquet'")
    return "typed.parquet"


def read_sheet(path):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()


@pytest.mark.slow
@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize(
    "command",
    [
        ["predict", "model.json", "rows.csv", "--probabilities", "--min-confidence", 0.9],
        ["predict", "model.json", "rows.parquet", "--only", "--digits", 3],
        ["project", "model.json", "rows.parquet", "rows.csv", "--keep", "x1", "--prefix", "new_"],
        ["gen-data", "gaussian", "--rows", 30],
    ],
)
def test_typed_outputs_equal_the_csv_output(command, suffix):
    incomplete = ROWS.assign(x0=ROWS["x0"].mask(ROWS.index == 3))
    incomplete.to_parquet("rows.parquet")
    write_file("rows.csv", incomplete)
    run_fisher(*command, "-o", f"out.{suffix}")
    actual, expected = READERS[suffix](f"out.{suffix}"), run_fisher(*command).frame
    if command[0] == "gen-data":
        actual = actual.astype({"label": int})
    assert_frame_equal(actual, expected, check_exact=True)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize("flags", [[], ["--model", "model.json"]])
def test_typed_held_out_predictions_equal_the_csv_output(suffix, flags):
    ROWS.to_parquet("rows.parquet")
    for source, target in (("rows.csv", "out.csv"), ("rows.parquet", f"out.{suffix}")):
        run_fisher("evaluate", source, *flags, "--predictions", target)
    assert_frame_equal(READERS[suffix](f"out.{suffix}"), pd.read_csv("out.csv"))


def test_parquet_keeps_its_types(typed_path):
    run_fisher("predict", "model.json", typed_path, "-o", "out.parquet")
    before = pq.read_table(typed_path)
    assert pq.read_table("out.parquet").select(before.column_names).equals(before)


def test_repetitive_text_keeps_its_type():
    rows = make_blobs(1000, 2).assign(site=["a", None, "b", "b"] * 250)
    rows.to_parquet("rows.parquet", row_group_size=300)
    run_fisher("evaluate", "rows.parquet", "--predictions", "out.parquet")
    assert_frame_equal(pd.read_parquet("out.parquet")[rows.columns], rows)


@pytest.mark.slow
def test_a_pandas_index_and_categories_pass_through():
    rows = ROWS.astype({"label": "category"}).set_axis([f"r{i}" for i in range(60)])
    rows.to_parquet("rows.parquet")
    run_fisher("predict", "model.json", "rows.parquet", "-o", "out.parquet")
    assert_frame_equal(pd.read_parquet("out.parquet").iloc[:, :-2], rows)
    run_fisher("predict", "model.json", "rows.parquet", "--keep", "x0", "-o", "out.parquet")
    assert list(pd.read_parquet("out.parquet")) == ["x0", "predicted", "confidence"]


@pytest.mark.slow
def test_typed_values_lose_nothing_as_text(typed_path):
    first, second, *_ = run_fisher("predict", "model.json", typed_path, "--keep", "t*").rows
    assert list(first.values())[:-2] == list(TYPED.values())
    assert not any(list(second.values())[:-2])
    run_fisher("predict", "model.json", typed_path, "-o", "out.tsv")
    assert pd.read_csv("out.tsv", sep="\t")["t14"][0] == "[1,2]"


def test_typed_values_in_a_workbook(typed_path):
    run_fisher("predict", "model.json", typed_path, "--keep", "t*", "-o", "out.xlsx")
    expected = list(TYPED.values())
    expected[1:4] = [7, 5.1, 0.1 + 0.2]
    expected[5] = 1.5
    expected[7] = True
    expected[9:11] = date(2020, 1, 2), datetime(2020, 1, 2, 3, 4, 5)
    expected[13] = time(0)
    assert read_sheet("out.xlsx")[1][:-2] == expected


@pytest.mark.slow
def test_text_stays_text():
    texts = ["=1+1", "https://example.org", "<r>a</r>", "{=A1}", "TRUE", "_x0041_"]
    codes = {"zip": ["007", "12"], "long": ["1" * 17, "1"], "part": ["1.1", "1.10"]}
    columns = {name: values * 30 for name, values in codes.items()}
    write_file(
        "rows.csv", rows := ROWS.assign(text=texts * 10, **columns, count=["3", "n.d."] * 30)
    )
    for suffix in READERS:
        run_fisher("predict", "model.json", "rows.csv", "-o", f"out.{suffix}")
    assert_frame_equal(pd.read_parquet("out.parquet").iloc[:, :-2], rows, check_exact=True)
    expected = rows.assign(count=[3, "n.d."] * 30).to_numpy().tolist()
    assert [row[:-2] for row in read_sheet("out.xlsx")[1:]] == expected


@pytest.mark.slow
def test_features_of_csv_become_numbers_as_they_were_read():
    write_file("new.csv", "x0;x1\n1.234,5;NA\n2,5;-999\n" + "1;2\n" * 9)
    run_fisher(
        "predict", "model.json", "new.csv", "--trust", "x0", "--na", -999, "-o", "out.parquet"
    )
    actual = pq.read_table("out.parquet")[:3].to_pydict()
    assert (actual["x0"], actual["x1"]) == ([1234.5, 2.5, 1], [None, None, 2])


@pytest.mark.slow
@pytest.mark.parametrize("suffix", READERS)
def test_no_rows_give_just_the_columns(suffix):
    run_fisher("predict", "model.json", write_file("none.csv", "x0,x1\n"), "-o", f"out.{suffix}")
    assert list(READERS[suffix](f"out.{suffix}")) == ["x0", "x1", "predicted", "confidence"]


@pytest.mark.slow
def test_exceeding_a_worksheet_limit_is_an_error():
    assert "1,048,575 rows" in run_failing("gen-data", "--rows", 2**20, "-o", "out.xlsx")
    wide = ["gaussian", "--rows", 2, "--features", 2**14]
    assert "16,384 columns" in run_failing("gen-data", *wide, "-o", "out.xlsx")
    write_file("long.csv", ROWS.assign(note=["a" * 2**15, *"b" * 59]))
    assert "column 'note'" in run_failing("predict", "model.json", "long.csv", "-o", "out.xlsx")
    write_file("tall.csv", "x0,x1\n" + "1,2\n" * 2**20)
    assert "1,048,575 rows" in run_failing("predict", "model.json", "tall.csv", "-o", "out.xlsx")
    assert not Path("out.xlsx").exists()


@pytest.mark.slow
@pytest.mark.parametrize("suffix", READERS)
def test_an_error_in_a_later_input_keeps_the_previous_output(suffix):
    write_file("bad.csv", "x1,x0,label\n1,2,a\n")
    old = write_file(f"out.{suffix}", "old")
    assert "different orders" in run_failing(
        "predict", "model.json", "rows.csv", "bad.csv", "-o", old
    )
    assert Path(old).read_text() == "old"
    assert not list(Path().glob(".fisher*"))


def test_inputs_with_other_types_cannot_share_parquet():
    ROWS.astype({"x1": "float32"}).to_parquet("rows.parquet")
    message = run_failing("predict", "model.json", "rows.csv", "rows.parquet", "-o", "out.parquet")
    assert "column 'x1' is float in one and double in the other" in message


@pytest.mark.slow
def test_output_dir_keeps_a_format_that_can_be_written():
    sav = ROOT / "tests" / "formats" / "rows.sav"
    run_fisher("fit", sav, "-o", "model.json")
    run_fisher("project", "model.json", sav, "-o", "rows.parquet")
    codes = ("--na", -8, "--na", -9, "--na", 99)  # which Parquet cannot declare missing
    run_fisher("predict", "model.json", sav, "rows.parquet", "--output-dir", "out", *codes)
    assert sorted(os.listdir("out")) == ["rows.parquet", "rows.sav.csv"]
    actual, expected = pd.read_parquet("out/rows.parquet"), pd.read_csv("out/rows.sav.csv")
    assert_frame_equal(actual[["label", "confidence"]], expected[["label", "confidence"]])
    assert actual["visit"][0] == date(2020, 1, 2)


@pytest.mark.slow
@pytest.mark.parametrize("note", ["plain", 'a, "b"\nc', "a\tb"])
@pytest.mark.parametrize("source", ["in.csv", "in.xlsx"])
def test_a_tsv_output_has_tabs_and_the_same_fields(source, note):
    rows = ROWS.assign(**{f"a {note}": note})
    rows.to_csv(source, index=False) if source == "in.csv" else rows.to_excel(source, index=False)
    for output in ("out.csv", "out.tsv"):
        run_fisher("predict", "model.json", source, "-o", output)
    actual = pd.read_csv("out.tsv", sep="\t", dtype=str)
    assert actual.shape == (60, 6)
    assert (actual.iloc[:, 3] == note).all()
    assert (actual.to_numpy() == pd.read_csv("out.csv", dtype=str).to_numpy()).all()


def test_inputs_with_other_delimiters_share_an_output():
    ROWS.assign(note="a;b").to_csv("commas.csv", index=False)
    ROWS.assign(note="a,b").to_csv("semicolons.csv", index=False, sep=";")
    rows = run_fisher("predict", "model.json", "commas.csv", "semicolons.csv").rows
    assert [row.pop("note") for row in rows] == ["a;b"] * 60 + ["a,b"] * 60
    assert rows[:60] == rows[60:]


def test_parquet_is_not_compressed_as_a_whole():
    message = run_failing("predict", "model.json", "rows.csv", "-o", "out.parquet.gz", status=2)
    assert "Name it .parquet" in message
