"""Word reports and workbooks, as other libraries read them."""

import json
import re
from pathlib import Path

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import IRIS, make_blobs, raises_code, run_failing, run_fisher, write_file
from numpy.testing import assert_allclose
from samples.reports import run_report

import fisher_cli

AWKWARD_NAMES = ["=1+1", "007", "<w:p>&amp;", "a/b[1]: " + "long " * 20 + "A"]


def read_sheet(path, name):
    """Return the rows of the table in the sheet `name`, which ends at the first empty row."""
    rows = list(openpyxl.load_workbook(path)[name].values)
    end = next((i for i, row in enumerate(rows) if all(cell is None for cell in row)), len(rows))
    width = sum(cell is not None for cell in rows[0])
    return [list(row[:width]) for row in rows[:end]]


def read_numbers(path, name, text_column_count=1):
    return [row[text_column_count:] for row in read_sheet(path, name)[1:]]


def list_values(records, *keys):
    return [[record[key] for key in keys] for record in records]


def make_awkward_rows():
    frame = make_blobs(160, classes=4).set_axis([*AWKWARD_NAMES, "label"], axis=1)
    return frame.replace({"label": {f"c{k}": name for k, name in enumerate(AWKWARD_NAMES)}})


def test_workbook_of_explain_has_exactly_the_numbers_of_the_json():
    run_fisher("fit", IRIS, "-o", "model.json")
    run_fisher("explain", "model.json", "-o", "tables.xlsx")
    tables = run_fisher("explain", "model.json", "--format", "json").json
    functions = tables["classification_functions"]
    f_keys = ("f", "df1", "df2", "p")
    for name, expected in {
        "Group means": np.transpose(tables["group_means"]).tolist(),
        "Group standard deviations": np.transpose(tables["group_sds"]).tolist(),
        "Pooled within-class covariance": tables["pooled_covariance"],
        "Pooled within-class correlation": tables["pooled_correlation"],
        "Tolerance": [[value, 1 / value] for value in tables["tolerance"]],
        "Multivariate tests": list_values(tables["multivariate_tests"], "statistic", *f_keys),
        "Wilks' lambda": list_values(
            tables["wilks_tests"], "wilks_lambda", "chi_square", "df", "p"
        ),
        "Raw coefficients": [*tables["raw_coefficients"], tables["raw_constants"]],
        "Standardised coefficients": tables["standardized_coefficients"],
        "Structure matrix": tables["structure_matrix"],
        "Centroids": tables["centroids"],
        "Classification functions": [
            *np.transpose(functions["coefficients"]).tolist(),
            functions["constants"],
        ],
        "Univariate tests": list_values(tables["univariate"], "wilks_lambda", *f_keys, "q"),
        "Squared Mahalanobis distances": tables["squared_mahalanobis"],
    }.items():
        assert read_numbers("tables.xlsx", name) == expected, name
    pairwise = tables["pairwise_tests"]
    assert read_numbers("tables.xlsx", "Pairwise F tests", 2) == [
        [pairwise["f"][i][j], 4, 144, pairwise["p"][i][j]] for i, j in [(0, 1), (0, 2), (1, 2)]
    ]


def test_workbook_has_every_feature_and_the_rule_of_two_classes():
    model = fisher_cli.fit(make_blobs(40, 250, 2))
    assert model.explain(output="tables.xlsx") == ""
    assert read_numbers("tables.xlsx", "Rule") == [[w] for w in [*model.w, model.threshold]]
    notes = dict(read_sheet("tables.xlsx", "Notes"))
    assert "shrunk" in notes["Multivariate tests of equal group means"]


def test_workbook_of_evaluate_has_exactly_the_numbers_of_the_json():
    scores = fisher_cli.evaluate(make_blobs(600, 5, 15), output="scores.xlsx")
    actual = dict(read_sheet("scores.xlsx", "Scores"))
    assert actual["Accuracy"] == scores["accuracy"]
    assert actual["Accuracy, lower 95% limit"] == scores["accuracy_interval"][0]
    assert actual["Log loss"] == scores["log_loss"]
    assert read_numbers("scores.xlsx", "Confusion matrix") == scores["confusion"]
    assert read_numbers("scores.xlsx", "By class") == list_values(
        scores["per_class"].values(), "rows", "precision", "recall", "f1"
    )


@pytest.mark.parametrize(
    ("digits", "expected"),
    [(None, ["0.00", '[<0.001]"< 0.001";0.000']), (6, ["0.0000", "0.00000E+00"])],
)
def test_cells_are_formatted_with_the_printed_digits(digits, expected):
    fisher_cli.fit(IRIS).explain(output="tables.xlsx", digits=digits)
    sheet = openpyxl.load_workbook("tables.xlsx")["Multivariate tests"]
    assert [sheet["C2"].number_format, sheet["F2"].number_format] == expected


def test_names_stay_whole_and_stay_text_in_a_workbook():
    fisher_cli.fit(make_awkward_rows()).explain(output="tables.xlsx")
    header, *rows = read_sheet("tables.xlsx", "Group means")
    assert sorted(header[1:]) == sorted(AWKWARD_NAMES)
    assert [row[0] for row in rows] == AWKWARD_NAMES
    workbook = openpyxl.load_workbook("tables.xlsx")
    assert {cell.data_type for sheet in workbook for row in sheet for cell in row} == {"s", "n"}


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--digits", 7]])
def test_word_file_has_the_tables_and_figures_of_the_page(flags):
    write_file("rows.csv", make_blobs(120, 3, 2))
    page = run_report("rows.csv", *flags)
    run_fisher("report", "rows.csv", *flags, "-o", "report.docx")
    document = docx.Document("report.docx")
    actual = [[cell.text for cell in row.cells] for table in document.tables for row in table.rows]
    for heading, rows in page.tables.items():
        if not heading.startswith("Box's M"):  # which may be split
            assert [row for row in rows if row not in actual] == []
    assert len(document.inline_shapes) == page.source.count("<img")
    headings = [p.text for p in document.paragraphs if p.style.name == "Heading 1"]
    assert headings[:2] == ["The answer", "The data as read"]


@pytest.mark.slow
def test_word_file_keeps_names_as_text_and_is_reproducible():
    frame = make_awkward_rows().rename(columns={"007": "bell\x07\uffff"})
    fisher_cli.report(frame, "report.docx")
    first_bytes = Path("report.docx").read_bytes()
    tables = docx.Document("report.docx").tables
    cells = {cell.text for table in tables for row in table.rows for cell in row.cells}
    assert {*AWKWARD_NAMES, "bell\\x07\\uffff"} <= cells
    fisher_cli.report(frame, "report.docx")
    assert Path("report.docx").read_bytes() == first_bytes


def test_digits_round_the_tables_but_not_the_rule():
    model = fisher_cli.fit(pd.read_csv(IRIS).tail(100))
    default = model.explain(full=True)
    rounded = model.explain(full=True, digits=2)
    assert "< 0.001" in default
    assert re.search(r"^sepal_length +5.9 +6.6$", rounded, re.MULTILINE)
    for title in ("The rule", "Raw coefficients", "Classification functions"):
        pattern = re.compile(rf"^{title}.*?\n\n", re.DOTALL | re.MULTILINE)
        assert pattern.search(rounded)[0] == pattern.search(default)[0]


def test_digits_apply_to_evaluate_and_to_the_interval_in_its_table():
    text = run_fisher("evaluate", IRIS, "--digits", 5).text
    low, high = run_fisher("evaluate", IRIS, "--json").json["accuracy_interval"]
    assert f"95% interval {low:.3%} to {high:.3%}" in text


def test_options_that_a_format_cannot_honour_are_errors():
    assert "keeps every digit" in run_failing("evaluate", IRIS, "--json", "--digits", 3, status=2)
    with raises_code("missing-option"):
        fisher_cli.fit(IRIS).explain("xlsx")


def test_collinear_features_have_a_tolerance_of_zero():
    frame = make_blobs(90, 3).assign(total=lambda frame: frame.x0 + frame.x1)
    tolerances = json.loads(fisher_cli.fit(frame).explain("json"))["tolerance"]
    expected = json.loads(fisher_cli.fit(frame.drop(columns="total")).explain("json"))["tolerance"]
    assert_allclose(tolerances, [0, 0, expected[2], 0], rtol=1e-6)


@pytest.mark.slow
def test_word_wraps_long_class_names_instead_of_splitting_their_tables():
    frame = make_blobs().assign(label=lambda rows: "Iris from the wild population " + rows.label)
    fisher_cli.report(frame, "report.docx")
    tables = docx.Document("report.docx").tables
    shapes = [len(table.columns) for table in tables if table.cell(0, 0).text.startswith("true ")]
    assert shapes == [4, 4]
