"""The first rows of the input, from which the roles of the columns are inferred."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Self

from fisher_cli.data.number_format import is_measurement, split_unit
from fisher_cli.io.table import SAMPLE_ROWS, Cells, Table
from fisher_cli.records import merge_all, replace
from fisher_cli.schema.kinds import ColumnContents, ColumnKind
from fisher_cli.schema.text_summary import TextSummary
lazy from fisher_cli.io.cell_filter import CellFilter

_LEADING_ROW_COUNT = 5
_MAX_PROBE_ROWS = 24
_MAX_PROBE_CELLS = 30_000
_MAX_SAMPLE_TABLES = 200
_MAX_SAMPLE_CELLS = 500_000


class Sample:
    """The first rows, in `parts` that may come from several small files with the same header."""

    def __init__(self, parts: Sequence[Cells]) -> None:
        self.parts = parts
        self.header = parts[0].header
        self.number_format = parts[0].number_format
        self.row_count = sum(map(len, parts))
        self._text_summaries: dict[int, TextSummary] = {}

    @classmethod
    def peek_tables(cls, tables: Iterable[Table]) -> tuple[Self, Iterator[Table]]:
        """Return a sample of `tables`, and an iterator that still yields each table in full."""
        tables = iter(tables)
        peeked_tables: list[Table] = []
        parts: list[Cells] = []
        for table in tables:
            peeked_tables.append(table)
            if parts and not any(map(len, parts)):
                parts.clear()
            if parts and table.header.names != parts[0].header.names:
                break
            parts.append(table.read_sample())
            min_row_count = min(SAMPLE_ROWS, _MAX_SAMPLE_CELLS // len(table.header.names))
            if sum(map(len, parts)) >= min_row_count or len(peeked_tables) >= _MAX_SAMPLE_TABLES:
                break
        return cls(parts), chain(peeked_tables, tables)

    def apply_filter(self, cell_filter: CellFilter) -> Sample:
        """Return the sample after `cell_filter`, or with all its rows if that would leave none."""
        parts = list(map(cell_filter.apply, self.parts))
        if not any(map(len, parts)):
            parts = list(map(replace(cell_filter, label_index=None).apply, self.parts))
        return Sample(parts)

    def get_text_summary(self, column: int) -> TextSummary:
        """Return the cached summary of `column` as text, including its missing values."""
        if column not in self._text_summaries:
            self._text_summaries[column] = merge_all(
                TextSummary.from_categorical(part.get_text(column), part) for part in self.parts
            )
        return self._text_summaries[column]

    def list_distinct_values(self, column: int) -> list[str]:
        """Return the distinct non-missing values of `column`."""
        is_missing = self.number_format.is_missing
        return [text for text in self.get_text_summary(column).counts if not is_missing(text)]

    def has_na_numbers(self) -> bool:
        """Return whether any numeric column writes a missing value as `NA`."""
        return any(
            "NA" in self.get_text_summary(j).counts and self.infer_kind(j) is ColumnKind.NUMBERS
            for j in range(len(self.header.names))
        )

    def get_contents(self, column: int) -> ColumnContents:
        """Return the counts of the numeric and non-numeric values of `column`."""
        return ColumnContents.from_text_summary(self.get_text_summary(column), self.number_format)

    def infer_kind(self, column: int) -> ColumnKind:
        """Return the kind of `column`, from its schema or a few rows if those are conclusive."""
        schema = self.header.get_schema(column)
        if schema.is_date:
            return ColumnKind.DATES if self.list_distinct_values(column) else ColumnKind.EMPTY
        if schema.value_labels:
            return ColumnKind.NUMBERS if schema.type == "number" else self.get_contents(column).kind
        if self._probe_rows and self._has_plain_probes[column]:
            return ColumnKind.NUMBERS
        texts = [row[column] for row in self._probe_rows]
        is_missing = self.number_format.is_missing
        numerals = [split_unit(text)[0] for text in texts if not is_missing(text)]
        if 2 * len(numerals) > len(texts) and not any(map(is_measurement, texts)):
            column_format = self.number_format.with_inferred_separators(numerals)
            if all(map(column_format.is_plain_number, numerals)):
                return ColumnKind.NUMBERS
        return self.get_contents(column).kind

    @cached_property
    def _has_plain_probes(self) -> list[bool]:
        """For each column, whether all of its values in `_probe_rows` are plain numbers."""
        matches_by_row = map(self.number_format.match_plain_numbers, self._probe_rows)
        return list(map(all, zip(*matches_by_row, strict=True)))

    @cached_property
    def _probe_rows(self) -> list[list[str]]:
        """The first rows and a few evenly spaced ones: enough to infer that a column is numeric."""
        probe_count = min(_MAX_PROBE_ROWS, _MAX_PROBE_CELLS // len(self.header.names))
        rows = [(part, row) for part in self.parts for row in range(min(len(part), SAMPLE_ROWS))]
        leading_count = min(_LEADING_ROW_COUNT, probe_count + 2)
        step = max(len(rows) // max(probe_count, 1), 1)
        spaced_rows = rows[: leading_count - 1 : -step]
        return [part.get_row(row) for part, row in [*rows[:leading_count], *spaced_rows]]
