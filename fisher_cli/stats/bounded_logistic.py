"""`--calibration always` for two classes: a logistic curve between a fitted floor and ceiling.

With heavy tails, the most extreme rows are no likelier to be in a class than moderate ones. Unlike
a plain logistic curve, this one can saturate below 1.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from fisher_cli.stats.arrays import Vector, softmax
from fisher_cli.stats.calibration import Calibration, CalibrationTargets

# These bounds apply to log odds in units of their interquartile range.
_MAX_SLOPE = 20.0
_MAX_INTERCEPT = 100.0


def fit_bounded_logistic(
    log_odds: Vector, targets: CalibrationTargets, priors: Vector, start: Calibration
) -> Calibration:
    """Return the bounded logistic calibration with the least log loss.

    Parameters
    ----------
    log_odds : of shape (n_rows,)
        The held-out log likelihood of class 1 minus that of class 0.
    targets : CalibrationTargets
        The true classes and the weights of those rows.
    priors : of shape (2,)
        The prior probabilities of the classes.
    start : Calibration
        The plain logistic fit, which is one starting point of the optimisation.
    """
    assert start.offsets is not None
    lower_quartile, median, upper_quartile = np.quantile(log_odds, [0.25, 0.5, 0.75])
    interquartile_range = float(upper_quartile - lower_quartile) or 1.0
    x = (log_odds - median) / interquartile_range
    is_second_class = targets.labels == 1
    total_weight = targets.weights.sum()

    # The parameters are the slope, the intercept, and the logits of the two floors.
    def compute_mixture(parameters: Vector) -> Vector:
        """Return the floors of the two classes, and the span between floor and ceiling."""
        return softmax(np.append(parameters[2:], 0))

    def compute_loss(parameters: Vector) -> float:
        *floors, span = compute_mixture(parameters)
        z = parameters[0] * x + parameters[1]
        true_class_probabilities = np.where(
            is_second_class, floors[1] + span * expit(z), floors[0] + span * expit(-z)
        )
        log_likelihood = targets.weights @ np.log(true_class_probabilities)
        # A pseudo-count of one error at each end keeps the floors above 0, as in Laplace's rule.
        return float(-(log_likelihood + np.log(floors).sum()) / total_weight)

    prior_log_odds = float(np.log(priors[1] / priors[0]))
    slope = min(start.likelihood_scale * interquartile_range, _MAX_SLOPE)
    intercept = start.likelihood_scale * median + np.diff(start.offsets)[0] + prior_log_odds
    initial_points = [[slope, intercept, -4, -4], [2, 0, *np.log(2 * priors)]]
    bounds = [(1e-6, _MAX_SLOPE), (-_MAX_INTERCEPT, _MAX_INTERCEPT), (-25, 6), (-25, 6)]
    results = (
        minimize(compute_loss, point, method="L-BFGS-B", bounds=bounds) for point in initial_points
    )
    parameters = min(results, key=lambda result: result.fun).x
    floors = compute_mixture(parameters)[:2]
    likelihood_scale = float(parameters[0] / interquartile_range)
    offset = parameters[1] - likelihood_scale * median - prior_log_odds
    return Calibration(
        smoothing=float(floors.sum()),
        likelihood_scale=likelihood_scale,
        offsets=np.array([-offset, offset]) / 2,
        background=floors / floors.sum(),
    )
