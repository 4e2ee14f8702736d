"""Inferring the kind of a column from counts of its values, independently of their order."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from functools import cached_property
from typing import Self

from fisher_cli.data.number_format import NumberFormat, is_measurement
from fisher_cli.records import Record, replace
from fisher_cli.schema.identifiers import CARDINALITY_THRESHOLD, HIGH_CARDINALITY_THRESHOLD
from fisher_cli.schema.text_summary import MAX_DISTINCT_WORDS, TextSummary

_MONTH_PATTERN = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE_PATTERN = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){{1,2}}|\d{{4}}-[01]\d"
    rf"|\d\d?[- ]{_MONTH_PATTERN}[- ,]+\d{{2,4}}|{_MONTH_PATTERN} \d\d?,? \d{{4}})"
    r"(?:[T ,]+\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
_BOUND_PATTERN = r"[$€£]?-?\d[\d.,]*\s?[a-z%]{0,6}"
_INTERVAL_PATTERN = re.compile(
    rf"(?:[<>]=?|[≤≥]|under|over|up to|less than|more than)\s?{_BOUND_PATTERN}"
    rf"|{_BOUND_PATTERN}\s?"
    r"(?:\+|[-–]|plus|(?:or|and) (?:more|less|over|under|above|below|older|younger))"
    rf"|{_BOUND_PATTERN}\s?(?:[-–]|to|\.\.)\s?{_BOUND_PATTERN}|[(\[].+[,;].+[)\]]",
    re.IGNORECASE,
)
_SUFFIXED_NUMBER_PATTERN = re.compile(r"[<>~]?\s?[\d.,]+\s?[a-zµ°]{0,4}")
# Below this proportion of the words that have digits, values such as `12 L` are names or codes.
_MIN_MEASUREMENT_PROPORTION = 0.8


class ColumnKind(Enum):
    """The type of a column, as inferred from its values."""

    NUMBERS = auto()
    TEXT = auto()
    DATES = auto()
    CODES = auto()  # many distinct integers, mixed with alphanumeric codes
    EMPTY = auto()

    @property
    def is_read_as_text(self) -> bool:
        """Whether a feature of this kind is categorical, unless its type is declared."""
        return self not in (ColumnKind.NUMBERS, ColumnKind.EMPTY)

    @property
    def can_identify_groups(self) -> bool:
        """Whether a column of this kind can group the rows, regardless of its name."""
        return self in (ColumnKind.TEXT, ColumnKind.CODES)


class ColumnContents(Record):
    """Counts of the non-missing values of a column, whether it was read as numbers or as text."""

    non_numeric_counts: Mapping[str, float]  # by value, for those that are not plain numbers
    numeric_count: float = 0
    distinct_numeric_count: int = 0  # may be inexact above `HIGH_CARDINALITY_THRESHOLD`
    is_integer: bool = True
    is_saturated: bool = False  # whether there were too many non-numeric values to count

    @classmethod
    def from_level_counts(cls, counts: Mapping[str, float], number_format: NumberFormat) -> Self:
        """Parse each level in `counts` with `number_format`."""
        values = {text: number_format.parse_number(text) for text in counts}
        # A missing value is parsed as NaN, which is not equal to itself.
        numbers = {
            text: value for text, value in values.items() if value is not None and value == value
        }
        return cls(
            non_numeric_counts={
                text: counts[text] for text, value in values.items() if value is None
            },
            numeric_count=sum(counts[text] for text in numbers),
            distinct_numeric_count=len(numbers),
            is_integer=all(map(float.is_integer, numbers.values())),
        )

    @classmethod
    def from_text_summary(cls, summary: TextSummary, number_format: NumberFormat) -> Self:
        """Parse the levels of `summary`, and count the numbers that it omitted too."""
        contents = cls.from_level_counts(summary.counts, number_format)
        omitted_distinct_count = MAX_DISTINCT_WORDS if summary.omitted_numeric_count else 0
        return replace(
            contents,
            numeric_count=contents.numeric_count + summary.omitted_numeric_count,
            distinct_numeric_count=contents.distinct_numeric_count + omitted_distinct_count,
            is_saturated=summary.is_saturated,
        )

    @property
    def row_count(self) -> float:
        """The number of non-missing values."""
        return self.numeric_count + sum(self.non_numeric_counts.values())

    @property
    def distinct_count(self) -> int:
        """The number of distinct values, numeric or not."""
        return self.distinct_numeric_count + len(self.non_numeric_counts)

    @cached_property
    def word_counts(self) -> dict[str, float]:
        """The counts of the values that do not look like numbers in any format."""
        is_number_like = NumberFormat().is_number_like
        counts = self.non_numeric_counts
        return {text: count for text, count in counts.items() if not is_number_like(text)}

    @cached_property
    def kind(self) -> ColumnKind:
        """The kind that most of the values have. A numeric column can have invalid values."""
        if not self.non_numeric_counts:
            return ColumnKind.NUMBERS if self.numeric_count else ColumnKind.EMPTY
        if self._is_mostly_dates():
            return ColumnKind.DATES
        if self.is_mostly_measurements:
            return ColumnKind.NUMBERS
        if self.is_saturated or self._has_interval_levels() or self._is_mostly_words():
            return ColumnKind.TEXT
        code_counts = [count for text, count in self.word_counts.items() if _is_code(text)]
        has_many_codes = len(code_counts) > 3 and 20 * sum(code_counts) >= self.row_count
        is_varied = self.distinct_count > min(HIGH_CARDINALITY_THRESHOLD, self.row_count / 2)
        if self.is_integer and is_varied and has_many_codes:
            return ColumnKind.CODES
        return ColumnKind.NUMBERS

    @cached_property
    def is_mostly_measurements(self) -> bool:
        """Whether most values are like `39.1 mm`. If few are distinct, they are levels instead."""
        other_words = {text for text in self.word_counts if not is_measurement(text)}
        if self.distinct_count - len(other_words) <= CARDINALITY_THRESHOLD:
            return False
        counts = {text: count for text, count in self.word_counts.items() if re.search(r"\d", text)}
        measurement_count = sum(count for text, count in counts.items() if text not in other_words)
        min_count = max(self.row_count / 2, _MIN_MEASUREMENT_PROPORTION * sum(counts.values()))
        return measurement_count > min_count

    def _is_mostly_dates(self) -> bool:
        counts = self.non_numeric_counts
        date_count = sum(count for text, count in counts.items() if _DATE_PATTERN.fullmatch(text))
        total_count = sum(counts.values()) if self.is_saturated else self.row_count
        return 2 * date_count > total_count

    def _is_mostly_words(self) -> bool:
        # A few distinct words among many distinct numbers are sentinels, such as `n.d.`.
        numeral_count = self.distinct_count - len(self.word_counts)
        are_sentinels = numeral_count > HIGH_CARDINALITY_THRESHOLD and len(self.word_counts) <= 3
        return 2 * sum(self.word_counts.values()) > self.row_count and not are_sentinels

    def _has_interval_levels(self) -> bool:
        """Return whether there are few values, and those with digits are like 18-25 or 65+."""
        if self.distinct_count > CARDINALITY_THRESHOLD:
            return False
        levels = [text for text in self.non_numeric_counts if re.search(r"\d", text)]
        return bool(levels) and all(map(_INTERVAL_PATTERN.fullmatch, levels))


def _is_code(text: str) -> bool:
    return bool(re.search(r"\d", text)) and not _SUFFIXED_NUMBER_PATTERN.fullmatch(text)
