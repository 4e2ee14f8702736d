"""A Parquet file as a table. Opening it reads the footer, and its blocks are decoded on demand."""

import os
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any, Self, override

import pyarrow as pa

from fisher_cli.data.locations import LineOffset
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.arrow import ArrowTable, ArrowTabular, get_element_float_type
from fisher_cli.io.csv.transpose import check_transpose_size
from fisher_cli.io.dataframe import DataFrameTable, prepend_index_columns
from fisher_cli.io.formats.file_reading import check_not_pipe, check_unique_names
from fisher_cli.io.formats.parquet_blocks import ParquetBlock, RowGroupReader
from fisher_cli.io.formats.parquet_file import (
    describe_fields,
    find_dictionary_columns,
    find_interval_columns,
    measure_lists,
    open_file,
)
from fisher_cli.io.header import Header
from fisher_cli.io.list_columns import describe_elements
from fisher_cli.io.storage import streams
from fisher_cli.io.table import SAMPLE_ROWS, Block, Partition, Table, compute_block_row_count
from fisher_cli.messages.errors import DataError
from fisher_cli.names import normalize_text
from fisher_cli.options import ReadOptions
from fisher_cli.records import MutableRecord, replace
lazy from fisher_cli.io.formats.parquet_directory import open_directory


def open_table(path: str, options: ReadOptions) -> Table:
    """Open `path`, which is a Parquet file or a directory of partitions."""
    if os.path.isdir(streams.resolve_file_url(path)):
        return open_directory(path, options)
    check_not_pipe(path)
    if streams.infer_compression(path):
        raise DataError(
            "compressed-parquet",
            f"{streams.get_display_name(path)}: Parquet needs random access, so it cannot be "
            "compressed as a whole. Decompress it or, if only its pages are compressed, "
            "name it .parquet.",
        )
    with open_file(path) as (file, size):
        table = ParquetTable(path, options, file, size)
        if not (options.transpose and table.schema.pandas_metadata):
            return table
        # The index may hold the names. pandas stores it last, or only in its metadata.
        check_transpose_size(table.header.source, 2 * table.n_rows * len(table.header.names))
        frame = prepend_index_columns(file.read().to_pandas())
        return DataFrameTable.from_frame(frame, options, table.header.source)


class ParquetTable(ArrowTabular, Table):
    """One file. Its columns are the stored fields, the partition keys, then the list elements."""

    is_typed = True

    def __init__(
        self,
        path: str,
        options: ReadOptions,
        file: Any,
        size: int,
        *,
        partition_keys: Mapping[str, Any] | None = None,
        list_lengths: Mapping[int, int] | None = None,
    ) -> None:
        """Describe the open `ParquetFile` `file`, which has `size` bytes.

        Parameters
        ----------
        partition_keys : an Arrow scalar for each constant column that the file's path declares.
        list_lengths : the length of each list column by index, or None to measure it in `file`.
        """
        self.path = path
        self.options = options
        self.size = size
        self.metadata = file.metadata
        source = streams.get_display_name(path)

        schema = file.schema_arrow
        self.interval_columns = find_interval_columns(file, schema)
        for j in self.interval_columns:
            schema = schema.set(j, schema.field(j).with_type(pa.duration("ms")))
        self.field_names: list[str] = schema.names
        if not self.field_names:
            raise DataError("no-columns", f"There are no columns in {source}.")
        check_unique_names(self.field_names, source)

        keys = {
            name: key
            for name, key in (partition_keys or {}).items()
            if name not in self.field_names
        }
        self.partition_keys = dict(enumerate(keys.values(), len(self.field_names)))
        self.list_lengths = measure_lists(file) if list_lengths is None else list_lengths
        self._set_columns(schema, keys, source)
        self.number_format = NumberFormat.from_options(
            options, detected_decimal=None, is_comma_delimited=False
        )
        self.dictionary_columns = find_dictionary_columns(self.metadata, schema)

        self._row_groups = range(self.metadata.num_row_groups)
        row_counts = (self.metadata.row_group(group).num_rows for group in self._row_groups)
        self.row_group_offsets = list(accumulate(row_counts, initial=0))
        self.n_rows: int = self.row_group_offsets[-1]

    def _set_columns(self, stored_schema: Any, keys: Mapping[str, Any], source: str) -> None:
        """Set `schema` and `header` from `stored_schema`, the partition `keys` and the lists."""
        # pandas generates a field name for an unnamed index.
        names = [
            "" if name.startswith("__index_level_") else normalize_text(name)
            for name in self.field_names
        ]
        names += keys
        element_names, list_schema = describe_elements(names, self.list_lengths)
        names += element_names
        fields = [*stored_schema, *(pa.field(name, key.type) for name, key in keys.items())]
        declared_schema = describe_fields(fields, stored_schema.pandas_metadata or {}) | list_schema
        for j in self.list_lengths:
            dtype = get_element_float_type(fields[j].type)
            fields += [pa.field(names[k], dtype) for k in declared_schema[j].elements]
        self.set_schema(pa.schema(fields, stored_schema.metadata))
        trusted_columns = self.options.trusted_columns
        self.header = Header.from_names(source, names, trusted_columns, declared_schema)

    @property
    def sample_row_count(self) -> int:
        """The maximum number of rows in a sample."""
        return min(SAMPLE_ROWS, compute_block_row_count(len(self.schema)))

    @override
    def read_sample(self) -> ArrowTable:
        return self.read_first_rows(self.sample_row_count)

    def read_first_rows(self, row_count: int) -> ArrowTable:
        """Decode all columns of the first `row_count` rows, or of all rows if there are fewer."""
        if not self.n_rows:
            return self._create_empty_table()
        return next(self.iter_row_group_blocks(self._row_groups, row_count)).materialize()

    @override
    def iter_blocks(self, extra_columns: int = 0) -> Iterator[ParquetBlock]:
        block_row_count = compute_block_row_count(len(self.schema) + extra_columns)
        return self.iter_row_group_blocks(self._row_groups, block_row_count)

    def iter_row_group_blocks(
        self, row_groups: range, block_row_count: int
    ) -> Iterator[ParquetBlock]:
        """Yield `row_groups` in blocks of up to `block_row_count` rows, combining small groups."""
        first_group = row_groups.start
        for group in row_groups:
            row_count = self.row_group_offsets[group + 1] - self.row_group_offsets[first_group]
            if row_count >= block_row_count or group == row_groups[-1]:
                combined_groups = range(first_group, group + 1)
                yield from RowGroupReader(self, combined_groups, block_row_count).iter_blocks()
                first_group = group + 1

    @override
    def to_picklable(self, with_sample: bool) -> tuple[Table, int]:
        table = self.read_sample() if with_sample else self._create_empty_table()
        return table, len(table) * len(self.schema) * 8

    @override
    def to_partition(self, path: str, encoding: str | None, extra_columns: int) -> ParquetPartition:
        return ParquetPartition(
            path=path,
            options=self.options,
            row_groups=self._row_groups,
            block_row_count=compute_block_row_count(len(self.schema) + extra_columns),
            size=self.size,
        )

    def _create_empty_table(self) -> ArrowTable:
        return ArrowTable(self, range(0), [pa.nulls(0, dtype) for dtype in self.schema.types])


class ParquetPartition(Partition, MutableRecord):
    """Consecutive `row_groups` of the file at `path`."""

    path: str
    options: ReadOptions
    row_groups: range
    block_row_count: int
    size: int = 0

    @override
    def split(self, n_bytes: int) -> list[Self]:
        partition_count = max(round(self.size / n_bytes), 1)
        group_count = max(len(self.row_groups) // partition_count, 1)
        return [
            replace(self, row_groups=self.row_groups[start : start + group_count])
            for start in range(0, max(len(self.row_groups), 1), group_count)
        ]

    @override
    def iter_blocks(self, offset: LineOffset) -> Iterator[Block]:
        with open_file(self.path) as (file, size):
            table = ParquetTable(self.path, self.options, file, size)
        return table.iter_row_group_blocks(self.row_groups, self.block_row_count)
