"""Formulas, cell types and hidden cells of a workbook."""

from datetime import time

import pandas as pd
import pytest
import xlsxwriter
from helpers import (
    make_blobs,
    run_failing,
    run_fisher,
    write_file,
)
from samples.forms import read_cells, transpose_rows, write_workbook

import fisher_cli


def write_formulas(get_result):
    with xlsxwriter.Workbook("a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["x", "twice", "label"])
        for row in range(1, 21):
            sheet.write_row(row, 0, [row % 7 + 0.5, None, "ab"[row % 2]])
            sheet.write_formula(row, 1, f"=2*A{row + 1}", value=get_result(row))
    return "a.xlsx"


@pytest.mark.slow
@pytest.mark.parametrize("result", [0, ""])
def test_uncalculated_formulas_stop_a_job_that_uses_or_writes_them(result):
    path = write_formulas(lambda row: result)
    assert "cells B2, B3, B4, B5 and 16 more of 'twice'" in run_failing("fit", path)
    run_fisher("fit", path, "--exclude", "twice", "-o", "model.json")
    assert "never calculated" in run_failing("predict", "model.json", path)
    assert "never calculated" in run_failing("fit", path, "--transpose")
    assert len(run_fisher("predict", "model.json", path, "--only").frame) == 20


def test_formulas_with_saved_results_are_values():
    assert fisher_cli.fit(write_formulas(lambda row: row % 3)).features == ["x", "twice"]


@pytest.mark.slow
def test_each_cell_of_a_mixed_column_keeps_its_type():
    mixed = ["101", 102, "1.10", True, " a ", 0.1 + 0.2, "2020-01-02", "FALSE"]
    rows = [[n * 1.5, cell, n % 2] for n, cell in enumerate(mixed)]
    path = write_workbook("a.xlsx", [["x", "mixed", "label"], *rows])
    run_fisher("fit", path, "-c", "x", "-o", "model.json")
    run_fisher("predict", "model.json", path, "-o", "out.xlsx")
    actual = read_cells("out.xlsx")[1:]
    assert repr([row[:3] for row in actual]) == repr(read_cells(path)[1:])
    assert {row[3] for row in actual} <= {"0", "1"}
    transposed = write_workbook("b.xlsx", transpose_rows([["x", "mixed", "label"], *rows]))
    run_fisher("predict", "model.json", transposed, "--transpose", "-o", "out.xlsx")
    assert repr([row[1] for row in read_cells("out.xlsx")]) == repr(
        [r[1] for r in read_cells(path)]
    )
    left = write_file("left.csv", pd.DataFrame({"x": [row[0] for row in rows]}))
    run_fisher("predict", "model.json", left, "--join", path, "--on", "x", "-o", "out.xlsx")
    assert repr([row[1] for row in read_cells("out.xlsx")]) == repr(
        [r[1] for r in read_cells(path)]
    )


@pytest.mark.slow
def test_predict_preserves_time_cells_in_a_workbook():
    with xlsxwriter.Workbook("a.xlsx") as workbook:
        sheet, time_format = workbook.add_worksheet(), workbook.add_format({"num_format": "hh:mm"})
        sheet.write_row(0, 0, ["x", "label", "at"])
        for row in range(1, 9):
            sheet.write_row(row, 0, [row * 1.5, "ab"[row % 2]])
            sheet.write_datetime(row, 2, time(row, 30), time_format)
    run_fisher(
        "predict", "-", "a.xlsx", "-o", "b.xlsx", stdin=run_fisher("fit", "a.xlsx", "-c", "x").data
    )
    assert read_cells("b.xlsx")[1][2] == time(1, 30)


def test_a_csv_class_is_written_to_a_workbook_as_its_text():
    path = write_file("a.csv", make_blobs(30, 2, 2).assign(label=["1.10", "1.20"] * 15))
    run_fisher("predict", "-", path, "-o", "b.xlsx", stdin=run_fisher("fit", path).data)
    assert {cell for row in read_cells("b.xlsx")[1:] for cell in row[2:4]} == {"1.10", "1.20"}


def test_hidden_rows_and_columns_are_read_with_a_warning():
    with xlsxwriter.Workbook("a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for row, cells in enumerate(
            [["x0", "x1", "label"], *make_blobs(30, 2).to_numpy().tolist()]
        ):
            sheet.write_row(row, 0, cells)
            sheet.set_row(row, options={"hidden": row in (3, 4)})
        sheet.set_column("B:B", options={"hidden": True})
        sheet.set_column("F:XFD", options={"hidden": True})
    run = run_fisher("fit", "a.xlsx")
    assert (
        run.errors.count("2 hidden rows (4 and 5)") == run.errors.count("1 hidden column (B)") == 1
    )
    assert sum(run.json["counts"]) == 30
