"""A mergeable summary of the columns in which the ranges of the classes are disjoint."""

from math import lgamma
from typing import Self

import numpy as np

from fisher_cli.records import Record
from fisher_cli.stats.arrays import Indices, Mask, Matrix, argsort_codes, take_rows

_SAMPLE_ROW_COUNT = 64


class ClassRanges(Record):
    """The range of each class in each of `columns`.

    Ranges only grow with more rows, so a column is dropped as soon as two of its ranges overlap.
    """

    classes: tuple[str, ...]
    columns: Indices
    minima: Matrix  # (classes, columns); NaN for a class with no value
    maxima: Matrix

    @classmethod
    def from_rows(cls, x: Matrix, labels: Indices, classes: tuple[str, ...]) -> Self:
        """Compute the ranges in `x`. `labels` indexes `classes`, and is -1 where it is missing."""
        step = -(-len(x) // (_SAMPLE_ROW_COUNT + len(classes))) or 1
        # An odd step samples both of two classes that alternate.
        sample = slice(None, None, step | 1)
        ranges = cls._from_columns(x[sample], labels[sample], classes, np.arange(x.shape[1]))
        if step == 1 or not len(ranges.columns):
            return ranges
        if len(ranges.columns) < x.shape[1]:
            x = x[:, ranges.columns]
        return cls._from_columns(x, labels, classes, ranges.columns)

    @classmethod
    def _from_columns(
        cls, x: Matrix, labels: Indices, classes: tuple[str, ...], columns: Indices
    ) -> Self:
        """Compute the ranges in `x`, which contains only `columns`."""
        row_counts = np.bincount(labels + 1, minlength=len(classes) + 1)
        minima, maxima = np.full((2, len(classes), len(columns)), np.nan)
        if row_counts.max() < len(x):
            x = take_rows(x, argsort_codes(labels))
        stops = row_counts.cumsum().tolist()
        for k in np.flatnonzero(row_counts[1:]).tolist():
            rows = x[stops[k] : stops[k + 1]]
            minima[k] = np.fmin.reduce(rows)
            maxima[k] = np.fmax.reduce(rows)
        return cls._from_bounds(classes, columns, minima, maxima)

    @classmethod
    def _from_bounds(
        cls, classes: tuple[str, ...], columns: Indices, minima: Matrix, maxima: Matrix
    ) -> Self:
        """Keep those of `columns` whose ranges are disjoint."""
        # Ranges are disjoint if and only if each sorted minimum exceeds the previous maximum.
        is_disjoint = ~(np.sort(minima, axis=0)[1:] <= np.sort(maxima, axis=0)[:-1]).any(axis=0)
        return cls(classes, columns[is_disjoint], minima[:, is_disjoint], maxima[:, is_disjoint])

    def __add__(self, other: ClassRanges) -> ClassRanges:
        classes = tuple(dict.fromkeys(self.classes + other.classes))
        columns, *indices = np.intersect1d(
            self.columns, other.columns, assume_unique=True, return_indices=True
        )
        minima, maxima = np.full((2, len(classes), len(columns)), np.nan)
        index_by_class = {name: k for k, name in enumerate(classes)}
        for operand, column_indices in zip((self, other), indices, strict=True):
            rows = [index_by_class[name] for name in operand.classes]
            minima[rows] = np.fmin(minima[rows], operand.minima[:, column_indices])
            maxima[rows] = np.fmax(maxima[rows], operand.maxima[:, column_indices])
        return self._from_bounds(classes, columns, minima, maxima)

    def find_separating_columns(self, *, requires_variance: bool = True) -> Mask:
        """Return which of `columns` have two or more classes and, if required, vary within one."""
        has_multiple_classes: Mask = np.isfinite(self.minima).sum(axis=0) > 1
        has_variance = np.asarray((self.minima < self.maxima).any(axis=0))
        return has_multiple_classes & (has_variance | (not requires_variance))


def compute_separation_log_probability(class_counts: list[int]) -> float:
    """Return the log probability that random noise separates classes with `class_counts` rows."""
    return (
        lgamma(len(class_counts) + 1)
        + sum(lgamma(count + 1) for count in class_counts)
        - lgamma(sum(class_counts) + 1)
    )
