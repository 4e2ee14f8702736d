"""The moments of numeric and dummy features, from level counts instead of a dense dummy matrix."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from fisher_cli.stats.arrays import Indices, Mask, Matrix, Vector
from fisher_cli.stats.moments import Moments
from fisher_cli.stats.scatter import Scatter


class CategoricalCodes(NamedTuple):
    """A categorical column with a dummy variable for every level.

    Attributes
    ----------
    codes : of shape (n_rows,), the level index of each row.
    feature_slice : the indices of its dummy variables among the features.
    """

    codes: Indices
    feature_slice: slice

    @property
    def level_count(self) -> int:
        """The number of levels, which is also that of the dummy variables."""
        return int(self.feature_slice.stop - self.feature_slice.start)


def compute_dummy_moments(
    numbers: Matrix,
    is_numeric: Mask,
    categoricals: Sequence[CategoricalCodes],
    labels: Indices,
    n_classes: int,
    weights: Vector | None,
) -> Moments:
    """Return what `Moments.from_rows` gives for the encoded features, with a pooled scatter.

    Parameters
    ----------
    numbers : of shape (n_rows, n_numeric)
        The numeric features.
    is_numeric : of shape (n_features,)
        True at the indices of the columns of `numbers`.
    categoricals : Sequence[CategoricalCodes]
        The columns whose dummy variables are the other features.
    labels : of shape (n_rows,)
        The class index of each row.
    n_classes : int
        The number of classes, including any without rows.
    weights : of shape (n_rows,), or None
        The weight of each row. None means unit weights.
    """
    numeric_moments = Moments.from_rows(
        numbers, labels, n_classes=n_classes, weights=weights, by_class=False
    )
    counts = numeric_moments.counts[:, None]
    n_features = len(is_numeric)
    numeric_indices = np.flatnonzero(is_numeric)
    means = np.zeros((n_classes, n_features))
    means[:, numeric_indices] = numeric_moments.means
    scatter = np.empty((n_features, n_features))
    scatter[np.ix_(numeric_indices, numeric_indices)] = numeric_moments.scatter.to_matrix()

    # The scatter of a dummy with a numeric feature is the sum of that feature's deviations from
    # the class means, over the rows of the dummy's level.
    deviations = numbers.T - numeric_moments.means.T.take(labels, axis=1)
    deviations *= 1 if weights is None else weights
    for column in categoricals:
        shape = (n_classes, column.level_count)
        class_level_counts = _cross_tabulate(labels, column.codes, shape, weights)
        means[:, column.feature_slice] = class_level_counts / np.where(counts > 0, counts, 1)
        level_sums = np.array(
            [np.bincount(column.codes, values, column.level_count) for values in deviations]
        ).reshape(len(numeric_indices), column.level_count)
        scatter[numeric_indices, column.feature_slice] = level_sums
        scatter[column.feature_slice, numeric_indices] = level_sums.T

    for left, right in combinations_with_replacement(categoricals, 2):
        proportions = means[:, left.feature_slice]
        block = np.matmul(
            -(counts * proportions).T,
            means[:, right.feature_slice],
            out=scatter[left.feature_slice, right.feature_slice],
        )
        if left is right:
            np.fill_diagonal(block, (counts * proportions * (1 - proportions)).sum(axis=0))
        else:
            shape = (left.level_count, right.level_count)
            block += _cross_tabulate(left.codes, right.codes, shape, weights)
            scatter[right.feature_slice, left.feature_slice] = block.T

    is_constant = scatter.diagonal() == 0
    scatter[is_constant] = 0
    scatter[:, is_constant] = 0
    return Moments(
        counts=numeric_moments.counts,
        means=means,
        scatters=(Scatter(n_features, scatter),),
        by_class=False,
        weight_sums=numeric_moments.weight_sums,
    )


def _cross_tabulate(
    row_codes: Indices, column_codes: Indices, shape: tuple[int, int], weights: Vector | None
) -> Matrix:
    """Return the contingency table of `row_codes` and `column_codes`, which has `shape`."""
    n_rows, n_columns = shape
    counts = np.bincount(row_codes * n_columns + column_codes, weights, n_rows * n_columns)
    return np.asarray(counts, float).reshape(shape)
