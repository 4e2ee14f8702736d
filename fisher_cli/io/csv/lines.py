"""Blocks of CSV, and the fast path: if each line is a row, pandas parses a block in one call."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import override

import numpy as np

from fisher_cli import limits
from fisher_cli.data.batch import Categorical
from fisher_cli.data.hashing import hash_bytes
from fisher_cli.data.locations import Location
from fisher_cli.data.number_format import is_within_magnitude_limit
from fisher_cli.io.csv.format import Chunk, CsvFormat
from fisher_cli.io.csv.grid import CsvCells, GridCells
from fisher_cli.io.csv.parse import ParsedColumn, factorize_words, parse_lines
from fisher_cli.io.csv.patterns import DigitPatterns
from fisher_cli.io.csv.preview import explain_unterminated_record
from fisher_cli.io.csv.records import (
    CR,
    WORD_BYTES,
    Records,
    count_lines,
    find_true_indices,
    mask_line_ends,
)
from fisher_cli.io.csv.write import ByteRanges
from fisher_cli.io.table import MAX_NARROW_COLUMNS, UNPARSED
from fisher_cli.names import ZERO_FRACTION, normalize_text
from fisher_cli.records import Record
from fisher_cli.stats.arrays import Hashes, Indices, Matrix, Vector

# The characters that `str.strip` removes. The default for bytes lacks the last four.
_ASCII_WHITESPACE = b" \t\n\r\v\f\x1c\x1d\x1e\x1f"


class CsvBlock(Record):
    """The `Block` of CSV: a chunk that a worker parses."""

    chunk: Chunk

    @property
    def size(self) -> int:
        """The length of the chunk in bytes."""
        return len(self.chunk.data)

    @property
    def line_count(self) -> int:
        """The number of input lines, which can exceed the number of rows."""
        return self.chunk.line_count

    def parse_cells(self, numbers: Collection[int], texts: Collection[int]) -> CsvCells:
        """Parse the chunk by the fast path if possible, and update the hints for later blocks."""
        chunk = self.chunk
        chunk.check_encoding()
        hints = chunk.csv_format.hints
        is_narrow = 1 < len(chunk.csv_format.max_field_bytes) <= MAX_NARROW_COLUMNS
        can_use_fast_path = is_narrow and not (chunk.is_small or hints.has_irregular_lines)
        if can_use_fast_path:
            columns = parse_lines(chunk, numbers, texts, hints.formatted_columns)
            if columns:
                return LineCells(chunk, columns)
        grid = GridCells(chunk)
        hints.has_irregular_lines = len(grid) != chunk.line_count
        if can_use_fast_path and not hints.has_irregular_lines:
            hints.formatted_columns |= {
                j for j in set(numbers) - hints.formatted_columns if grid.has_formatted_numbers(j)
            }
        return grid


def split_into_blocks(
    csv_format: CsvFormat, buffers: Iterable[bytes], first_line: int, is_small: bool = False
) -> Iterator[CsvBlock]:
    """Yield blocks of complete records, about one for each of `buffers`.

    The first buffer must start a record, at the line number `first_line`.
    """
    dialect = csv_format.dialect
    line = first_line
    remainder = b""  # the start of an incomplete record

    def create_block(data: bytes) -> CsvBlock:
        line_count = count_lines(data)
        return CsvBlock(
            Chunk(csv_format, data, first_line=line, line_count=line_count, is_small=is_small)
        )

    for buffer in buffers:
        if b'"' in buffer or b'"' in remainder:  # the quoting state depends on the record's start
            buffer = remainder + buffer
            remainder = b""
        if end := dialect.find_last_record_end(buffer):
            block = create_block(b"".join([remainder, memoryview(buffer)[:end]]))
            remainder = buffer[end:]
            yield block
            line += block.line_count
        else:
            remainder += buffer
        if len(remainder) > limits.MAX_RECORD_BYTES:
            issue = explain_unterminated_record(remainder, dialect)
            line += count_lines(remainder[: issue.offset])
            raise csv_format.create_error(line, issue.code, issue.problem)
    if remainder:
        yield create_block(remainder + b"\n")


class LineCells(CsvCells):
    """The columns that `parse_lines` returned. Other requests are delegated to a `GridCells`."""

    def __init__(self, chunk: Chunk, columns: list[ParsedColumn]) -> None:
        super().__init__(chunk)
        self._columns = columns
        self._patterns_by_column: dict[int, DigitPatterns] = {}

    @override
    def __len__(self) -> int:
        return self.chunk.line_count

    @override
    def get_row(self, row: int) -> list[str]:
        if row < len(self._first_records):
            return self._first_records.get_fields(row)
        return self._grid.get_row(row)

    @override
    def get_locations(self, rows: Indices) -> list[Location]:
        return [self.csv_format.get_location(self.chunk.first_line + row) for row in rows.tolist()]

    @override
    def hash_column(self, column: int) -> Hashes:
        values = self._get_untruncated_bytes(column)
        # ASCII text that needs no normalisation is hashed without decoding it.
        if values is None or values.itemsize > 64 or not self.chunk.data.isascii():
            return super().hash_column(column)
        values = np.asarray(np.strings.strip(values, _ASCII_WHITESPACE), bytes)
        if np.strings.endswith(values, ZERO_FRACTION.encode()).any():
            return super().hash_column(column)
        return hash_bytes(values)

    @override
    def get_text(self, column: int) -> Categorical:
        if (values := self._get_untruncated_bytes(column)) is None:
            return self._grid.get_text(column)
        codes, first_indices = factorize_words(list(values[:, None].view(np.uint64).T))
        lines = b"\n".join(values[first_indices].tolist()).decode()  # no field has a line break
        normalize = str.strip if lines.isascii() else normalize_text
        return Categorical.from_codes(codes, map(normalize, lines.split("\n")))

    @override
    def get_verbatim_text(self, column: int) -> Categorical:
        return self._grid.get_verbatim_text(column)

    @override
    def get_digit_patterns(self, column: int) -> DigitPatterns | None:
        if column not in self._patterns_by_column:
            if (values := self._get_untruncated_bytes(column)) is None:
                return self._grid.get_digit_patterns(column)
            self._patterns_by_column[column] = DigitPatterns(
                values[:, None].view(np.uint8), quoting=False, na_tokens=self.number_format.na
            )
        return self._patterns_by_column[column]

    @override
    def get_byte_ranges(self, first: int, last: int) -> list[ByteRanges]:
        if (first, last) != (0, len(self._columns) - 1):
            return self._grid.get_byte_ranges(first, last)
        array = np.frombuffer(self.chunk.data, np.uint8)
        has_carriage_returns = CR in self.chunk.data
        stops = find_true_indices(mask_line_ends(array, has_carriage_returns)) + 1
        starts = np.append(0, stops[:-1])
        if has_carriage_returns:
            stops -= array[stops - 2] == CR
        return [ByteRanges(array, starts, stops - starts)]

    @override
    def _read_numbers(self, columns: Indices) -> Matrix:
        parsed = [
            values for j in columns.tolist() if (values := self._parse_float_column(j)) is not None
        ]
        if len(parsed) == len(columns):
            numbers = np.array(parsed).reshape(len(parsed), len(self)).T
            bounds = self.get_column_ranges(numbers).bounds
            if self.has_unparsed_values:
                bounds = bounds[:, bounds[0] != UNPARSED]
            if is_within_magnitude_limit(bounds):
                return numbers
        numbers = self._grid.get_numbers(columns)
        self.has_unparsed_values = self._grid.has_unparsed_values
        return numbers

    def _parse_float_column(self, column: int) -> Vector | None:
        if (values := self._columns[column]).dtype == float:
            return values
        if (patterns := self.get_digit_patterns(column)) is None:
            return None
        if any(self.number_format.parse_number(level) is None for level in patterns.text.levels):
            # The caller then parses the entire column again, in a format specific to it.
            self.has_unparsed_values = True
            return np.full(len(self), UNPARSED)
        return patterns.parse_values(patterns.text.levels, self.number_format)

    def _get_untruncated_bytes(self, column: int) -> ParsedColumn | None:
        """Return `column` as byte strings, or None if it holds floats or may be truncated."""
        values = self._columns[column]
        if values.dtype == float or values.itemsize < WORD_BYTES:
            return None
        last_bytes = values[:, None].view(np.uint8)[:, -1]
        return None if last_bytes.any() else values

    @cached_property
    def _first_records(self) -> Records:
        data = self.chunk.data
        return self.csv_format.dialect.split_records(data[: data.rfind(b"\n", 0, 2**14) + 1])

    @cached_property
    def _grid(self) -> GridCells:
        return GridCells(self.chunk)
