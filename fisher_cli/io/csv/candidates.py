"""Scoring a possible delimiter on the first records of a file, and finding the header in them."""

import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fisher_cli import limits
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.csv.records import Records
from fisher_cli.io.header import LABEL_NAMES

# Limits on the sample from which the delimiter and the header are detected.
_SAMPLE_RECORDS = 200
_SAMPLE_CELLS = 10_000
_PROFILE_ROWS = 15
_RECURRENCE_ROWS = 2_000
_MAX_TESTED_FIELDS = 2_000  # of a wide record, to distinguish a row from a header
_FRACTION = re.compile(rb"\s*-?\d*[.,]\d+\s*")

is_missing = NumberFormat().is_missing
is_number = NumberFormat().is_number_like


class DelimiterScore(NamedTuple):
    """The evidence for a delimiter, in order of priority. The greatest tuple is the best."""

    # Whether all records have the same fields, some of them numeric. This outranks the count,
    # because a wrong delimiter splits a multiline field into many records.
    is_numeric_table: bool
    is_regular: bool  # whether at least a quarter of the records have the same two or more fields
    regular_record_count: int
    numeric_proportion: float  # of the columns


class _HeaderScore(NamedTuple):
    has_label: bool
    name_count: int


class DelimiterCandidate:
    """The first `records` of a file, as split by one `delimiter`.

    `nonblank_records` lists the indices of the first `_SAMPLE_RECORDS` that are not blank.
    """

    def __init__(self, data: bytes, delimiter: str, quoting: bool) -> None:
        self.delimiter = delimiter
        self.records = Records.from_bytes(data, delimiter, quoting)
        self.nonblank_records: list[int] = []
        blank_pattern = re.compile(rb'[\s"\x1a' + re.escape(delimiter.encode()) + rb"]*")
        for index in map(int, self.records.find_nonempty_records()):
            if not blank_pattern.fullmatch(self.records.get_raw_record(index)):
                self.nonblank_records.append(index)
            if len(self.nonblank_records) == _SAMPLE_RECORDS:
                break

    @cached_property
    def n_columns(self) -> int:
        """The modal field count in the sample's second half. The full sample breaks a tie."""
        widths = self.records.field_counts[self.nonblank_records].tolist()
        second_half_counts = Counter(widths[len(widths) // 2 :])
        total_counts = Counter(widths)
        return int(max(second_half_counts, key=lambda n: (second_half_counts[n], total_counts[n])))

    @cached_property
    def nonempty_column_count(self) -> int:
        """The number of columns that have a value in the sampled rows."""
        return sum(map(any, self._sample_columns))

    @cached_property
    def numeric_columns(self) -> set[int]:
        """The indices of the columns whose sampled values are mostly numbers."""
        return {j for j, column in enumerate(self._sample_columns) if _is_mostly_numbers(column)}

    @cached_property
    def _sample_columns(self) -> list[tuple[str, ...]]:
        """The columns of the last rows in the sample, which are unlikely to include titles."""
        if self.n_columns > limits.MAX_COLUMNS:
            return []
        second_half = self.nonblank_records[len(self.nonblank_records) // 2 :]
        indices = [i for i in second_half if self.records.field_counts[i] == self.n_columns]
        row_count = min(_SAMPLE_CELLS // self.n_columns + 1, _PROFILE_ROWS)
        return list(zip(*map(self.records.get_fields, indices[-row_count:]), strict=True))

    def compute_score(self) -> DelimiterScore:
        """Return the evidence that `delimiter` is the file's delimiter."""
        field_counts = self.records.field_counts[self.nonblank_records]
        regular_count = int((field_counts == self.n_columns).sum())
        is_regular = self.n_columns > 1 and 4 * regular_count >= len(self.nonblank_records)
        numeric_proportion = len(self.numeric_columns) / self.n_columns if is_regular else 0
        is_numeric_table = numeric_proportion > 0 and regular_count == len(self.nonblank_records)
        return DelimiterScore(is_numeric_table, is_regular, regular_count, numeric_proportion)

    def find_header(self, label: str | None, has_unit_rows: bool = False) -> int:
        """Return the index of the record that contains `label`, or else that has the most names.

        `has_unit_rows` is whether rows of units or descriptions follow the header.
        """
        # A default label name such as `Class` may occur in a description, so it is no evidence.
        default_names = () if has_unit_rows else LABEL_NAMES
        label_names = {*default_names, (label or "").lower()} - {""}
        best_index = self.nonblank_records[0]
        best_score = _HeaderScore(has_label=False, name_count=0)
        for index in self.nonblank_records:
            fields = self.records.get_fields(index)
            # The first column is often unnamed, so it counts in any record of full width.
            counts_first_field = bool(fields[0]) or len(fields) == self.n_columns
            name_count = sum(map(bool, fields[1:])) + counts_first_field
            has_label = not label_names.isdisjoint(map(str.lower, fields))
            score = _HeaderScore(has_label, name_count)
            is_row = self.is_data_row(fields)
            is_row_below_header = is_row and best_score.name_count > 0
            has_enough_names = 2 * name_count > self.nonempty_column_count
            if has_enough_names and (has_label or not is_row_below_header):
                # Of two records with equal scores the first wins, unless a blank line precedes
                # the second.
                follows_blank_line = index - 1 not in self.nonblank_records
                wins_tie = follows_blank_line and not is_row and not has_unit_rows
                if score > best_score or (score == best_score and wins_tie):
                    best_index = index
                    best_score = score
            is_text_row = not self.numeric_columns and name_count >= self.nonempty_column_count
            if best_score.name_count and (is_row or is_text_row):
                break
        return best_index

    def find_first_row(self) -> int:
        """Return the index of the first row of a headerless file. A title is one text field."""
        for index in self.nonblank_records:
            fields = self.records.get_fields(index)
            if len(fields) > 1 or self.n_columns == 1 or is_number(fields[0]):
                return index
        return self.nonblank_records[0]

    def is_data_row(self, fields: list[str]) -> bool:
        """Return whether `fields` are mostly numbers or NA tokens in the numeric columns."""
        if len(fields) != self.n_columns:
            return 2 * sum(map(is_number, fields)) > self.n_columns
        values = self.sample_numeric_fields(fields)
        valid_values = [text for text in values if is_number(text) or is_missing(text)]
        return 2 * len(valid_values) > len(values) and any(valid_values)

    def sample_numeric_fields(self, fields: list[str]) -> list[str]:
        """Return the `fields` in the numeric columns, evenly sampled if those are many."""
        step = len(self.numeric_columns) // _MAX_TESTED_FIELDS + 1
        return [fields[j] for j in sorted(self.numeric_columns)[::step] if j < len(fields)]

    def is_header_missing(self, record_index: int, label: str | None) -> bool:
        """Return whether a record has numbers in all numeric columns, and a label that recurs."""
        fields = self.records.get_fields(record_index)
        if len(fields) != self.n_columns or not self.is_data_row(fields):
            return False
        if not all(is_number(fields[j]) or is_missing(fields[j]) for j in self.numeric_columns):
            return False
        text_columns = [
            j for j, text in enumerate(fields) if text and j not in self.numeric_columns
        ]
        label_columns = [fields.index(label)] if label in fields else text_columns
        return not label_columns or self.has_recurring_value(record_index, fields, label_columns)

    def parse_column_names(self, header_index: int, first_row_index: int) -> tuple[list[str], bool]:
        """Return a name for each field of a row, and whether the first field is a row name."""
        names = self.records.get_fields(header_index)
        n_columns = self.n_columns
        if len(names) == n_columns + 1 and not names[-1]:
            return names[:-1], False
        row_indices = [index for index in self.nonblank_records if index >= first_row_index]
        row_indices = row_indices[: _SAMPLE_CELLS // n_columns + 2]
        has_rows = row_indices and (self.records.field_counts[row_indices[:2]] == n_columns).all()
        if len(names) == n_columns - 1 and has_rows:
            if not any(self.records.get_fields(index)[-1] for index in row_indices):
                return [*names, ""], False
            if _are_row_names([self.records.get_raw_fields(index)[0] for index in row_indices]):
                return ["", *names], True
        return names, False

    def has_recurring_value(
        self, record_index: int, fields: list[str], columns: Collection[int]
    ) -> bool:
        """Return whether a row after `record_index` equals `fields` in any of `columns`."""
        start = record_index + 1
        row_indices = start + np.flatnonzero(self.records.field_counts[start:] == self.n_columns)
        # A repeated header, where two files were concatenated, does not count.
        return any(
            row[j] == fields[j] and (row != fields or fields[j].lower() not in LABEL_NAMES)
            for row in map(self.records.get_fields, row_indices[:_RECURRENCE_ROWS].tolist())
            for j in columns
        )


def _is_mostly_numbers(texts: Collection[str]) -> bool:
    return 2 * sum(map(is_number, texts)) > sum(map(bool, texts))


def _are_row_names(first_fields: list[bytes]) -> bool:
    """Return whether `first_fields` are distinct, and not due to a decimal comma or a lost name."""
    if len(set(first_fields)) < len(first_fields) or any(map(_FRACTION.fullmatch, first_fields)):
        return False
    return len(first_fields) > 2 or not first_fields[0].isdigit() or int(first_fields[0]) < 2
