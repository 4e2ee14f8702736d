"""Hyperparameter search, and its nested cross-validation."""

import numpy as np
import pytest
from helpers import fit_to_json, make_blobs, make_noise, make_rings
from numpy.testing import assert_allclose

import fisher_cli

pytestmark = pytest.mark.slow


def get_chosen_candidate(model):
    (candidate,) = (candidate for candidate in model.candidates if candidate["chosen"])
    return candidate


def make_unequal_variance_classes(row_count, seed=0):
    """Return normal classes that differ only in their variance."""
    frame = make_noise(row_count, 5, seed)
    return (
        frame.filter(like="x")
        .mul(np.where(frame["label"] == "c1", 3, 1), axis=0)
        .join(frame["label"])
    )


@pytest.mark.parametrize(
    ("rows", "family"),
    [
        (make_blobs(400, 5), "linear"),
        (make_unequal_variance_classes(400), "regularised"),
        (make_rings(400, classes=4), "kernel"),
    ],
)
def test_auto_selects_the_simplest_adequate_family(rows, family):
    model = fisher_cli.fit(rows, auto=True)
    assert {c["family"] for c in model.candidates} == {"linear", "regularised", "kernel"}
    assert get_chosen_candidate(model)["family"] == family


def test_candidate_scores_equal_five_fold_cross_validation():
    rows = make_blobs(120, 6, separation=0.6)
    options = {"priors": "equal"}
    for metric in ("accuracy", "log_loss", "macro_f1", "recall:c1"):
        model = fisher_cli.fit(rows, pca=[1, 3], pooling=[0.2, 1], optimize=metric, **options)
        expected = []
        for pca, pooling in [(1, 0.2), (3, 0.2), (1, 1), (3, 1)]:
            scores = fisher_cli.evaluate(rows, folds=5, pca=pca, pooling=pooling, **options)
            expected.append(scores.get(metric) or scores["per_class"]["c1"]["recall"])
        assert_allclose(sorted(c["score"] for c in model.candidates), sorted(expected))
        best = min(expected) if metric == "log_loss" else max(expected)
        assert get_chosen_candidate(model)["score"] == pytest.approx(best)


def test_the_default_metric_is_the_expected_cost():
    rows = make_blobs(120, 4, 2, separation=0.4)
    options = {"cost": {("c0", "c1"): 4}}
    model = fisher_cli.fit(rows, shrinkage=[0, 1], **options)
    expected = [
        fisher_cli.evaluate(rows, folds=5, shrinkage=s, **options)["mean_cost"] for s in (0, 1)
    ]
    assert_allclose([c["score"] for c in model.candidates], expected)


@pytest.mark.parametrize(
    "group_options", [{"group": "unit"}, {"blocked": True, "exclude": "unit"}, {}]
)
def test_inner_folds_keep_replicates_together(group_options):
    units = make_noise(40, 4).assign(unit=[f"u{n}" for n in range(40)])
    rows = units.loc[units.index.repeat(5)].reset_index(drop=True)
    rows[["x0", "x1"]] += np.random.default_rng(0).normal(0, 0.01, (200, 2))
    assert (
        min(c["score"] for c in fisher_cli.fit(rows, auto=True, **group_options).candidates) > 0.2
    )
    assert get_chosen_candidate(fisher_cli.fit(rows, auto=True, no_group=True))["score"] < 0.05


def test_auto_has_chance_accuracy_on_noise():
    scores = [
        fisher_cli.evaluate(make_noise(80, 5, seed), auto=True, folds=4) for seed in range(24)
    ]
    assert np.mean([s["accuracy"] for s in scores]) == pytest.approx(0.5, abs=0.05)
    assert all(sum(s["choices"].values()) == 4 for s in scores)


def test_leave_one_out_searches_without_each_row():
    rows = make_blobs(24, 3, separation=0.7)
    options = {"pca": [1, 2], "priors": "equal"}
    actual = fisher_cli.evaluate(rows, loo=True, **options)
    log_probabilities = []
    for i, label in rows["label"].items():
        model = fisher_cli.fit(rows.drop(i), **options)
        log_probabilities.append(
            np.log(model.predict(rows.loc[[i]], probabilities=True)[f"p_{label}"][i])
        )
    assert_allclose(actual["log_loss"], -np.mean(log_probabilities))


def test_a_selected_regularized_model_is_fitted_to_class_scatters():
    rows = make_unequal_variance_classes(3300)
    subclass = np.arange(3300) % 11  # with 22 classes, class scatters are not kept by default
    rows = rows.assign(x0=rows["x0"] + 50 * subclass, label=rows["label"] + subclass.astype(str))
    rows.loc[::7, "x1"] = np.nan
    actual = fit_to_json(rows, pooling=[1, 0.1], missing="fill")["quadratic"]["classes"]
    expected = fit_to_json(rows, pooling=0.1, missing="fill")["quadratic"]["classes"]
    assert_allclose(
        [c["log_determinant"] for c in actual], [c["log_determinant"] for c in expected]
    )


def test_blocked_folds_of_sorted_labels_do_not_leak_into_a_kernel():
    errors = []
    for seed in range(6):
        rows = make_noise(200, 2, seed).sort_values("label")
        options = {"kernel": True, "bandwidth": 8, "ridge": [1, 10], "blocked": True}
        errors.append(get_chosen_candidate(fisher_cli.fit(rows, **options))["score"])
    assert np.mean(errors) > 0.46
