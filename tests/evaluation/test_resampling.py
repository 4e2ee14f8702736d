"""Repeated cross-validation and the permutation test."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_blobs, make_noise
from numpy.testing import assert_allclose

import fisher_cli
from fisher_cli.evaluation import permutations

pytestmark = pytest.mark.slow


def test_repeats_average_the_runs_of_consecutive_seeds():
    rows = make_blobs(90, 3, 2, separation=0.4)
    actual = fisher_cli.evaluate(rows, repeats=3, seed=4)
    repetitions = pd.DataFrame(fisher_cli.evaluate(rows, seed=seed) for seed in (4, 5, 6))
    for name in ("accuracy", "auc", "log_loss"):
        assert_allclose(
            [actual[name], actual["repeats"][name]["sd"]], repetitions[name].agg(["mean", "std"])
        )
    assert_allclose(actual["confusion"], np.mean(repetitions["confusion"].tolist(), axis=0))
    assert actual["rows"] == pytest.approx(90)


def test_a_strong_signal_has_the_minimum_p_value():
    assert (
        fisher_cli.evaluate(make_blobs(60, separation=3), permutations=19)["permutation_p"]
        == 1 / 20
    )


@pytest.mark.parametrize("kind", ["rows", "groups", "duplicates"])
def test_p_values_on_noise_are_uniform(kind):
    group_options = {
        "rows": {},
        "groups": {"group": "unit"},
        "duplicates": {"columns": "x*", "no_group": True},
    }[kind]
    p_values = []
    for seed in range(40):
        rows = make_noise(16 if kind != "rows" else 30, 2, seed)
        if kind != "rows":
            rows = rows.loc[rows.index.repeat(3)].reset_index(names="unit")
            rows["x0"] += np.random.default_rng(seed).normal(0, 0.01, 48) * (kind == "groups")
        p_values.append(
            fisher_cli.evaluate(rows, folds=3, permutations=9, **group_options)["permutation_p"]
        )
    assert np.mean(np.array(p_values) <= 0.1) <= 0.2
    assert 0.45 < np.mean(p_values) < 0.75


def test_permutations_keep_groups_and_duplicate_rows_together(monkeypatch):
    rows = make_noise(60).assign(
        unit=np.arange(60) // 4, label=["c0"] * 20 + ["c1"] * 20 + ["c0", "c1"] * 10
    )
    rows = pd.concat([rows, rows.tail(1)])
    permuted_labels = []
    permute_labels = permutations.LabelPermuter.permute_labels

    def record_permutation(permuter, random):
        labels = permute_labels(permuter, random)
        permuted_labels.append(labels)
        return labels

    monkeypatch.setattr(permutations.LabelPermuter, "permute_labels", record_permutation)
    fisher_cli.evaluate(rows, group="unit", permutations=20)
    labels = np.array(permuted_labels)
    by_unit = labels[:, :60].reshape(20, 15, 4).sum(axis=2)
    assert (np.sort(by_unit[:, :10]) == [0] * 5 + [4] * 5).all()
    assert (by_unit[:, 10:] == 2).all()
    assert (labels[:, 59] == labels[:, 60]).all()
    assert np.ptp(labels, axis=0).all()


@pytest.mark.parametrize("kind", ["weights", "duplicates", "groups"])
def test_noise_is_not_significant_when_one_class_has_larger_units(kind):
    p_values = []
    for seed in range(40):
        rows = make_noise(30, 2, seed)
        sizes = np.where(rows["label"] == "c0", 5, 1)
        if kind == "weights":
            rows = rows.assign(w=sizes)
            group_options = {"weights": "w"}
        else:
            rows = rows.loc[rows.index.repeat(sizes)].reset_index(names="unit")
            group_options = (
                {"group": "unit"} if kind == "groups" else {"columns": "x*", "no_group": True}
            )
        actual = fisher_cli.evaluate(rows, folds=3, permutations=9, **group_options)
        p_values.append(actual["permutation_p"])
    assert actual["permutations"]["metric"] == "balanced_accuracy"
    assert np.mean(np.array(p_values) <= 0.1) <= 0.2


def test_a_signal_is_significant_when_one_class_has_larger_units():
    rows = make_blobs(60, 3, 2, separation=3)
    rows["w"] = np.where(rows["label"] == "c0", 5, 1)
    assert fisher_cli.evaluate(rows, weights="w", permutations=19)["permutation_p"] == 1 / 20
