"""Writing input rows to an output, with new columns appended."""

import codecs
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self, override

import numpy as np

from fisher_cli.data.batch import Categorical
from fisher_cli.io.column import Column, CountColumn, NumberColumn, TextColumn, encode_csv_fields
from fisher_cli.io.csv.format import CsvFormat
from fisher_cli.io.csv.write import (
    ByteRanges,
    encode_field,
    encode_number_fields,
    encode_stored_numbers,
    encode_text_fields,
    join_rows,
    round_significant,
)
from fisher_cli.io.header import Header
from fisher_cli.io.table import Cells, Table
from fisher_cli.io.writers import EncodedChunk
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import format_names
from fisher_cli.messages.text import Option
from fisher_cli.options import WriteOptions
from fisher_cli.records import Record, replace
from fisher_cli.stats.arrays import Indices, Mask, Matrix


class NewColumns(Record):
    """The columns to append to a block. They have a value only for the rows in `has_values`."""

    has_values: Mask  # over all rows of the block
    predicted: Categorical | None
    numbers: Matrix
    texts: Sequence[Categorical] = ()  # written last
    counts: Indices | None = None  # written after `numbers`, and never rounded

    def iter_columns(self, digits: int | None) -> Iterator[Column]:
        """Yield each column for all rows, with missing values where not `has_values`.

        Numbers are rounded to `digits` significant digits, if that is given.
        """
        if self.predicted is not None:
            yield self._expand_to_all_rows(self.predicted)
        numbers = np.full((len(self.has_values), self.numbers.shape[1]), np.nan, order="F")
        numbers[self.has_values] = (
            self.numbers if digits is None else round_significant(self.numbers, digits)
        )
        yield from map(NumberColumn, numbers.T)
        if (count_column := self.get_count_column()) is not None:
            yield count_column
        yield from map(self._expand_to_all_rows, self.texts)

    def get_count_column(self) -> CountColumn | None:
        """Return `counts` for all rows, if there are any."""
        if self.counts is None:
            return None
        values = np.full(len(self.has_values), np.nan)
        values[self.has_values] = self.counts
        return CountColumn(values)

    def _expand_to_all_rows(self, text: Categorical) -> Column:
        codes = np.full(len(self.has_values), -1)
        codes[self.has_values] = text.codes
        return TextColumn(Categorical(codes, text.levels), is_text=True)


class OutputColumns(Record):
    """The columns of an output, independent of its format."""

    header: Header  # of the first input
    selected_indices: tuple[int, ...] | None  # of the input columns to write; None for all
    new_names: tuple[str, ...]
    digits: int | None  # the significant digits of the new numbers

    @classmethod
    def from_header(cls, header: Header, names: Sequence[str], options: WriteOptions) -> Self:
        """Select the columns of `header` that `options` keep, and append the new `names`."""
        selected_indices = None
        elements = header.list_columns("element")
        if options.only or options.keep:
            selected_indices = tuple(sorted(header.select_columns(options.keep).keys() - elements))
        elif elements:
            selected_indices = tuple(sorted(set(range(len(header.names))).difference(elements)))
        new_names = tuple(options.prefix + name for name in names)
        columns = cls(header, selected_indices, new_names, options.digits)
        header.check_formulas_calculated(columns.kept_indices if header.schema else ())
        kept_names = {header.names[j] for j in columns.kept_indices}
        if conflicts := [name for name in new_names if name in kept_names]:
            raise DataError(
                "output-column-conflict",
                t"{header.source} already has {format_names(conflicts)}. "
                t"Give the new columns a prefix, as in {Option('prefix', 'new_')}.",
            )
        return columns

    @property
    def kept_indices(self) -> Sequence[int]:
        """The indices of the input columns that are written, in ascending order."""
        if self.selected_indices is None:
            return range(len(self.header.names))
        return self.selected_indices

    @cached_property
    def names(self) -> list[str]:
        """The names of the kept columns, followed by `new_names`."""
        return [*(self.header.names[j] for j in self.kept_indices), *self.new_names]


class Appender(ABC):
    """An encoder of the chunks of one output. It is picklable and thread-safe."""

    @abstractmethod
    def encode_header(self) -> EncodedChunk:
        """Return the chunk that precedes all rows."""

    @abstractmethod
    def encode_rows(self, cells: Cells, new: NewColumns) -> EncodedChunk:
        """Return a chunk with the kept columns of `cells`, followed by the columns `new`."""


class CsvAppender(Appender, Record):
    """An appender of CSV, which copies input fields byte for byte where possible."""

    csv_format: CsvFormat  # of the first input, which the output follows
    columns: OutputColumns

    @classmethod
    def from_table(cls, table: Table, columns: OutputColumns, use_tabs: bool) -> Self:
        """Return an appender in the dialect of `table`, but tab-delimited if `use_tabs`."""
        csv_format = table.csv_format
        if use_tabs and csv_format.dialect.delimiter != "\t":
            dialect = replace(csv_format.dialect, delimiter="\t")
            raw_names = csv_format.raw_names
            if raw_names:
                raw_names = tuple(
                    encode_field(name, dialect) if b"\t" in raw_name else raw_name
                    for raw_name, name in zip(raw_names, table.header.names, strict=True)
                )
            csv_format = replace(csv_format, dialect=dialect, raw_names=raw_names)
        return cls(csv_format, columns)

    @override
    def encode_header(self) -> bytes:
        dialect = self.csv_format.dialect
        raw_names = self.csv_format.raw_names
        bom = codecs.BOM_UTF8 if self.csv_format.has_bom else b""
        if raw_names is None:  # write no header either, so that the same options read the output
            return bom
        if self.columns.selected_indices is None:
            fields = list(raw_names[1:] if self.csv_format.has_row_names else raw_names)
        else:
            fields = [raw_names[j] for j in self.columns.selected_indices]
        fields += [encode_field(name, dialect) for name in self.columns.new_names]
        return bom + dialect.delimiter.encode().join(fields) + dialect.newline.encode()

    @override
    def encode_rows(self, cells: Cells, new: NewColumns) -> memoryview:
        dialect = self.csv_format.dialect

        def encode_text(text: Categorical) -> ByteRanges:
            return encode_text_fields(text, dialect).with_fill_value(new.has_values, b"")

        fields = self._get_kept_fields(cells)
        if new.predicted is not None:
            fields.append(encode_text(new.predicted))
        empty_numbers = dialect.delimiter.encode() * (new.numbers.shape[1] - 1)
        if not fields and not empty_numbers:
            empty_numbers = b'""'  # a single empty field would be a blank line, which readers skip
        numbers = encode_number_fields(new.numbers, dialect, self.columns.digits)
        fields.append(numbers.with_fill_value(new.has_values, empty_numbers))
        if new.counts is not None:
            counts = encode_stored_numbers(new.counts[:, None], dialect)
            fields.append(counts.with_fill_value(new.has_values, b""))
        fields += map(encode_text, new.texts)
        return join_rows(fields, dialect)

    def _get_kept_fields(self, cells: Cells) -> list[ByteRanges]:
        """Return the kept columns of `cells`, re-encoded only if they cannot be copied."""
        kept_indices = self.columns.kept_indices
        dialect = self.csv_format.dialect
        if kept_indices:
            self._check_compatible(cells.csv_format)
        if not cells.is_typed:
            if cells.csv_format.dialect.delimiter == dialect.delimiter:
                return [
                    ranges
                    for first, last in self._kept_ranges
                    for ranges in cells.get_byte_ranges(first, last)
                ]
            fields = [ranges for j in kept_indices for ranges in cells.get_byte_ranges(j, j)]
            buffers = {id(ranges.data): ranges.data for ranges in fields}.values()
            if not any(ord(dialect.delimiter) in buffer for buffer in buffers):
                return fields
        return list(encode_csv_fields(cells.get_columns(kept_indices), dialect))

    def _check_compatible(self, other: CsvFormat) -> None:
        """Require the first input's names and decimal separator, since text is copied verbatim."""
        first = self.csv_format
        has_same_decimal = other.dialect.decimal == first.dialect.decimal
        has_same_names = get_casefolded_names(other.header) == get_casefolded_names(first.header)
        if not (has_same_decimal and has_same_names):
            raise DataError(
                "incompatible-inputs",
                t"{other.header.source} and {first.header.source} cannot share an output: "
                t"their decimal separators or columns differ.\n"
                t"Use {Option('only', True)} or {Option('output_dir')}.",
            )

    @cached_property
    def _kept_ranges(self) -> list[tuple[int, int]]:
        """The first and last index of each run of adjacent kept columns."""
        kept_indices = set(self.columns.kept_indices)
        first_indices = sorted(j for j in kept_indices if j - 1 not in kept_indices)
        last_indices = sorted(j for j in kept_indices if j + 1 not in kept_indices)
        return list(zip(first_indices, last_indices, strict=True))


def get_casefolded_names(header: Header) -> list[str]:
    """Return the names of `header` in a form for case-insensitive comparison."""
    return list(map(str.casefold, header.names))
