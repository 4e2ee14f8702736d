"""A mergeable summary of the lowest and highest values of each column."""

from collections.abc import Callable
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fisher_cli.records import Record
from fisher_cli.stats.arrays import ColumnRanges, Indices, Mask, Matrix, Vector

# The distinct values stored for each tail. A column with under twice as many is stored in full.
TAIL_SIZE = 12
# An outlier's distance from the inliers exceeds their range by this factor.
OUTLIER_RANGE_FACTOR = 5
# A column with this many distinct inliers is not just a few codes.
MIN_DISTINCT_INLIERS = 10
# Up to this many values in each tail may be sentinels for a missing value.
MAX_SENTINELS = 3
_SAMPLE_ROW_COUNT = 80
# Distinct integers within a span of this size are found with a bitset, without sorting.
_BITSET_SIZE = 64
# Parts are merged only when they exceed both of these sizes, per column and in total.
_MAX_PENDING_PER_COLUMN = 64
_MAX_PENDING_CELLS = 200_000


class Extremes(Record):
    """The distinct values in both tails of each column.

    They are exact for a column with few values or with outliers. For others, only `bounds` is.
    """

    parts: tuple[Matrix, ...]  # (columns, any): values that occur, padded with NaN
    counts: Indices  # (columns,): the number of non-missing values
    is_integer: Mask  # (columns,)
    bounds: Matrix  # (2, columns): the minimum and the maximum; NaN if there are no values
    bound_counts: Indices  # (2, columns): how often each bound occurs, if it may be an outlier
    bound_locations: NDArray[Any]  # (2, columns): the `Location` of its first occurrence

    @classmethod
    def from_rows(
        cls,
        x: Matrix,
        ranges: ColumnRanges,
        has_only_integers: bool,
        locate_rows: Callable[[Indices], NDArray[Any]],
    ) -> Self:
        """Summarise `x`. Only the columns that look unusual in a sample are fully sorted.

        Parameters
        ----------
        ranges : the bounds of each column of `x`, and whether any value is missing.
        has_only_integers : whether `x` is already known to contain no fraction.
        locate_rows : returns the `Location` of each of some row indices.
        """
        row_count, column_count = x.shape
        bounds, has_missing_values = ranges
        step = -(-row_count // _SAMPLE_ROW_COUNT) or 1
        values = _find_distinct_extremes(x[::step].T)
        is_integer = _are_integer_columns(values.T)
        if row_count > _SAMPLE_ROW_COUNT and not has_only_integers and is_integer.any():
            is_integer[is_integer] = _are_integer_columns(_select_columns(x, is_integer))

        distinct_counts = np.isfinite(values).sum(axis=1)
        spans = bounds[1] - bounds[0] + 1
        has_few_integers = is_integer & (distinct_counts < 2 * TAIL_SIZE)
        # If the sample has every value of a scale such as 1 to 5, the other rows add none.
        is_scale = has_few_integers & (distinct_counts == spans)
        is_exact = is_scale | (row_count <= _SAMPLE_ROW_COUNT)
        fits_bitset = has_few_integers & ~is_exact & (spans <= _BITSET_SIZE)
        if fits_bitset.any():
            integers = _find_distinct_integers(
                bounds[0, fits_bitset], _select_columns(x, fits_bitset)
            )
            values[fits_bitset] = _find_distinct_extremes(integers)
            is_exact[fits_bitset] = True

        low = values[:, MAX_SENTINELS]
        high = values[:, -1 - MAX_SENTINELS]
        tail_lengths = np.maximum(low - bounds[0], bounds[1] - high)
        has_short_tails = tail_lengths <= OUTLIER_RANGE_FACTOR * (high - low)
        is_regular = np.isfinite(values[:, -1]) & has_short_tails
        values[is_regular, 0], values[is_regular, -1] = bounds[:, is_regular]
        is_regular |= is_scale & (distinct_counts > MAX_SENTINELS)

        bound_counts = np.zeros((2, column_count), np.intp)
        bound_locations = np.empty((2, column_count), object)
        suspect_indices = np.flatnonzero(~is_regular)
        if row_count and len(suspect_indices):
            columns = x.T if len(suspect_indices) == column_count else x.T[suspect_indices]
            needs_sort = ~is_exact[suspect_indices]
            if needs_sort.any():
                values[suspect_indices[needs_sort]] = _find_distinct_extremes(
                    columns if needs_sort.all() else columns[needs_sort]
                )
            is_bound = columns == bounds[:, suspect_indices, None]
            bound_counts[:, suspect_indices] = np.count_nonzero(is_bound, axis=2)
            first_rows = is_bound.argmax(axis=2)
            distinct_rows = np.flatnonzero(np.bincount(first_rows.ravel()))
            locations = locate_rows(distinct_rows)
            bound_locations[:, suspect_indices] = locations[
                np.searchsorted(distinct_rows, first_rows)
            ]
        missing_counts = np.isnan(x).sum(axis=0) if has_missing_values else 0
        return cls(
            parts=(values[:, :row_count],),
            counts=np.full(column_count, row_count) - missing_counts,
            is_integer=is_integer,
            bounds=bounds,
            bound_counts=bound_counts,
            bound_locations=bound_locations,
        )

    def __add__(self, other: Extremes) -> Extremes:
        parts = self.parts + other.parts
        max_width = max(_MAX_PENDING_PER_COLUMN, _MAX_PENDING_CELLS // max(len(self.counts), 200))
        if sum(part.shape[1] for part in parts) > max_width:
            parts = (_find_distinct_extremes(np.hstack(parts)),)
        minima = np.fmin(self.bounds[0], other.bounds[0])
        maxima = np.fmax(self.bounds[1], other.bounds[1])
        bounds = np.array([minima, maxima])
        is_left_bound = self.bounds == bounds
        is_right_bound = other.bounds == bounds
        has_left_location = is_left_bound & (self.bound_counts > 0)
        return Extremes(
            parts=parts,
            counts=self.counts + other.counts,
            is_integer=self.is_integer & other.is_integer,
            bounds=bounds,
            bound_counts=self.bound_counts * is_left_bound + other.bound_counts * is_right_bound,
            bound_locations=np.where(
                has_left_location, self.bound_locations, other.bound_locations
            ),
        )

    @cached_property
    def values(self) -> Matrix:
        """The distinct values, ascending and padded with NaN: (columns, 2 × `TAIL_SIZE`)."""
        return _find_distinct_extremes(np.hstack(self.parts))

    @cached_property
    def distinct_counts(self) -> Indices:
        """The number of distinct values in each column, capped at 2 × `TAIL_SIZE`."""
        counts: Indices = np.isfinite(self.values).sum(axis=1)
        return counts

    @cached_property
    def outlier_counts(self) -> Indices:
        """The number of distinct outliers in the lower and the upper tail: (2, columns).

        More than one outlier requires at least `MIN_DISTINCT_INLIERS` inliers.
        """
        values = self.values
        distinct_counts = self.distinct_counts
        columns = np.arange(len(self.counts))
        counts = np.zeros((2, len(columns)), np.intp)
        candidates = sorted(product(range(MAX_SENTINELS + 1), repeat=2), key=sum)[1:]
        for low_count, high_count in candidates:
            min_inlier = values[:, low_count]
            max_inlier = values[columns, distinct_counts - 1 - high_count]
            min_distance = OUTLIER_RANGE_FACTOR * (max_inlier - min_inlier)
            min_inlier_count = 2 if low_count + high_count == 1 else MIN_DISTINCT_INLIERS
            is_match = distinct_counts - low_count - high_count >= min_inlier_count
            if low_count:
                is_match &= min_inlier - values[:, low_count - 1] > min_distance
            if high_count:
                is_match &= (
                    values[columns, distinct_counts - high_count] - max_inlier > min_distance
                )
            counts[:, is_match] = [[low_count], [high_count]]
        return counts

    def get_distinct_values(self, column: int) -> Vector:
        """Return the stored values of `column`, ascending and without padding."""
        return self.values[column, : self.distinct_counts[column]]

    def split_outliers(self, column: int) -> tuple[Vector, Vector]:
        """Return the outliers and the inliers among the stored values of `column`."""
        values = self.get_distinct_values(column)
        low_count, high_count = self.outlier_counts[:, column]
        inliers = slice(low_count, len(values) - high_count)
        return np.delete(values, inliers), values[inliers]


def _select_columns(x: Matrix, is_selected: Mask) -> Matrix:
    """Return the columns `is_selected` of `x`, without a copy if all are selected."""
    return x if is_selected.all() else x[:, is_selected]


def _are_integer_columns(x: Matrix) -> Mask:
    """Return whether each column of `x` contains only integers and missing values."""
    return ~np.asarray((np.floor(x) < x).any(axis=0))


def _find_distinct_integers(minima: Vector, x: Matrix) -> Matrix:
    """Return the 64 integers from `minima` up, with NaN for those not in `x`: (columns, 64)."""
    shifts = np.arange(_BITSET_SIZE, dtype=np.uint8)
    one = np.uint64(1)
    offsets = x - minima
    np.fmax(offsets, 0, out=offsets)  # a missing value sets the bit of the minimum
    bits = np.bitwise_or.reduce(one << offsets.astype(np.uint8))
    return np.where(bits[:, None] >> shifts & one, minima[:, None] + shifts, np.nan)


def _find_distinct_extremes(columns: Matrix) -> Matrix:
    """Return the `TAIL_SIZE` lowest and highest distinct values of each row, padded with NaN."""
    sorted_values = np.array(columns, order="C")
    sorted_values.sort(axis=1)
    if sorted_values.shape[1] <= 2 * TAIL_SIZE:
        return _deduplicate_sorted_extremes(sorted_values)
    # Tails without ties are already the result, so the values between them can be skipped.
    tails = np.hstack([sorted_values[:, :TAIL_SIZE], sorted_values[:, -TAIL_SIZE:]])
    has_ties = ~(tails[:, 1:] > tails[:, :-1]).all(axis=1)
    if has_ties.any():
        tails[has_ties] = _deduplicate_sorted_extremes(
            sorted_values if has_ties.all() else sorted_values[has_ties]
        )
    return tails


def _deduplicate_sorted_extremes(sorted_values: Matrix) -> Matrix:
    """Return the result of `_find_distinct_extremes` for rows that are already sorted."""
    is_first = np.empty(sorted_values.shape, bool)
    is_first[:, :1] = np.isfinite(sorted_values[:, :1])
    np.greater(sorted_values[:, 1:], sorted_values[:, :-1], out=is_first[:, 1:])
    counts = np.count_nonzero(is_first, axis=1)[:, None]
    slots = np.arange(2 * TAIL_SIZE)
    ranks = slots + (slots >= TAIL_SIZE) * np.maximum(counts - 2 * TAIL_SIZE, 0)
    distinct_values: Vector = np.append(sorted_values[is_first], np.nan)
    indices: Indices = np.where(slots < counts, counts.cumsum()[:, None] - counts + ranks, -1)
    return distinct_values[indices]
