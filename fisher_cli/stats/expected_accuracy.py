"""The recalls that normal theory expects of a linear model, given only some of its features."""

import numpy as np

from fisher_cli.stats import fisher
from fisher_cli.stats.arrays import Indices, Matrix, Vector
from fisher_cli.stats.covariance import compute_leading_eigenpairs
from fisher_cli.stats.imputer import Imputer
from fisher_cli.stats.pooled import is_dof_insufficient

_MAX_DRAWS = 20_000
_MIN_DRAWS = 1_000
_MAX_CELLS = 20_000_000  # of all draws, each of which has a covariance of its missing features


def estimate_recalls(imputer: Imputer, unit_counts: Vector, features: Indices) -> Vector | None:
    """Simulate new rows that have only `features`, and classify them by the model's own rule.

    Sampling error inflates the distances between the fitted means. So along each axis, the rows are
    drawn around means that are shrunk by the proportion of their variance that is not that error.

    Parameters
    ----------
    imputer : Imputer
        That of a linear model, with its `within_scatter`.
    unit_counts : of shape (n_classes,)
        The number of sampling units in each class.
    features : of shape (n_observed,)
        The indices of the observed features.

    Returns
    -------
    recalls : of shape (n_classes,), or None
        None if the sampling units are too few for normal theory, or the simulation is too large.
    """
    classifier = imputer.classifier
    n_classes, n_features = classifier.means.shape
    cells_per_draw = (n_features - len(features)) ** 2 + 10 * (n_features + n_classes)
    draw_count = min(_MAX_CELLS // cells_per_draw, _MAX_DRAWS)
    if draw_count < max(_MIN_DRAWS, n_classes):
        return None
    assert imputer.within_scatter is not None
    covariance = imputer.within_scatter[np.ix_(features, features)] / classifier.dof
    whitening, coloring = _compute_whitening_matrices(covariance)
    rank = len(coloring)
    dof = fisher.compute_degrees_of_freedom(unit_counts)
    if is_dof_insufficient(dof, rank) or dof <= rank + 1:
        return None

    offsets = (classifier.means - classifier.center)[:, features] @ whitening
    precision_bias = dof / (dof - rank - 1)  # the factor by which squared distances are too large
    factor = np.sqrt(unit_counts / precision_bias)[:, None] * offsets
    _, singular_values, directions = np.linalg.svd(factor, full_matrices=False)
    error_sum_of_squares = max(rank, n_classes - 1)
    reliabilities = 1 - error_sum_of_squares / (singular_values**2).clip(error_sum_of_squares)
    true_offsets = offsets @ directions.T * reliabilities @ directions

    classes = np.arange(draw_count) % n_classes
    noise_std = np.sqrt(precision_bias * dof / (dof - rank))
    noise = np.random.default_rng(0).normal(0, noise_std, (draw_count, rank))
    x = np.full((draw_count, n_features), np.nan)
    x[:, features] = classifier.center[features] + (true_offsets[classes] + noise) @ coloring
    is_correct = imputer.predict(x).classes == classes
    return np.asarray(np.bincount(classes, is_correct) / np.bincount(classes))


def _compute_whitening_matrices(covariance: Matrix) -> tuple[Matrix, Matrix]:
    """Return the matrices that whiten deviations and that undo it, without null directions."""
    std = np.sqrt(covariance.diagonal().clip(0))
    divisor = np.where(std > 0, std, np.inf)
    eigenvalues, eigenvectors = compute_leading_eigenpairs(
        covariance / np.outer(divisor, divisor), 0
    )
    roots = np.sqrt(eigenvalues[::-1])
    vectors = eigenvectors[::-1].T
    return vectors / roots / divisor[:, None], (vectors * roots).T * std
