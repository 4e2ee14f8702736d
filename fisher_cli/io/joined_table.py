"""The result of `--join`: each input row, followed by the joined file's row with the same key.

The input is the left table of the join, and the joined file is the right table.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Self, override

import numpy as np

from fisher_cli.data.batch import Categorical
from fisher_cli.data.locations import LineOffset, Location
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.column import Column, RowSubsetColumn, TextColumn, take_categorical_rows
from fisher_cli.io.csv.format import CsvFormat
from fisher_cli.io.csv.write import ByteRanges, encode_field, encode_text_fields
from fisher_cli.io.header import UNNAMED_PATTERN, Header
from fisher_cli.io.join_keys import normalize_join_key
from fisher_cli.io.schema import ColumnSchema
from fisher_cli.io.table import UNPARSED, Block, Cells, Partition, Table
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import quote_text
from fisher_cli.messages.text import Text
from fisher_cli.records import MutableRecord, Record, replace
from fisher_cli.stats.arrays import Hashes, Indices, Mask, Matrix, Vector


class AddedColumn(Record):
    """A column of the right table that the join appends to the left table."""

    name: str
    location_description: str  # for messages
    text: Categorical
    codes: Vector | None  # the numeric codes, if `text` holds value labels
    schema: ColumnSchema
    typed_column: Column | None  # None if the file's format has no types
    number_format: NumberFormat
    is_decimal_resolved: bool  # whether the point in 1.250 is known to be a decimal separator

    @cached_property
    def numbers(self) -> Vector:
        """The value of each row of the right table, or `UNPARSED` if it is not a number."""
        if self.codes is not None:
            return self.codes
        values = map(self.number_format.parse_number, self.text.levels)
        numbers: Vector = np.array(
            [UNPARSED if value is None else value for value in values], float
        )
        return numbers[self.text.codes]

    def to_output_column(self, row_indices: Indices) -> Column:
        """Return the rows `row_indices`, with their original type if they have one."""
        if self.typed_column:
            return RowSubsetColumn(self.typed_column, row_indices)
        return TextColumn(take_categorical_rows(self.text, row_indices), self.number_format)


class KeyLookup(Record):
    """An index of the right table by the hash of its key."""

    source: str  # the name of the right table
    key_index: int  # of the key column in the left table
    keys: Categorical  # the key column of the right table
    sorted_hashes: Hashes  # of the non-missing `keys`
    row_indices: Indices  # the row of each of `sorted_hashes`, followed by the blank row

    def find_rows(self, cells: Cells) -> Indices:
        """Return the right row index for each row of `cells`. Only a blank row may lack a match."""
        hashes = cells.hash_column(self.key_index)
        order = np.argsort(hashes)  # `searchsorted` is much faster with sorted queries
        indices = np.empty(len(hashes), np.intp)
        indices[order] = np.searchsorted(self.sorted_hashes, hashes[order])
        for row in np.flatnonzero(self.sorted_hashes.take(indices, mode="clip") != hashes).tolist():
            if any(cells.get_row(row)):
                raise self._create_no_match_error(cells, row)
            indices[row] = -1
        return self.row_indices[indices]

    def _create_no_match_error(self, cells: Cells, row: int) -> DataError:
        cells.check_not_header(row)
        key = cells.get_row(row)[self.key_index]
        normalized_key = normalize_join_key(key)
        similar_keys = (
            level
            for level in self.keys.levels
            if level and normalize_join_key(level) == normalized_key
        )
        if cells.number_format.is_missing(key):
            advice = "Every row needs a key."
        elif similar_key := next(similar_keys, None):
            advice = f"That has {quote_text(similar_key)}. Write the keys identically."
        else:
            advice = "Add a row for it there, or remove this one."
        key_name = quote_text(cells.header.names[self.key_index])
        problem = f", key {key_name}: {quote_text(key)} has no match in {self.source}. {advice}"
        return cells.create_error(row, "unmatched-join-key", problem)


class Join(Record):
    """The data with which a worker joins any block of the left table.

    Attributes
    ----------
    shared_column_hashes : for each column in both tables, by its index in the left table, the hash
        of each of its values in the right table.
    source_column_count : the number of columns in the right table.
    """

    lookup: KeyLookup
    added_columns: list[AddedColumn]
    shared_column_hashes: dict[int, Hashes]
    source_column_count: int

    def match_rows(self, cells: Cells) -> Indices:
        """Return the right row index for each row of `cells`, checking the shared columns."""
        row_indices = self.lookup.find_rows(cells)
        for column, hashes in self.shared_column_hashes.items():
            is_different = cells.hash_column(column) != hashes[row_indices]
            if is_different.any():
                row = int(is_different.argmax())
                problem = (
                    f"differs from that column in {self.lookup.source}. "
                    "Rename one column, or correct the value."
                )
                cells.raise_cell_error(row, column, "join-value-mismatch", problem)
        return row_indices


def _shift_range(indices: range, shift: int) -> range:
    return range(indices.start + shift, indices.stop + shift)


class JoinedTable(Table):
    """The table `left`, with the added columns of `join` after its own."""

    def __init__(self, left: Table, join: Join, trusted_columns: tuple[str, ...]) -> None:
        self._left = left
        self._join = join
        self._trusted_columns = trusted_columns
        self.is_typed = left.is_typed
        self.n_rows = left.n_rows
        self.number_format = left.number_format

        added_names = [
            "" if UNNAMED_PATTERN.fullmatch(column.name) else column.name
            for column in join.added_columns
        ]
        names = [*left.header.names, *added_names]
        header = Header.from_names(left.header.source, names, trusted_columns)
        added_columns = dict(enumerate(join.added_columns, len(left.header.names)))
        locations = {j: column.location_description for j, column in added_columns.items()}
        # List elements are the last columns of both headers, so their indices all shift equally.
        shift = len(header.names) - join.source_column_count
        schema = {
            j: column.schema._replace(elements=_shift_range(column.schema.elements, shift))
            for j, column in added_columns.items()
        }
        self.header = replace(
            header,
            join_key=header.names[join.lookup.key_index],
            column_locations={**left.header.column_locations, **locations},
            joined_sources=dict.fromkeys(added_columns, join.lookup.source),
            schema={**left.header.schema, **schema},
        )

        raw_names = left.csv_format.raw_names
        if raw_names:
            raw_names += tuple(encode_field(name, left.csv_format.dialect) for name in added_names)
        self.csv_format = replace(left.csv_format, header=self.header, raw_names=raw_names)

    @override
    def read_sample(self) -> Cells:
        return JoinedCells(self._left.read_sample(), self._join, self.csv_format)

    @override
    def iter_blocks(self, extra_columns: int = 0) -> Iterator[Block]:
        for block in self._left.iter_blocks(extra_columns + len(self._join.added_columns)):
            yield JoinedBlock(block, self._join, self.csv_format)

    @override
    def to_picklable(self, with_sample: bool) -> tuple[Table, int]:
        left, size = self._left.to_picklable(with_sample)
        return JoinedTable(left, self._join, self._trusted_columns), size

    @override
    def to_partition(self, path: str, encoding: str | None, extra_columns: int) -> Partition | None:
        extra_columns += len(self._join.added_columns)
        left = self._left.to_partition(path, encoding, extra_columns)
        return None if left is None else JoinedPartition(left, self._join, self.csv_format)

    @override
    def emit_format_warnings(self) -> None:
        self._left.emit_format_warnings()


class JoinedPartition(Partition, MutableRecord):
    """A partition of the left table, which carries `join` to the worker that reads it."""

    left: Partition
    join: Join
    csv_format: CsvFormat

    def __post_init__(self) -> None:
        self.size = self.left.size
        self.first_line = self.left.first_line

    @override
    def iter_blocks(self, offset: LineOffset) -> Iterator[Block]:
        blocks = self.left.iter_blocks(offset)
        return (JoinedBlock(block, self.join, self.csv_format) for block in blocks)

    @override
    def split(self, n_bytes: int) -> list[Self]:
        return [replace(self, left=partition) for partition in self.left.split(n_bytes)]

    @override
    def merge_with_next(self, later: Self) -> Self:
        return replace(self, left=self.left.merge_with_next(later.left))


class JoinedBlock(Record):
    """A `Block` of the left table, which is joined when it is parsed."""

    left: Block
    join: Join
    csv_format: CsvFormat

    @property
    def size(self) -> int:
        """The bytes of input, which exclude the right table."""
        return self.left.size

    @property
    def line_count(self) -> int:
        """The lines of input, which exclude the right table."""
        return self.left.line_count

    def parse_cells(self, numbers: Collection[int], texts: Collection[int]) -> Cells:
        """Parse the left block, with the key and the shared columns as text, and join it."""
        join = self.join
        left_column_count = len(self.csv_format.header.names) - len(join.added_columns)
        left_numbers = {j for j in numbers if j < left_column_count}
        left_texts = {j for j in texts if j < left_column_count}
        left_texts |= {join.lookup.key_index, *join.shared_column_hashes}
        return JoinedCells(self.left.parse_cells(left_numbers, left_texts), join, self.csv_format)


class JoinedCells(Cells):
    """The cells `left`, followed by the added columns of the matching rows of the right table."""

    def __init__(self, left: Cells, join: Join, csv_format: CsvFormat) -> None:
        self.csv_format = csv_format
        self.header = csv_format.header
        self.number_format = left.number_format
        self.is_typed = left.is_typed
        self._left = left
        self._left_column_count = len(left.header.names)
        self._right_row_indices = join.match_rows(left)
        self._added_columns = dict(enumerate(join.added_columns, self._left_column_count))

    @override
    def __len__(self) -> int:
        return len(self._left)

    @override
    def get_row(self, row: int) -> list[str]:
        right_row = self._right_row_indices[row]
        texts = (column.text for column in self._added_columns.values())
        return [*self._left.get_row(row), *(text.levels[text.codes[right_row]] for text in texts)]

    @override
    def get_text(self, column: int) -> Categorical:
        if column < self._left_column_count:
            return self._left.get_text(column)
        return take_categorical_rows(self._added_columns[column].text, self._right_row_indices)

    @override
    def hash_column(self, column: int) -> Hashes:
        if column < self._left_column_count:
            return self._left.hash_column(column)
        return super().hash_column(column)

    @override
    def get_locations(self, rows: Indices) -> list[Location]:
        return self._left.get_locations(rows)

    @override
    def create_error(self, row: int, code: str, problem: Text) -> DataError:
        return self._left.create_error(row, code, problem)

    @override
    def may_have_decimal_points(self, columns: Indices) -> Mask:
        is_left = columns < self._left_column_count
        result = np.empty(len(columns), bool)
        result[is_left] = self._left.may_have_decimal_points(columns[is_left])
        result[~is_left] = [
            not self._added_columns[j].is_decimal_resolved for j in columns[~is_left].tolist()
        ]
        return result

    @override
    def get_columns(self, columns: Sequence[int]) -> list[Column]:
        left_columns = self._left.get_columns([j for j in columns if j < self._left_column_count])
        return left_columns + [
            self._added_columns[j].to_output_column(self._right_row_indices)
            for j in columns[len(left_columns) :]
        ]

    @override
    def get_byte_ranges(self, first: int, last: int) -> list[ByteRanges]:
        left_ranges = []
        if first < self._left_column_count:
            left_ranges = self._left.get_byte_ranges(first, min(last, self._left_column_count - 1))
        return left_ranges + [
            encode_text_fields(self._get_output_text(j), self.csv_format.dialect)
            for j in range(max(first, self._left_column_count), last + 1)
        ]

    def _get_output_text(self, column: int) -> Categorical:
        added_column = self._added_columns[column]
        if added_column.schema.value_labels or added_column.schema.missing_codes:
            return added_column.to_output_column(self._right_row_indices).to_categorical()
        return self.get_text(column)

    @override
    def _read_numbers(self, columns: Indices) -> Matrix:
        left_columns = columns[columns < self._left_column_count]
        right_numbers = [
            self._added_columns[j].numbers[self._right_row_indices]
            for j in columns[len(left_columns) :].tolist()
        ]
        left_numbers = self._left.get_numbers(left_columns)
        self.has_unparsed_values = self._left.has_unparsed_values or any(
            (values == UNPARSED).any() for values in right_numbers
        )
        return np.column_stack([left_numbers, *right_numbers]) if right_numbers else left_numbers
