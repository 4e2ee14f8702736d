"""`Metrics`, against scikit-learn, SciPy and values computed by hand."""

import numpy as np
import pytest
from helpers import raises_code
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import log_softmax
from sklearn import metrics as sklearn_metrics

from fisher_cli.messages.text import Option
from fisher_cli.model.metrics import Metrics, compute_wilson_interval

ROW_COUNT = 200
WEIGHTS = {
    "none": None,
    "integer": np.arange(ROW_COUNT) % 3 + 1.0,
    "fractional": np.linspace(0.1, 3, ROW_COUNT),
}


def generate_predictions(class_count):
    """Return imbalanced true classes, and noisy (classes, rows) log posteriors."""
    random = np.random.default_rng(0)
    truth = random.integers(class_count + 1, size=ROW_COUNT) % class_count
    logits = random.normal(size=(class_count, ROW_COUNT)) + np.eye(class_count)[:, truth]
    return truth, log_softmax(logits, axis=0)


def create_metrics(truth, log_posteriors, weights=None):
    classes = tuple("abcd"[: len(log_posteriors)])
    positive = 1 if len(classes) == 2 else None
    predicted = log_posteriors.argmax(axis=0)
    return Metrics.from_predictions(classes, truth, predicted, weights, log_posteriors, positive)


def count_classes(classes, truth, predicted, clusters=None):
    """Return the metrics of class indices that have no probabilities."""
    return Metrics.from_predictions(
        tuple(classes), np.array(truth), np.array(predicted), None, None, None, clusters
    )


@pytest.mark.parametrize("weight_kind", WEIGHTS)
@pytest.mark.parametrize("class_count", [2, 4])
def test_merged_scores_match_scikit_learn(class_count, weight_kind):
    truth, log_posteriors = generate_predictions(class_count)
    weights = WEIGHTS[weight_kind]
    left, right = (
        create_metrics(
            truth[rows], log_posteriors[:, rows], None if weights is None else weights[rows]
        )
        for rows in (slice(70), slice(70, None))
    )
    scores = (left + right).compute_scores(None)

    def compute_expected(function, predictions, **options):
        return function(truth, predictions, sample_weight=weights, **options)

    predicted = log_posteriors.argmax(axis=0)
    probabilities = np.exp(log_posteriors.T)
    expected = {
        "accuracy": compute_expected(sklearn_metrics.accuracy_score, predicted),
        "balanced_accuracy": compute_expected(sklearn_metrics.balanced_accuracy_score, predicted),
        "macro_f1": compute_expected(sklearn_metrics.f1_score, predicted, average="macro"),
        "kappa": compute_expected(sklearn_metrics.cohen_kappa_score, predicted),
        "log_loss": compute_expected(sklearn_metrics.log_loss, probabilities),
        "brier": compute_expected(sklearn_metrics.brier_score_loss, probabilities),
        "auc": None,
    }
    if class_count == 2:
        expected["auc"] = compute_expected(sklearn_metrics.roc_auc_score, probabilities[:, 1])
    assert {name: getattr(scores, name) for name in expected} == pytest.approx(expected)
    assert_allclose(
        np.array(scores.confusion) / scores.rows,
        compute_expected(sklearn_metrics.confusion_matrix, predicted, normalize="all"),
    )
    assert_allclose(
        np.transpose(
            [(item.precision, item.recall, item.f1) for item in scores.per_class.values()]
        ),
        compute_expected(sklearn_metrics.precision_recall_fscore_support, predicted, average=None)[
            :3
        ],
    )


def test_merging_aligns_different_classes_by_name():
    left = count_classes("bc", [0, 0, 1], [0, 1, -1])
    right = count_classes("ab", [0, 1], [1, 1])
    scores = (left + right).compute_scores(None)
    assert scores.classes == ["a", "b", "c"]
    assert scores.confusion == [[0, 1, 0], [0, 2, 1], [0, 0, 0]]
    assert scores.unscored == [0, 0, 1]


def test_a_row_with_no_prediction_is_an_error_at_the_highest_cost():
    metrics = count_classes("ab", [0, 0, 1, 1], [0, 1, 1, -1])
    scores = metrics.compute_scores({("b", "a"): 5})
    assert scores.accuracy == 2 / 4
    assert scores.mean_cost == (1 + 5) / 4
    assert scores.baseline_cost == 2 / 4
    assert scores.log_loss is None


def test_expected_cost_weights_the_error_rates_by_the_priors():
    metrics = count_classes("ab", [0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0])
    actual = metrics.compute_expected_cost(("a", "b"), np.array([0.2, 0.8]), None)
    assert actual == pytest.approx(0.2 / 4 + 0.8 / 2)


def test_sampling_weights_give_kishs_effective_row_count():
    weights = WEIGHTS["integer"]
    metrics = create_metrics(*generate_predictions(2), weights)
    assert metrics.compute_scores(None).rows == weights.sum()
    actual = metrics.with_weight_type("sampling").compute_scores(None).rows
    assert actual == pytest.approx(weights.sum() ** 2 / (weights @ weights))


def test_the_design_effect_of_identical_rows_is_their_cluster_size():
    clusters = np.arange(1_000).repeat(5)
    metrics = count_classes("ab", clusters % 2, clusters % 3 % 2, clusters)
    assert metrics.design_effect == pytest.approx(5, rel=0.01)


@pytest.mark.parametrize("success_count", [0, 7, 20])
def test_the_wilson_interval_matches_scipy(success_count):
    expected = stats.binomtest(success_count, 20).proportion_ci(method="wilson")
    assert_allclose(compute_wilson_interval(success_count / 20, 20), expected, atol=1e-15)


@pytest.mark.parametrize("name", ["auc", "kappa"])
def test_an_undefined_score_is_an_error(name):
    scores = count_classes("a", [0, 0], [0, 0]).compute_scores(None)
    with raises_code("undefined-score") as raised:
        scores.get_score(name, Option("optimize"))
    raised.match(f"{name} is undefined")
