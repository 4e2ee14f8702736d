"""`fisher evaluate`: its held_out-out predictions, scores and quality gates."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    IRIS,
    dump_model_json,
    force_block_size,
    make_blobs,
    run_failing,
    run_fisher,
    write_file,
)
from numpy.testing import assert_allclose
from samples.tables import assign_folds
from scipy.stats import binomtest
from sklearn import metrics

import fisher_cli

pytestmark = pytest.mark.slow

METHODS = ["", "--shrinkage auto", "--pca 3", "--quadratic", "--stepwise", "--cost c0:c1=4"]


def parse_keywords(flags):
    """Return the Python keyword for at most one flag, with its value."""
    match flags.removeprefix("--").split():
        case [name, value]:
            return {name: int(value) if value.isdigit() else value}
        case [name]:
            return {name: True}
    return {}


def run_evaluate(frame, *flags):
    scores = run_fisher(
        "evaluate",
        write_file("data.csv", frame),
        "--json",
        "--predictions",
        "predictions.csv",
        *flags,
    ).json
    return scores, pd.read_csv("predictions.csv")


def assert_equals_refitting(frame, held_out, folds, options):
    priors = frame["label"].value_counts(normalize=True).to_dict()
    for fold in np.unique(folds):
        model = fisher_cli.fit(frame[folds != fold], priors=priors, **options)
        expected = model.predict(frame[folds == fold], probabilities=True)
        actual = held_out[folds == fold]
        assert actual["predicted"].tolist() == expected["predicted"].tolist()
        assert_allclose(actual[expected.columns[1:]], expected.iloc[:, 1:], rtol=0, atol=1e-9)


@pytest.mark.parametrize("flags", METHODS)
@pytest.mark.parametrize("feature_count", [6, 150])
def test_folds_equal_refitting_from_scratch(flags, feature_count):
    frame = make_blobs(100, feature_count, separation=0.5).assign(zone=list("abbc") * 25)
    _, held_out = run_evaluate(frame, "--folds", 5, "--seed", 3, *flags.split())
    options = parse_keywords(flags) | {"seed": 3}
    full_model = dump_model_json(fisher_cli.fit(frame, **options))
    if "calibration" not in full_model:  # then no fold is calibrated either
        options["calibration"] = "none"
    assert_equals_refitting(frame, held_out, assign_folds(frame, 5, 3), options)


@pytest.mark.parametrize("flags", METHODS)
@pytest.mark.parametrize("feature_count", [4, 50])
def test_leave_one_out_equals_refitting_from_scratch(flags, feature_count):
    frame = make_blobs(30, feature_count, separation=1)
    frame["spike"] = np.eye(1, 30, 7)[0]  # without row 7, the rank is lower
    # Unless rows are too few, one calibration serves every row, and changes no class.
    calibration = "auto" if feature_count > 30 else "none"
    _, held_out = run_evaluate(frame, "--loo", "--calibration", calibration, *flags.split())
    options = parse_keywords(flags) | {"calibration": calibration}
    assert_equals_refitting(frame, held_out, np.arange(30), options)
    _, by_default = run_evaluate(frame, "--loo", *flags.split())
    assert by_default["predicted"].tolist() == held_out["predicted"].tolist()


def test_blocked_folds_are_contiguous_for_any_block_size():
    frame = make_blobs(100, separation=0.5)
    scores, held_out = run_evaluate(frame, "--blocked", "--folds", 4)
    assert_equals_refitting(frame, held_out, np.arange(100) // 25, {})
    with force_block_size(700):
        assert fisher_cli.evaluate("data.csv", blocked=True, folds=4)["log_loss"] == pytest.approx(
            scores["log_loss"]
        )


@pytest.mark.parametrize("classes", [2, 4])
def test_scores_equal_scikit_learns(classes):
    frame = make_blobs(400, classes=classes, separation=0.4).drop(index=range(0, 200, 3))
    scores, held_out = run_evaluate(frame[(frame["label"] != "c0") | (frame.index % 2 == 0)])
    truth = held_out["label"]
    predicted = held_out["predicted"]
    probabilities = held_out.filter(regex="^p_")
    expected = {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
        "macro_f1": metrics.f1_score(truth, predicted, average="macro"),
        "kappa": metrics.cohen_kappa_score(truth, predicted),
        "log_loss": metrics.log_loss(truth, probabilities),
        "baseline": truth.value_counts(normalize=True).max(),
        **({"auc": metrics.roc_auc_score(truth, probabilities["p_c1"])} if classes == 2 else {}),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected, rel=1e-12)
    assert scores["confusion"] == metrics.confusion_matrix(truth, predicted).tolist()
    per_class = [
        [class_scores[name] for class_scores in scores["per_class"].values()]
        for name in ("precision", "recall", "f1", "rows")
    ]
    assert_allclose(
        per_class,
        metrics.precision_recall_fscore_support(truth, predicted, average=None, zero_division=0),
    )
    interval = binomtest(int((truth == predicted).sum()), len(held_out)).proportion_ci(
        method="wilson"
    )
    assert_allclose(scores["accuracy_interval"], interval)


def test_the_output_says_if_the_model_does_not_beat_the_baseline():
    noise_path = write_file("noise.csv", make_blobs(separation=0))
    assert "not significantly better than the baseline" in run_fisher("evaluate", noise_path).text
    text = run_fisher("evaluate", IRIS, "--loo").text
    assert "better than the baseline" not in text
    assert "98.0%" in text
    assert "33.3%" in text


@pytest.mark.parametrize(("classes", "flags"), [(2, []), (3, ["--probabilities"])])
def test_predict_piped_to_evaluate_equals_the_saved_model(classes, flags):
    frame = make_blobs(classes=classes, separation=0.5).rename(columns={"label": "kind"})
    run_fisher("fit", write_file("data.csv", frame), "-o", "model.json")
    predictions = run_fisher("predict", "model.json", "data.csv", *flags).data
    piped = run_fisher("evaluate", "--json", stdin=predictions).json
    direct = run_fisher("evaluate", "data.csv", "--model", "model.json", "--json").json
    assert piped["confusion"] == direct["confusion"]
    assert [piped["log_loss"], piped.get("auc")] == pytest.approx(
        [direct["log_loss"], direct.get("auc")]
    )


def test_a_failed_gate_exits_3_and_writes_nothing():
    write_file("report.txt", "old")
    gates = ["--min", "accuracy=0.9", "--min", "recall:versicolor=0.99"]
    run = run_fisher("evaluate", IRIS, *gates, "-o", "report.txt", status=3)
    assert "Confusion matrix" in run.errors
    assert "recall:versicolor is 0.96, below 0.99" in run.errors
    assert os.listdir() == ["report.txt"]
    assert Path("report.txt").read_text() == "old"
    run_fisher("evaluate", IRIS, "--min", "accuracy=0.9", "-o", "report.txt")
    assert "Accuracy" in Path("report.txt").read_text()


@pytest.mark.parametrize(
    ("flags", "status", "expected_text"),
    [
        ("--min log_loss=0.5", 2, "higher is better"),
        ("--min auc=0.5", 1, "two classes"),
        ("--loo --blocked", 2, "--loo cannot be combined with --blocked"),
        ("--folds 1", 2, "from 2"),
        ("--model model.json --pca 2", 2, "cannot be combined with --pca"),
    ],
)
def test_invalid_flags_are_errors(flags, status, expected_text):
    fisher_cli.fit(IRIS).save("model.json")
    assert expected_text in run_failing("evaluate", IRIS, *flags.split(), status=status)


@pytest.mark.parametrize("flags", [[], ["--positive", "c0"]])
def test_piped_predictions_sorted_by_class_equal_the_saved_model(flags):
    frame = make_blobs(12_000, 2, 2, separation=9).sort_values("label")
    frame.iloc[-1, :2] = frame.iloc[0, :2]
    run_fisher("fit", write_file("data.csv", frame), "-o", "model.json", *flags)
    predictions = run_fisher("predict", "model.json", "data.csv").data
    piped = run_fisher("evaluate", "--json", *flags, stdin=predictions).json
    direct = run_fisher("evaluate", "data.csv", "--model", "model.json", "--json").json
    assert (piped["positive"], piped["confusion"]) == (direct["positive"], direct["confusion"])
    assert piped["auc"] == pytest.approx(direct["auc"], abs=1e-3)


def test_a_score_that_equals_its_gate_passes():
    run_fisher("evaluate", IRIS, "--loo", "--min", "recall:setosa=1", "--min", "accuracy=0.98")
