"""Reading Excel and OpenDocument workbooks."""

import gzip

import pandas as pd
import pytest
import xlsxwriter
from helpers import ROOT, dump_model_json, fit_to_json, raises_matching, run_fisher, write_file
from numpy.testing import assert_allclose
from samples.forms import CELLS, ROWS, UNITS, read_cells, transpose_rows, write_workbook

import fisher_cli
from fisher_cli.messages.errors import LimitError, UsageError

WORKBOOK_DIRECTORY = ROOT / "tests" / "workbooks"
TREES = """\
felled,girth,"mass
(kg)",label
2024-01-05,1.2340,310,ash
2024-01-06,987,295,ash
2024-01-07,#DIV/0!,330,ash
2024-01-08,402,342,ash
2024-01-09,655,301,ash
2024-02-05,720,410,wych élm
2024-02-06,2.125,388,wych élm
2024-02-07,515,#N/A,wych élm
2024-02-08,840,365,wych élm
2024-02-09,333,402,wych élm
"""
MIXED = [["x", "label"], [1.234, "a"], [987, "a"], [2.125, "b"], [640, "b"]]


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_a_libreoffice_workbook_gives_the_model_of_its_csv(suffix):
    path = WORKBOOK_DIRECTORY / f"timber.{suffix}"
    expected = fit_to_json(TREES)
    assert dump_model_json(fisher_cli.fit(path)) == expected
    compressed = write_file(f"book.{suffix}.gz", gzip.compress(path.read_bytes()))
    assert dump_model_json(fisher_cli.fit(compressed, sheet="trees", skip_rows=2)) == expected
    # The header takes two lines of CSV, but one row of the sheet.
    with raises_matching("missing-value", "sheet 'Trees': row 6, column 'girth': '#DIV/0!'"):
        fisher_cli.fit(path, missing="error")


@pytest.mark.parametrize(
    "separators", [{}, {"decimal": ","}, {"thousands": "."}, {"thousands": ","}]
)
def test_separator_options_do_not_affect_numeric_cells(separators):
    model = fisher_cli.fit(write_workbook("a.xlsx", MIXED), **separators)
    assert_allclose(model.means.ravel(), [494.117, 321.0625])


def test_the_separators_of_a_model_apply_only_to_text_cells():
    model = fisher_cli.fit(
        write_file("a.csv", "x;label\n1.250;a\n980;a\n3,5;b\n70;b\n"), thousands="."
    )
    expected = model.project(pd.DataFrame({"x": [1.234, 1234, 2.5]}))
    for cells in ([1.234, 1234, 2.5], [1.234, "1.234", "2,5"]):
        actual = model.project(write_workbook("b.xlsx", [["x"], *([cell] for cell in cells)]))
        assert_allclose(actual, expected)


def test_a_number_stored_as_text_can_be_ambiguous():
    with raises_matching("ambiguous-number", r"row 2, column 'x': '1\.250'"):
        fisher_cli.fit(
            write_workbook("a.xlsx", [MIXED[0], ["1.250", "a"], MIXED[2], *[MIXED[4]] * 2])
        )


def test_header_options_apply_to_a_sheet():
    model = fisher_cli.fit(
        write_workbook("a.xlsx", [*MIXED[1:], ["-", "b"]], origin=(2, 1)), "2", header=False
    )
    assert model.features == ["1"]
    path = write_workbook("b.xlsx", [CELLS[0], UNITS, UNITS, *CELLS[1:]], origin=(3, 0))
    with raises_matching("text-below-header", r"row 4 .*skip_after_header=2\."):
        fisher_cli.fit(path)
    assert dump_model_json(fisher_cli.fit(path, skip_after_header=2)) == fit_to_json(
        ROWS.to_csv(index=False)
    )


@pytest.mark.parametrize(
    ("sheet", "code", "pattern"),
    [
        (None, "ambiguous-sheet", "'S1' and 'S3'.*`sheet`"),
        ("S2", "empty-input", "'S2'"),
        (0, "unknown-sheet", "numbered from 1"),
        ("other", "unknown-sheet", "'other'.*'S1', 'S2' and 'S3'"),
    ],
)
def test_an_invalid_sheet_selection_is_rejected(sheet, code, pattern):
    with raises_matching(code, pattern):
        fisher_cli.fit(write_workbook("a.xlsx", MIXED, [], MIXED), sheet=sheet)


def test_the_sheet_option_is_rejected_for_csv(timber):
    with raises_matching("inapplicable-option", "`sheet`", UsageError):
        fisher_cli.fit(timber, sheet=1)


def read_workbook_bytes(name):
    return (WORKBOOK_DIRECTORY / name).read_bytes()


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("a.xlsx", read_workbook_bytes("encrypted.xlsx"), "encrypted-file"),
        ("a.xlsx", read_workbook_bytes("timber.xlsx")[:3000], "corrupt-file"),
        ("a.xls", read_workbook_bytes("timber.xls")[:3000], "corrupt-file"),
        (
            "a.ods",
            read_workbook_bytes("timber.ods").replace(b"mimetype", b"mime\xffype"),
            "corrupt-file",
        ),
    ],
    ids=["encrypted", "truncated xlsx", "truncated xls", "corrupt ods"],
)
def test_an_unreadable_workbook_is_rejected(name, content, code):
    with raises_matching(code, name):
        fisher_cli.fit(write_file(name, content))


def test_predict_preserves_boolean_cells():
    path = write_workbook(
        "a.xlsx", [[*row, n % 2 == 0 if n else "ok"] for n, row in enumerate(MIXED)]
    )
    fisher_cli.fit(path, columns="x").save("model.json")
    run_fisher("predict", "model.json", path, "-o", "b.xlsx")
    assert [row[2] for row in read_cells("b.xlsx")] == ["ok", False, True, False, True]


@pytest.mark.parametrize("transpose", [False, True])
def test_a_merged_label_cell_applies_to_each_sample(transpose):
    with xlsxwriter.Workbook("a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.merge_range(1, 1, 2, 5, "Trees")
        for n, row in enumerate(transpose_rows(MIXED) if transpose else MIXED):
            sheet.write_row(4 + n, 1, [cell if cell not in ("a", "b") else None for cell in row])
        for cells, label in zip(
            ("C6:D6", "E6:F6") if transpose else ("C6:C7", "C8:C9"), "ab", strict=True
        ):
            sheet.merge_range(cells, label)
    assert_allclose(
        fisher_cli.fit("a.xlsx", transpose=transpose).means.ravel(), [494.117, 321.0625]
    )


@pytest.mark.slow
def test_a_distant_cell_exceeds_the_cell_limit():
    with xlsxwriter.Workbook("a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "x")
        sheet.write("XFD1048576", 1)
    with raises_matching("too-many-cells", "20,000,000 cells.*stray cell", LimitError):
        fisher_cli.fit("a.xlsx")
