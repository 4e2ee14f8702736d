"""Univariate statistics of new rows, which the drift test compares with the training rows."""

from typing import NamedTuple, Self

import numpy as np

from fisher_cli.stats.arrays import Matrix, Vector


class FeatureStatistics(NamedTuple):
    """The weighted statistics of each feature's observed values.

    Attributes
    ----------
    counts : of shape (n_features,), Kish's effective number of observed values.
    mean : of shape (n_features,).
    std : of shape (n_features,), the standard deviation.
    kurtosis : of shape (n_features,), at least the normal distribution's 3.
    missing_rate : of shape (n_features,), the proportion of the weight that has no value.
    """

    counts: Vector
    mean: Vector
    std: Vector
    kurtosis: Vector
    missing_rate: Vector

    @classmethod
    def from_rows(cls, x: Matrix, weights: Vector, origin: Vector) -> Self:
        """Summarise each column of `x`.

        Parameters
        ----------
        x : of shape (n_rows, n_features)
            The feature values, with NaN for a missing value.
        weights : of shape (n_rows,)
            The weight of each row.
        origin : of shape (n_features,)
            A point near the mean, which limits the rounding error.
        """
        is_observed = np.isfinite(x)
        total_weights = (weights @ is_observed).clip(1e-300)
        deviations = np.where(is_observed, x - origin, 0)
        shift = weights @ deviations / total_weights
        deviations = (deviations - shift) * is_observed
        with np.errstate(all="ignore"):
            squares = np.multiply(deviations, deviations, out=deviations)
            variance = weights @ squares / total_weights
            kurtosis = weights @ (squares * squares) / total_weights / variance**2
        counts = total_weights**2 / (weights**2 @ is_observed).clip(1e-300)
        mean = origin + shift
        return cls(
            counts=counts,
            mean=np.where(abs(mean) > 1e-12 * abs(origin), mean, 0),
            std=np.sqrt(np.where(variance > 1e-24 * shift**2, variance, 0)),
            kurtosis=np.nan_to_num(kurtosis, nan=3).clip(3, counts.clip(3)),
            missing_rate=(1 - total_weights / weights.sum()).clip(0),
        )
