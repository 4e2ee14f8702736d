"""The normal distribution of a row's missing values, conditional on its observed values.

With the precision Λ = S⁻¹, the missing part m of a deviation d has the covariance C = (Λₘₘ)⁻¹ and
the mean −C Λₘₒ dₒ. The matrix to invert therefore has the shape (n_missing, n_missing).
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fisher_cli.stats.arrays import Indices, Mask, Matrix, Vector, sum_squares
from fisher_cli.stats.covariance import Covariance

_MAX_CHUNK_CELLS = 2**19
# Up to this many missing values in a row, a LAPACK call for each pattern costs more than the
# arithmetic.
_MAX_ELIMINATION_SIZE = 6


class ConditionalDistribution(NamedTuple):
    """The distribution of the missing values of rows that each have n_missing of them.

    Attributes
    ----------
    row_indices : of shape (n_rows,).
    column_indices : of shape (n_missing, n_rows), the columns that each row is missing.
    means : of shape (n_missing, n_rows), as deviations from the unconditional mean.
    covariances : of shape (n_missing, n_missing, n_rows).
    """

    row_indices: Indices
    column_indices: Indices
    means: Matrix
    covariances: Matrix

    @property
    def cell_indices(self) -> tuple[Indices, Indices]:
        """The index that selects the missing values from the rows, in the shape of `means`."""
        return self.row_indices, self.column_indices


def has_missing_values(x: Matrix) -> bool:
    """Return whether `x` contains NaN, without allocating a mask.

    Parameters
    ----------
    x : of shape (n_rows, n_features)
        The feature values.
    """
    return bool(np.isnan(sum_squares(x)))


def find_incomplete_rows(x: Matrix) -> Mask:
    """Return a mask of the rows that have a missing value, of shape (n_rows,).

    Parameters
    ----------
    x : of shape (n_rows, n_features)
        The feature values, with NaN for a missing value.
    """
    if not has_missing_values(x):
        return np.zeros(len(x), bool)
    return np.asarray(np.isnan(x).any(axis=1))


def iter_conditional_distributions(
    covariance: Covariance, deviations: Matrix
) -> Iterator[ConditionalDistribution]:
    """Yield the distributions of the missing values, in chunks that cover each incomplete row once.

    Parameters
    ----------
    covariance : Covariance
        The covariance S of the features.
    deviations : of shape (n_rows, n_features)
        Rows minus their mean, with NaN where missing.
    """
    is_missing = np.isnan(deviations)
    precision = covariance.precision
    # The sum of `fmax` and `fmin` is the fastest way to replace NaN with 0.
    observed = np.fmax(deviations, 0)
    observed += np.fmin(deviations, 0)
    products = precision / covariance.scale @ observed.T
    for row_indices, column_indices in _group_by_missing_count(is_missing):
        is_small = len(column_indices) <= _MAX_ELIMINATION_SIZE
        solve = _solve_by_elimination if is_small else _solve_by_pattern
        right_sides = products.take(column_indices * len(deviations) + row_indices)
        solutions, inverses = solve(precision, column_indices, right_sides)
        scales = covariance.scale.take(column_indices)
        inverses *= scales[:, None] * scales
        yield ConditionalDistribution(row_indices, column_indices, solutions * -scales, inverses)


def compute_observed_distances(covariance: Covariance, deviations: Matrix) -> tuple[Vector, Vector]:
    """Return each row's squared Mahalanobis distance over its observed columns.

    Parameters
    ----------
    covariance : Covariance
        The covariance S of the features.
    deviations : of shape (n_rows, n_features)
        Rows minus their mean, with NaN where missing.

    Returns
    -------
    squared_distances : of shape (n_rows,)
        The squared distances.
    log_determinants : of shape (n_rows,)
        ln|C| of the missing columns, or 0 if there are none.
    """
    log_determinants = np.zeros(len(deviations))
    if not has_missing_values(deviations):
        return covariance.compute_squared_distances(deviations), log_determinants
    imputed = deviations.copy()
    for distribution in iter_conditional_distributions(covariance, deviations):
        imputed[distribution.cell_indices] = distribution.means
        _, chunk_log_determinants = np.linalg.slogdet(distribution.covariances.T)
        log_determinants[distribution.row_indices] = chunk_log_determinants
    return covariance.compute_squared_distances(imputed), log_determinants


def _group_by_missing_count(is_missing: Mask) -> Iterator[tuple[Indices, Indices]]:
    """Yield the `row_indices` and `column_indices` of each `ConditionalDistribution`."""
    missing_counts = is_missing.sum(axis=1, dtype=np.int32)
    is_missing = np.ascontiguousarray(is_missing)
    for n_missing in (np.flatnonzero(np.bincount(missing_counts)[1:]) + 1).tolist():
        matching_rows = np.flatnonzero(missing_counts == n_missing)
        chunk_size = max(_MAX_CHUNK_CELLS // n_missing**2, 1)
        for start in range(0, len(matching_rows), chunk_size):
            row_indices = matching_rows[start : start + chunk_size]
            flat_indices = np.flatnonzero(is_missing.take(row_indices, axis=0))
            row_offsets = np.arange(len(row_indices)) * is_missing.shape[1]
            column_indices = np.subtract(
                flat_indices.reshape(-1, n_missing).T, row_offsets, order="C"
            )
            yield row_indices, column_indices


def _solve_by_elimination(
    precision: Matrix, column_indices: Indices, right_sides: Matrix
) -> tuple[Matrix, Matrix]:
    """Return (Λₘₘ)⁻¹ `right_sides` and (Λₘₘ)⁻¹ for all rows at once, by Gauss–Jordan elimination.

    Λ is positive definite, so no pivoting is needed.
    """
    blocks = precision.take(column_indices[:, None] * len(precision) + column_indices)
    augmented = np.concatenate([blocks, right_sides[:, None]], axis=1)
    for k in range(len(augmented)):
        pivot = augmented[k, k].copy()
        multipliers = augmented[:, k].copy()
        multipliers[k] = 0
        # Column k of the identity replaces the eliminated column, so the inverse is built in place.
        augmented[:, k] = 0
        augmented[k, k] = 1
        augmented[k] /= pivot
        augmented -= multipliers[:, None] * augmented[k]
    return augmented[:, -1], augmented[:, :-1]


def _solve_by_pattern(
    precision: Matrix, column_indices: Indices, right_sides: Matrix
) -> tuple[Matrix, Matrix]:
    """Solve as `_solve_by_elimination`, with one inversion for each pattern of missing columns."""
    key_size = len(column_indices) * column_indices.itemsize
    keys = column_indices.T.copy().view(f"V{key_size}").ravel()
    _, first_indices, pattern_indices = np.unique(keys, return_index=True, return_inverse=True)
    patterns = column_indices.T[first_indices]
    blocks = precision[patterns[:, :, None], patterns[:, None, :]]
    inverses: Any = np.linalg.inv(blocks)[pattern_indices]
    # Multiplying by the inverse from this side is as accurate as solving the system.
    return np.einsum("in,nij->jn", right_sides, inverses), inverses.transpose(1, 2, 0)
