"""The option `--calibration`, and its interaction with other options."""

import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    IRIS,
    dump_model_json,
    get_warning_codes,
    load_edited_model,
    make_blobs,
    predict_probabilities,
    raises_code,
    run_failing,
    run_fisher,
    save_moments,
    write_file,
)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.metrics import brier_score_loss, log_loss

import fisher_cli
from fisher_cli.sampling import row_sample


def generate_rows(random, row_count, feature_count, distance=1.5):
    """Return two normal classes whose means are `distance` apart."""
    labels = np.arange(row_count) % 2
    x = random.normal(size=(row_count, feature_count))
    x += labels[:, None] * distance / np.sqrt(feature_count)
    return pd.DataFrame(x).add_prefix("x").assign(label=np.array(["a", "b"])[labels])


@pytest.mark.slow
@given(
    st.integers(12, 40),
    st.integers(2, 40),
    st.integers(2, 4),
    st.sampled_from([{}, {"quadratic": True}, {"priors": "equal"}, {"pca": 2}]),
)
def test_the_default_never_changes_the_most_probable_class(
    row_count, feature_count, class_count, options
):
    frame = make_blobs(row_count + 100, feature_count, class_count, separation=0.4)
    training = pd.concat([frame[:row_count], frame[row_count:][lambda f: f.label == "c0"].head(6)])
    if training.label.value_counts().min() < 2:
        return
    calibrated, uncalibrated = (
        fisher_cli.fit(training, calibration=mode, **options) for mode in ("auto", "none")
    )
    assert calibrated.shrinkage == uncalibrated.shrinkage
    assert (
        calibrated.predict(frame).predicted.tolist()
        == uncalibrated.predict(frame).predicted.tolist()
    )


def test_probabilities_follow_the_saved_parameters():
    training = make_blobs(31, 5, separation=0.5)
    new = make_blobs(50, 5, seed=1, separation=0.1)
    model = fisher_cli.fit(training)
    entry = dump_model_json(model)["calibration"]
    uncalibrated = predict_probabilities(fisher_cli.fit(training, calibration="none"), new)
    expected = softmax(entry["scale"] * np.log(uncalibrated), axis=1) * (1 - entry["smoothing"])
    assert entry["smoothing"] >= 2 / 33 - 1e-12
    assert_allclose(
        predict_probabilities(model, new), expected + entry["smoothing"] / 3, atol=1e-12
    )
    assert_allclose(
        predict_probabilities(fisher_cli.load("saved.json"), new), predict_probabilities(model, new)
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row_count", "feature_count", "quadratic"),
    [(12, 10, False), (30, 10, False), (210, 100, False), (24, 10, True), (200, 10, True)],
)
def test_mean_confidence_is_near_accuracy(row_count, feature_count, quadratic):
    errors = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        model = fisher_cli.fit(generate_rows(random, row_count, feature_count), quadratic=quadratic)
        new = generate_rows(random, 300, feature_count)
        rows = model.predict(new)
        errors.append(rows.confidence.mean() - (rows.predicted == new.label).mean())
    assert abs(np.mean(errors)) < 0.08


@pytest.mark.slow
def test_the_summary_reports_calibration_only_for_small_samples():
    run = run_fisher("fit", IRIS)
    assert "calibration" not in run.json
    assert "Calibration" not in run.errors
    path = write_file("few.csv", make_blobs(30))
    assert "fitted to held-out rows" in run_fisher("fit", path).errors
    assert "overconfident" in run_fisher("fit", path, "--calibration", "none").errors


@pytest.mark.slow
def test_a_separating_column_does_not_merge_the_other_classes():
    frame = (
        make_blobs(33, 30).assign(indicator=lambda f: f.label == "c0").astype({"indicator": float})
    )
    assert fisher_cli.evaluate(frame, loo=True)["accuracy"] == 1


@pytest.mark.slow
def test_calibration_always_corrects_heavy_tails_and_evaluate_suggests_it():
    random = np.random.default_rng(0)
    x = random.lognormal(sigma=1.5, size=4_000)
    is_bad = random.random(4_000) < np.where(x > 2, 0.16, 0.02)
    frame = pd.DataFrame({"x": x, "label": np.where(is_bad, "bad", "good")})
    run = run_fisher("evaluate", write_file("loans.csv", frame), "--quadratic")
    assert "--calibration always" in run.text
    scores = fisher_cli.evaluate(frame, quadratic=True, calibration="always")
    assert scores["log_loss"] < scores["baseline_log_loss"]
    assert "needs_calibration" not in scores


def test_brier_score_and_baselines_match_scikit_learn():
    for class_count in (2, 3):
        frame = make_blobs(91, 3, class_count, separation=0.5)
        scores = fisher_cli.evaluate(frame, predictions=True)
        actual = scores.predictions.filter(regex="^p_").to_numpy()
        constant = np.tile(frame.label.value_counts(normalize=True).sort_index(), (91, 1))
        assert scores["brier"] == pytest.approx(brier_score_loss(frame.label, actual))
        assert scores["baseline_brier"] == pytest.approx(brier_score_loss(frame.label, constant))
        assert scores["baseline_log_loss"] == pytest.approx(log_loss(frame.label, constant))


@pytest.mark.parametrize("calibration", ["auto", "always"])
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("cost", [None, {("c0", "c1"): 3}])
def test_sql_and_costs_use_the_calibrated_probabilities(calibration, class_count, cost):
    frame = make_blobs(230, 4, class_count, separation=0.6)
    model = fisher_cli.fit(frame[:31], calibration=calibration, cost=cost)
    expected = model.predict(frame, probabilities=True)
    costs = 1 - np.eye(class_count)
    costs[0, 1] = 3 if cost else 1
    expected_indices = (expected.filter(regex="^p_").to_numpy() @ costs).argmin(axis=1)
    assert expected.predicted.tolist() == [f"c{k}" for k in expected_indices]
    with sqlite3.connect(":memory:") as database:
        frame.to_sql("t", database)
        rule = model.explain("sql")
        probability = model.explain("sql", probability_of="c1")
        actual = pd.read_sql(f"SELECT {rule} AS class, {probability} AS p FROM t", database)
    database.close()
    assert actual["class"].tolist() == expected.predicted.tolist()
    assert_allclose(actual.p, expected.p_c1, atol=1e-12)


def test_a_cutoff_beyond_the_calibrated_range_causes_a_warning(caplog):
    frame = make_blobs(20, 4, 2)
    model = fisher_cli.fit(frame, cutoff={"c0": 0.001})
    assert "unreachable-classes" in get_warning_codes(caplog)
    assert "Class 'c1'" in caplog.text
    model.save("model.json")
    assert set(fisher_cli.load("model.json").predict(frame).predicted) == {"c0"}


def test_calibration_on_a_bounded_sample_matches_accuracy(monkeypatch):
    random = np.random.default_rng(0)
    frame = generate_rows(random, 1_500, 200)
    new = generate_rows(random, 2_000, 200)
    monkeypatch.setattr(row_sample, "MAX_SAMPLE_ROWS", 100)
    rows = fisher_cli.fit(frame).predict(new)
    assert abs(rows.confidence.mean() - (rows.predicted == new.label).mean()) < 0.04


@pytest.mark.slow
def test_a_pipe_gives_the_same_calibration_as_a_file():
    path = write_file("rows.csv", make_blobs(30_000, 3).round(4))
    flags = ("--calibration", "always")
    from_pipe = run_fisher("fit", *flags, stdin=Path(path).read_bytes()).json
    assert from_pipe["calibration"] == run_fisher("fit", path, *flags).json["calibration"]


@pytest.mark.slow
def test_moments_files_and_kernels_reject_unsupported_calibration_modes():
    path = save_moments("part.json", make_blobs(30))
    assert "overconfident" in run_fisher("fit", path).errors
    assert "needs rows" in run_failing("fit", path, "--calibration", "always", status=2)
    assert "--kernel" in run_failing("fit", IRIS, "--kernel", "--calibration", "none", status=2)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"loo": True}])
def test_calibration_does_not_change_the_cross_validated_auc(options):
    frame = make_blobs(24, 15, 2, separation=0.4)
    calibrated, uncalibrated = (
        fisher_cli.evaluate(frame, calibration=mode, **options)["auc"] for mode in ("auto", "none")
    )
    assert calibrated == pytest.approx(uncalibrated)


def test_costs_that_make_a_class_unreachable_cause_a_warning(caplog):
    model = fisher_cli.fit(make_blobs(18), cost={("c1", "c0"): 100})
    assert "unreachable-classes" in get_warning_codes(caplog)
    assert "Class 'c0'" in caplog.text
    assert "c0" not in set(model.predict(make_blobs(300)).predicted)


def test_edited_priors_are_rejected_after_logistic_calibration():
    model = fisher_cli.fit(make_blobs(200, 2, 2), calibration="always")
    with raises_code("corrupt-file", fisher_cli.DataError) as raised:
        load_edited_model(model, priors=[0.2, 0.8])
    raised.match("'priors'")
