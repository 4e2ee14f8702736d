"""Choosing the appender for an output's format, and those for typed formats and DataFrames."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, override

import numpy as np

from fisher_cli.data.batch import Categorical
from fisher_cli.io.append import (
    Appender,
    CsvAppender,
    NewColumns,
    OutputColumns,
    get_casefolded_names,
)
from fisher_cli.io.column import Column, NumberColumn, TextColumn
from fisher_cli.io.header import Header
from fisher_cli.io.table import Cells, Table
from fisher_cli.io.writers import TYPED_FORMATS, EncodedChunk, load_typed_format
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.text import Option
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.options import WriteOptions
from fisher_cli.records import Record
from fisher_cli.schema.numbers import read_numbers
from fisher_cli.stats.arrays import Mask

DATAFRAME_FORMAT = "frame"  # the output format whose chunks become a DataFrame


def create_appender(
    table: Table,
    new_names: Sequence[str],
    options: WriteOptions,
    *,
    output_format: str,
    encoder: FeatureEncoder,
    label: str,
) -> Appender:
    """Return an appender of the columns `new_names`, for inputs with the columns of `table`.

    In a typed format, the columns of `encoder` and `label` get the types that the model gives them.
    """
    header = table.header
    columns = OutputColumns.from_header(header, new_names, options)
    if output_format not in (*TYPED_FORMATS, DATAFRAME_FORMAT):
        return CsvAppender.from_table(table, columns, use_tabs=output_format == "tsv")
    appender_class = DataFrameAppender if output_format == DATAFRAME_FORMAT else TypedAppender
    if output_format != DATAFRAME_FORMAT:
        load_typed_format(output_format).check_size(table.n_rows or 0, len(columns.names))
    text_names = (label, *(column.name for column in encoder.text_columns))
    return appender_class(
        output_format=output_format,
        columns=columns,
        numeric_indices={j for name in encoder.numeric_names for j in header.find_matches(name)},
        text_indices={index for name in text_names for index in header.find_matches(name)},
        empty_table=table.to_picklable(with_sample=False)[0],
        has_predicted_class=new_names[0] == "predicted",
        has_counts="features_used" in new_names,
        reason_count=sum(name.startswith("reason_") for name in new_names),
    )


class TypedAppender(Appender, Record):
    """Columns keep their types. Those that have none get the type that the model gives them.

    Any other column of CSV stays text, since its next block could hold anything.
    """

    output_format: str
    columns: OutputColumns
    numeric_indices: Collection[int]
    text_indices: Collection[int]  # the label and the text features
    empty_table: Table  # the first input's columns
    has_predicted_class: bool  # whether the first new column is a class
    has_counts: bool  # whether a column of integers follows the numbers
    reason_count: int  # the new text columns, which come last

    @override
    def encode_header(self) -> EncodedChunk:
        empty_text = Categorical(np.empty(0, np.intp), ())
        numeric_count = len(self.columns.new_names) - self.has_predicted_class - self.reason_count
        new_columns = NewColumns(
            np.empty(0, bool),
            empty_text if self.has_predicted_class else None,
            np.empty((0, numeric_count - self.has_counts)),
            [empty_text] * self.reason_count,
            np.empty(0, np.intp) if self.has_counts else None,
        )
        return self.encode_rows(self.empty_table.read_sample(), new_columns)

    @override
    def encode_rows(self, cells: Cells, new_columns: NewColumns) -> EncodedChunk:
        columns = [*self._read_kept_columns(cells), *new_columns.iter_columns(self.columns.digits)]
        typed_format = load_typed_format(self.output_format)
        return typed_format.encode_chunk(self.columns.names, columns, cells.header.source)

    def _read_kept_columns(self, cells: Cells) -> list[Column]:
        self._check_column_order(cells.header)
        kept_indices = self.columns.kept_indices
        indices_to_parse = []
        if not cells.is_typed:
            indices_to_parse = [
                index
                for index in kept_indices
                if index in self.numeric_indices and index not in cells.header.schema
            ]
        other_indices = sorted(set(kept_indices).difference(indices_to_parse))
        columns = dict(zip(other_indices, cells.get_columns(other_indices), strict=True))
        is_workbook = self.output_format == "xlsx"
        for index in other_indices:
            column = columns[index]
            if column.kind != "untyped":
                continue
            if is_workbook and column.text_values is not None:
                continue  # each cell keeps its own type
            if index in self.numeric_indices:
                indices_to_parse.append(index)
            elif index in self.text_indices and is_workbook:
                columns[index] = TextColumn(column.to_categorical(), is_text=True)
        if indices_to_parse:
            values, _ = read_numbers(cells, np.array(indices_to_parse))
            columns |= zip(indices_to_parse, map(NumberColumn, values.T), strict=True)
        return [columns[index] for index in kept_indices]

    def _check_column_order(self, header: Header) -> None:
        first_header = self.columns.header
        if not self.columns.kept_indices:
            return
        if get_casefolded_names(header) != get_casefolded_names(first_header):
            raise DataError(
                "column-order-mismatch",
                t"{header.source} and {first_header.source} cannot share an output: their columns "
                t"are in different orders.\nUse {Option('only', True)} or {Option('output_dir')}.",
            )


class DataFrameChunk(NamedTuple):
    """One block of the rows that `create_dataframe` joins."""

    columns: OutputColumns
    kept_arrays: list[Any]  # pandas arrays
    new_columns: NewColumns
    first_column: Column | None  # the input's first column, if it may have been transposed
    is_read: Mask  # which of the input's rows these are


class DataFrameAppender(TypedAppender):
    """Keeps the columns as pandas arrays."""

    @override
    def encode_rows(self, cells: Cells, new_columns: NewColumns) -> DataFrameChunk:
        return DataFrameChunk(
            columns=self.columns,
            kept_arrays=[column.to_pandas() for column in self._read_kept_columns(cells)],
            new_columns=new_columns,
            first_column=cells.get_columns([0])[0] if cells.header.column_locations else None,
            is_read=np.ones(len(cells), bool) if cells.row_mask is None else cells.row_mask,
        )
