"""`--join`: loading the joined file, and matching its columns with those of an input.

The input is the left table of the join, and the joined file is the right table.
"""

from functools import cached_property, reduce
from operator import or_
from typing import Self

import numpy as np

from fisher_cli import limits
from fisher_cli.data.batch import Categorical
from fisher_cli.data.locations import Location, describe_cell
from fisher_cli.data.number_format import NumberFormat, detect_decimal_separator
from fisher_cli.io import join_keys
from fisher_cli.io.column import StackedColumn, concatenate_with_blank_row
from fisher_cli.io.header import UNNAMED_PATTERN, Header, format_location_in_file
from fisher_cli.io.joined_table import AddedColumn, Join, JoinedTable, KeyLookup
from fisher_cli.io.table import Cells, Table
from fisher_cli.messages.errors import DataError, LimitError
from fisher_cli.messages.formatting import quote_text
from fisher_cli.messages.text import Option
from fisher_cli.options import ReadOptions
from fisher_cli.records import Record, field
from fisher_cli.stats.arrays import Hashes, Mask


def create_joined_file_options(options: ReadOptions) -> ReadOptions:
    """Return the joined file's options: those of `options` about values, but not about layout."""
    return ReadOptions(
        sheet=options.join_sheet,
        sheet_option="join_sheet",
        encoding=options.encoding,
        decimal=options.decimal,
        thousands=options.thousands,
        na=options.na,
        saved=options.saved,
        known_levels=options.known_levels,
    )


class JoinedFile(Record):
    """The right table, held in memory as text.

    Attributes
    ----------
    columns : the text of each column, plus a last row of empty fields that blank rows match.
    parsed_blocks : the cells as they were read, for their locations and types.
    _join_cache : a `Join` for each key pair and input format, which similar inputs share.
    """

    header: Header
    number_format: NumberFormat
    columns: list[Categorical]
    parsed_blocks: list[Cells]
    _join_cache: dict[object, Join] = field(default_factory=dict)

    @classmethod
    def from_table(cls, table: Table) -> Self:
        """Read all of `table`, which must have rows, and at most `MAX_JOINED_CELLS` cells."""
        header = table.header
        column_indices = range(len(header.names))
        parsed_blocks: list[Cells] = []
        row_count = 0
        for block in table.iter_blocks():
            cells = block.parse_cells((), column_indices)
            parsed_blocks.append(cells)
            row_count += len(cells)
            if row_count * len(column_indices) > limits.MAX_JOINED_CELLS:
                raise LimitError(
                    "too-many-cells",
                    t"{header.source} has over {limits.MAX_JOINED_CELLS:,} cells, the limit for "
                    t"{Option('join')}. Make it the input, and join the smaller table to it.",
                )
        if not row_count:
            raise DataError("no-rows", f"{header.source} has a header but no rows.")
        columns = [
            concatenate_with_blank_row(cells.get_text(j) for cells in parsed_blocks)
            for j in column_indices
        ]
        return cls(header, table.number_format, columns, parsed_blocks)

    def join(self, table: Table, options: ReadOptions) -> JoinedTable:
        """Return `table` with this file's columns, matched on `options.on` or an inferred key."""
        sample = table.read_sample()
        if options.on is None:
            sources = f"{table.header.source} and {self.header.source}"
            left_candidates = join_keys.list_key_candidates(table.header, sample.get_text)
            key_pair = join_keys.infer_key_pair(left_candidates, self._key_candidates, sources)
        else:
            key_pair = join_keys.parse_key_pair(str(options.on), table.header, self.header)
        cache_key = (key_pair, table.header.names, table.number_format, table.csv_format.dialect)
        if cache_key not in self._join_cache:
            self._join_cache[cache_key] = self._create_join(sample, *key_pair)
        return JoinedTable(table, self._join_cache[cache_key], options.trusted_columns)

    @cached_property
    def _key_candidates(self) -> list[join_keys.KeyCandidate]:
        return join_keys.list_key_candidates(self.header, lambda j: self.columns[j].take(slice(-1)))

    @cached_property
    def _may_have_decimal_points(self) -> Mask:
        indices = np.arange(len(self.columns))
        return reduce(or_, (cells.may_have_decimal_points(indices) for cells in self.parsed_blocks))

    def _create_join(self, sample: Cells, left_key_index: int, right_key_index: int) -> Join:
        lookup = self._create_lookup(left_key_index, right_key_index)
        row_indices = lookup.find_rows(sample)
        added_columns = []
        shared_column_hashes = {}
        for j, name in enumerate(self.header.names):
            if j == right_key_index:
                continue
            # A column in both tables is one column if their values agree. Otherwise it is added
            # under the same name, which is ambiguous if the column is used.
            remark = ""
            if not UNNAMED_PATTERN.fullmatch(name) and (
                matches := sample.header.find_matches(name)
            ):
                left_index = matches[0]
                hashes = self._hash_column(j)
                is_different = sample.hash_column(left_index) != hashes[row_indices]
                if not is_different.any():
                    shared_column_hashes[left_index] = hashes
                    continue
                right_text = self.columns[j].take(row_indices)
                row = int(is_different.argmax())
                remark = f", which {_describe_difference(sample, left_index, right_text, row)}"
            added_columns.append(self._create_added_column(j, sample.number_format, remark))
        return Join(lookup, added_columns, shared_column_hashes, len(self.header.names))

    def _create_lookup(self, left_key_index: int, right_key_index: int) -> KeyLookup:
        """Index the non-missing keys by hash. A duplicate key raises a `DataError`."""
        keys = self.columns[right_key_index]
        key_name = self.header.names[right_key_index]
        is_present = np.array([not self.number_format.is_missing(level) for level in keys.levels])
        row_indices = np.flatnonzero(is_present[keys.codes])
        if not len(row_indices):
            raise DataError(
                "empty-join-key", f"{self.header.source}: {quote_text(key_name)} is empty."
            )
        hashes = self._hash_column(right_key_index)
        row_indices = row_indices[np.argsort(hashes[row_indices])]
        sorted_hashes = hashes[row_indices]
        duplicates = np.flatnonzero(np.diff(sorted_hashes) == 0)
        if len(duplicates):
            # Order the rows of each hash, which leaves `sorted_hashes` and `duplicates` valid.
            row_indices = row_indices[np.lexsort([row_indices, sorted_hashes])]
            earliest = duplicates[row_indices[duplicates + 1].argmin()]
            first_row, second_row = row_indices[earliest : earliest + 2].tolist()
            key = keys.levels[keys.codes[first_row]]
            cell = describe_cell(self._get_location(second_row), key_name, key)
            first_location = format_location_in_file(self._get_location(first_row))
            raise DataError(
                "duplicate-join-key",
                t"{cell} is also at {first_location}. {Option('join')} needs one row for each key.",
            )
        blank_row_index = len(keys.codes) - 1
        return KeyLookup(
            source=self.header.source,
            key_index=left_key_index,
            keys=keys,
            sorted_hashes=sorted_hashes,
            row_indices=np.append(row_indices, blank_row_index),
        )

    def _hash_column(self, column: int) -> Hashes:
        """Return the hash of each row's text in `column`, and 0 for the last, blank row."""
        block_hashes = [cells.hash_column(column) for cells in self.parsed_blocks]
        return np.concatenate([*block_hashes, np.zeros(1, np.uint64)])

    def _get_location(self, row: int) -> Location:
        block_starts = np.cumsum([0, *map(len, self.parsed_blocks)])
        block_index = np.searchsorted(block_starts, row, side="right") - 1
        row_in_block = row - block_starts[block_index]
        return self.parsed_blocks[block_index].get_locations(np.array([row_in_block]))[0]

    def _create_added_column(
        self, column: int, left_format: NumberFormat, remark: str
    ) -> AddedColumn:
        """Return `column` with its numbers in `left_format`. `remark` extends its description."""
        text = self.columns[column]
        right_format = self.number_format
        is_decimal_resolved = (
            right_format.is_typed
            or right_format.is_decimal_resolved
            or right_format.decimal == ","
            or not self._may_have_decimal_points[column]
            or any(detect_decimal_separator(level) == "." for level in text.levels)
        )
        if is_decimal_resolved and right_format.decimal != left_format.decimal:
            translation = str.maketrans(
                right_format.decimal, left_format.decimal, right_format.thousands or ""
            )
            numbers = filter(right_format.is_plain_number, text.levels)
            text = text.rename_levels({number: number.translate(translation) for number in numbers})

        blocks = self.parsed_blocks
        schema = self.header.get_schema(column)
        is_typed = self.header.schema and (
            schema.text_values is not None or blocks[0].get_columns([column])[0].kind != "untyped"
        )
        typed_column = None
        if is_typed:
            typed_column = StackedColumn([cells.get_columns([column])[0] for cells in blocks])
        codes = None
        if schema.value_labels:
            block_codes = [cells.get_numbers(np.array([column])) for cells in blocks]
            codes = np.append(np.vstack(block_codes), np.nan)
        return AddedColumn(
            name=self.header.names[column],
            location_description=f"a column of {self.header.source}{remark}",
            text=text,
            codes=codes,
            schema=schema,
            typed_column=typed_column,
            number_format=left_format,
            is_decimal_resolved=is_decimal_resolved,
        )


def _describe_difference(left: Cells, column: int, right_text: Categorical, row: int) -> str:
    location = format_location_in_file(left.get_locations(np.array([row]))[0])
    left_value = quote_text(left.get_row(row)[column])
    right_value = quote_text(right_text.to_strings()[row])
    return f"has {right_value} where {location} has {left_value}"
