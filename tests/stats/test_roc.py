"""Exact and binned ROC curves, against scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score, roc_curve

from fisher_cli.stats import roc
from fisher_cli.stats.roc import RocCurve


def generate_scores(row_count=900):
    """Return log odds with ties, whether each row is positive, and weights."""
    random = np.random.default_rng(0)
    is_positive = random.random(row_count) < 0.3
    log_odds = (random.normal(size=row_count) + is_positive).round(2)
    return log_odds, is_positive, random.uniform(0.5, 2, row_count)


def test_rates_match_scikit_learn():
    log_odds, is_positive, weights = generate_scores()
    expected = roc_curve(is_positive, log_odds, sample_weight=weights, drop_intermediate=False)
    actual = RocCurve.from_log_odds(log_odds, is_positive, weights).compute_rates()
    assert_allclose(actual, expected[:2])


def test_merging_above_the_row_limit_bins_the_curve_and_keeps_its_auc(monkeypatch):
    monkeypatch.setattr(roc, "MAX_EXACT_ROWS", 500)
    log_odds, is_positive, weights = generate_scores()
    first, second, third = (
        RocCurve.from_log_odds(log_odds[rows], is_positive[rows], weights[rows])
        for rows in np.split(np.arange(900), 3)
    )
    merged = first + second + third
    assert merged.is_binned
    expected = roc_auc_score(is_positive, log_odds, sample_weight=weights)
    assert merged.compute_auc() == pytest.approx(expected)


@pytest.mark.parametrize("max_exact_rows", [100, 1])
def test_saturated_pairs_are_those_that_tie_at_infinite_log_odds(max_exact_rows, monkeypatch):
    monkeypatch.setattr(roc, "MAX_EXACT_ROWS", max_exact_rows)
    log_odds = np.array([np.inf, np.inf, 0, -np.inf])
    curve = RocCurve.from_log_odds(log_odds, np.array([True, False, True, False]), np.ones(4))
    assert (curve + curve).compute_saturated_proportion() == 1 / 4


def test_a_single_class_has_no_auc():
    assert (
        RocCurve.from_log_odds(np.arange(3.0), np.ones(3, bool), np.ones(3)).compute_auc() is None
    )
