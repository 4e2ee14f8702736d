"""Selecting the shrinkage of the pooled covariance on held-out rows."""

import numpy as np

from fisher_cli.stats.arrays import Matrix, Vector
from fisher_cli.stats.calibration import CalibrationTargets, fit_calibration
from fisher_cli.stats.covariance import VARIANCE_FLOOR
from fisher_cli.stats.hyperparameters import Hyperparameters
from fisher_cli.stats.solver import Solution

SHRINKAGE_GRID = np.array([1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 0.6, 0.9, 0.99])
# The standard deviation of the prior on logit(shrinkage), which is centered on the OAS estimate.
_PRIOR_STD = 4.0
# Inner folds share most of their training rows, so their log loss overstates the evidence.
_TEMPERATURE = 2.0


def should_select_shrinkage(solution: Solution, hyperparameters: Hyperparameters) -> bool:
    """Return whether held-out rows should replace the formula's shrinkage of `solution`.

    Parameters
    ----------
    solution
        The solved discriminant.
    hyperparameters
        As given to `solve`.
    """
    if hyperparameters.shrinkage not in (None, "auto"):
        return False
    # Selection biases the correlations among the top-ranked features, however few they are.
    is_ranked = hyperparameters.selection == "ranking" and hyperparameters.shrinkage == "auto"
    return solution.pooled.has_too_few_rows or (is_ranked and solution.has_too_few_rows)


def compute_shrinkage_path(solution: Solution, x: Matrix) -> Matrix:
    """Return the linear log likelihoods of `x` for each value of `SHRINKAGE_GRID`.

    Shrinkage changes only the eigenvalues, so one decomposition serves every value.

    Parameters
    ----------
    solution : Solution
        The solved discriminant, whose own shrinkage is ignored.
    x : of shape (n_rows, n_features)
        The values of the features that `solution` selected.

    Returns
    -------
    path : of shape (n_shrinkages, n_classes, n_rows)
        The log likelihoods, up to a constant for each row.
    """
    spectrum = solution.pooled.spectrum
    scale = solution.pooled.covariance.scale
    rows = solution.components.transform(x - solution.moments.center) / scale
    means = solution.components.transform(solution.moments.offsets) / scale
    has_variance = spectrum.std > 0
    # The log likelihoods have three terms: from the span of the eigenvectors, from its orthogonal
    # complement, and from the features that separate the classes with no variance.
    projected_rows = rows @ spectrum.eigenvectors.T
    projected_means = means @ spectrum.eigenvectors.T
    residual_means = (means - projected_means @ spectrum.eigenvectors) * has_variance
    residual_terms = _compute_linear_terms(residual_means, residual_means, rows)
    separating_means = means * (solution.pooled.is_separating & ~has_variance)
    separating_terms = _compute_linear_terms(separating_means, separating_means, rows)
    path = []
    for shrinkage in SHRINKAGE_GRID:
        weights = projected_means / spectrum.shrink_eigenvalues(shrinkage)
        projected_terms = _compute_linear_terms(weights, projected_means, projected_rows)
        path.append(
            projected_terms + residual_terms / shrinkage + separating_terms / VARIANCE_FLOOR
        )
    return np.array(path)


def _compute_linear_terms(weights: Matrix, means: Matrix, rows: Matrix) -> Matrix:
    """Return wₖ·x − wₖ·μₖ/2, of shape (n_classes, n_rows)."""
    return np.asarray(weights @ rows.T - np.vecdot(weights, means)[:, None] / 2)


def select_shrinkage(
    path: Matrix, priors: Vector, targets: CalibrationTargets, oas_estimate: float
) -> int:
    """Return the index in `SHRINKAGE_GRID` nearest to the posterior mean of logit(shrinkage).

    The likelihood is the calibrated held-out one. Its maximum is not used, because it is noise
    where the loss is flat, as for most gene expression data.

    Parameters
    ----------
    path : of shape (n_shrinkages, n_classes, n_rows)
        The held-out log likelihoods.
    priors : of shape (n_classes,)
        The prior probabilities of the classes.
    targets : CalibrationTargets
        The true classes and the weights of the held-out rows.
    oas_estimate : float
        The closed-form estimate of the shrinkage, on which the prior is centered.
    """
    log_priors = np.log(priors)[:, None]
    losses = np.array(
        [
            fit_calibration(log_likelihoods + log_priors, targets, refinement_count=0)[1]
            for log_likelihoods in path
        ]
    )
    prior_center = np.clip(oas_estimate, SHRINKAGE_GRID[0], SHRINKAGE_GRID[-1])
    shrinkages = np.append(SHRINKAGE_GRID, prior_center)
    logits = np.log(shrinkages / (1 - shrinkages))
    grid_logits = logits[:-1]
    prior_mean = logits[-1]
    penalties = losses / _TEMPERATURE + ((grid_logits - prior_mean) / _PRIOR_STD) ** 2 / 2
    posterior_mean = np.average(grid_logits, weights=np.exp(penalties.min() - penalties))
    return int(abs(grid_logits - posterior_mean).argmin())
