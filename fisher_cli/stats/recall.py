"""The probability cut-off that achieves a target recall for one class."""

import numpy as np

from fisher_cli.stats.arrays import Indices, Vector

_MAX_CUTOFF = 1 - 1e-6


def find_cutoff_for_recall(
    probabilities: Vector, weights: Vector, units: Indices, recall: float
) -> float:
    """Return the cut-off that new rows of a class exceed with the probability `recall`.

    A new unit falls below the k-th lowest of n with probability k / (n + 1), so the cut-off is
    interpolated between the two rows at which that probability passes 1 − `recall`.

    Parameters
    ----------
    probabilities : of shape (n_rows,)
        The held-out probability of the class for each of its rows.
    weights : of shape (n_rows,)
        The weight of each row.
    units : of shape (n_rows,)
        The sampling unit of each row. Different units are independent.
    recall : float
        The target proportion of the class's rows.
    """
    unit_weights = np.bincount(np.unique(units, return_inverse=True)[1], weights)
    # The weights are scaled to sum to the effective sample size.
    weights = weights * unit_weights.sum() / (unit_weights @ unit_weights)
    order = np.argsort(probabilities, kind="stable")
    preceding_weights = weights[order].cumsum() - weights[order]
    rank = (1 - recall) * (weights.sum() + 1)
    cutoff = np.interp(rank, preceding_weights + 1, probabilities[order]) * (1 - 1e-9)
    return float(np.clip(cutoff, 1e-300, _MAX_CUTOFF))
