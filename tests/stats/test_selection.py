"""The ranking of `--select`, and its screening in subsets of the rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.feature_selection import SelectKBest

from fisher_cli.stats.hyperparameters import Hyperparameters
from fisher_cli.stats.inference import compute_q_values
from fisher_cli.stats.moments import Moments
from fisher_cli.stats.screening import iter_ranking_scores
from fisher_cli.stats.selection import (
    compute_candidate_lambdas,
    find_top_ranked_indices,
    select_top_ranked,
)
from fisher_cli.stats.stability import HalfSampler


def compute_moments(x, labels, weights=None):
    return Moments.from_rows(x, labels, labels.max() + 1, weights, by_class=False)


def test_two_classes_get_the_features_of_select_k_best():
    x = np.random.default_rng(0).normal(size=(40, 500))
    labels = (np.arange(40) < 15).astype(int)
    expected = SelectKBest(k=20).fit(x, labels).get_support(indices=True)
    np.testing.assert_array_equal(select_top_ranked(compute_moments(x, labels), 20), expected)


def test_a_distinct_class_does_not_take_every_feature():
    labels = np.arange(120) % 4
    x = np.random.default_rng(0).normal(size=(120, 100))
    x[:, :50] += 10 * (labels == 0)[:, None]
    x[:, 50:53] += 6 * (labels[:, None] == [1, 2, 3])
    assert SelectKBest(k=4).fit(x, labels).get_support(indices=True).max() < 50
    assert select_top_ranked(compute_moments(x, labels), 4).tolist()[1:] == [50, 51, 52]


def test_a_separating_feature_is_first_and_a_constant_one_is_never_selected():
    labels = np.arange(20) % 2
    x = np.column_stack([np.full(20, 0.1), np.random.default_rng(0).normal(size=20), labels])
    assert select_top_ranked(compute_moments(x, labels), 1).tolist() == [2]
    assert select_top_ranked(compute_moments(x, labels), 3).tolist() == [1, 2]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(1, 30))
def test_the_selection_ignores_units_and_is_nested(seed, class_count, count):
    random = np.random.default_rng(seed)
    x = random.normal(size=(30, 60))
    labels = np.arange(30) % class_count
    selected = select_top_ranked(compute_moments(x, labels), count)
    rescaled = (x + 100) * 10.0 ** random.integers(-8, 8, 60) * random.choice([-1, 1], 60)
    assert len(selected) == count
    assert select_top_ranked(compute_moments(rescaled, labels), count).tolist() == selected.tolist()
    assert set(selected) < set(select_top_ranked(compute_moments(x, labels), count + 1))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(1, 30))
def test_screening_ranks_a_subset_as_its_own_moments_do(seed, class_count, count):
    random = np.random.default_rng(seed)
    x = random.normal(1e6, 1, size=(40, 80))
    labels = np.arange(40) % class_count
    weights = random.integers(1, 4, 40) * (np.arange(40) >= 10.0)
    x[10:, :5] = 0.3  # constant in the subset alone
    (scores,) = iter_ranking_scores(x, labels, weights[None].astype(float))
    expected = select_top_ranked(compute_moments(x[10:], labels[10:], weights[10:] * 1.0), count)
    np.testing.assert_array_equal(find_top_ranked_indices(scores, count), expected)


def test_q_values_equal_those_of_scipy():
    labels = np.arange(45) % 3
    x = np.random.default_rng(0).normal(size=(45, 300))
    x[:, :20] += labels[:, None]
    p_values = stats.f_oneway(*(x[labels == k] for k in range(3))).pvalue
    actual = compute_q_values(compute_candidate_lambdas(compute_moments(x, labels)), 3, 42)
    np.testing.assert_allclose(actual, stats.false_discovery_control(p_values), rtol=1e-9)


@pytest.mark.parametrize("method", ["ranking", "stepwise"])
def test_replicates_of_a_unit_do_not_change_the_frequencies(method):
    labels = np.arange(30) % 2
    x = np.random.default_rng(0).normal(size=(30, 200))
    hyperparameters = Hyperparameters(selection=method, max_features=3)
    units = np.arange(30)
    single = HalfSampler(x, labels, np.ones(30), units, np.ones(2))
    tripled = HalfSampler(
        x.repeat(3, axis=0), labels.repeat(3), np.ones(90), units.repeat(3), np.full(2, 1 / 3)
    )
    expected = single.compute_selection_frequencies(hyperparameters, 0)
    assert expected.sum() == pytest.approx(3)
    actual = tripled.compute_selection_frequencies(hyperparameters, 0)
    np.testing.assert_array_equal(actual, expected)
