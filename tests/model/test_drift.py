"""The drift test of `predict`, `evaluate --model` and `report --model`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    IRIS,
    force_block_size,
    get_warning_codes,
    make_blobs,
    parse_suggested_flags,
    predict_probabilities,
    raises_code,
    run_failing,
    run_fisher,
    write_file,
)
from numpy.testing import assert_allclose

import fisher_cli

COLUMNS = ["length", "width", "depth", "front"]


def generate_shells(row_count=200, seed=0):
    """Return highly correlated columns, so a small shift has a large Mahalanobis distance."""
    random = np.random.default_rng(seed)
    labels = np.arange(row_count) % 2
    x = random.normal(40, 5, (row_count, 1)) + random.normal(0, 0.3, (row_count, 4))
    x[:, 1:3] += np.outer(labels, [0.9, -0.9])
    return pd.DataFrame(x.round(2), columns=COLUMNS).assign(label=np.where(labels, "sea", "lake"))


def write_report(rows, *flags):
    """Write the report of `rows` for model.json, and return its overview."""
    run_fisher(
        "report", write_file("new.csv", rows), "--model", "model.json", "-o", "page.md", *flags
    )
    return Path("page.md").read_text().partition("## The data as read")[0]


@pytest.fixture
def model():
    model = fisher_cli.fit(generate_shells())
    model.save("model.json")
    return model


@pytest.mark.slow
@pytest.mark.parametrize("column", COLUMNS)
def test_a_shift_relative_to_correlated_columns_is_reported_by_every_command(model, column):
    rows = generate_shells(seed=1)
    rows[column] += 1  # a fifth of its standard deviation
    assert f"Drifted from the training rows: '{column}'." in write_report(rows)
    assert f"training rows: '{column}'." in run_fisher("predict", "model.json", "new.csv").errors
    assert fisher_cli.evaluate(rows, model=model)["drifted"] == [column]


def test_a_column_that_only_correlates_with_the_shifted_ones_is_not_reported(model):
    rows = generate_shells(seed=1)
    rows[COLUMNS[:3]] += 8
    assert sorted(fisher_cli.evaluate(rows, model=model)["drifted"]) == sorted(COLUMNS[:3])


@pytest.mark.slow
def test_batches_from_the_training_distribution_cause_no_warning(model, caplog):
    for seed in range(1, 60):
        model.predict(generate_shells([1, 5, 30, 400][seed % 4], seed))
    assert not caplog.text


@pytest.mark.slow
def test_changed_class_proportions_are_not_reported_as_drift(caplog):
    iris = pd.read_csv(IRIS)
    model = fisher_cli.fit(iris)
    model.save("model.json")
    model.predict(iris[:50])
    assert not caplog.text
    overview = write_report(iris[:50])
    assert "about 100% of the rows resemble 'setosa'" in overview
    assert "The class proportions have changed" in overview
    assert "Drifted" not in overview


def test_predict_fails_when_most_rows_are_implausible_in_every_class(model):
    rows = generate_shells(seed=1)
    path = write_file("new.csv", rows.assign(width=rows.width * 1.2))
    message = run_failing("predict", "model.json", path)
    assert "scores are meaningless" in message
    assert parse_suggested_flags(message) == ["--trust", "width"]
    assert len(run_fisher("predict", "model.json", path, "--trust", "width").rows) == 200
    assert fisher_cli.evaluate(path, model=model)["drifted"] == ["width"]


@pytest.mark.slow
def test_drift_late_in_a_long_input_is_detected_with_any_job_count(model):
    rows = generate_shells(30_000, seed=1)
    rows.loc[15_000:, "front"] += 1.5
    path = write_file("new.csv", rows)
    with force_block_size(2_000):
        findings = [fisher_cli.evaluate(path, model=model, jobs=n)["drifted"] for n in (1, 3)]
    assert findings == [["front"], ["front"]]


def test_a_wide_model_detects_a_batch_effect(caplog):
    rows = make_blobs(80, 500, 2, separation=0.3)
    model = fisher_cli.fit(rows[:40])
    assert fisher_cli.evaluate(rows[40:], model=model)["drifted"] == []
    rows.iloc[40:, :500] += np.random.default_rng(1).choice([-0.8, 0.8], 500)
    assert fisher_cli.evaluate(rows[40:], model=model)["drifted"]


@pytest.mark.parametrize("options", [{}, {"quadratic": True}, {"kernel": True}])
def test_a_single_extreme_outlier_causes_a_warning(options, caplog):
    iris = pd.read_csv(IRIS)
    model = fisher_cli.fit(iris, **options)
    actual = predict_probabilities(model, iris[149:].assign(petal_length=60))
    assert "outlier-rows" in get_warning_codes(caplog)
    assert "column 'petal_length': '60'" in caplog.text
    if "kernel" in options:
        assert_allclose(actual, 1 / 3, atol=1e-6)


@pytest.mark.slow
def test_atypical_rows_are_compared_with_the_training_rate():
    random = np.random.default_rng(0)
    rows = make_blobs(4_000, 5, 2)
    rows.iloc[:, :5] *= np.where(random.random((4_000, 1)) < 0.12, 4, 1)
    rate = run_fisher("fit", write_file("old.csv", rows[:2_000])).json["atypical_rate"]
    run_fisher("fit", "old.csv", "-o", "model.json")
    new_rate = (
        fisher_cli.load("model.json").predict(rows[2_000:], typicality=True).typicality < 0.01
    )
    assert rate == pytest.approx(new_rate.mean(), abs=0.02)
    assert rate > 0.05
    overview = write_report(rows[2_000:])
    assert f"against {rate:.1%} of the training rows" in overview
    assert "No column has" in overview


def test_a_kernel_model_detects_a_shift_relative_to_correlated_columns():
    rows = generate_shells(seed=1)
    model = fisher_cli.fit(generate_shells(), kernel=True)
    scores = fisher_cli.evaluate(rows.assign(front=rows.front + 1), model=model)
    assert scores["drifted"] == ["front"]


@pytest.mark.slow
def test_a_small_batch_detects_only_a_large_shift(model):
    rows = generate_shells(6, seed=1)
    assert "only a large drift could be detected" in write_report(rows)
    assert "training rows: 'depth'" in write_report(rows.assign(depth=rows.depth + 30))


def test_a_log_model_measures_outliers_on_its_own_scale(caplog):
    frame = make_blobs(2_000, 2, 2).assign(x0=lambda f: np.exp(1.5 * f.x0))
    model = fisher_cli.fit(frame, log="x0")
    model.predict(frame)
    assert not caplog.text
    model.predict(frame[:1].assign(x0=1e-30))
    assert "outlier-rows" in get_warning_codes(caplog)


def test_a_batch_of_the_class_with_the_larger_covariance_is_not_an_error():
    rows = make_blobs(800, 20, 2, separation=0.3)
    is_wide = (rows.label == "c1") & (rows.index % 4 == 0)
    rows = rows[is_wide | (rows.label == "c0")]
    rows.loc[is_wide, rows.columns[:20]] *= 6
    new = rows[1::2].query("label == 'c1'")
    assert fisher_cli.fit(rows[::2]).predict(new).predicted.notna().all()


def test_output_dir_names_the_file_that_drifted(model):
    rows = generate_shells(seed=1)
    paths = [write_file("good.csv", rows), write_file("bad.csv", rows.assign(front=rows.front + 1))]
    errors = run_fisher("predict", "model.json", *paths, "--output-dir", "out").errors
    assert "bad.csv: Drifted" in errors
    assert "good.csv" not in errors


def test_a_few_implausible_rows_with_no_mean_shift_cause_a_warning(model, caplog):
    rows = generate_shells(2, seed=1)
    model.predict(rows.assign(front=rows.front + np.array([4, -4])))
    assert get_warning_codes(caplog) == ["atypical-rows"]


def test_an_error_for_many_drifted_columns_suggests_trusting_all():
    rows = make_blobs(600, 25, 2)
    model = fisher_cli.fit(rows)
    rows.iloc[:, :25] += 100
    with raises_code("extreme-columns") as raised:
        model.predict(rows)
    assert "'*'" in str(raised.value)
    assert model.predict(rows, trust="*").predicted.notna().all()
