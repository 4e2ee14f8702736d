"""`--classes` and `--exclude-classes` in each command."""

from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
from helpers import (
    force_block_size,
    make_blobs,
    run_failing,
    run_fisher,
    write_file,
)
from numpy.testing import assert_allclose
from samples.forms import write_workbook

import fisher_cli

ROWS = make_blobs(90, 2).round(2).assign(site=["n", "s"] * 45)
# Control rows that would stop the job, add a level and change a column's type.
CONTROL_ROWS = pd.DataFrame(
    {"x0": ["n.d.", -999] * 50, "x1": None, "label": ["QC", "blank, 2"] * 50, "site": "lab"}
)
EXCLUSION_FLAGS = ["--exclude-classes", 'QC,"blank, 2"']


@pytest.fixture(params=["csv", "parquet", "xlsx"])
def path(request):
    rows = pd.concat([CONTROL_ROWS, ROWS, CONTROL_ROWS[:3]], ignore_index=True)
    if request.param == "xlsx":
        return write_workbook("all.xlsx", [list(rows), *rows.to_numpy().tolist()])
    if request.param == "parquet":
        rows.astype({"x0": str, "x1": float}).to_parquet("all.parquet")
        return "all.parquet"
    return write_file("all.csv", rows)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [EXCLUSION_FLAGS, ["--classes", "c0, c1", "--classes", "c2"]])
def test_excluded_rows_affect_no_command(path, flags):
    clean = write_file("clean.csv", ROWS)
    run = run_fisher("fit", path, *flags, "-q")
    assert run.errors == "note: Excluded 103 rows by class: 'QC' (52) and 'blank, 2' (51).\n"
    assert run.json == run_fisher("fit", clean).json
    write_file("model.json", run.data)
    for command in (
        ["moments"],
        ["evaluate", "--json"],
        ["evaluate", "--json", "--model", "model.json"],
    ):
        assert run_fisher(*command, path, *flags).json == run_fisher(*command, clean).json
    assert (
        run_fisher("predict", "model.json", path, *flags).data
        == run_fisher("predict", "model.json", clean).data
    )


@pytest.mark.slow
def test_predictions_plots_and_reports_have_only_the_selected_rows():
    path = write_file("all.csv", pd.concat([CONTROL_ROWS, ROWS]))
    run_fisher("evaluate", path, *EXCLUSION_FLAGS, "--predictions", "out.csv")
    assert pd.read_csv("out.csv")[ROWS.columns].equals(ROWS)
    assert run_fisher("evaluate", "out.csv", "--classes", "c0,c1", "--json").json["rows"] == 60
    run_fisher("report", path, *EXCLUSION_FLAGS, "-o", "page.md")
    assert "Excluded 100 rows by class" in Path("page.md").read_text()
    model = run_fisher("fit", path, *EXCLUSION_FLAGS).data
    run_fisher("plot", "-", path, *EXCLUSION_FLAGS, "-o", "a.svg", stdin=model)
    assert "c0" in Path("a.svg").read_text()
    assert "QC" not in Path("a.svg").read_text()


def test_blocks_of_only_excluded_rows_do_not_affect_the_model():
    rows = pd.concat([*[CONTROL_ROWS] * 60, ROWS])
    with force_block_size(3000):
        actual = fisher_cli.fit(write_file("all.csv", rows), exclude_classes=["QC", "blank, 2"])
    assert actual.features == ["x0", "x1", "site=s"]
    assert_allclose(actual.means, fisher_cli.fit(ROWS).means)


@pytest.mark.slow
def test_unknown_classes_are_reported():
    path = write_file("a.csv", ROWS)
    assert "no class 'C1'. Did you mean 'c1'?" in run_failing("fit", path, "--classes", "c0,C1,c2")
    assert "no class 'a'" in run_failing("evaluate", path, "--classes", "a,b")
    assert "leaves no rows" in run_failing("fit", path, "--exclude-classes", "c0,c1,c2")
    assert "no row has the class 'QC'" in run_fisher("fit", path, "--exclude-classes", "QC").errors
    assert fisher_cli.fit(path, classes="C0,C1", ignore_case=True).classes == ["c0", "c1"]
    moments = run_fisher("moments", path).data
    assert "need rows" in run_failing("fit", "--classes", "c0,c1", stdin=moments, status=2)


def test_a_class_is_selected_by_code_or_value_label():
    rows = ROWS.assign(label=[1, 2, 3] * 30)
    labels = {"label": {1: "ash", 2: "elm", 3: "oak"}}
    pyreadstat.write_sav(rows, "a.sav", variable_value_labels=labels)
    assert fisher_cli.fit("a.sav", classes=[1, "oak"]).classes == ["ash", "oak"]
    path = write_file("a.csv", rows.astype({"label": float}))
    assert fisher_cli.fit(path, classes=[1, 3]).classes == ["1.0", "3.0"]


def test_selected_rows_of_a_dataframe_keep_their_index():
    rows = ROWS.set_axis(ROWS.index + 100)
    model = fisher_cli.fit(rows)
    expected = rows.index[rows.label == "c1"]
    assert model.predict(rows, classes="c1").equals(model.predict(rows).loc[expected])


@pytest.mark.slow
def test_a_comma_in_a_class_needs_quotes():
    path = write_file("a.csv", make_blobs(90, 2).assign(label=["a", "b", "a,b"] * 30))
    assert run_fisher("fit", path, "--classes", "a,b").json["classes"] == ["a", "b"]
    assert run_fisher("fit", path, "--classes", '"a,b",a').json["classes"] == ["a", "a,b"]
    assert "expects a class name" in run_failing("fit", path, "--classes", "", status=2)
