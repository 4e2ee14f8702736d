"""The interface of a table in any format: it is split into blocks, which are parsed into cells."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any, NoReturn, Protocol, Self, override

import numpy as np
from numpy.typing import NDArray

from fisher_cli import limits
from fisher_cli.data.batch import Categorical
from fisher_cli.data.excluded_rows import ExcludedRows
from fisher_cli.data.hashing import hash_bytes, hash_levels
from fisher_cli.data.locations import LineOffset, Location
from fisher_cli.data.number_format import NumberFormat, is_within_magnitude_limit
from fisher_cli.io.column import Column, TextColumn, encode_csv_fields
from fisher_cli.io.csv.format import CsvFormat, Dialect
from fisher_cli.io.csv.write import ByteRanges, encode_field
from fisher_cli.io.header import UNNAMED_PATTERN, Header
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import quote_text
from fisher_cli.messages.text import Text
from fisher_cli.names import normalize_text
from fisher_cli.stats.arrays import ColumnRanges, Hashes, Indices, Mask, Matrix, Vector
lazy from fisher_cli.io.csv.patterns import DigitPatterns

# Fields in a block: enough to amortise the cost of each call, and few enough to stay in cache.
_BLOCK_CELLS = 400_000
SAMPLE_ROWS = 5_000
# A table with up to this many columns is processed column by column.
MAX_NARROW_COLUMNS = 100
# The value of a field that could not be parsed as a number.
UNPARSED = -np.inf


def compute_block_row_count(n_columns: int, in_memory: bool = False) -> int:
    """Return the number of rows in a block of a table that has `n_columns`."""
    # A table that is `in_memory` needs no parsing, so the cost of each call matters more.
    cell_count = _BLOCK_CELLS * 9 // 4 if in_memory else _BLOCK_CELLS
    # Up to a limit, a block gets more rows than columns, so that its scatter is a square matrix.
    min_row_count = n_columns + 50 if n_columns < 1_000 else 1
    return max(cell_count // n_columns, min_row_count)


class Tabular(ABC):
    """The attributes that a table and its cells share."""

    header: Header
    number_format: NumberFormat
    is_typed = False  # whether the format stores typed values, and not their text

    @cached_property
    def csv_format(self) -> CsvFormat:
        """The format in which rows are written. It is the default CSV unless the input is CSV."""
        names = tuple(encode_field(name, Dialect()) for name in self.header.names)
        return CsvFormat(self.header, Dialect(), self.number_format, names)


class Cells(Tabular):
    """The fields of some rows of a table, which can be read as numbers or as text."""

    has_unparsed_values = False  # whether `get_numbers` has failed to parse a field

    # These two are set by a `CellFilter`.
    excluded_rows = ExcludedRows()
    row_mask: Mask | None = None  # whether each row of the input was kept

    _cached_column_ranges: tuple[Matrix, ColumnRanges] | None = None

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def get_row(self, row: int) -> list[str]:
        """Return the text of each field of `row`."""

    @abstractmethod
    def get_text(self, column: int) -> Categorical:
        """Return `column` as trimmed text. An empty field is the level ''."""

    @abstractmethod
    def _read_numbers(self, columns: Indices) -> Matrix:
        """Return the values for `get_numbers`. `columns` are in ascending order."""

    @abstractmethod
    def get_locations(self, rows: Indices) -> list[Location]:
        """Return the location in the input of each of `rows`."""

    @abstractmethod
    def may_have_decimal_points(self, columns: Indices) -> Mask:
        """Return whether each of the numeric `columns` may be written with a decimal point."""

    @property
    def has_only_integers(self) -> bool:
        """Whether all numbers are known to be integers without inspecting them."""
        return False

    def create_error(self, row: int, code: str, problem: Text) -> DataError:
        """Return an error whose text is the location of `row` followed by `problem`."""
        (location,) = self.get_locations(np.array([row]))
        return DataError(code, t"{location}{problem}")

    def get_digit_patterns(self, column: int) -> DigitPatterns | None:
        """Return a parser of the formatted numbers in `column` that is faster than `get_text`.

        Return None if the format has no such parser.
        """
        return None

    def hash_column(self, column: int) -> Hashes:
        """Return a hash of each row's text in `column`."""
        return hash_levels(self.get_text(column))

    def get_columns(self, columns: Sequence[int]) -> list[Column]:
        """Return `columns` as the input stores them, for writing to an output."""
        return [TextColumn(self.get_text(column), self.number_format) for column in columns]

    def get_byte_ranges(self, first: int, last: int) -> list[ByteRanges]:
        """Return the columns from `first` to `last`, inclusive, encoded as CSV fields."""
        columns = self.get_columns(range(first, last + 1))
        return list(encode_csv_fields(columns, self.csv_format.dialect))

    def get_numbers(self, columns: Indices) -> Matrix:
        """Return the (rows, `columns`) matrix of values, with NaN for missing values.

        If a field does not match `number_format`, either it or its entire column is `UNPARSED`.
        """
        order = np.argsort(columns)
        numbers = self._read_numbers(columns[order])
        if (np.diff(order) < 0).any():
            numbers = numbers.take(np.argsort(order), axis=1)
        if sentinels := self.number_format.numeric_sentinels:
            numbers = np.where(np.isin(numbers, sentinels), np.nan, numbers)
        # Column-major order is faster for few columns, and sums then round alike for every source.
        if len(columns) <= MAX_NARROW_COLUMNS and numbers.strides[0] != numbers.itemsize:
            return np.asfortranarray(numbers)
        return numbers

    def get_column_ranges(self, numbers: Matrix) -> ColumnRanges:
        """Return the range of each column of `numbers`. The last result is cached by identity."""
        cached = self._cached_column_ranges
        if cached is None or cached[0] is not numbers:
            cached = (numbers, ColumnRanges.from_rows(numbers))
            self._cached_column_ranges = cached
        return cached[1]

    def raise_cell_error(self, row: int, column: int, code: str, problem: Text) -> NoReturn:
        """Raise an error that gives the location and value of a cell, followed by `problem`."""
        self.check_not_header(row)
        name = self.header.names[column]
        value = self.get_row(row)[column]
        raise self.create_error(
            row, code, t", column {quote_text(name)}: {quote_text(value)} {problem}"
        )

    def check_not_header(self, row: int) -> None:
        """Raise an error if `row` repeats the header, as it does in concatenated files."""
        names = [name for name in self.header.names if not UNNAMED_PATTERN.fullmatch(name)]
        if [field for field in self.get_row(row) if field] == names:
            raise self.create_error(
                row, "repeated-header", " repeats the header. Pass the files as separate arguments."
            )

    def _parse_text_as_numbers(self, text: Categorical) -> Vector:
        """Return the value of each row of `text`. Each level is parsed once."""
        values = list(map(self.number_format.parse_number, text.levels))
        self.has_unparsed_values |= None in values
        numbers: Vector = np.array(
            [UNPARSED if value is None else value for value in values], float
        )
        return numbers[text.codes]


class TypedCells(Cells):
    """Cells that store typed values, and so derive their text from `get_columns`."""

    is_typed = True

    @abstractmethod
    @override
    def get_columns(self, columns: Sequence[int]) -> list[Column]: ...

    @override
    def get_text(self, column: int) -> Categorical:
        text = self.get_columns([column])[0].to_categorical()
        return Categorical.from_codes(text.codes, map(normalize_text, text.levels))

    @override
    def hash_column(self, column: int) -> Hashes:
        values = self.get_columns([column])[0].to_numpy()
        if values is not None and values.dtype.kind in "iu":
            return hash_bytes(values.astype("S"))
        return super().hash_column(column)

    def _mask_float32_sentinels(self, values: NDArray[Any]) -> NDArray[Any]:
        """Replace sentinels in float32 `values` with NaN. In float64, 999.9 would be 999.900024."""
        if values.dtype == np.float32 and (sentinels := self.number_format.numeric_sentinels):
            return np.where(np.isin(values, np.array(sentinels, np.float32)), np.nan, values)
        return values

    def _mask_out_of_range(self, values: Matrix) -> Matrix:
        """Replace `values` beyond `limits.MAX_MAGNITUDE` with `UNPARSED`."""
        if is_within_magnitude_limit(self.get_column_ranges(values).bounds):
            return values
        self.has_unparsed_values = True
        return np.where(abs(values) > limits.MAX_MAGNITUDE, UNPARSED, values)


class Block(Protocol):
    """Unparsed rows that are cheap to split off and pass to a worker, which parses them."""

    @property
    def size(self) -> int:
        """The number of bytes of input, for the progress bar."""

    @property
    def line_count(self) -> int:
        """The number of lines of input, or 0 in a format that has none."""

    def parse_cells(self, numbers: Collection[int], texts: Collection[int]) -> Cells:
        """Parse the columns `numbers` as numbers and `texts` as text. Others may be slow to get."""


class Partition(ABC):
    """A part of an input that another machine can read independently."""

    size = 0  # of the entire input in bytes, or 0 if it cannot be split
    first_line = 0  # of the entire input's rows

    @abstractmethod
    def iter_blocks(self, offset: LineOffset) -> Iterator[Block]:
        """Yield the blocks. Their line numbers are relative to `offset`, which is set later."""

    def split(self, n_bytes: int) -> list[Self]:
        """Split this into partitions of about `n_bytes`, if the format allows it."""
        return [self]

    def merge_with_next(self, later: Self) -> Self:
        """Return one partition that covers this and the adjacent partition `later`."""
        raise NotImplementedError


class Table(Tabular):
    """An open input, whose rows are read in blocks."""

    n_rows: int | None = None  # None if it is not known before the rows are read

    def __bool__(self) -> bool:
        """Return True, even for a table that is also `Cells` and has the length 0."""
        return True

    @abstractmethod
    def read_sample(self) -> Cells:
        """Return the first rows, from which the roles of the columns are inferred."""

    @abstractmethod
    def iter_blocks(self, extra_columns: int = 0) -> Iterator[Block]:
        """Yield all rows, in blocks that are sized for `extra_columns` more values in each row."""

    @abstractmethod
    def to_picklable(self, with_sample: bool) -> tuple[Table, int]:
        """Return a picklable table and its approximate size in bytes.

        It has the rows of `read_sample` if `with_sample`, and otherwise none.
        """

    def to_partition(self, path: str, encoding: str | None, extra_columns: int) -> Partition | None:
        """Return all rows for cluster workers to split, or None if one worker must read them."""
        return None

    def emit_format_warnings(self) -> None:
        """Warn of the assumptions about the format that were made to open the table."""
