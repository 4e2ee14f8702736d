"""Reference files that could inflate the accuracy, each with its expected result."""

import numpy as np
import pandas as pd
import pytest
from helpers import get_shared_path, raises_code

import fisher_cli


@pytest.mark.parametrize(
    ("name", "label", "code", "detail"),
    [
        ("stray-quotes", None, "stray-quotes", "quotes=False"),
        ("thousands-tabs", None, "ambiguous-number", "thousands="),
        ("dot-label", "group", "ambiguous-label-value", "na='.'"),
        ("nines", "group", "suspected-sentinel", "999999"),
        ("gaps-in-one-class", None, "depleted-class", "over half of class 'b'"),
        ("one-row-per-class", "group", "singleton-classes", "just one row"),
    ],
)
def test_ambiguous_input_is_an_error(name, label, code, detail):
    with raises_code(code) as raised:
        fisher_cli.fit(get_shared_path(f"faults/{name}.csv"), label)
    assert detail in str(raised.value)


@pytest.mark.parametrize(
    ("name", "label", "minimum", "maximum"),
    [
        ("subject-shuffled", None, 0.4, 0.6),
        ("specimen-number", "group", 0.4, 0.6),
        ("replicates", "label", 0.4, 0.62),
        ("start-end", None, 0.9, 0.96),
    ],
)
def test_accuracy_is_in_the_expected_range(name, label, minimum, maximum):
    scores = fisher_cli.evaluate(get_shared_path(f"faults/{name}.csv"), label)
    assert minimum < scores["accuracy"] < maximum


def test_the_thousands_separator_applies_to_new_rows():
    model = fisher_cli.fit(get_shared_path("faults/thousands-train.csv"), thousands=".")
    scores = fisher_cli.evaluate(get_shared_path("faults/thousands-new.csv"), model=model)
    assert scores["accuracy"] > 0.95


@pytest.mark.slow
def test_log_loss_of_khan_with_shuffled_labels_is_near_the_prior_entropy():
    frame = pd.read_csv(get_shared_path("data/khan_train.csv"))
    frame["y"] = np.random.default_rng(0).permutation(frame["y"])
    proportions = frame["y"].value_counts(normalize=True)
    assert fisher_cli.evaluate(frame, "y")["log_loss"] < 1.15 * -(proportions @ np.log(proportions))


@pytest.mark.slow
def test_quadratic_model_classifies_the_khan_test_set():
    model = fisher_cli.fit(get_shared_path("data/khan_train.csv"), "y", quadratic=True)
    scores = fisher_cli.evaluate(get_shared_path("data/khan_test.csv"), model=model)
    assert scores["accuracy"] >= 0.9
