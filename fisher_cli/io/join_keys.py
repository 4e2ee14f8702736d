"""Choosing the pair of key columns on which `--join` matches rows."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from fisher_cli.data.batch import Categorical
from fisher_cli.data.number_format import MISSING_VALUE_TOKENS, NumberFormat
from fisher_cli.io.header import UNNAMED_PATTERN, Header
from fisher_cli.io.identifier_names import (
    is_identifier_name,
    is_sampling_unit_name,
    is_serial_number_name,
)
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import punctuate_list
from fisher_cli.messages.text import Option, Text, join_texts
from fisher_cli.names import strip_zero_fraction, to_casefold_key
from fisher_cli.records import Record
from fisher_cli.stats.arrays import find_first_indices

_INTEGER_PATTERN = re.compile(r"(?:0|-?[1-9]\d*)(?:\.0)?")
_ROW_NUMBER_NAME_PATTERN = re.compile(
    r"unnamed: .*|\W*(?:row.*|index|idx|obs|no|nr|num(?:ber)?|seq|s.*\bno|sno|\d*)\W*", re.I
)
# Identifiers are among the first or last columns, and a wide table has too many to search all.
_MAX_COLUMNS_PER_END = 50
_DEFAULT_NUMBER_FORMAT = NumberFormat()

type ColumnTextGetter = Callable[[int], Categorical]
type _KeyPair = tuple[KeyCandidate, KeyCandidate]


def normalize_join_key(key: str) -> str:
    """Return `key` casefolded, without leading zeros or a final `.0`."""
    return strip_zero_fraction(to_casefold_key(key)).lstrip("0")


class KeyCandidate(Record):
    """A column that may be a key, with the `text` of its sampled rows."""

    column_index: int
    name: str
    text: Categorical

    @cached_property
    def levels(self) -> list[str]:
        """The distinct non-missing values, in order of first occurrence."""
        level_count = len(self.text.levels)
        first_indices = find_first_indices(self.text.codes, level_count, level_count)
        texts = self.text.take(np.sort(first_indices[first_indices >= 0])).to_strings()
        return [text for text in texts if text.lower() not in MISSING_VALUE_TOKENS]

    @cached_property
    def normalized_values(self) -> set[str]:
        """The `levels` after `normalize_join_key`."""
        return set(map(normalize_join_key, self.levels))

    @cached_property
    def integer_values(self) -> list[int] | None:
        """The `levels` as integers, or None unless all are. A leading zero indicates a code."""
        if not all(map(_INTEGER_PATTERN.fullmatch, self.levels)):
            return None
        return [int(strip_zero_fraction(text)) for text in self.levels]

    @property
    def has_identifier_name(self) -> bool:
        """Whether `name` suggests an identifier, a sampling unit or a serial number."""
        name = self.name
        return (
            is_identifier_name(name) or is_sampling_unit_name(name) or is_serial_number_name(name)
        )

    @property
    def is_measurement(self) -> bool:
        """Whether the first values are all numbers, some fractional, under no identifier's name."""
        values = [strip_zero_fraction(text) for text in self.text.levels[:200]]
        values = [text for text in values if not _DEFAULT_NUMBER_FORMAT.is_missing(text)]
        return (
            any("." in text or "," in text for text in values)
            and all(map(_DEFAULT_NUMBER_FORMAT.is_number_like, values))
            and not self.has_identifier_name
        )

    @property
    def is_mostly_distinct(self) -> bool:
        """Whether there are more than half as many `levels` as non-missing values."""
        if 2 * len(self.levels) > len(self.text.codes):
            return True
        return 2 * len(self.levels) > sum(self.text.counts[text] for text in self.levels)

    def is_mostly_in(self, other: KeyCandidate) -> bool:
        """Return whether most `levels` occur in `other`, exactly or after normalisation."""
        # The exact values usually suffice, and are much faster to compare.
        if 2 * len(set(self.levels).intersection(other.levels)) > len(self.levels):
            return True
        common_values = self.normalized_values & other.normalized_values
        return 2 * len(common_values) > len(self.normalized_values)

    @property
    def is_contiguous_range(self) -> bool:
        """Whether the values include every integer between their minimum and maximum."""
        values = self.integer_values
        return bool(values and max(values) - min(values) < len(values))

    @property
    def is_row_number(self) -> bool:
        """Whether the values only number the rows: consecutively from 0 or 1, or unnamed."""
        values = self.integer_values
        if values is None:
            return False
        if UNNAMED_PATTERN.fullmatch(self.name):
            return True
        return (
            self.is_contiguous_range
            and values[0] in (0, 1)
            and len(values) == len(self.text.codes)
            and values == sorted(values)
        )


def list_key_candidates(header: Header, get_text: ColumnTextGetter) -> list[KeyCandidate]:
    """Return the first and last `_MAX_COLUMNS_PER_END` columns, except for measurements."""
    indices = range(len(header.names))
    outer_indices = sorted({*indices[:_MAX_COLUMNS_PER_END], *indices[-_MAX_COLUMNS_PER_END:]})
    candidates = (KeyCandidate(j, header.names[j], get_text(j)) for j in outer_indices)
    return [candidate for candidate in candidates if not candidate.is_measurement]


def parse_key_pair(on: str, left: Header, right: Header) -> tuple[int, int]:
    """Return the column indices that `on` names as `LEFT[=RIGHT]`. A name may contain `=`."""
    name_pairs = [(on[:i], on[i + 1 :]) for i, character in enumerate(on) if character == "="]
    name_pairs.append((on, on))
    existing_pairs = (
        (left_name, right_name)
        for left_name, right_name in name_pairs
        if left.find_matches(left_name) and right.find_matches(right_name)
    )
    left_name, right_name = next(existing_pairs, name_pairs[0])
    return left.find_column(left_name), right.find_column(right_name)


def infer_key_pair(
    left: list[KeyCandidate], right: list[KeyCandidate], sources: str
) -> tuple[int, int]:
    """Return the column indices of the only pair of identifiers whose values agree.

    `sources` names the two tables in the error that is raised if there is not exactly one.
    """
    pairs = list(_iter_overlapping_pairs(left, right))
    identifier_pairs = [pair for pair in pairs if _are_identifiers(*pair)]
    if len(identifier_pairs) == 1:
        left_key, right_key = identifier_pairs[0]
        return left_key.column_index, right_key.column_index
    if identifier_pairs:
        choices = _format_choices(identifier_pairs)
        raise DataError(
            "ambiguous-join-key",
            t"{sources} agree on several identifiers. Give one of: {choices}",
        )
    if pairs:
        raise DataError(
            "uncertain-join-key",
            t"{sources} agree only on numbers that may be measurements or row numbers.\n"
            t"If they do identify the samples, name them: {_format_choices(pairs)}",
        )
    raise DataError(
        "no-join-key",
        t"{sources} have no identifiers whose values agree, and rows are never matched by "
        t"position.\nName the columns with {Option('on', 'LEFT=RIGHT')} or, if samples are "
        t"columns, give {Option('transpose', True)}.",
    )


def _iter_overlapping_pairs(
    left: list[KeyCandidate], right: list[KeyCandidate]
) -> Iterator[_KeyPair]:
    """Yield the pairs on which most rows match. The other rows are reported during the join."""
    for right_key in right:
        if right_key.is_mostly_distinct:
            yield from ((key, right_key) for key in left if key.is_mostly_in(right_key))


def _are_identifiers(left: KeyCandidate, right: KeyCandidate) -> bool:
    """Return whether the overlap is not a coincidence, like that of ages with 1, 2, 3, ..."""
    if left.integer_values is None and right.integer_values is None:
        return True
    if left.integer_values is None or right.integer_values is None:
        return left.has_identifier_name
    if left.has_identifier_name and right.has_identifier_name:
        # Two columns such as `id` agree by design. Two such as `index` agree in any tables.
        has_row_number_name = any(
            _ROW_NUMBER_NAME_PATTERN.fullmatch(key.name) for key in (left, right)
        )
        return not (left.is_row_number and right.is_row_number and has_row_number_name)
    if left.is_row_number or right.is_row_number:
        return False
    if left.normalized_values != right.normalized_values:
        return False
    return (
        left.has_identifier_name
        or right.has_identifier_name
        or (left.is_contiguous_range and left.is_mostly_distinct)
    )


def _format_choices(pairs: Sequence[_KeyPair]) -> Text:
    """Return the `on` option of each of `pairs`, listed as `format_list` lists strings."""
    choices = []
    for left, right in pairs:
        value = left.name if left.name == right.name else f"{left.name}={right.name}"
        choices.append(t"{Option('on', value)}")
    return join_texts("", punctuate_list(choices))
