"""Mergeable class means of incomplete rows, which give EM its starting point."""

from typing import Self

import numpy as np

from fisher_cli.records import Record, merge_all
from fisher_cli.stats.arrays import Indices, Matrix, Vector, divide_safely


class ObservedMeans(Record):
    """The mean of each feature in each class, over the values that are not missing.

    Attributes
    ----------
    counts : of shape (n_classes, n_features), the total weight of the observed values.
    means : of shape (n_classes, n_features), and 0 where no value is observed.
    """

    counts: Matrix
    means: Matrix

    @classmethod
    def from_rows(cls, n_classes: int, x: Matrix, labels: Indices, weights: Vector | None) -> Self:
        """Compute the means of the observed values of `x`.

        Parameters
        ----------
        n_classes : int
            The number of classes, including any without rows.
        x : of shape (n_rows, n_features)
            The feature values, with NaN for a missing value.
        labels : of shape (n_rows,)
            The class index of each row.
        weights : of shape (n_rows,), or None
            The weight of each row. None means unit weights.
        """
        counts, means = np.zeros((2, n_classes, x.shape[1]))
        if weights is None:
            weights = np.ones(len(x))
        for k in np.flatnonzero(np.bincount(labels)).tolist():
            class_rows = x[labels == k]
            class_weights = weights[labels == k]
            counts[k] = class_weights @ ~np.isnan(class_rows)
            # With an observed value as the origin, the mean of a constant column is exact.
            origin = np.nan_to_num(np.fmax.reduce(class_rows))
            sums = class_weights @ np.nan_to_num(class_rows - origin)
            means[k] = origin + divide_safely(sums, counts[k])
        return cls(counts, means)

    def __add__(self, other: ObservedMeans) -> ObservedMeans:
        counts = self.counts + other.counts
        means = self.means + divide_safely(other.counts, counts) * (other.means - self.means)
        return ObservedMeans(counts, means)

    def merge_classes(self) -> ObservedMeans:
        """Return the counts and means over all classes, each of shape (n_features,)."""
        return merge_all(map(ObservedMeans, self.counts, self.means, strict=True))
