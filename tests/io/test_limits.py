"""Each input and output limit has its documented value, and its own error code and message."""

import gzip
import zipfile
from contextlib import contextmanager

import pandas as pd
import pytest
from helpers import (
    ROOT,
    TIMBER,
    force_block_size,
    make_blobs,
    raises_code,
    raises_matching,
    write_file,
)
from samples.forms import read_cells, write_workbook

import fisher_cli
from fisher_cli import limits
from fisher_cli.io import inputs
from fisher_cli.io.writers import xlsx
from fisher_cli.messages.errors import LimitError

MEGABYTE = 2**20
DATA_DIRECTORY = ROOT / "tests" / "formats"
IN_MEMORY_FILES = [
    *("rows.sav", "rows.zsav", "rows.dta", "old.dta"),
    *("rows.sas7bdat", "rows.arff", "types/types.rds"),
]
SHEET_ROWS = [["x", "label"], [1, "a"], [2, "a"], [4, "b"], [6, "b"]]


def write_sparse_file(name, prefix, size):
    """Write a file of `size` bytes that starts with `prefix`, without allocating the rest."""
    with open(name, "wb") as file:
        file.write(prefix)
        file.truncate(size)
    return name


@contextmanager
def raises_limit(code, pattern):
    with raises_matching(code, pattern, LimitError):
        yield


@pytest.fixture
def predict_to_sheet(timber):
    """A function that writes a DataFrame and its 2 columns of predictions to `out.xlsx`."""
    fisher_cli.fit(timber).save("model.json")
    return lambda frame: fisher_cli.predict("model.json", write_file("a.csv", frame), "out.xlsx")


def test_a_csv_file_has_at_most_250_000_columns():
    with raises_limit("too-many-columns", r"a\.csv .* 250,000 columns"):
        fisher_cli.fit(write_file("a.csv", ("1," * 250_000 + "a\n") * 2))


def test_a_transposed_file_has_at_most_250_000_rows():
    with raises_limit("too-many-columns", "250,000 rows.*transpose=True"):
        fisher_cli.fit(write_file("a.csv", "g,1,2\n" * 250_001), transpose=True)


@pytest.mark.slow
def test_a_record_has_at_most_64_megabytes():
    with raises_matching("record-too-long", "line 1 .* 64 MB"):
        fisher_cli.fit(write_file("a.csv", b"x" * (129 * MEGABYTE)))


@pytest.mark.parametrize("delimiter", [",", "  "])
@pytest.mark.parametrize(
    ("prefix", "code"), [("", "record-too-long"), ('"\n', "unclosed-quote")], ids=["long", "quote"]
)
def test_the_record_limit_applies_after_the_preview(prefix, code, delimiter, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", MEGABYTE)
    monkeypatch.setattr(inputs, "PREVIEW_BYTES", 2000)
    rows = make_blobs(300, 2).round(2).to_csv(index=False).replace(",", delimiter)
    path = write_file("a.csv", rows + prefix + "x" * (3 * MEGABYTE))
    with force_block_size(2**18), raises_matching(code, "line 302 .* 1 MB"):
        fisher_cli.fit(path)


@pytest.mark.parametrize("suffix", ["sav", "zsav", "dta", "sas7bdat", "arff", "rds"])
def test_an_in_memory_file_has_at_most_1_gigabyte(suffix):
    with raises_limit("file-too-large", rf"a\.{suffix} .* 1,024 MB"):
        fisher_cli.fit(write_sparse_file(f"a.{suffix}", b"", 2**30 + 1))


@pytest.mark.parametrize("name", ["a.arff.gz", "a.rds"])
def test_the_in_memory_size_limit_applies_after_decompression(name, monkeypatch):
    monkeypatch.setattr(limits, "MAX_IN_MEMORY_FILE_BYTES", MEGABYTE)
    with raises_limit("file-too-large", " 1 MB"):
        fisher_cli.fit(write_file(name, gzip.compress(bytes(MEGABYTE + 1))))


def test_an_in_memory_file_has_at_most_50_million_cells():
    attributes = "".join(f"@attribute x{index} real\n" for index in range(5_000))
    path = write_file("a.arff", f"@relation r\n{attributes}@data\n" + "{}\n" * 10_001)
    with raises_limit("too-many-cells", "10,001 rows × 5,000 columns.* 50,000,000 cells"):
        fisher_cli.fit(path)


@pytest.mark.parametrize("name", IN_MEMORY_FILES)
@pytest.mark.parametrize(
    ("limit", "code"),
    [
        ("MAX_IN_MEMORY_FILE_BYTES", "file-too-large"),
        ("MAX_IN_MEMORY_FILE_CELLS", "too-many-cells"),
    ],
)
def test_every_in_memory_reader_checks_both_limits(name, limit, code, monkeypatch):
    monkeypatch.setattr(limits, limit, 100)
    with raises_limit(code, "CSV or Parquet"):
        fisher_cli.fit(DATA_DIRECTORY / name)


def test_a_workbook_has_at_most_512_megabytes():
    with raises_limit("file-too-large", "512 MB.*as CSV"):
        fisher_cli.fit(write_sparse_file("a.xlsx", b"PK\x03\x04", 512 * MEGABYTE + 1))


def test_the_workbook_size_limit_applies_after_decompression(monkeypatch):
    path = write_workbook("a.xlsx", SHEET_ROWS)
    with zipfile.ZipFile(path) as archive:
        size = sum(len(archive.read(name)) for name in archive.namelist())
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", size)
    assert fisher_cli.fit(path).classes == ["a", "b"]
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", size - 1)
    with raises_limit("file-too-large", "as CSV"):
        fisher_cli.fit(path)


def test_the_cell_limit_of_a_sheet_is_inclusive(monkeypatch):
    path = write_workbook("a.xlsx", SHEET_ROWS)
    monkeypatch.setattr(limits, "MAX_SHEET_CELLS", 10)
    assert fisher_cli.fit(path).classes == ["a", "b"]
    monkeypatch.setattr(limits, "MAX_SHEET_CELLS", 9)
    with raises_limit("too-many-cells", " 9 cells.*as CSV"):
        fisher_cli.fit(path)


def test_a_transposed_file_has_at_most_256_megabytes():
    path = write_sparse_file("a.csv", TIMBER.encode(), 256 * MEGABYTE + 1)
    with raises_limit("file-too-large", "256 MB.*transpose=True"):
        fisher_cli.fit(path, transpose=True)


def test_the_transpose_limit_applies_to_every_kind_of_input(timber, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TRANSPOSED_BYTES", 50)
    compressed_path = write_file("a.csv.gz", gzip.compress(TIMBER.encode()))
    for data in (timber, compressed_path, pd.read_csv(timber)):
        with raises_limit("file-too-large", "transpose=True"):
            fisher_cli.fit(data, transpose=True)


def test_a_joined_table_has_at_most_5_million_cells(timber):
    path = write_file("right.csv", "id,a,b,c,d\n" + "1,2,3,4,5\n" * 1_000_001)
    with raises_limit("too-many-cells", r"right\.csv .* 5,000,000 cells.*`join`"):
        fisher_cli.fit(timber, join=path)


def test_a_written_sheet_has_at_most_1_048_575_rows_and_16_384_columns():
    xlsx.check_size(1_048_575, 16_384)
    with raises_limit("too-many-rows", "1,048,575 rows"):
        xlsx.check_size(1_048_576, 1)
    with raises_limit("too-many-columns", "16,384 columns.* 16,385"):
        xlsx.check_size(1, 16_385)


@pytest.mark.parametrize(
    ("limit", "size", "code"),
    [("MAX_SHEET_ROWS", 9, "too-many-rows"), ("MAX_SHEET_COLUMNS", 5, "too-many-columns")],
)
def test_predict_checks_the_shape_of_a_sheet(limit, size, code, predict_to_sheet, monkeypatch):
    monkeypatch.setattr(limits, limit, size)
    predict_to_sheet(TIMBER)
    monkeypatch.setattr(limits, limit, size - 1)
    with raises_code(code, LimitError):
        predict_to_sheet(TIMBER)


# Excel counts UTF-16 code units, and the emoji has two.
@pytest.mark.parametrize("text", ["a" * 32_767, "🌳" * 16_383 + "a"], ids=["ascii", "emoji"])
def test_a_written_cell_has_at_most_32_767_characters(text, predict_to_sheet):
    frame = pd.DataFrame({"girth": [1], "height": [2]})
    predict_to_sheet(frame.assign(note=text))
    assert read_cells("out.xlsx")[1][2] == text
    with raises_limit("cell-too-long", "'note'.* 32,767 characters"):
        predict_to_sheet(frame.assign(note=text + "a"))


@pytest.mark.parametrize("sign", ["", "-"])
def test_a_number_has_a_magnitude_of_at_most_1e100(sign, timber):
    model = fisher_cli.fit(timber)
    path = write_file("a.csv", f"girth,height\n{sign}1e100,2\n")
    assert model.project(path).notna().all(axis=None)
    with raises_matching("invalid-number", rf"line 2, column 'girth': '{sign}1\.1e100'.*1e\+?100"):
        model.project(write_file("a.csv", f"girth,height\n{sign}1.1e100,2\n"))
