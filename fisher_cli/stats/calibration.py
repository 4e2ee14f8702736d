"""Calibration: the map from a model's log posteriors to probabilities that hold for new rows.

    p = (1 − ε)·softmax(t·z) + ε·q,    where z = s·(log likelihood) + log prior + b

By default s = 1, b = 0 and q = 1/K, so t and ε do not change the most probable class.
`--calibration always` also fits s and b and, with two classes, q.
"""

from typing import NamedTuple, Self

import numpy as np

from fisher_cli.stats.arrays import Indices, Matrix, Vector, softmax

# The (t, ε) grid has this shape, and is refined this many times around its minimum.
_GRID_SHAPE = (25, 9)
_REFINEMENT_COUNT = 2
# At the lowest t, a row with the median margin has these log odds.
_MIN_LOG_ODDS = 0.02
# ε stays below 1, so that the most probable class keeps the highest probability.
_MAX_SMOOTHING = 0.98
_MIN_PROBABILITY = 1e-300
_MAX_PROBABILITY = 1 - 1e-16
# The size of the temporary arrays of the grid search, which bounds its memory.
_MAX_CHUNK_CELLS = 2**20


class Calibration(NamedTuple):
    """The parameters of the map. The defaults give the probabilities of the normal model.

    Attributes
    ----------
    scale : t, the inverse temperature.
    smoothing : ε, the weight of the background distribution.
    likelihood_scale : s, the factor on the log likelihoods.
    offsets : of shape (n_classes,), b. None means 0.
    background : of shape (n_classes,), the distribution q. None means uniform.
    """

    scale: float = 1.0
    smoothing: float = 0.0
    likelihood_scale: float = 1.0
    offsets: Vector | None = None
    background: Vector | None = None

    @property
    def is_identity(self) -> bool:
        """Whether the map leaves every probability unchanged."""
        return (
            self.scale == 1
            and self.smoothing == 0
            and self.likelihood_scale == 1
            and self.offsets is None
        )

    def get_floors(self, n_classes: int) -> Vector:
        """Return ε·q, the lowest probability of each class, of shape (n_classes,).

        Parameters
        ----------
        n_classes : int
            The number of classes, K.
        """
        if self.background is None:
            return np.full(n_classes, self.smoothing / n_classes)
        return self.smoothing * self.background

    def apply(self, logits: Matrix) -> Matrix:
        """Convert `logits` in place to ln p, up to a constant for each row, and return them.

        Parameters
        ----------
        logits : of shape (n_classes, n_rows)
            The uncalibrated log posteriors z.
        """
        if self.scale != 1:
            logits *= self.scale
        if self.smoothing:
            probabilities = softmax(logits)
            probabilities += self.get_floors(len(logits))[:, None] / (1 - self.smoothing)
            np.log(probabilities, out=logits)
        return logits

    def to_probability(self, log_odds: float, class_index: int) -> float:
        """Return the calibrated probability of one of two classes.

        Parameters
        ----------
        log_odds : float
            The z of the class minus the z of the other class.
        class_index : int
            The class, 0 or 1.
        """
        unsmoothed = np.exp(-np.logaddexp(0, -self.scale * log_odds))
        return float((1 - self.smoothing) * unsmoothed + self.get_floors(2)[class_index])

    def to_log_odds(self, probability: float, class_index: int) -> float:
        """Return the log odds that `to_probability` maps to `probability`.

        Parameters
        ----------
        probability : float
            The calibrated probability of the class. A value outside the range of the map gives
            extreme but finite log odds.
        class_index : int
            The class, 0 or 1.
        """
        unsmoothed = (probability - self.get_floors(2)[class_index]) / (1 - self.smoothing)
        if self.smoothing and unsmoothed >= 1:
            return -self.to_log_odds(0, class_index)
        unsmoothed = min(max(unsmoothed, _MIN_PROBABILITY), _MAX_PROBABILITY)
        return float(np.log(unsmoothed / (1 - unsmoothed))) / self.scale

    def smooth_costs(self, costs: Matrix) -> Matrix:
        """Return the costs that have the same expectation under softmax(t·z) as `costs` under p.

        Parameters
        ----------
        costs : of shape (n_classes, n_classes)
            The costs, indexed by true class and predicted class.

        Returns
        -------
        smoothed_costs : of shape (n_classes, n_classes)
            The equivalent costs, indexed as `costs`.
        """
        smoothed: Matrix = (1 - self.smoothing) * costs + self.get_floors(len(costs)) @ costs
        return smoothed


class CalibrationTargets(NamedTuple):
    """The true classes of the held-out rows, and their weights in the log loss.

    Attributes
    ----------
    labels : of shape (n_rows,), the class index of each row.
    weights : of shape (n_rows,). They sum to the number of sampling units.
    """

    labels: Indices
    weights: Vector

    @classmethod
    def from_rows(cls, labels: Indices, weights: Vector, priors: Vector, unit_count: float) -> Self:
        """Reweight held-out rows to represent a population with the class proportions `priors`.

        Parameters
        ----------
        labels : of shape (n_rows,)
            The class index of each row.
        weights : of shape (n_rows,)
            The original weight of each row.
        priors : of shape (n_classes,)
            The prior probabilities of the classes.
        unit_count : float
            The number of sampling units among the rows.
        """
        weights = weights * priors[labels] / np.bincount(labels, weights)[labels]
        return cls(labels, weights * unit_count / weights.sum())


def compute_margins(logits: Matrix) -> Vector:
    """Return the difference between each row's two highest `logits`, of shape (n_rows,).

    Parameters
    ----------
    logits : of shape (n_classes, n_rows)
        The log probabilities, up to a constant for each row.
    """
    second_highest, highest = np.partition(logits, -2, axis=0)[-2:]
    return np.asarray(highest - second_highest)


def fit_calibration(
    logits: Matrix, targets: CalibrationTargets, refinement_count: int = _REFINEMENT_COUNT
) -> tuple[Calibration, float]:
    """Find the t and ε with the least log loss on held-out rows, by grid search.

    Parameters
    ----------
    logits : of shape (n_classes, n_rows)
        The held-out z.
    targets : CalibrationTargets
        The true classes and the weights of those rows.
    refinement_count : int
        How many times the grid is refined around its minimum.

    Returns
    -------
    calibration : Calibration
        The best `scale` and `smoothing`, with defaults for the other fields.
    loss : float
        The total weighted log loss of `calibration`.
    """
    logits = logits - logits.max(axis=0)
    unit_count = float(targets.weights.sum())
    # ε is at least Laplace's estimate after no error in `unit_count` trials.
    min_smoothing = min(2 / (unit_count + 2), _MAX_SMOOTHING)
    scale_range = _find_scale_range(compute_margins(logits), targets.weights)
    smoothing_range = (min_smoothing, _MAX_SMOOTHING)
    for _ in range(refinement_count + 1):
        scales = _create_log_grid(*scale_range, _GRID_SHAPE[0])
        smoothings = _create_log_grid(*smoothing_range, _GRID_SHAPE[1])
        losses = _compute_losses(logits, targets, scales, smoothings)
        # Rounding resolves a tie to the first grid point, whatever the order of the rows.
        i, j = divmod(int(losses.round(8).argmin()), len(smoothings))
        scale_range = (scales[max(i - 3, 0)], scales[: i + 4][-1])
        smoothing_range = (smoothings[max(j - 1, 0)], smoothings[: j + 2][-1])
    calibration = Calibration(scale=min(float(scales[i]), 1.0), smoothing=float(smoothings[j]))
    return calibration, float(losses[i, j])


def _find_scale_range(margins: Vector, weights: Vector) -> tuple[float, float]:
    """Return the bounds of t, relative to `margins`, which span many orders of magnitude."""
    order = np.argsort(margins)
    order = order[margins[order] > 0]
    if not len(order):
        return 1.0, 1.0
    cumulative_weights = weights[order].cumsum()
    ranks = np.searchsorted(cumulative_weights / cumulative_weights[-1], [0.1 + 1e-9, 0.5 + 1e-9])
    first_decile, median = margins[order[ranks]]
    # Without errors the loss keeps decreasing with t, until all rows have the same confidence.
    max_scale = min(2 * np.log(weights.sum() + 2) / first_decile, 1.0)
    return min(_MIN_LOG_ODDS / median, max_scale), max_scale


def _create_log_grid(low: float, high: float, count: int) -> Vector:
    """Return `np.geomspace(low, high, count)`, without its per-call overhead."""
    return low * (high / low) ** (np.arange(count) / (count - 1))


def _compute_losses(
    logits: Matrix, targets: CalibrationTargets, scales: Vector, smoothings: Vector
) -> Matrix:
    """Return the total log loss for each t and ε, of shape (n_scales, n_smoothings)."""
    n_classes, n_rows = logits.shape
    losses = np.empty((len(scales), len(smoothings)))
    chunk_size = max(_MAX_CHUNK_CELLS // (n_rows * max(n_classes, len(smoothings))), 1)
    for start in range(0, len(scales), chunk_size):
        chunk = slice(start, start + chunk_size)
        odds = np.exp((scales[chunk, None, None] * logits).clip(-700))
        true_class_probabilities = odds[:, targets.labels, np.arange(n_rows)] / odds.sum(axis=1)
        smoothed = (
            true_class_probabilities[:, None] * (1 - smoothings[:, None])
            + smoothings[:, None] / n_classes
        )
        losses[chunk] = -np.log(smoothed) @ targets.weights
    return losses
