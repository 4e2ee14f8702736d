"""`fisher report --model`: scores on new rows, drift, and overlap with the training rows."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_blobs, run_fisher, write_file
from samples.reports import PRIORS_ADVICE, assert_report_has_scores, run_report

pytestmark = pytest.mark.slow

NO_DRIFT = "No column has drifted"
DRIFT_PREFIX = "Drifted from the training rows:"
REGIONS = "ABCDEFGHIJ"


def fit_model(frame, *flags):
    run_fisher("fit", write_file("training.csv", frame), *flags, "-o", "model.json")


def report_on_new_rows(frame, *flags, **options):
    return run_report(write_file("new.csv", frame), "--model", "model.json", *flags, **options)


def make_customers(row_count=1500, seed=0, region_proportions=None):
    """Return rows with a `region`. Seeds 0 and 1 give disjoint samples of one distribution."""
    regions = np.random.default_rng(seed).choice(list(REGIONS), row_count, p=region_proportions)
    start = seed * row_count
    return make_blobs(2 * row_count, 3, 2)[start : start + row_count].assign(region=regions)


def report_on_customers(frame, *flags):
    """Report on `frame`, without its labels, with a model of `make_customers()`."""
    fit_model(make_customers(), "-l", "label")
    return report_on_new_rows(frame.drop(columns="label"), *flags)


@pytest.fixture
def new_rows():
    """Fit model.json, and return other rows from the same distribution."""
    frame = make_blobs(400, separation=2).assign(shop=["north", "south"] * 200)
    fit_model(frame[:200])
    return frame[200:].copy()


@pytest.mark.parametrize("unlabelled_count", [0, 30])
def test_scores_equal_those_of_evaluate_and_predict(new_rows, unlabelled_count):
    new_rows.loc[new_rows.index[:unlabelled_count], "label"] = None
    report = report_on_new_rows(new_rows)
    scores = run_fisher("evaluate", "new.csv", "--model", "model.json", "--json").json
    assert_report_has_scores(report, scores)
    assert NO_DRIFT in report.overview
    assert "of the rows are unlike any class" in report.overview
    predicted = run_fisher("predict", "model.json", "new.csv").frame.predicted
    expected_counts = predicted.value_counts().sort_index().tolist()
    assert report.get_matrix("Predicted classes")[:, 0].tolist() == expected_counts


@pytest.mark.parametrize("dropped_columns", [[], ["label"]])
def test_drift_that_is_an_error_in_predict_is_reported(new_rows, dropped_columns):
    frame = new_rows.assign(x1=new_rows.x1 * 1000, x3=new_rows.x3 + 3)
    report = report_on_new_rows(frame.drop(columns=dropped_columns))
    assert f"{DRIFT_PREFIX} 'x1' and 'x3'." in report.overview
    assert ("no labels" in report.overview) == bool(dropped_columns)
    assert {row[0] for row in report.tables["Drift"] if row[1] == "drifted"} == {"x1", "x3"}
    assert "units" in run_fisher("predict", "model.json", "new.csv", status=1).errors


def test_one_row_gets_a_caveat_on_the_power_of_the_drift_test(new_rows):
    assert "only a large drift could be detected" in report_on_new_rows(new_rows[:1]).overview


@pytest.mark.parametrize("unseen_count", [60, 200])
def test_columns_with_unseen_levels_are_named(new_rows, unseen_count):
    new_rows.loc[new_rows.index[:unseen_count], "shop"] = "east"
    report = report_on_new_rows(new_rows)
    assert f"absent from the training rows occur in 'shop' ({unseen_count})" in report.overview
    assert f"{unseen_count} rows with no prediction" in report.overview
    assert NO_DRIFT not in report.overview
    assert ("Drift" in report.tables) == (unseen_count < 200)


def test_kernel_model_of_few_rows_reports_no_atypical_rate():
    frame = make_blobs()
    fit_model(frame, "--kernel")
    report = report_on_new_rows(frame.assign(x1=frame.x1 * 1000))
    assert "unlike any class" not in report.overview
    assert "too few rows" in report.texts["Unlike any class"]


@pytest.mark.parametrize("level_index", [0, 9])  # the reference level, and one with a dummy
def test_drift_toward_any_level_is_detected(level_index):
    proportions = np.where(np.arange(10) == level_index, 0.55, 0.05)
    frame = make_customers(seed=1, region_proportions=proportions)
    report = report_on_customers(frame)
    assert f"{DRIFT_PREFIX} 'region'." in report.overview
    level = REGIONS[level_index]
    feature, *_, new_mean, _, _ = report.tables["Drift"][1]
    assert feature == f"region={level}"
    assert new_mean == f"{(frame.region == level).mean():.1%}"


def test_missing_values_are_reported_and_cause_no_drift_in_other_columns():
    frame = make_customers(seed=1)
    overview = report_on_customers(frame.assign(x1=frame.x1.where(frame.x2 < 0))).overview
    assert "no usable value in 'x1'" in overview
    assert "'x2'" not in overview


def test_fully_imputed_column_has_no_mean():
    report = report_on_customers(make_customers(seed=1).assign(x1=np.nan), "--missing", "fill")
    assert NO_DRIFT not in report.overview
    assert {row[0]: row[3] for row in report.tables["Drift"]}["x1"] == "–"


def test_change_of_units_gets_no_advice_on_priors():
    frame = make_blobs(400, 2, 2, separation=1)
    fit_model(frame[:200])
    report = report_on_new_rows(frame[200:].assign(x0=frame.x0 + 30, x1=frame.x1 + 30))
    assert "no better than the baseline" in report.source
    assert "--priors" not in report.source
    assert PRIORS_ADVICE not in report.source


@pytest.mark.parametrize("new_row_count", [5, 20, 150])
def test_rare_levels_and_heavy_tails_are_not_drift(new_row_count):
    random = np.random.default_rng(new_row_count)
    row_count = 2000 + new_row_count
    frame = make_blobs(row_count, 2, 2).assign(
        **{f"visits{j}": random.poisson(random.lognormal(-1, 1.3, row_count)) for j in range(15)},
        job=random.choice([f"job{k}" for k in range(40)], row_count, p=[0.61] + [0.01] * 39),
    )
    fit_model(frame[new_row_count:], "-l", "label", "--trust", "*")
    assert DRIFT_PREFIX not in report_on_new_rows(frame[:new_row_count]).overview


@pytest.mark.parametrize("std_ratio", [3, 1 / 3, 0])
def test_change_of_variance_alone_is_drift(new_rows, std_ratio):
    mean = new_rows.x1.mean()
    report = report_on_new_rows(new_rows.assign(x1=mean + std_ratio * (new_rows.x1 - mean)))
    assert f"{DRIFT_PREFIX} 'x1'." in report.overview


def test_column_that_becomes_constant_is_drift(new_rows):
    report = report_on_new_rows(new_rows[:40].assign(x1=round(new_rows.x1.mean(), 2)))
    assert f"{DRIFT_PREFIX} 'x1'." in report.overview


def test_column_that_was_constant_can_drift():
    frame = make_blobs(200)
    fit_model(frame[:100].assign(dose=1.5))
    assert NO_DRIFT in report_on_new_rows(frame[100:].assign(dose=1.5)).overview
    assert f"{DRIFT_PREFIX} 'dose'." in report_on_new_rows(frame[100:].assign(dose=9.5)).overview


def test_fractions_instead_of_percentages_are_drift():
    frame = make_blobs(200)
    percentages = (frame.x0.abs() * 9).round(1)
    fit_model(frame.assign(x0=percentages.astype(str) + "%"))
    report = report_on_new_rows(frame.assign(x0=percentages / 100))
    assert f"{DRIFT_PREFIX} 'x0'." in report.overview


@pytest.mark.parametrize(("seed", "is_training_data"), [(0, True), (1, False)])
def test_training_rows_are_detected(seed, is_training_data):
    overview = report_on_customers(make_customers(seed=seed)).overview
    assert ("These are the training rows" in overview) == is_training_data


def test_partial_overlap_with_a_kernel_models_training_rows_is_detected():
    frame = make_blobs(180)
    fit_model(frame[:120], "--kernel")
    assert "At least 40% of these are training rows" in report_on_new_rows(frame[80:]).overview


def test_training_rows_are_detected_despite_rounding_and_duplicate_rows():
    frame = make_blobs(60, 200, separation=0)
    training_rows = pd.concat([frame, frame[:15]])
    fit_model(training_rows)
    assert "All of these are training rows" in report_on_new_rows(frame[:40]).overview
    assert "These are the training rows" in report_on_new_rows(training_rows.round(3)).overview


def test_stale_figure_of_an_earlier_report_is_removed(new_rows):
    report_on_new_rows(new_rows, output="check.md")
    assert os.path.exists("check-confusion.png")
    path = write_file("new.csv", new_rows.drop(columns="label"))
    run_fisher("report", path, "--model", "model.json", "-o", "check.md.gz")
    figure_names = {name for name in os.listdir() if name.endswith(".png")}
    assert figure_names == {"check-scores.png", "check-weights.png", "check-loadings.png"}


def test_only_a_figure_that_a_report_wrote_is_removed():
    frame = make_blobs()
    fit_model(frame)
    run_report("training.csv", output="page.md")
    report_on_new_rows(frame.drop(columns="label"), output="page.md")
    assert not Path("page-confusion.png").exists()
    write_file("page-confusion.png", "unrelated")
    report_on_new_rows(frame.drop(columns="label"), output="page.md")
    assert Path("page-confusion.png").read_text() == "unrelated"
