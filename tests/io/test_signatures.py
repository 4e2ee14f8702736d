"""A file whose content contradicts its suffix is rejected with the matching remedy."""

import gzip

import pytest
from helpers import ROOT, TIMBER, raises_matching, write_file

import fisher_cli
from fisher_cli.io.signatures import diagnose_file_type

ODS_CONTENT = (ROOT / "tests" / "workbooks" / "timber.ods").read_bytes()
XLS_CONTENT = (ROOT / "tests" / "workbooks" / "timber.xls").read_bytes()
STATA_7_CONTENT = bytes([110]) + (ROOT / "tests" / "formats" / "old.dta").read_bytes()[1:]
# The content of each format, and a pattern for its remedy.
MISNAMED_FILES = {
    "ods": (ODS_CONTENT, r"a workbook.*\.ods, or unzip it"),
    "xls": (XLS_CONTENT, r"a workbook.*ends in \.xls\.$"),
    "parquet": (b"PAR1\x15\0", r"ends in \.parquet"),
    "sav": (b"$FL3@(#) SPSS", r"ends in \.sav or \.zsav"),
    "dta": (STATA_7_CONTENT, r"ends in \.dta"),
    "sas7bdat": (bytes(12) + b"\xc2\xea\x81\x60", r"ends in \.sas7bdat"),
    "arff": ("% Trees\n\n@RELATION timber\n", r"ends in \.arff"),
    "gz": (gzip.compress(TIMBER.encode()), r"Decompress it, .* ends in \.gz"),
}
WORKBOOK_SUFFIXES = {"xlsx", "xls", "ods"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("suffix", "actual_suffix"),
    [
        (suffix, actual_suffix)
        for suffix in ("csv", "xlsx", "parquet", "sav")
        for actual_suffix in MISNAMED_FILES
        if suffix != actual_suffix and not {suffix, actual_suffix} <= WORKBOOK_SUFFIXES
    ],
)
def test_every_reader_suggests_the_suffix_of_the_content(suffix, actual_suffix):
    content, pattern = MISNAMED_FILES[actual_suffix]
    with raises_matching("wrong-file-type", rf"a\.{suffix}.*{pattern}"):
        fisher_cli.fit(write_file(f"a.{suffix}", content))


@pytest.mark.parametrize(
    ("name", "content", "pattern"),
    [
        ("a.xls", TIMBER, r"is text.*\.csv"),
        ("a.parquet", TIMBER, r"is text.*\.csv"),
        ("a.xls", "\n<html><table>", r"is HTML.*save it as \.xlsx"),
        ("a.ods", b"", r"damaged, or is not really \.ods"),
        ("a.parquet", bytes(50), r"damaged, or is not really \.parquet \(.+\)"),
        ("a.csv", b"%PDF-1.7", "binary file, not CSV"),
        ("a.xlsx", b"%PDF-1.7", r"binary file, not \.xlsx"),
    ],
    ids=["text xls", "text parquet", "html", "empty", "binary", "pdf csv", "pdf xlsx"],
)
def test_content_in_no_typed_format_is_described(name, content, pattern):
    with raises_matching("wrong-file-type", pattern):
        fisher_cli.fit(write_file(name, content))


def test_the_file_type_is_checked_before_transposing():
    with raises_matching("wrong-file-type", r"\.ods"):
        fisher_cli.fit(write_file("a.csv", ODS_CONTENT), transpose=True)


@pytest.mark.parametrize("content", [ODS_CONTENT, XLS_CONTENT], ids=["ods", "xls"])
def test_a_workbook_may_have_the_suffix_of_another_workbook_format(content):
    assert fisher_cli.fit(write_file("a.xlsx", content)).classes == ["ash", "wych élm"]


@pytest.mark.parametrize("suffix", ["sqlite", "db"])
def test_the_error_of_an_added_reader_is_not_replaced(suffix):
    assert diagnose_file_type(b"SQLite format 3\0", suffix) is None
