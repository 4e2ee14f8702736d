"""Evaluation without fitting: of a saved model, or of the predictions in the input."""

import numpy as np
import pandas as pd
import pytest
from helpers import get_warning_codes, make_blobs, raises_code, write_file

import fisher_cli

ROWS = make_blobs(120, 2, 2, separation=0.5)


@pytest.fixture
def model():
    return fisher_cli.fit(ROWS)


def make_predictions(confidence):
    """Return 20 predicted rows, of which 15 are correct."""
    labels = list("aabb") * 5
    return pd.DataFrame({"label": labels, "predicted": list("abbb") * 5, "confidence": confidence})


def test_an_explicit_group_widens_the_interval_of_a_saved_model(model):
    replicates = ROWS[:30].loc[np.arange(30).repeat(8)].rename_axis("farm").reset_index()
    replicates["x0"] += np.arange(240) * 1e-6
    independent = fisher_cli.evaluate(replicates, model=model, no_group=True)
    grouped = fisher_cli.evaluate(replicates, model=model, group="farm")
    assert grouped["group"] == "farm"
    assert grouped["accuracy"] == independent["accuracy"]
    width_ratio = np.ptp(grouped["accuracy_interval"]) / np.ptp(independent["accuracy_interval"])
    assert width_ratio == pytest.approx(np.sqrt(8), rel=0.15)


def test_labels_that_are_no_class_of_the_model_are_an_error(model):
    with raises_code("no-shared-classes") as raised:
        fisher_cli.evaluate(ROWS.replace({"c0": "yes", "c1": "no"}), model=model)
    assert "ignore_case" not in str(raised.value)
    uppercase_rows = ROWS.assign(label=ROWS["label"].str.upper())
    with raises_code("no-shared-classes") as raised:
        fisher_cli.evaluate(uppercase_rows, model=model)
    assert "ignore_case=True" in str(raised.value)
    actual = fisher_cli.evaluate(uppercase_rows, model=model, ignore_case=True)
    assert actual["confusion"] == fisher_cli.evaluate(ROWS, model=model)["confusion"]


def test_a_saved_model_needs_rows(model):
    with raises_code("no-rows"):
        fisher_cli.evaluate(write_file("unlabelled.csv", ROWS.assign(label=None)), model=model)
    with raises_code("no-rows"):
        fisher_cli.report(write_file("empty.csv", "x0,x1\n"), "report.md", model=model)


def test_saturated_probabilities_give_no_auc(caplog):
    scores = fisher_cli.evaluate(make_predictions(confidence=1.0))
    assert scores["accuracy"] == 0.75
    assert scores.get("auc") is None
    assert "saturated-probabilities" in get_warning_codes(caplog)


def test_a_confidence_that_is_no_probability_gives_no_log_loss():
    expected = -(0.75 * np.log(0.8) + 0.25 * np.log(0.2))
    assert fisher_cli.evaluate(make_predictions(0.8))["log_loss"] == pytest.approx(expected)
    scores = fisher_cli.evaluate(make_predictions(80))
    assert scores["accuracy"] == 0.75
    assert scores.get("log_loss") is None


def test_the_confidence_alone_gives_no_log_loss_for_three_classes():
    predictions = make_predictions(0.8)
    predictions.loc[0, "label"] = "c"
    scores = fisher_cli.evaluate(predictions)
    assert scores["accuracy"] == 0.7
    assert scores.get("log_loss") is None
