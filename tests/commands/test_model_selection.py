"""Searches, kernels and cut-offs in each command."""

import json
import re
import shlex
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_blobs, make_rings, run_failing, run_fisher, write_file
from numpy.testing import assert_allclose

pytestmark = pytest.mark.slow

BINARY_ROWS = make_blobs(200, 3, 2, separation=0.5).round(4)
KERNEL_FLAGS = ("--kernel", "--bandwidth", 0.5, "--landmarks", 40, "--ridge", 0.1)


@pytest.mark.parametrize(
    ("rows", "search"),
    [
        (make_rings(150, classes=3), ["--auto"]),
        (BINARY_ROWS, ["--pooling", "0.1,0.5", "--pca", "1,3"]),
    ],
)
def test_the_summary_gives_flags_that_reproduce_the_selected_model(rows, search):
    run = run_fisher("fit", write_file("rows.csv", rows), *search, "-j", 1)
    summary = " ".join(run.errors.split())
    flags = shlex.split(re.search(r"replace the search with (.*?)\. The selected", summary)[1])
    without_search = run_fisher("fit", "rows.csv", *flags).json
    assert run.json | {"search": None} == without_search | {"search": None}
    assert run_fisher("fit", *search, "-j", 3, stdin=rows.to_csv(index=False)).data == run.data
    assert "Model selection" in run_fisher("explain", "-", stdin=run.data).text


@pytest.mark.parametrize("model", [KERNEL_FLAGS, ("--pooling", 0.5)])
@pytest.mark.parametrize(("classes", "features"), [(2, 1), (2, 2), (2, 3), (3, 3), (5, 3)])
def test_every_command_accepts_kernel_and_pooled_models(model, classes, features):
    write_file("rows.csv", make_blobs(150, features, classes).round(3))
    write_file("new.csv", make_blobs(150, features, classes).round(3)[:100])
    run = run_fisher("fit", "rows.csv", *model, "-o", "model.json", "--plot", "fit.svg")
    assert ("holds 40 training rows" in run.errors) == (model is KERNEL_FLAGS)
    scores = run_fisher("project", "model.json", "new.csv", "--only", "--plot", "new.svg").frame
    assert ("projection" in scores) == (classes == 2 and model is not KERNEL_FLAGS)
    predictions = run_fisher(
        "predict", "model.json", "new.csv", "--probabilities", "--typicality"
    ).frame
    assert_allclose(predictions.filter(like="p_c").sum(axis=1), 1)
    metrics = run_fisher("evaluate", "new.csv", "--model", "model.json", "--json").json
    assert metrics["accuracy"] == pytest.approx(
        (predictions["predicted"] == predictions["label"]).mean()
    )
    page = run_fisher("explain", "model.json", "--full", "--plot", "explain.svg").text
    tables = run_fisher("explain", "model.json", "--format", "json").json
    assert (
        ("Permutation importance" in page)
        == ("permutation_importance" in tables)
        == (model is KERNEL_FLAGS)
    )
    assert ("raw_coefficients" in tables) != (model is KERNEL_FLAGS)
    assert "rule" not in tables
    assert "needs a linear model" in run_failing("explain", "model.json", "--format", "sql")


@pytest.mark.parametrize("model", [(), KERNEL_FLAGS, ("--quadratic",)])
def test_with_a_cutoff_costs_change_only_the_mean_cost(model):
    write_file("rows.csv", BINARY_ROWS)
    run_fisher(
        "fit", "rows.csv", *model, "--cutoff", "c0=0.2", "--cost", "c1:c0=9", "-o", "model.json"
    )
    for flags, cutoff in [((), 0.2), (("--cutoff", "c0=0.7"), 0.7)]:
        predictions = run_fisher(
            "predict", "model.json", "rows.csv", "--probabilities", *flags
        ).frame
        assert (predictions["predicted"] == "c0").equals(predictions["p_c0"] > cutoff)
        scores = run_fisher("evaluate", "rows.csv", "--model", "model.json", "--json", *flags).json
        (_, false_negatives), (false_positives, _) = pd.crosstab(
            predictions["label"], predictions["predicted"]
        ).to_numpy()
        assert scores["mean_cost"] == pytest.approx((false_negatives + 9 * false_positives) / 200)


def test_the_rule_and_the_sql_follow_a_chosen_cutoff():
    run_fisher(
        "fit", write_file("rows.csv", BINARY_ROWS), "--recall", "c0=0.95", "-o", "model.json"
    )
    model = json.loads(Path("model.json").read_text())
    expected = run_fisher("predict", "model.json", "rows.csv").frame["predicted"].tolist()
    projections = BINARY_ROWS.filter(like="x") @ model["w"]
    assert np.where(projections > model["threshold"], "c1", "c0").tolist() == expected
    with sqlite3.connect(":memory:") as database:
        BINARY_ROWS.to_sql("t", database)
        query = f"SELECT {run_fisher('explain', 'model.json', '--format', 'sql').text} FROM t"
        assert [predicted for (predicted,) in database.execute(query)] == expected
    model["cutoff"]["probability"] = 0.5
    assert "damaged" in run_failing(
        "predict", write_file("edited.json", json.dumps(model)), "rows.csv"
    )


def test_the_cutoff_table_matches_the_held_out_predictions():
    flags = ["--recall", "c0=0.8", "--cost", "c0:c1=5", "--predictions", "predictions.csv"]
    scores = run_fisher("evaluate", write_file("rows.csv", BINARY_ROWS), *flags, "--json").json
    held_out = pd.read_csv("predictions.csv")
    assert len(scores["cutoffs"]["table"]) == 7
    for row in scores["cutoffs"]["table"]:
        is_flagged = held_out["p_c0"] > row["cutoff"]
        is_positive = held_out["label"] == "c0"
        cost = (5 * (is_positive & ~is_flagged) + (is_flagged & ~is_positive)).mean()
        expected = [
            is_flagged[is_positive].mean(),
            is_positive[is_flagged].mean(),
            is_flagged[~is_positive].mean(),
            cost,
        ]
        assert_allclose(list(row.values())[1:], expected)
    assert "Other cut-offs for c0" in run_fisher("evaluate", "rows.csv", *flags).text


def test_the_scores_do_not_depend_on_the_thread_count():
    write_file("rows.csv", BINARY_ROWS)
    flags = ["rows.csv", "--pca", "1,2", "--repeats", 2, "--permutations", 3, "--folds", 3]
    assert (
        run_fisher("evaluate", *flags, "--json", "-j", 1).data
        == run_fisher("evaluate", *flags, "--json", "-j", 4).data
    )
    page = run_fisher("evaluate", *flags).text
    assert "Permutation p" in page
    assert "Mean of 2 repeated cross-validations" in page
    assert "Models selected in the folds" in page


@pytest.mark.parametrize(
    ("flags", "expected_text"),
    [
        ("--cutoff c0=0.2 --recall c0=0.9", "--cutoff cannot be combined with --recall"),
        ("--recall c0=0.9 --threshold midpoint", "--recall cannot be combined with --threshold"),
        ("--kernel --pooling 0", "--kernel cannot be combined with --pooling"),
        ("--kernel --shrinkage 0", "--kernel cannot be combined with --shrinkage"),
        ("--auto --kernel", "--auto cannot be combined with --kernel"),
        ("--auto --threshold midpoint", "Use --threshold bayes"),
        ("--pooling 1,0.5 --threshold midpoint", "Use --threshold bayes"),
        ("--pca 1,2 --threshold 0.1", "cannot be a number"),
        ("--bandwidth 1", "needs --kernel or --auto"),
        ("--pooling 0.5,2", "from 0 to 1"),
        ("--pca 1,,2", "--pca expects an integer"),
        ("--pca 1,9", "more than the 3 features"),
        ("--optimize auc", "needs --auto"),
        ("--auto --optimize logloss", "Did you mean 'log_loss'"),
        ("--recall c0=1", "below 1"),
        ("--loo --repeats 2", "--repeats 2 cannot be combined with --loo"),
        ("--permutations 0", "1 or more"),
    ],
)
def test_invalid_flags_are_usage_errors(flags, expected_text):
    assert expected_text in run_failing(
        "evaluate", write_file("rows.csv", BINARY_ROWS), *flags.split(), status=2
    )


def test_options_that_hold_out_rows_need_enough_rows_groups_and_two_classes():
    run_fisher("moments", write_file("rows.csv", BINARY_ROWS), "-o", "moments.json")
    for flags in (["--auto"], ["--kernel"], ["--recall", "c0=0.9"], ["--pca", "1,2"]):
        assert "needs rows" in run_failing("fit", "moments.json", *flags, status=2)
    assert run_fisher("fit", "moments.json", "--pooling", 0.5, "--cutoff", "c0=0.3").json["cutoff"]
    assert "needs 999 rows of 'c0'" in run_failing("fit", "rows.csv", "--recall", "c0=0.999")
    write_file("sites.csv", BINARY_ROWS.assign(site=BINARY_ROWS["label"] + "x"))
    assert "must hold out" in run_failing("fit", "sites.csv", "--auto", "--group", "site")
    assert "two classes" in run_failing(
        "fit", write_file("three.csv", make_blobs()), "--recall", "c0=0.9", status=2
    )


@pytest.mark.parametrize("flags", [["--quadratic"], ["--pooling", "0.5"]])
def test_class_covariances_are_saved_after_imputation(flags):
    rows = make_blobs(200, 3)
    rows.loc[::7, "x1"] = None
    rows.to_csv("incomplete.csv", index=False)
    run_fisher("fit", "incomplete.csv", *flags, "--missing", "fill", "-o", "model.json")
    assert len(run_fisher("predict", "model.json", "incomplete.csv").frame) == 200
    text = " ".join(run_fisher("explain", "model.json").text.split())
    assert "ignore the differences between the class covariances" in text
    assert "matter most" not in text
