"""Choosing the shrinkage and calibration of a linear or quadratic model on its inner folds."""

import numpy as np

from fisher_cli.records import replace
from fisher_cli.stats.arrays import Matrix, Vector
from fisher_cli.stats.calibration import Calibration, compute_margins, fit_calibration
from fisher_cli.stats.cross_validation import MapFunction
from fisher_cli.stats.held_out import HeldOutScores, recover_scores
from fisher_cli.stats.held_out_likelihoods import HeldOutLikelihoods
from fisher_cli.stats.hyperparameters import Hyperparameters
from fisher_cli.stats.inner_folds import InnerFolds
from fisher_cli.stats.logistic_calibrator import LogisticCalibrator
from fisher_cli.stats.shrinkage import SHRINKAGE_GRID, select_shrinkage, should_select_shrinkage
from fisher_cli.stats.solver import PriorsAndCosts, Solution
lazy from fisher_cli.stats.bounded_logistic import fit_bounded_logistic

# For the logistic fit, log likelihoods are clipped at this multiple of the median margin.
_MAX_RELATIVE_MARGIN = 20
_MIN_LIKELIHOOD_SCALE = 1e-9


def tune_solution(
    solution: Solution,
    inner_folds: InnerFolds,
    *,
    priors_and_costs: PriorsAndCosts,
    hyperparameters: Hyperparameters,
    map_function: MapFunction = map,
) -> tuple[Solution, HeldOutScores | None]:
    """Select the shrinkage of `solution` and calibrate it, as far as it needs either.

    Parameters
    ----------
    solution
        The model of all the training rows.
    inner_folds
        The training rows and their folds.
    priors_and_costs
        As given to `solve`.
    hyperparameters
        As given to `solve`.
    map_function
        Applies a function to the folds, possibly in parallel.

    Returns
    -------
    solution
        The tuned model.
    held_out
        Its held-out scores if it has too few rows, or else None.
    """
    likelihoods = HeldOutLikelihoods(inner_folds, priors_and_costs, map_function)
    priors = priors_and_costs.priors
    log_likelihoods = None
    held_out = None
    if solution.has_too_few_rows:
        with_path = should_select_shrinkage(solution, hyperparameters)
        path, distances = likelihoods.score_linear(hyperparameters, with_path=with_path)
        shrinkage_index = 0
        if with_path:
            targets = inner_folds.create_targets(priors)
            shrinkage_index = select_shrinkage(path, priors, targets, solution.pooled.shrinkage)
            shrinkage = float(SHRINKAGE_GRID[shrinkage_index])
            solution = solution.with_shrinkage(shrinkage, priors_and_costs, hyperparameters)
        linear_log_likelihoods = path[shrinkage_index]
        nearest_classes = linear_log_likelihoods.argmax(axis=0)
        held_out = HeldOutScores(
            labels=inner_folds.held_out_labels,
            weights=inner_folds.held_out_weights,
            scores=recover_scores(linear_log_likelihoods, solution.classifier.centroids),
            distances=distances[nearest_classes, np.arange(len(nearest_classes))],
        )
        if solution.classifier.is_linear:
            log_likelihoods = linear_log_likelihoods
    if hyperparameters.should_calibrate(solution.has_few_units):
        if log_likelihoods is None:
            selected_shrinkage = get_selected_shrinkage(solution, hyperparameters)
            log_likelihoods, _, _ = likelihoods.predict(hyperparameters, selected_shrinkage)
        calibration = fit_held_out_calibration(
            log_likelihoods, inner_folds, priors, hyperparameters
        )
        solution = replace(solution, classifier=solution.classifier.with_calibration(calibration))
    return solution, held_out


def get_selected_shrinkage(solution: Solution, hyperparameters: Hyperparameters) -> float | None:
    """Return the shrinkage of the pooled covariance if it was chosen on held-out rows, or None.

    Parameters
    ----------
    solution
        The result of `tune_solution`.
    hyperparameters
        As given to `solve`.
    """
    if should_select_shrinkage(solution, hyperparameters):
        return solution.pooled.shrinkage
    return None


def fit_held_out_calibration(
    log_likelihoods: Matrix,
    inner_folds: InnerFolds,
    priors: Vector,
    hyperparameters: Hyperparameters,
) -> Calibration:
    """Fit a calibration to held-out log likelihoods.

    Parameters
    ----------
    log_likelihoods : of shape (n_classes, n_held_out_rows)
        The log likelihood of each held-out row under each class.
    inner_folds
        The labels and weights of those rows.
    priors : of shape (n_classes,)
        The prior probability of each class.
    hyperparameters
        A `calibration` of "always" also fits a scale and an offset for each class.
    """
    logits = log_likelihoods - log_likelihoods.max(axis=0)
    targets = inner_folds.create_targets(priors)
    likelihood_scale = 1.0
    offsets = None
    if hyperparameters.calibration == "always":
        margin = float(np.median(compute_margins(logits))) or 1.0
        relative_logits = (logits / margin).clip(-_MAX_RELATIVE_MARGIN)
        calibrator = LogisticCalibrator.from_outputs(relative_logits, inner_folds)
        likelihood_scale = max(calibrator.slope, _MIN_LIKELIHOOD_SCALE) / margin
        offsets = calibrator.constants - calibrator.constants.mean()
        if len(priors) == 2:
            initial = Calibration(likelihood_scale=likelihood_scale, offsets=offsets)
            log_ratios = np.diff(log_likelihoods, axis=0)[0]
            return fit_bounded_logistic(log_ratios, targets, priors, initial)
        logits = likelihood_scale * logits + offsets[:, None]
    logits += np.log(priors)[:, None]
    calibration, _ = fit_calibration(logits, targets)
    return calibration._replace(likelihood_scale=likelihood_scale, offsets=offsets)
