"""A view of cells that drops rows by class, and replaces per-column sentinels with missing values.

It applies before type inference and validation, so the rows that it drops affect neither.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import override

import numpy as np

from fisher_cli.data.batch import Categorical
from fisher_cli.data.locations import Location
from fisher_cli.data.number_format import split_unit
from fisher_cli.io.class_selection import ClassSelection, TotalRow
from fisher_cli.io.column import Column, RowSubsetColumn, take_categorical_rows
from fisher_cli.io.csv.write import ByteRanges
from fisher_cli.io.header import Header
from fisher_cli.io.table import UNPARSED, Block, Cells
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.text import Text
from fisher_cli.options import ReadOptions
from fisher_cli.records import Record, replace
from fisher_cli.stats.arrays import Hashes, Indices, Mask, Matrix, take_rows


def create_cell_filter(
    header: Header, options: ReadOptions, label: str | None, total_rows: Sequence[TotalRow] = ()
) -> CellFilter:
    """Return the filter for `options` and `total_rows`. `label` names the class column."""
    drops_rows = options.classes or options.exclude_classes or total_rows
    label_index = header.find_column(label) if drops_rows and label is not None else None
    return CellFilter(
        header.resolve_sentinels(options), label_index, ClassSelection(options), total_rows
    )


class CellFilter(Record):
    """The rows to drop from a table, and the values to treat as missing in each column."""

    sentinels: Mapping[int, tuple[str, ...]]  # by column index
    label_index: int | None  # None if every row is kept
    selection: ClassSelection
    total_rows: Sequence[TotalRow]

    def wrap_block(self, block: Block) -> Block:
        """Return a block that applies this filter when `block` is parsed."""
        return _FilteredBlock(block, self)

    def apply(self, cells: Cells) -> Cells:
        """Return a filtered view of `cells`."""
        if self.label_index is None:
            return _FilteredCells(cells, self.sentinels, np.ones(len(cells), bool))
        labels = cells.get_text(self.label_index)
        value_labels = cells.header.get_schema(self.label_index).value_labels
        is_level_kept, excluded_rows = self.selection.select_levels(labels, value_labels)
        row_mask = np.array(is_level_kept, bool)[labels.codes]
        for label, fields in self.total_rows:
            rows = np.flatnonzero(labels.get_codes_for([label]) == 0).tolist()
            if fields is not None:
                rows = [row for row in rows if cells.get_row(row) == fields]
            row_mask[rows] = False
        filtered = _FilteredCells(cells, self.sentinels, row_mask)
        filtered.excluded_rows = excluded_rows
        return filtered


class _FilteredBlock(Record):
    """A `Block` that applies `cell_filter` to the cells of `block`."""

    block: Block
    cell_filter: CellFilter

    @property
    def size(self) -> int:
        return self.block.size

    @property
    def line_count(self) -> int:
        return self.block.line_count

    def parse_cells(self, numbers: Collection[int], texts: Collection[int]) -> Cells:
        label_index = self.cell_filter.label_index
        if label_index is not None and label_index not in numbers:
            texts = {*texts, label_index}
        return self.cell_filter.apply(self.block.parse_cells(numbers, texts))


class _FilteredCells(Cells):
    """The rows of `cells` where `row_mask` is true. `sentinels` are written out unchanged."""

    def __init__(
        self, cells: Cells, sentinels: Mapping[int, tuple[str, ...]], row_mask: Mask
    ) -> None:
        self._cells = cells
        self._sentinels = sentinels
        self._row_indices = np.flatnonzero(row_mask)
        self._has_all_rows = len(self._row_indices) == len(cells)
        self.row_mask = row_mask
        self.header = cells.header
        self.number_format = cells.number_format
        self.csv_format = cells.csv_format
        self.is_typed = cells.is_typed

    @override
    def __len__(self) -> int:
        return len(self._row_indices)

    @override
    def get_row(self, row: int) -> list[str]:
        return self._cells.get_row(int(self._row_indices[row]))

    @override
    def get_text(self, column: int) -> Categorical:
        text = self._cells.get_text(column)
        if not self._has_all_rows:
            text = take_categorical_rows(text, self._row_indices)
        if not (sentinels := self._sentinels.get(column)):
            return text
        value_labels = self.header.get_schema(column).value_labels
        sentinel_texts = {*sentinels, *map(value_labels.get, sentinels)}
        sentinel_numbers = self._get_numeric_sentinels(column)
        parse_number = self.number_format.parse_number
        missing_levels = (
            level
            for level in text.levels
            if level in sentinel_texts
            or (sentinel_numbers and parse_number(split_unit(level)[0]) in sentinel_numbers)
        )
        return text.rename_levels(dict.fromkeys(missing_levels, ""))

    @override
    def hash_column(self, column: int) -> Hashes:
        if column in self._sentinels:
            return super().hash_column(column)
        return self._cells.hash_column(column)[self._row_indices]

    @override
    def _read_numbers(self, columns: Indices) -> Matrix:
        values = self._cells.get_numbers(columns)
        if not self._has_all_rows:
            values = take_rows(values, self._row_indices)
        elif not self._sentinels.keys().isdisjoint(columns.tolist()):
            values = np.array(values, order="F")
        if self._sentinels:
            self._mask_sentinels(values, columns)
        if self._cells.has_unparsed_values:
            self.has_unparsed_values = bool((values == UNPARSED).any())
        else:
            self.has_unparsed_values = False
        return values

    def _mask_sentinels(self, values: Matrix, columns: Indices) -> None:
        """Replace the sentinels of `columns` in `values` with NaN, in place."""
        for position, column in enumerate(columns.tolist()):
            if column in self._sentinels and (sentinels := self._get_numeric_sentinels(column)):
                with np.errstate(over="ignore"):  # a float32 column stores rounded sentinels
                    candidates = np.append(sentinels, np.array(sentinels, np.float32))
                values[np.isin(values[:, position], candidates), position] = np.nan

    def _get_numeric_sentinels(self, column: int) -> list[float]:
        return replace(self.number_format, na=self._sentinels.get(column, ())).numeric_sentinels

    @override
    def get_locations(self, rows: Indices) -> list[Location]:
        return self._cells.get_locations(self._row_indices[rows])

    @override
    def create_error(self, row: int, code: str, problem: Text) -> DataError:
        return self._cells.create_error(int(self._row_indices[row]), code, problem)

    @override
    def may_have_decimal_points(self, columns: Indices) -> Mask:
        return self._cells.may_have_decimal_points(columns)

    @override
    def get_columns(self, columns: Sequence[int]) -> list[Column]:
        stored_columns = self._cells.get_columns(columns)
        if self._has_all_rows:
            return stored_columns
        return [RowSubsetColumn(column, self._row_indices) for column in stored_columns]

    @override
    def get_byte_ranges(self, first: int, last: int) -> list[ByteRanges]:
        rows = self._row_indices
        return [
            ByteRanges(ranges.data, ranges.starts[rows], ranges.lengths[rows])
            for ranges in self._cells.get_byte_ranges(first, last)
        ]
