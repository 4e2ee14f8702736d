"""Leave-one-out log likelihoods of plain LDA in closed form, by a rank-one downdate."""

import numpy as np

from fisher_cli.stats.arrays import Indices, Mask, Matrix, Vector
from fisher_cli.stats.pooled import is_dof_insufficient
from fisher_cli.stats.solver import Solution


def can_downdate(solution: Solution) -> bool:
    """Return whether a model needs no shrinkage even with one row fewer.

    Parameters
    ----------
    solution
        The plain LDA of all rows.
    """
    residual_dof = solution.moments.unit_dof - 1
    return not (
        is_dof_insufficient(residual_dof, solution.pooled.rank) or solution.has_too_few_rows
    )


def compute_downdated_log_likelihoods(
    solution: Solution, x: Matrix, labels: Indices, weights: Vector
) -> tuple[Matrix, Mask]:
    """Return each row's log likelihoods under the model that is fitted without it.

    Parameters
    ----------
    solution
        The plain LDA of all rows.
    x : of shape (n_rows, n_features)
        Some of its training rows.
    labels : of shape (n_rows,)
        The class of each row.
    weights : of shape (n_rows,)
        The weight left out with each row, on the scale of the counts in `solution`.

    Returns
    -------
    log_likelihoods : of shape (n_classes, n_rows)
        The log likelihood of each held-out row under each class.
    is_valid : of shape (n_rows,)
        The downdate is invalid for a row that is all of its class, or all of the scatter in some
        direction.
    """
    moments = solution.moments
    covariance = solution.pooled.covariance
    counts = moments.counts[labels]
    centroids = covariance.whiten(moments.offsets)
    is_valid = counts - weights > 1e-9 * weights
    # Without the row, its deviation from its class mean grows by nₖ / (nₖ − weight).
    inflation = counts / np.where(is_valid, counts - weights, 1)

    # S loses c·uuᵀ, for the row's whitened deviation u. The Sherman–Morrison formula inverts that.
    u = covariance.whiten(x - moments.means[labels])
    c = weights * inflation / moments.dof
    denominator = 1 - c * np.einsum("ij,ij->i", u, u)
    is_valid &= denominator > 1e-6
    factor = c / np.where(is_valid, denominator, 1)

    whitened = u + centroids[labels]
    squared_distances = np.empty((len(centroids), len(x)))
    for k, centroid in enumerate(centroids):
        deviations = (whitened - centroid) * np.where(labels == k, inflation, 1)[:, None]
        correction = factor * np.einsum("ij,ij->i", deviations, u) ** 2
        squared_distances[k] = np.einsum("ij,ij->i", deviations, deviations) + correction

    # Without the row, the other weights are scaled to their own effective sample size.
    remaining_weight = moments.total_weight - weights
    weight_scale = np.ones(len(x))
    if not moments.weight_sums.is_integer:
        remaining_squares = moments.weight_sums.sum_of_squares - weights**2
        weight_scale = remaining_weight / np.maximum(remaining_squares, 1e-300)
    dof_ratio = (remaining_weight - len(centroids) / weight_scale) / moments.dof
    return squared_distances * dof_ratio / -2, is_valid
