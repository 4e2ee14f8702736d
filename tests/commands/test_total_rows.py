"""Final rows of sums or means are excluded, and data rows are not."""

import pandas as pd
import pytest
from helpers import (
    dump_model_json,
    make_blobs,
    parse_suggested_flags,
    run_fisher,
    write_file,
)

import fisher_cli

ROWS = make_blobs(90, 2).round(2).assign(site=["n", "s"] * 45)


@pytest.mark.slow
@pytest.mark.parametrize("labels", [{"sum": "Total"}, {"mean": "Keskiarvo", "sum": "Yhteensä"}])
def test_total_rows_of_sums_and_means_are_excluded(labels):
    rows = ROWS.assign(x1=ROWS.x1.mask(ROWS.index == 3))
    totals = rows[["x0", "x1"]].agg(list(labels)).round(2).assign(label=list(labels.values()))
    path = write_file("a.csv", pd.concat([rows, totals]))
    run = run_fisher("fit", path)
    assert run.errors.count("of the rows above, so it is excluded") == len(labels)
    assert run.json == run_fisher("fit", write_file("b.csv", rows)).json
    assert fisher_cli.evaluate(path) == fisher_cli.evaluate("b.csv")


def test_total_rows_do_not_include_a_singleton_class():
    rows = pd.DataFrame({"a": [1, 2, 3, 4, 5] * 6, "b": [2, 4, 3] * 10, "label": ["x", "y"] * 15})
    path = write_file(
        "a.csv", pd.concat([rows, pd.DataFrame({"a": [3], "b": [3], "label": ["mix, 1"]})])
    )
    run = run_fisher("fit", path, "-q")
    assert run.json["classes"] == ["mix, 1", "x", "y"]
    warning = next(line for line in run.errors.splitlines() if "only one row" in line)
    assert run_fisher("fit", path, *parse_suggested_flags(warning)).json["classes"] == ["x", "y"]


def test_total_rows_of_several_files_are_excluded_in_fit_and_evaluate():
    total = ROWS[["x0", "x1"]].agg(["sum"]).round(2).assign(label="Total")
    paths = [write_file(name, pd.concat([ROWS, total])) for name in ("a.csv", "b.csv")]
    model = fisher_cli.fit(paths)
    assert dump_model_json(model)["counts"] == [60, 60, 60]
    assert fisher_cli.evaluate(paths, model=model)["rows"] == 180
    assert fisher_cli.evaluate(paths, model=model, trust="label")["rows"] == 182


@pytest.mark.parametrize("name", ["summer", "average"])
def test_total_rows_do_not_include_a_rating_near_the_mean(name):
    rows = pd.DataFrame({"a": [1, 2, 3, 4, 5] * 6, "b": [2, 4, 3] * 10, "label": ["x", "y"] * 15})
    rows.loc[30] = 3, 3, name
    assert name in fisher_cli.fit(rows).classes


def test_total_rows_of_means_do_not_exclude_their_label_in_other_inputs():
    means = ROWS[["x0", "x1"]].agg(["mean"]).round(2).assign(label="average")
    inputs = [
        pd.concat([ROWS, means]).drop(columns="site"),
        make_blobs(30, 2).assign(label="average"),
    ]
    assert dump_model_json(fisher_cli.fit(inputs))["counts"] == [30, 30, 30, 30]


def test_total_rows_do_not_include_a_selected_class():
    total = ROWS[["x0", "x1"]].agg(["sum"]).round(2).assign(label="Total")
    path = write_file("a.csv", pd.concat([ROWS.drop(columns="site"), total]))
    assert fisher_cli.fit(path).classes == ["c0", "c1", "c2"]
    assert fisher_cli.fit(path, classes=["c0", "Total"]).classes == ["Total", "c0"]
