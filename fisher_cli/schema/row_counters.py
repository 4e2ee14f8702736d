"""A mergeable summary that detects the integer columns that number the rows."""

from typing import Self

import numpy as np

from fisher_cli.records import Record
from fisher_cli.schema.extremes import Extremes
from fisher_cli.stats.arrays import Indices, Matrix, Vector

# A value may repeat, since the input can be a few concatenated files that each number their rows.
_MAX_REPEATS = 5
_MAX_STORED_VALUES = 4_096
_MIN_DISTINCT_VALUES = 20


class RowCounters(Record):
    """The lowest values, and their counts, of each column in which no value is frequent."""

    columns: dict[int, tuple[Vector, Indices]]

    @classmethod
    def from_rows(cls, x: Matrix, columns: Indices, extremes: Extremes) -> Self:
        """Count the values in those `columns` of `x` that `extremes` shows to be integers."""
        spans = extremes.bounds[1] - extremes.bounds[0] + 1
        must_repeat = extremes.counts > _MAX_REPEATS * spans
        columns = columns[(extremes.is_integer & ~must_repeat)[columns]]
        sorted_values = np.sort(np.ascontiguousarray(x.T[columns]), axis=1)
        is_frequent = sorted_values[:, _MAX_REPEATS:] == sorted_values[:, :-_MAX_REPEATS]
        is_candidate = ~is_frequent.any(axis=1)
        lowest_values = sorted_values[is_candidate, : _MAX_STORED_VALUES * _MAX_REPEATS]
        histograms = (_count_values(values[np.isfinite(values)], None) for values in lowest_values)
        return cls(dict(zip(columns[is_candidate].tolist(), histograms, strict=True)))

    def __add__(self, other: RowCounters) -> RowCounters:
        columns = {}
        for j, (left_values, left_counts) in self.columns.items():
            if j in other.columns:
                right_values, right_counts = other.columns[j]
                values, counts = _count_values(
                    np.append(left_values, right_values), np.append(left_counts, right_counts)
                )
                if counts.max(initial=0) <= _MAX_REPEATS:
                    columns[j] = values, counts
        return RowCounters(columns)

    def is_mostly_distinct(self, column: int) -> bool:
        """Return whether at least 95% of the stored values of `column` are distinct."""
        if column not in self.columns:
            return False
        values, counts = self.columns[column]
        return len(values) > _MIN_DISTINCT_VALUES / 2 and len(values) >= 0.95 * float(counts.sum())

    def is_row_counter(self, column: int) -> bool:
        """Return whether the values of `column` can form a few long runs with a step of one."""
        if column not in self.columns or len(self.columns[column][0]) <= _MIN_DISTINCT_VALUES:
            return False
        values, counts = self.columns[column]
        step_count = np.minimum(counts[1:], counts[:-1])[np.diff(values) == 1].sum()
        # Months and hours also have a step of one, but their runs are short and repeat.
        min_proportion = 0.9 if 2 * len(values) >= counts.sum() else 0.975
        return bool(step_count >= min_proportion * (counts.sum() - 1))


def _count_values(values: Vector, weights: Indices | None) -> tuple[Vector, Indices]:
    """Return the lowest distinct `values`, and the total of the `weights` of each."""
    distinct_values, inverse = np.unique(values, return_inverse=True)
    counts = np.bincount(inverse, weights)
    return distinct_values[:_MAX_STORED_VALUES], counts[:_MAX_STORED_VALUES].astype(np.intp)
