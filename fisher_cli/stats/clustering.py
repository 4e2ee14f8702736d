"""Tests and estimates of the correlation between rows of the same group, within their class."""

import numpy as np

from fisher_cli.stats.arrays import Indices, Matrix, Vector, sum_columns

_MAX_COLUMNS = 200
# A log F ratio is significant above this many standard errors.
_MIN_Z_SCORE = 3
# A design effect up to this value is reported as 1.
_MIN_DESIGN_EFFECT = 2


def are_groups_clustered(
    x: Matrix, labels: Indices, groups: Indices, covariate: Vector | None = None
) -> bool:
    """Return whether rows are significantly closer within `groups` than within their classes.

    The test is a nested analysis of variance, summed over the standardised columns of `x`.

    Parameters
    ----------
    x : of shape (n_rows, n_features)
        The feature values, with NaN for a missing value.
    labels : of shape (n_rows,)
        The class index of each row.
    groups : of shape (n_rows,)
        Consecutive group indices from 0. Each group is in one class.
    covariate : of shape (n_rows,)
        A linear trend in it is first removed from each class.
    """
    residuals = _standardize_residuals(x, labels, np.ones(len(x)))
    if covariate is not None:
        is_in_class = labels[:, None] == np.flatnonzero(np.bincount(labels))
        trends = _standardize_residuals(covariate[:, None], labels, np.ones(len(x)))
        if trends.size:
            trends = trends * is_in_class
        residuals = residuals - trends @ np.linalg.lstsq(trends, residuals)[0]
    group_sizes = np.bincount(groups)
    between_dof = len(group_sizes) - np.count_nonzero(np.bincount(labels))
    within_dof = len(residuals) - len(group_sizes)
    if not residuals.any() or between_dof < 1 or within_dof < 1:
        return False
    between_squares = float((sum_columns(residuals.T, groups) ** 2 / group_sizes).sum())
    within_squares = max(float(np.vdot(residuals, residuals)) - between_squares, 0)
    # Correlated columns are equivalent to fewer independent ones.
    scatter = residuals.T @ residuals
    effective_column_count = scatter.trace() ** 2 / np.vdot(scatter, scatter)
    standard_error = np.sqrt(2 * (1 / between_dof + 1 / within_dof) / effective_column_count)
    critical_f = np.exp(_MIN_Z_SCORE * standard_error)
    return bool(between_squares / between_dof > critical_f * within_squares / within_dof)


def estimate_design_effect(x: Matrix, labels: Indices, groups: Indices, weights: Vector) -> float:
    """Return the variance inflation of class differences, for `groups` that span classes.

    It is the mean square of the interaction of group and class, over the within-class variance.

    Parameters
    ----------
    x : of shape (n_rows, n_features)
        The feature values, with NaN for a missing value.
    labels : of shape (n_rows,)
        The class index of each row.
    groups : of shape (n_rows,)
        Consecutive group indices from 0.
    weights : of shape (n_rows,)
        The number of observations that each row represents.
    """
    residuals = _standardize_residuals(x, labels, weights)
    _, cells = np.unique(groups * (labels.max() + 1) + labels, return_inverse=True)
    dof = cells.max() - groups.max() - np.count_nonzero(np.bincount(labels)) + 1
    if not residuals.any() or dof < 1:
        return 1.0
    cell_squares, group_squares = (
        (sum_columns(residuals.T * weights, codes) ** 2 / np.bincount(codes, weights)).sum()
        for codes in (cells, groups)
    )
    design_effect = float((cell_squares - group_squares) / dof / residuals.shape[1])
    return design_effect if design_effect > _MIN_DESIGN_EFFECT else 1.0


def _standardize_residuals(x: Matrix, labels: Indices, weights: Vector) -> Matrix:
    """Return deviations from the class means with unit variance. A missing value becomes 0."""
    x = x[:, :: x.shape[1] // _MAX_COLUMNS + 1]
    is_observed = ~np.isnan(x)
    x = np.where(is_observed, x - np.fmax.reduce(x), 0)
    total_weights = sum_columns(is_observed.T * weights, labels)
    means = sum_columns(x.T * weights, labels) / np.where(total_weights > 0, total_weights, 1)
    residuals = (x - means.T[labels]) * is_observed
    std = np.sqrt(weights @ residuals**2 / weights.sum())
    has_variance = std > 1e-12 * abs(x).max(axis=0)
    return np.asarray(residuals[:, has_variance] / std[has_variance])
