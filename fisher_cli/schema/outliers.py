"""Outliers in numeric columns: sentinels such as -99 are issues, and other outliers warnings."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import product

import numpy as np

from fisher_cli.data.locations import Location, describe_cell
from fisher_cli.messages.formatting import format_names
from fisher_cli.messages.text import Option
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.schema.extremes import (
    MAX_SENTINELS,
    MIN_DISTINCT_INLIERS,
    OUTLIER_RANGE_FACTOR,
    Extremes,
)
from fisher_cli.schema.number_validation import suggest_missing_value_options
from fisher_cli.schema.numbers import format_exact_number
from fisher_cli.schema.validation import ValidationIssue
from fisher_cli.stats.arrays import Mask, Vector

_SENTINEL_MAGNITUDES = np.sort(
    [
        float(f"{'9' * integer_digits}.{'9' * fraction_digits}")
        for integer_digits, fraction_digits in product(range(1, 16), range(7))
        if 2 <= integer_digits + fraction_digits <= 15
    ]
)
# If only moments are known, a sentinel is an outlier at this z-score: about five ranges.
SENTINEL_Z_THRESHOLD = 30
# Surveys use these sentinels in addition to those of all nines.
_SURVEY_SENTINEL_PATTERN = re.compile(r"-?(?:9+[678]|8{2,}|7{2,})")
# Any further outliers share one warning, since so many are a property of the data.
_MAX_REPORTED_OUTLIERS = 5
_MAX_NARROW_COLUMN_COUNT = 100  # with more columns, a few outliers are expected


def is_missing_value_sentinel(values: Vector) -> Mask:
    """Return which of `values` consist of two or more nines, as -99 and 999.9 do."""
    # np.isin would import numpy.ma, which takes 5% of the time of a small job.
    magnitudes = abs(values)
    indices = np.searchsorted(_SENTINEL_MAGNITUDES, magnitudes)
    is_sentinel: Mask = _SENTINEL_MAGNITUDES.take(indices, mode="clip") == magnitudes
    return is_sentinel


def create_sentinel_issue(
    location: Location | None, column: str, value: str, options: tuple[Option, ...]
) -> ValidationIssue:
    """Return the issue for an outlying `value` that probably means a missing value."""
    return ValidationIssue(
        code="suspected-sentinel",
        column=column,
        subject=describe_cell(location, column, value),
        problem=(
            t"lies far from the other values, and looks like a code for a missing value. "
            t"If it is a valid value, name the column in {Option('trust')}."
        ),
        options=options,
    )


def find_sentinel_issues(
    extremes: Extremes,
    names: Sequence[str],
    checked_indices: Collection[int],
    max_missing_count: float,
) -> Iterator[ValidationIssue]:
    """Yield an issue for each of the columns `checked_indices` with an outlier such as -99.

    An issue suggests excluding its column if over `max_missing_count` rows have the sentinels.
    """
    is_sentinel_bound = is_missing_value_sentinel(extremes.bounds)
    is_suspect = is_sentinel_bound.any(axis=0) | (extremes.outlier_counts > 1).any(axis=0)
    sentinels_by_index = {
        j: sentinels
        for j in np.flatnonzero(is_suspect).tolist()
        if j in checked_indices and (sentinels := _find_sentinels(extremes, j))
    }
    # Among thousands of columns of sparse counts, some isolated maximum is 99 by chance.
    other_outlier_count = np.count_nonzero((extremes.outlier_counts[1] > 0) & ~is_sentinel_bound[1])
    count_of_99 = sum(sentinels == [99] for sentinels in sentinels_by_index.values())
    is_99_expected = 10 * count_of_99 <= other_outlier_count
    for j, sentinels in sentinels_by_index.items():
        if is_99_expected and sentinels == [99]:
            continue
        texts = [format_exact_number(sentinel) for sentinel in sentinels]
        is_sentinel = np.isin(extremes.bounds[:, j], sentinels)
        cell_count = int(extremes.bound_counts[:, j] @ is_sentinel)
        options = suggest_missing_value_options(names[j], texts, cell_count, max_missing_count)
        if is_sentinel.any():
            tail = int(is_sentinel[1])
            value = format_exact_number(extremes.bounds[tail, j])
            yield create_sentinel_issue(extremes.bound_locations[tail, j], names[j], value, options)
        else:
            yield create_sentinel_issue(None, names[j], texts[0], options)


def _find_sentinels(extremes: Extremes, column: int) -> list[float]:
    """Return the probable sentinels of `column`: outlying nines, even among other outliers."""
    outliers, inliers = extremes.split_outliers(column)
    is_distant = abs(outliers - inliers.mean()) > abs(outliers) / 5
    is_sentinel = is_missing_value_sentinel(outliers) & is_distant
    if len(outliers) > 1 and is_sentinel.any():
        texts = map(format_exact_number, outliers)
        is_survey_sentinel = [bool(_SURVEY_SENTINEL_PATTERN.fullmatch(text)) for text in texts]
        return list(outliers[is_sentinel | is_survey_sentinel].tolist())
    values = extremes.get_distinct_values(column)
    are_prices = np.isclose(values[values != 0] % 1, 0.99).all()
    return [] if are_prices else _find_outlying_sentinels(values)


def _find_outlying_sentinels(values: Vector) -> list[float]:
    """Return the largest set of nines in the tails of sorted `values` that are all outliers."""
    is_sentinel = is_missing_value_sentinel(values)
    candidates = sorted(product(range(MAX_SENTINELS + 1), repeat=2), key=sum, reverse=True)
    for low_count, high_count in candidates:
        indices = np.r_[:low_count, len(values) - high_count : len(values)]
        if low_count + high_count < len(values) and is_sentinel[indices].all():
            sentinels = values[indices]
            min_inlier = values[low_count]
            max_inlier = values[len(values) - 1 - high_count]
            distances = np.maximum(min_inlier - sentinels, sentinels - max_inlier)
            # The relative bound accepts 99 after 97 and 98, which is just the next year.
            min_distances = np.maximum(
                OUTLIER_RANGE_FACTOR * (max_inlier - min_inlier), abs(sentinels) / 5
            )
            if (distances > min_distances).all():
                return list(sentinels.tolist())
    return []


def warn_about_outliers(
    extremes: Extremes, names: Sequence[str], checked_indices: Collection[int]
) -> None:
    """Warn of rare outliers in `checked_indices` that may be typos, such as 187 for 18.7."""
    max_counts = np.maximum(extremes.counts / 50, 1)
    is_rare = (extremes.bound_counts > 0) & (extremes.bound_counts <= max_counts)
    is_varied = extremes.distinct_counts > MIN_DISTINCT_INLIERS
    is_outlier = (extremes.outlier_counts > 0) & is_rare & is_varied
    outliers = [(tail, j) for j, tail in np.argwhere(is_outlier.T).tolist() if j in checked_indices]
    if len(outliers) > 1 and len(names) > _MAX_NARROW_COLUMN_COUNT:
        columns = list(dict.fromkeys(names[j] for _, j in outliers))
        emit_warning(
            "outliers",
            f"{len(columns):,} of {len(names):,} columns have an outlier: "
            f"{format_names(columns, 4)}.",
            is_routine=True,
        )
        return
    for tail, j in outliers[:_MAX_REPORTED_OUTLIERS]:
        _, inliers = extremes.split_outliers(j)
        value = format_exact_number(extremes.bounds[tail, j])
        subject = describe_cell(extremes.bound_locations[tail, j], names[j], value)
        emit_warning(
            "outliers",
            f"{subject} lies far from the other values, {inliers[0]:.6g} to {inliers[-1]:.6g}. "
            "If it is a data entry error, it distorts the model.",
        )
    if other_columns := [names[j] for _, j in outliers[_MAX_REPORTED_OUTLIERS:]]:
        emit_warning("outliers", f"There are also outliers in {format_names(other_columns)}.")
