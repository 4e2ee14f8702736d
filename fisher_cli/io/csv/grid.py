"""The general CSV parser, for a block of any width, with any quotes, blank lines or errors."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import override

import numpy as np

from fisher_cli.data.batch import Categorical
from fisher_cli.data.locations import Location
from fisher_cli.io.column import Column
from fisher_cli.io.csv.format import Chunk
from fisher_cli.io.csv.number_cache import NumberCache, compute_field_keys
from fisher_cli.io.csv.parse import SHORT_TEXT_BYTES, factorize_ranges, parse_fields
from fisher_cli.io.csv.patterns import DigitPatterns, extract_padded_fields
from fisher_cli.io.csv.records import CR, LF, QUOTE, SPACE, decode_field
from fisher_cli.io.csv.validation import check_quotes_closed, check_stray_quotes, find_data_records
from fisher_cli.io.csv.write import ByteRanges
from fisher_cli.io.table import UNPARSED, Cells
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.text import Text
from fisher_cli.names import normalize_text
from fisher_cli.stats.arrays import Indices, Mask, Matrix, Vector
lazy from fisher_cli.io.workbooks.column import SheetColumn

# The number of fields from which the hit rate of the `NumberCache` is estimated.
_SAMPLE_FIELDS = 10_000
# Python parses fewer fields than this in less time than the overhead of a call to pandas.
_MIN_PANDAS_FIELDS = 500


class CsvCells(Cells):
    """The base class of the cells that are parsed from a `Chunk`."""

    def __init__(self, chunk: Chunk) -> None:
        self.chunk = chunk
        self.csv_format = chunk.csv_format
        self.header = chunk.csv_format.header
        self.number_format = chunk.csv_format.number_format

    @abstractmethod
    def get_verbatim_text(self, column: int) -> Categorical:
        """Return `column` as `get_text` does, but without trimming or Unicode normalisation."""

    @override
    def get_columns(self, columns: Sequence[int]) -> list[Column]:
        if not self.header.schema:
            return super().get_columns(columns)
        return [
            SheetColumn(self.get_verbatim_text(j), self.header.get_schema(j), self.number_format)
            for j in columns
        ]

    @override
    def may_have_decimal_points(self, columns: Indices) -> Mask:
        return np.full(len(columns), b"." in self.chunk.data)

    @property
    @override
    def has_only_integers(self) -> bool:
        # A fraction requires a decimal separator or, as in 5e-1, a minus sign.
        fraction_characters = {".", "-", self.number_format.decimal}
        return not self.has_unparsed_values and not any(
            character.encode() in self.chunk.data for character in fraction_characters
        )

    @override
    def create_error(self, row: int, code: str, problem: Text) -> DataError:
        return self.get_locations(np.array([row]))[0].create_error(code, problem)


class GridCells(CsvCells):
    """Cells as offsets: field (i, j) is `array[left_edges[i, j] + 1 : right_edges[i, j]]`."""

    def __init__(self, chunk: Chunk) -> None:
        super().__init__(chunk)
        records = chunk.csv_format.dialect.split_records(chunk.data)
        self._records = records
        self.array = records.array
        check_quotes_closed(chunk, records)
        if chunk.csv_format.dialect.quotes is None and self.has_multiline_fields:
            check_stray_quotes(chunk, records)

        n_columns = len(self.header.names)
        # The record of each row, or None if every record is a row.
        self._record_indices: Indices | None = None
        if n_columns > 1 and (records.field_counts == n_columns).all():
            self.left_edges = records.edges[:-1].reshape(-1, n_columns)
            self.right_edges = records.edges[1:].reshape(-1, n_columns)
        else:
            self._record_indices = find_data_records(chunk, records)
            edge_indices = records.first_edges[self._record_indices, None] + np.arange(n_columns)
            self.left_edges = records.edges[edge_indices]
            self.right_edges = records.edges[edge_indices + 1]
        if b"\r" in chunk.data:
            row_ends = self.right_edges[:, -1]
            has_crlf = (self.array[row_ends] == LF) & (self.array[row_ends - 1] == CR)
            self.right_edges = self.right_edges.copy()
            self.right_edges[:, -1] -= has_crlf

    @override
    def __len__(self) -> int:
        return len(self.left_edges)

    @property
    def has_multiline_fields(self) -> bool:
        """Whether a quoted field contains a line break."""
        return len(self._records) != self.chunk.line_count

    @override
    def get_row(self, row: int) -> list[str]:
        record_index = row if self._record_indices is None else self._record_indices[row]
        return self._records.get_fields(record_index)

    @override
    def get_text(self, column: int) -> Categorical:
        return self._factorize_fields(self.left_edges[:, column], self.right_edges[:, column])

    @override
    def get_verbatim_text(self, column: int) -> Categorical:
        return self._factorize_fields(
            self.left_edges[:, column], self.right_edges[:, column], normalize=str
        )

    @override
    def get_digit_patterns(self, column: int) -> DigitPatterns | None:
        return self._build_digit_patterns(self.left_edges[:, column], self.right_edges[:, column])

    def has_formatted_numbers(self, column: int) -> bool:
        """Return whether `column` has digit patterns, and pandas would fail on one of them."""
        patterns = self.get_digit_patterns(column)
        return patterns is not None and patterns.has_formatted_numbers(self.number_format)

    @override
    def get_byte_ranges(self, first: int, last: int) -> list[ByteRanges]:
        left_edges = self.left_edges[:, first]
        return [ByteRanges(self.array, left_edges + 1, self.right_edges[:, last] - left_edges)]

    @override
    def get_locations(self, rows: Indices) -> list[Location]:
        if self.has_multiline_fields:
            line_indices = np.searchsorted(self._records.line_ends, self.left_edges[rows, 0])
        else:
            line_indices = rows if self._record_indices is None else self._record_indices[rows]
        first_line = self.chunk.first_line
        return [self.csv_format.get_location(first_line + index) for index in line_indices.tolist()]

    @override
    def _read_numbers(self, columns: Indices) -> Matrix:
        left_edges = _select_columns(self.left_edges, columns)
        right_edges = _select_columns(self.right_edges, columns)
        if self.chunk.is_small or not left_edges.size:
            values = self._parse_in_python(left_edges.ravel(), right_edges.ravel())
        else:
            values = self._parse_with_cache(left_edges, right_edges)
        return values.reshape(left_edges.shape)

    def _parse_with_cache(self, left_edges: Indices, right_edges: Indices) -> Vector:
        """Return the fields' values. If most are in the cache, parse only the misses."""
        hints = self.csv_format.hints
        sample = slice(_SAMPLE_FIELDS // left_edges.shape[1] + 1)
        sample_keys = compute_field_keys(self.array, left_edges[sample], right_edges[sample])
        if sample_keys is None:
            return self._parse_in_bulk(left_edges.ravel(), right_edges.ravel())
        cache = hints.cache or NumberCache.create_empty()
        _, sample_misses = cache.get_values(sample_keys)
        is_mostly_cached = 2 * len(sample_misses) < len(sample_keys)
        keys = compute_field_keys(self.array, left_edges, right_edges) if is_mostly_cached else None
        if keys is None:
            values = self._parse_in_bulk(left_edges.ravel(), right_edges.ravel())
            new_keys = sample_keys
            new_values = values[: len(sample_keys)]
        else:
            values, misses = cache.get_values(keys)
            if not len(misses):
                return values
            has_few_misses = len(misses) < _MIN_PANDAS_FIELDS
            parse = self._parse_in_python if has_few_misses else self._parse_in_bulk
            new_keys = keys[misses]
            new_values = parse(left_edges.flat[misses], right_edges.flat[misses])
            values[misses] = new_values
        if not self.has_unparsed_values:
            hints.cache = cache.with_entries(new_keys, new_values)
        return values

    def _parse_in_bulk(self, left_edges: Indices, right_edges: Indices) -> Vector:
        """Parse the fields with the first that succeeds of pandas, digit patterns and Python."""
        hints = self.csv_format.hints
        values = None
        if not hints.has_formatted_numbers:
            values = self._parse_plain_numbers(left_edges, right_edges)
        if values is None and (patterns := self._build_digit_patterns(left_edges, right_edges)):
            hints.has_formatted_numbers = patterns.has_formatted_numbers(self.number_format)
            values = patterns.parse_values(patterns.text.levels, self.number_format)
            self.has_unparsed_values |= values is not None and bool((values == UNPARSED).any())
        return self._parse_in_python(left_edges, right_edges) if values is None else values

    def _parse_plain_numbers(self, left_edges: Indices, right_edges: Indices) -> Vector | None:
        """Return the fields' values, or None if pandas cannot parse them.

        A field that does not end in a digit is missing or invalid. Such fields have few distinct
        values, so they are parsed in Python.
        """
        is_plain = self._mask_trailing_digits(right_edges)
        if not is_plain.all():
            left_edges, right_edges = self._trim_edges(left_edges, right_edges)
            is_plain = self._mask_trailing_digits(right_edges) & (right_edges - left_edges > 1)
        if is_plain.all():
            return self._parse_with_pandas(left_edges, right_edges)
        if not is_plain.any():
            return None
        plain_values = self._parse_with_pandas(left_edges[is_plain], right_edges[is_plain])
        if plain_values is None:
            return None
        values = np.empty(len(is_plain))
        values[is_plain] = plain_values
        values[~is_plain] = self._parse_in_python(left_edges[~is_plain], right_edges[~is_plain])
        return values

    def _parse_with_pandas(self, left_edges: Indices, right_edges: Indices) -> Vector | None:
        return parse_fields(self._records.data, left_edges, right_edges, self.number_format.decimal)

    def _parse_in_python(self, left_edges: Indices, right_edges: Indices) -> Vector:
        return self._parse_text_as_numbers(self._factorize_fields(left_edges, right_edges))

    def _build_digit_patterns(
        self, left_edges: Indices, right_edges: Indices
    ) -> DigitPatterns | None:
        if self.chunk.is_small or not len(left_edges):
            return None
        if (right_edges - left_edges).max() > SHORT_TEXT_BYTES:
            return None
        na_tokens = self.number_format.na
        if na_tokens:  # they must match byte for byte
            left_edges, right_edges = self._trim_edges(left_edges, right_edges)
        fields = extract_padded_fields(self.array, left_edges + 1, right_edges - left_edges - 1)
        return DigitPatterns(fields, self._records.quoting, na_tokens)

    def _mask_trailing_digits(self, right_edges: Indices) -> Mask:
        return self.array.take(right_edges - 1) - ord("0") < 10

    def _trim_edges(self, left: Indices, right: Indices) -> tuple[Indices, Indices]:
        """Move the edges `left` and `right` inside one surrounding space, then any quotes."""
        if SPACE in self.chunk.data:
            left = left + ((self.array[left + 1] == SPACE) & (right - left > 1))
            right = right - ((self.array[right - 1] == SPACE) & (right - left > 1))
        if len(self._records.quote_positions):
            is_quoted = (self.array[left + 1] == QUOTE) & (self.array[right - 1] == QUOTE)
            is_quoted &= right - left > 2
            left = left + is_quoted
            right = right - is_quoted
        return left, right

    def _factorize_fields(
        self,
        left_edges: Indices,
        right_edges: Indices,
        normalize: Callable[[str], str] = normalize_text,
    ) -> Categorical:
        """Return the fields' text. If they are many and short, decode each distinct value once."""
        starts = left_edges + 1
        stops = right_edges
        lengths = stops - starts
        codes = None
        if (
            not self.chunk.is_small
            and len(starts) > _MIN_PANDAS_FIELDS
            and lengths.max() < SHORT_TEXT_BYTES
        ):
            codes, first_indices = factorize_ranges(self.array, starts, lengths)
            starts = starts[first_indices]
            stops = stops[first_indices]
        data = self._records.data
        quoting = self._records.quoting
        bounds = zip(starts.tolist(), stops.tolist(), strict=True)
        return Categorical.from_codes(
            codes, (decode_field(data[start:stop], quoting, normalize) for start, stop in bounds)
        )


def _select_columns(edges: Indices, columns: Indices) -> Indices:
    """Return `edges[:, columns]`, as a view if the ascending `columns` are contiguous."""
    if len(columns) and columns[-1] - columns[0] == len(columns) - 1:
        return edges[:, columns[0] : columns[-1] + 1]
    return edges.take(columns, axis=1)
