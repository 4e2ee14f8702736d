"""Selecting a cutoff for a target recall."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_blobs, raises_code

import fisher_cli

pytestmark = pytest.mark.slow


def generate_rows(random, row_count, feature_count, distance=1.5):
    """Return two normal classes whose means are `distance` apart."""
    labels = np.arange(row_count) % 2
    x = random.normal(size=(row_count, feature_count))
    x += labels[:, None] * distance / np.sqrt(feature_count)
    return pd.DataFrame(x).add_prefix("x").assign(label=np.array(["a", "b"])[labels])


def get_chosen_candidate(model):
    (candidate,) = (candidate for candidate in model.candidates if candidate["chosen"])
    return candidate


def test_the_target_recall_is_achieved_with_few_rows():
    recalls = []
    for seed in range(60):
        random = np.random.default_rng(seed)
        model = fisher_cli.fit(generate_rows(random, 30, 10), recall={"b": 0.8})
        new = generate_rows(random, 400, 10)
        recalls.append((model.predict(new).predicted[new.label == "b"] == "b").mean())
    assert 0.78 < np.mean(recalls) < 0.84


@pytest.mark.parametrize(
    ("feature_count", "options"),
    [(4, {}), (150, {}), (4, {"kernel": True, "bandwidth": 0.5, "ridge": 0.01})],
)
def test_the_target_recall_is_achieved_on_new_rows(feature_count, options):
    recalls = []
    for seed in range(12):
        rows = make_blobs(1160, feature_count, 2, seed, separation=feature_count**-0.5)
        model = fisher_cli.fit(rows[:160], recall={"c0": 0.9}, **options)
        recalls.append(fisher_cli.evaluate(rows[160:], model=model)["per_class"]["c0"]["recall"])
    assert 0.885 < np.mean(recalls) < 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "unit"}, "19 sampling units of 'c0'"),
        ({"exclude": "unit", "quadratic": True}, "60 rows in each class"),
    ],
)
def test_too_few_units_for_the_target_recall_is_an_error(options, message):
    rows = make_blobs(100, 20, 2).sort_values("label").assign(unit=np.arange(100) // 10)
    with raises_code("too-few-rows-for-recall", fisher_cli.DataError) as raised:
        fisher_cli.fit(rows, recall={"c0": 0.95}, **options)
    raised.match(message)


def test_frequency_weights_do_not_count_as_units_for_the_target_recall():
    rows = make_blobs(10, 2, 2).assign(w=20)
    with raises_code("too-few-rows-for-recall", fisher_cli.DataError) as raised:
        fisher_cli.fit(rows, weights="w", weight_type="frequency", recall={"c0": 0.99})
    raised.match("training set has 5")


def test_auto_with_a_target_recall_selects_linear_for_linear_data():
    models = (
        fisher_cli.fit(make_blobs(120, 3, 2, seed), auto=True, recall={"c0": 0.95})
        for seed in range(8)
    )
    assert sum(get_chosen_candidate(model)["family"] == "linear" for model in models) >= 7
