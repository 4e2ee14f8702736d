"""The ROC curve, AUC and calibration curve of two classes, in bounded memory."""

from functools import cache
from typing import Self
lazy from decimal import ROUND_FLOOR, Context

import numpy as np

from fisher_cli.records import Record
from fisher_cli.stats.arrays import Mask, Matrix, Vector

# Up to this many rows, every value is stored. Above it, they are binned.
MAX_EXACT_ROWS = 200_000
_BIN_COUNT = 2**17
_MAX_LOG_ODDS = 1e9
# Bins are uniform in asinh(_ASINH_SCALE * log odds). They are narrowest near even odds, where the
# scores of weak models lie.
_ASINH_SCALE = 100
_MAX_ASINH = np.arcsinh(_ASINH_SCALE * _MAX_LOG_ODDS)


@cache
def _compute_bin_centers() -> Vector:
    return np.sinh(np.linspace(-_MAX_ASINH, _MAX_ASINH, _BIN_COUNT)) / _ASINH_SCALE


class RocCurve(Record):
    """The weight of the negative and of the positive rows at each value of the log odds.

    It stores log odds because probabilities round to 0 or 1 far from the boundary, and then tie.

    Attributes
    ----------
    log_odds : of shape (n_values,), the log odds of the positive class, for each row or bin.
    weights : of shape (2, n_values), the weight of the negative, then of the positive rows.
    is_binned : whether `log_odds` holds bin centers.
    """

    log_odds: Vector
    weights: Matrix
    is_binned: bool = False

    @classmethod
    def from_log_odds(cls, log_odds: Vector, is_positive: Mask, weights: Vector) -> Self:
        """Create the exact curve of some rows.

        Parameters
        ----------
        log_odds : of shape (n_rows,)
            The predicted log odds of the positive class.
        is_positive : of shape (n_rows,)
            Whether the true class is the positive one.
        weights : of shape (n_rows,)
            The weight of each row.
        """
        return cls(log_odds, np.array([weights * ~is_positive, weights * is_positive]))

    def __add__(self, other: RocCurve) -> RocCurve:
        value_count = len(self.log_odds) + len(other.log_odds)
        if self.is_binned or other.is_binned or value_count > MAX_EXACT_ROWS:
            weights = self._compute_binned_weights() + other._compute_binned_weights()
            return RocCurve(_compute_bin_centers(), weights, is_binned=True)
        log_odds = np.append(self.log_odds, other.log_odds)
        return RocCurve(log_odds, np.hstack([self.weights, other.weights]))

    def with_classes_swapped(self) -> RocCurve:
        """Return the curve with the other class as the positive one."""
        return RocCurve(-self.log_odds, self.weights[::-1])

    def compute_rates(self) -> tuple[Vector, Vector] | None:
        """Return the points of the curve by descending threshold, or None if a class has no rows.

        Returns
        -------
        false_positive_rates : of shape (n_thresholds,)
            The false positive rates, from 0 to 1.
        true_positive_rates : of shape (n_thresholds,)
            The true positive rates, from 0 to 1.
        """
        if not self.weights.sum(axis=1).all():
            return None
        _, ranks = np.unique(-self.log_odds, return_inverse=True)
        false_positives, true_positives = (
            np.append(0, np.bincount(ranks, weights).cumsum()) for weights in self.weights
        )
        return false_positives / false_positives[-1], true_positives / true_positives[-1]

    def compute_auc(self) -> float | None:
        """Return the area under the curve, or None if a class has no rows."""
        rates = self.compute_rates()
        if rates is None:
            return None
        false_positive_rates, true_positive_rates = rates
        return float(np.trapezoid(true_positive_rates, false_positive_rates))

    def find_cutoff(self, recall: float) -> float:
        """Return the highest probability cut-off, to three significant digits, that has `recall`.

        Parameters
        ----------
        recall : float
            The minimum proportion of the positive weight that is above the cut-off.
        """
        order = np.argsort(-self.log_odds)
        true_positives = self.weights[1, order].cumsum()
        rank = np.searchsorted(true_positives, recall * true_positives[-1] * (1 - 1e-12))
        log_odds = self.log_odds[order[rank]]
        probability = max(float(np.exp(-np.logaddexp(0, -log_odds))), 1e-300) * (1 - 1e-9)
        return float(Context(3, ROUND_FLOOR).create_decimal(probability))

    def sum_weights_above(self, cutoff: float) -> list[float]:
        """Return the weights of the false positives and of the true positives at `cutoff`.

        Parameters
        ----------
        cutoff : float
            The probability above which a row is predicted to be positive.
        """
        return list((self.weights @ (self.log_odds > np.log(cutoff / (1 - cutoff)))).tolist())

    def compute_saturated_proportion(self) -> float:
        """Return the proportion of negative–positive pairs that tie at a probability of 0 or 1."""
        if self.is_binned:
            saturated = [self.weights[:, 0], self.weights[:, -1]]
        else:
            saturated = [
                self.weights[:, self.log_odds == limit].sum(axis=1) for limit in (-np.inf, np.inf)
            ]
        pair_weight = self.weights.sum(axis=1).prod() or 1
        return float(sum(weights.prod() for weights in saturated) / pair_weight)

    def compute_calibration_curve(self, bin_count: int = 10) -> tuple[Vector, Vector, Vector]:
        """Compare predicted and observed probabilities in bins, omitting the empty bins.

        Parameters
        ----------
        bin_count : int
            The number of equal bins between the probabilities 0 and 1.

        Returns
        -------
        expected : of shape (n_bins,)
            The mean predicted probability of the positive class.
        observed : of shape (n_bins,)
            The proportion of positive rows.
        weights : of shape (n_bins,)
            The total weight of the rows.
        """
        probabilities = (1 + np.tanh(self.log_odds / 2)) / 2
        bins = np.minimum(probabilities * bin_count, bin_count - 1).astype(np.intp)
        weights = self.weights.sum(axis=0)
        summands = (weights * probabilities, self.weights[1], weights)
        sums = np.array([np.bincount(bins, summand) for summand in summands])
        expected, observed, bin_weights = sums[:, sums[2] > 0]
        return expected / bin_weights, observed / bin_weights, bin_weights

    def _compute_binned_weights(self) -> Matrix:
        if self.is_binned:
            return self.weights
        log_odds = self.log_odds.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)
        positions = (np.arcsinh(_ASINH_SCALE * log_odds) / _MAX_ASINH + 1) * (_BIN_COUNT - 1) / 2
        bins = np.rint(positions).astype(np.intp)
        return np.array([np.bincount(bins, weights, _BIN_COUNT) for weights in self.weights])
