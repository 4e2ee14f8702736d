"""Ranking the features in many subsets of the same rows, without the moments of each subset.

The ranking needs only sums and squares, which one matrix product gives for several subsets. Only
the leading features then get moments, from which `select_features` makes the exact selection.
"""

from collections.abc import Iterator

import numpy as np

from fisher_cli.stats.arrays import Indices, Matrix, divide_safely
from fisher_cli.stats.hyperparameters import Hyperparameters
from fisher_cli.stats.selection import compute_ranking_scores

_MAX_CHUNK_CELLS = 2**19
# These further features allow for the rounding error of the sums and squares.
_SCREENING_MARGIN = 5


def get_screened_count(hyperparameters: Hyperparameters, n_features: int) -> int | None:
    """Return how many leading features give the same model as all, or None to use them all.

    Parameters
    ----------
    hyperparameters
        Those of the model. Only a ranking can be screened.
    n_features
        The number of candidate features.
    """
    if hyperparameters.selection != "ranking" or hyperparameters.max_features is None:
        return None
    count = hyperparameters.max_features + _SCREENING_MARGIN
    return count if count < n_features else None


def iter_ranking_scores(x: Matrix, labels: Indices, subset_weights: Matrix) -> Iterator[Matrix]:
    """Yield `compute_ranking_scores` for each subset, of shape (n_classes, n_features).

    Parameters
    ----------
    x : of shape (n_rows, n_features)
        The feature values, with no missing values.
    labels : of shape (n_rows,)
        The class of each row.
    subset_weights : of shape (n_subsets, n_rows)
        The weight of each row in each subset.
    """
    deviations = x - x[0]
    squares = deviations**2
    is_member = labels == np.unique(labels)[:, None]
    chunk_size = max(_MAX_CHUNK_CELLS // (len(is_member) * x.shape[1]), 1)
    for start in range(0, len(subset_weights), chunk_size):
        weights = subset_weights[start : start + chunk_size]
        class_weights = weights[:, None] * is_member
        all_sums = class_weights.reshape(-1, len(x)) @ deviations
        for counts, sums, total_squares in zip(
            class_weights.sum(axis=2, keepdims=True),
            np.vsplit(all_sums, len(weights)),
            weights @ squares,
            strict=True,
        ):
            means = divide_safely(sums, counts)
            within_squares = (total_squares - (sums * means).sum(axis=0)).clip(0)
            between_squares = counts * (means - sums.sum(axis=0) / (counts.sum() or 1)) ** 2
            scores = compute_ranking_scores(between_squares, within_squares, total_squares)
            yield scores[counts[:, 0] > 0]
