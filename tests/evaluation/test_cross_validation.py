"""Cross-validation and tests of a saved model, through the Python API."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from helpers import (
    IRIS,
    get_warning_codes,
    make_blobs,
    predict_probabilities,
    raises_code,
    write_file,
)
from samples.tables import assign_folds
from sklearn import metrics

import fisher_cli
from fisher_cli import limits
from fisher_cli.evaluation import fold_models
from fisher_cli.stats import roc


def test_folds_are_stratified():
    labels = np.random.default_rng(0).choice(list("abc"), 500, p=[0.8, 0.17, 0.03])
    frame = make_blobs(500).assign(label=labels)
    counts = pd.crosstab(labels, assign_folds(frame, 10, 0))
    assert (counts.max(axis=1) - counts.min(axis=1) <= 1).all()
    assert (assign_folds(frame, 10, 0) != assign_folds(frame, 10, 1)).any()


def test_leave_one_out_of_plain_lda_does_not_refit():
    with mock.patch.object(fold_models.FoldTrainer, "fit_fold", side_effect=AssertionError):
        assert fisher_cli.evaluate(IRIS, loo=True)["accuracy"] == 0.98


def test_leave_one_out_with_weights_equals_repeated_rows():
    frame, weights = make_blobs(40, separation=0.5), np.arange(40) % 4
    weighted = fisher_cli.evaluate(frame.assign(n=weights), weights="n", loo=True)
    repeated = fisher_cli.evaluate(frame.loc[frame.index.repeat(weights)], loo=True)
    assert weighted["confusion"] == repeated["confusion"]
    assert weighted["log_loss"] == pytest.approx(repeated["log_loss"])


@pytest.mark.slow
def test_auc_of_many_rows_comes_from_bins():
    frame = make_blobs(roc.MAX_EXACT_ROWS + 100_000, 2, 2, separation=0.3)
    model = fisher_cli.fit(frame)
    exact = metrics.roc_auc_score(frame["label"], predict_probabilities(model, frame)[:, 1])
    assert fisher_cli.evaluate(frame, model=model)["auc"] == pytest.approx(exact, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("feature_count", "options"),
    [(10, {}), (1000, {}), (1000, {"pca": 10}), (400, {"stepwise": True})],
)
def test_noise_scores_at_chance(feature_count, options):
    frames = (make_blobs(200, feature_count, 2, seed, separation=0) for seed in range(5))
    accuracies = [fisher_cli.evaluate(frame, **options)["accuracy"] for frame in frames]
    assert 0.44 < np.mean(accuracies) < 0.56


@pytest.mark.slow
def test_near_duplicates_leak_across_folds_unless_grouped():
    frame = make_blobs(100, 150, 2, separation=0).assign(patient=range(100))
    frame = frame.loc[frame.index.repeat(5)]
    frame.iloc[:, :150] += np.random.default_rng(1).normal(0, 0.01, (500, 150))
    assert fisher_cli.evaluate(frame, no_group=True)["accuracy"] > 0.95
    assert 0.35 < fisher_cli.evaluate(frame, group="patient")["accuracy"] < 0.65


@pytest.mark.parametrize("options", [{}, {"loo": True}])
def test_rare_classes_and_levels_are_counted_and_reported(options):
    frame = make_blobs(60, classes=2).assign(site=["only", *["a", "b"] * 29, "a"])
    frame.loc[5, "label"] = "singleton"
    scores = fisher_cli.evaluate(frame, **options)
    assert scores["rows"] == 60
    assert sum(scores["unscored"]) == 1
    assert scores["per_class"]["singleton"]["recall"] == 0
    assert "1 row whose class ('singleton') was absent" in " ".join(scores["notes"])
    assert "1 row that had a level" in " ".join(scores["notes"])


def test_a_fold_with_one_training_class_predicts_by_the_priors(caplog):
    scores = fisher_cli.evaluate(
        make_blobs(40, classes=2).sort_values("label"), blocked=True, folds=2
    )
    assert scores["accuracy"] == 0
    assert get_warning_codes(caplog)[-1] == "constant-fold-models"


def test_a_saved_model_is_scored_on_every_labelled_row():
    frame = make_blobs(60, separation=9)
    model = fisher_cli.fit(frame)
    frame.loc[0, "label"] = "unseen"
    frame.loc[1, "x0"] = np.nan
    frame.loc[2, "label"] = None
    scores = fisher_cli.evaluate(frame, model=model)
    assert (scores["rows"], scores["accuracy"]) == (59, 57 / 59)
    assert "'unseen', which the model has not seen" in scores["notes"][0]


def test_unscored_rows_lower_the_auc():
    frame = make_blobs(100, classes=2, separation=9).sort_values("label")
    model = fisher_cli.fit(frame)
    frame.iloc[:40, 0] = np.nan
    assert fisher_cli.evaluate(frame, model=model)["auc"] == pytest.approx(10 / 50)


@pytest.mark.slow
@pytest.mark.parametrize("is_combined", [False, True])
def test_leave_one_out_with_a_separating_column_equals_refitting(is_combined):
    frame = make_blobs(45, 3, 3, separation=0.5)
    frame["leak"] = (frame.label == "c0") * 1.5 + frame.x0 * is_combined
    actual = fisher_cli.evaluate(frame, loo=True, predictions=True).predictions.filter(regex="^p_")
    refitted = [
        fisher_cli.fit(frame.drop(row), priors="equal").predict(
            frame.loc[[row]], probabilities=True
        )
        for row in frame.index
    ]
    np.testing.assert_allclose(actual, pd.concat(refitted).filter(regex="^p_"), atol=1e-5)


@pytest.mark.parametrize("command", [fisher_cli.fit, fisher_cli.evaluate])
@pytest.mark.parametrize(
    ("changes", "options", "expected_text"),
    [
        ({"label": None}, {}, "No row has a label"),
        ({"label": None}, {"missing": "skip"}, "There are no rows"),
        ({"label": None}, {"missing": "fill"}, "There are no rows"),
        (
            {"x0": [1.5, None] * 45, "x1": [None, 2.5] * 45},
            {"missing": "skip"},
            "There are no rows",
        ),
        ({"w": 0}, {"weights": "w"}, "There are no rows"),
    ],
)
def test_an_input_without_usable_rows_is_an_error(command, changes, options, expected_text):
    with pytest.raises(fisher_cli.DataError, match=expected_text):
        command(write_file("data.csv", make_blobs().assign(**changes)), **options)


@pytest.mark.parametrize(
    ("limit_name", "limit", "options", "code"),
    [
        ("MAX_PERMUTED_ROWS", 89, {"permutations": 1}, "too-many-permuted-rows"),
        ("MAX_REFITTED_ROWS", 89, {"loo": True, "pca": [1, 2]}, "too-many-refits"),
        ("MAX_FOLD_CELLS", 100, {}, "too-many-fold-cells"),
        # 10 folds × 4² features are within this limit, but not for each of 3 classes.
        ("MAX_FOLD_CELLS", 200, {"quadratic": True}, "too-many-fold-cells"),
        ("MAX_FOLD_CELLS", 200, {"loo": True, "group": "site"}, "too-many-groups"),
    ],
)
def test_exceeding_a_limit_is_an_error(limit_name, limit, options, code, monkeypatch):
    frame = make_blobs(90, 4, 3)
    if "group" in options:
        frame["site"] = np.arange(90) // 3
    monkeypatch.setattr(limits, limit_name, limit)
    with raises_code(code) as raised:
        fisher_cli.evaluate(frame, **options)
    assert str(limit) in str(raised.value)


def test_a_group_column_with_one_value_is_an_error():
    with raises_code("too-few-groups") as raised:
        fisher_cli.evaluate(make_blobs().assign(site="a"), group="site")
    assert "'site' has 1" in str(raised.value)


@pytest.mark.parametrize("options", [{"loo": True}, {"blocked": True}])
@pytest.mark.parametrize("copy_count", [1, 2])
def test_no_permutation_matches_separated_classes(options, copy_count):
    frames = [make_blobs(40, 2, 2, separation=9)] * copy_count
    scores = fisher_cli.evaluate(frames, permutations=4, **options)
    assert scores["permutation_p"] == pytest.approx(1 / 5)


@pytest.mark.slow
@pytest.mark.parametrize("weight_kind", ["frequency", "duplicates"])
def test_leave_one_out_with_imputation_equals_refitting(weight_kind):
    frame = make_blobs(24, 2, 2, separation=0.5)
    frame.loc[[3, 11], "x1"] = np.nan
    options = {"missing": "fill", "priors": "equal", "calibration": "none"}
    if weight_kind == "frequency":  # one observation is left out, and the row's others stay
        frame["n"] = 1 + np.arange(24) % 2
        options |= {"weights": "n", "weight_type": "frequency"}
        training_sets = [frame.assign(n=frame["n"] - (frame.index == row)) for row in range(4)]
    else:  # a row is left out with its duplicate
        frame = pd.concat([frame, frame])
        training_sets = [frame.drop(row).reset_index(drop=True) for row in range(4)]
        frame = frame.reset_index(drop=True)
    predictions = fisher_cli.evaluate(frame, loo=True, predictions=True, **options).predictions
    for row, training_rows in enumerate(training_sets):
        model = fisher_cli.fit(training_rows, **options)
        expected = predict_probabilities(model, frame.loc[[row]])[0]
        np.testing.assert_allclose(predictions.filter(regex="^p_").iloc[row], expected, atol=1e-5)
