"""Detecting columns of identifiers or dates, which would let a model memorise its rows.

These rules combine a column's name with its header and values. The name patterns are in
`fisher_cli.io.identifier_names`, since a join needs them too.
"""

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from fisher_cli import limits
from fisher_cli.data.exclusion_reasons import ExclusionReason
from fisher_cli.io.header import UNNAMED_PATTERN, Header
from fisher_cli.io.identifier_names import (
    is_identifier_name,
    is_sampling_unit_name,
    is_serial_number_name,
    normalize_name_words,
)
from fisher_cli.io.table import SAMPLE_ROWS
from fisher_cli.records import Record

# A column with more distinct values than this can be an identifier.
CARDINALITY_THRESHOLD = 10
# A column with more distinct values than this is unlikely to be a set of codes or subclasses.
HIGH_CARDINALITY_THRESHOLD = 2 * CARDINALITY_THRESHOLD
_NESTED_CARDINALITY_THRESHOLD = 3
_NESTING_SIGNIFICANCE_LEVEL = 0.001

_DATE_NAME_PATTERN = re.compile(
    r"(?:.* )?(?:dob|datum|fecha|[a-z]*(?<!candi|.vali|...up|..man)date|date)(?: .*)?"
)
_MEASUREMENT_NAME_PATTERN = re.compile(
    r"\b(?:age|year|yr|month|week|day|hour|time|dose|temp|temperature)s?\b"
)
# Spreadsheet serial dates from 1927 to 2119, and dates written as 20240131.
NUMERIC_DATE_RANGES = ((10_000, 80_000), (19_000_101, 21_001_231))

# The reasons of the columns that can label a row in a report, in order of preference.
_ROW_LABEL_REASONS = (
    ExclusionReason.IDENTIFIER_NAME,
    ExclusionReason.INDEX,
    ExclusionReason.UNNAMED,
    ExclusionReason.DISTINCT_TEXT,
    ExclusionReason.ROW_COUNTER,
    ExclusionReason.NESTED_LEVELS,
)


@lru_cache(maxsize=limits.MAX_COLUMNS)
def get_name_exclusion_reason(name: str) -> ExclusionReason | None:
    """Return the reason, if any, for which `name` alone makes a column an identifier."""
    if UNNAMED_PATTERN.fullmatch(name):
        return ExclusionReason.UNNAMED
    return ExclusionReason.IDENTIFIER_NAME if is_identifier_name(name) else None


def get_key_exclusion_reason(name: str, header: Header) -> ExclusionReason | None:
    """Return the reason, if any, for which `name` is an identifier by name or as the join key."""
    if reason := get_name_exclusion_reason(name):
        return reason
    return ExclusionReason.JOIN_KEY if name == header.join_key else None


def get_header_exclusion_reason(name: str, header: Header) -> ExclusionReason | None:
    """Return the reason, if any, for which `name` is an identifier regardless of its values."""
    if name in header.index_names:
        return ExclusionReason.INDEX
    return get_key_exclusion_reason(name, header)


def is_group_candidate(name: str, header: Header) -> bool:
    """Return whether `header` alone suggests that the column `name` identifies sampling units."""
    return get_header_exclusion_reason(name, header) is not None or is_sampling_unit_name(name)


def is_sampling_unit_column(name: str, distinct_count: int, is_nested: bool) -> bool:
    """Return whether a column has the name of a sampling unit, and enough values to be one."""
    return has_identifier_cardinality(distinct_count, is_nested) and is_sampling_unit_name(name)


class NumericProfile(Record):
    """The properties of a numeric column that distinguish identifiers and dates from features."""

    is_integer: bool
    has_high_cardinality: bool  # see `has_identifier_cardinality`
    is_mostly_distinct: bool  # whether almost no value repeats
    is_row_counter: bool
    minimum: float
    maximum: float


def get_numeric_exclusion_reason(name: str, profile: NumericProfile) -> ExclusionReason | None:
    """Return the reason, if any, for which a numeric column is an identifier or a date."""
    words = normalize_name_words(name)
    is_in_date_range = any(
        low <= profile.minimum and profile.maximum <= high for low, high in NUMERIC_DATE_RANGES
    )
    if is_in_date_range and _DATE_NAME_PATTERN.fullmatch(words) and "to date" not in words:
        return ExclusionReason.DATES
    may_be_identifier = profile.is_integer and profile.has_high_cardinality
    if may_be_identifier and (
        is_sampling_unit_name(name) or (profile.is_mostly_distinct and is_serial_number_name(name))
    ):
        return ExclusionReason.IDENTIFIER_NAME
    # Ages or years with a few rows each also increase in steps of one.
    is_measurement = not profile.is_mostly_distinct and is_measurement_name(name)
    return ExclusionReason.ROW_COUNTER if profile.is_row_counter and not is_measurement else None


def is_measurement_name(name: str) -> bool:
    """Return whether `name` is that of an integer measurement, such as an age or a year."""
    return _MEASUREMENT_NAME_PATTERN.search(normalize_name_words(name)) is not None


def has_identifier_cardinality(distinct_count: int, is_nested: bool) -> bool:
    """Return whether `distinct_count` values are enough to identify sampling units."""
    return distinct_count > (_NESTED_CARDINALITY_THRESHOLD if is_nested else CARDINALITY_THRESHOLD)


def get_text_exclusion_reason(
    name: str, level_count: int, row_count: float, is_nested: bool
) -> ExclusionReason | None:
    """Return the reason, if any, for which a text column is an identifier.

    `is_nested` is whether there are several classes, and each level occurs in only one.
    """
    if are_mostly_distinct(level_count, row_count):
        return ExclusionReason.DISTINCT_TEXT
    if is_sampling_unit_column(name, level_count, is_nested):
        return ExclusionReason.IDENTIFIER_NAME
    if is_nested and level_count > HIGH_CARDINALITY_THRESHOLD:
        return ExclusionReason.NESTED_LEVELS
    return None


def are_nested_groups(level_counts: Sequence[float], class_counts: Sequence[float]) -> bool:
    """Return whether nested levels are several to a class, and are not nested by chance.

    `level_counts` and `class_counts` are row counts. Each level must occur in only one class.
    """
    row_count = sum(class_counts)
    if not 1.5 * max(len(class_counts), 2) < len(level_counts) <= row_count / 1.5:
        return False
    # A level of n rows is in one class with the probability Σ pⁿ, which is at most max(p)ⁿ⁻¹.
    repeat_count = sum(level_counts) - len(level_counts)
    log_p_value = repeat_count * math.log(max(class_counts) / row_count)
    return log_p_value < math.log(_NESTING_SIGNIFICANCE_LEVEL)


def are_mostly_distinct(distinct_count: int, row_count: float) -> bool:
    """Return whether `distinct_count` is over half of `row_count`, capped at `SAMPLE_ROWS`."""
    return distinct_count > max(CARDINALITY_THRESHOLD, min(row_count, SAMPLE_ROWS) / 2)


def rank_identifier_columns(exclusion_reasons: Mapping[str, str], group: str | None) -> list[str]:
    """Return the columns that could label a row in a report, best first and `group` last."""
    names = [
        name
        for reason in _ROW_LABEL_REASONS
        for name in exclusion_reasons
        if exclusion_reasons[name] == reason
    ]
    return names if group is None else [*names, group]
