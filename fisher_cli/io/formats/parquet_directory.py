"""A directory of Parquet files as one table. Each `key=value` in a file's path adds a column."""

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched
from pathlib import PurePath
from typing import Any, NamedTuple, Self, override
from urllib.parse import unquote

import pyarrow as pa

from fisher_cli.data.locations import LineOffset
from fisher_cli.io.arrow import ArrowTable
from fisher_cli.io.format_registry import PARQUET_PARTITION_SUFFIXES
from fisher_cli.io.formats.parquet import ParquetTable
from fisher_cli.io.formats.parquet_file import open_file
from fisher_cli.io.header import Header
from fisher_cli.io.storage.streams import (
    get_display_name,
    get_format_suffix,
    list_partition_files,
    resolve_file_url,
)
from fisher_cli.io.table import Block, Partition, Table
from fisher_cli.messages.errors import DataError
from fisher_cli.options import ReadOptions
from fisher_cli.records import MutableRecord, replace

_MAX_SAMPLED_FILES = 50
_NULL_KEYS = ("__HIVE_DEFAULT_PARTITION__", "NULL")  # as Hive and DuckDB write them
_KEY_TYPES = {
    pa.int64(): re.compile(r"0|-?[1-9][0-9]{0,17}"),
    pa.float64(): re.compile(r"-?(?:0|[1-9][0-9]{0,8})\.(?:0|[0-9]{0,5}[1-9])"),
    pa.bool_(): re.compile("true|false"),
    pa.date32(): re.compile(r"[12][0-9]{3}-[01][0-9]-[0-3][0-9]"),
}


class _File(NamedTuple):
    """One file of a directory, and the Arrow scalar of each partition key in its path."""

    path: str
    partition_keys: Mapping[str, Any]

    def open_table(
        self, options: ReadOptions, list_lengths: Mapping[int, int] | None
    ) -> ParquetTable:
        """Read the footer. If `list_lengths` is None, also measure the list columns."""
        with open_file(self.path) as (file, size):
            return ParquetTable(
                path=self.path,
                options=options,
                file=file,
                size=size,
                partition_keys=self.partition_keys,
                list_lengths=list_lengths,
            )


def open_directory(path: str, options: ReadOptions) -> Table:
    """Open all files under the directory `path` as one table. They must all be Parquet."""
    paths = list_partition_files(path)
    source = get_display_name(path)
    other_paths = [
        file for file in paths if get_format_suffix(file) not in PARQUET_PARTITION_SUFFIXES
    ]
    if other_paths or not paths:
        content = get_display_name(other_paths[0]) if other_paths else "no files"
        raise DataError(
            "invalid-directory",
            f"{source} is a directory, which is read only as partitioned Parquet, and it has "
            f"{content}. Name the files to read.",
        )
    files = list(map(_File, paths, _parse_keys(resolve_file_url(path), paths), strict=True))
    tables = _open_sampled_files(files[:: math.ceil(len(files) / _MAX_SAMPLED_FILES)], options)
    # The first table determines the types, so it should have rows, and no column of only nulls.
    tables.sort(key=lambda table: (not table.n_rows, table.schema.types.count(pa.null())))
    return DirectoryTable(source, files, tables)


def _open_sampled_files(files: Sequence[_File], options: ReadOptions) -> list[ParquetTable]:
    """Open `files` with common list lengths, each from the first file that determines it."""
    tables = [file.open_table(options, list_lengths=None) for file in files]
    list_lengths: dict[int, int] = {}
    for table in reversed(tables):  # a list column may be all null in some files
        list_lengths |= table.list_lengths
    list_lengths = dict(sorted(list_lengths.items()))
    return [
        table if table.list_lengths == list_lengths else file.open_table(options, list_lengths)
        for file, table in zip(files, tables, strict=True)
    ]


def _parse_keys(directory: str, paths: Sequence[str]) -> list[dict[str, Any]]:
    """Return the partition keys of each of `paths`. A key has one type in all of them."""
    raw_keys = [_split_keys(PurePath(path).parent.relative_to(directory)) for path in paths]
    keys: list[dict[str, Any]] = [{} for _ in paths]
    for name in dict.fromkeys(name for file_keys in raw_keys for name in file_keys):
        scalars = _convert_key_values([file_keys.get(name) for file_keys in raw_keys])
        for file_keys, scalar in zip(keys, scalars, strict=True):
            file_keys[name] = scalar
    return keys


def _split_keys(relative_directory: PurePath) -> dict[str, str]:
    segments = (part.partition("=") for part in relative_directory.parts)
    return {unquote(name): unquote(value) for name, separator, value in segments if separator}


def _convert_key_values(texts: Sequence[str | None]) -> Any:
    """Return `texts` as an Arrow array of the first of `_KEY_TYPES` that fits, or of strings."""
    values = [text if text and text not in _NULL_KEYS else None for text in texts]
    non_null_values = list(filter(None, values))
    strings = pa.array(values, pa.string())
    for dtype, pattern in _KEY_TYPES.items():
        if all(map(pattern.fullmatch, non_null_values)):
            return strings.cast(dtype)
    return strings


class DirectoryTable(Table):
    """The files of a directory, in order. A sample of them determines the schema."""

    is_typed = True

    def __init__(
        self, source: str, files: Sequence[_File], sampled_tables: list[ParquetTable]
    ) -> None:
        self._files = files
        self._sampled_tables = sampled_tables
        self._first_table = sampled_tables[0]
        self.header = replace(self._first_table.header, source=source)
        self.number_format = self._first_table.number_format

    @override
    def read_sample(self) -> ArrowTable:
        """Return the first rows of several files, since one partition may be small or uniform."""
        first = self._first_table
        tables = [table for table in self._sampled_tables if table.schema.equals(first.schema)]
        rows_per_file = math.ceil(first.sample_row_count / len(tables))
        parts = [table.read_first_rows(rows_per_file) for table in tables]
        columns = zip(*(part.get_columns(range(len(first.schema))) for part in parts), strict=True)
        arrays = [pa.concat_arrays([chunk.to_arrow() for chunk in column]) for column in columns]
        return ArrowTable(first, range(sum(map(len, parts))), arrays)

    @override
    def iter_blocks(self, extra_columns: int = 0) -> Iterator[Block]:
        return self._create_partition(extra_columns).iter_blocks(LineOffset())

    @override
    def to_picklable(self, with_sample: bool) -> tuple[Table, int]:
        return (self.read_sample() if with_sample else self._first_table).to_picklable(with_sample)

    @override
    def to_partition(self, path: str, encoding: str | None, extra_columns: int) -> Partition:
        size = sum(os.path.getsize(file.path) for file in self._files)
        return replace(self._create_partition(extra_columns), size=size)

    def _create_partition(self, extra_columns: int) -> _FilesPartition:
        return _FilesPartition(
            files=self._files,
            options=self._first_table.options,
            header=self._first_table.header,
            list_lengths=self._first_table.list_lengths,
            extra_columns=extra_columns,
        )


class _FilesPartition(Partition, MutableRecord):
    """Consecutive `files` of a directory, which must all have the columns of `header`."""

    files: Sequence[_File]
    options: ReadOptions
    header: Header  # of the first file
    list_lengths: Mapping[int, int]
    extra_columns: int
    size: int = 0

    @override
    def split(self, n_bytes: int) -> list[Self]:
        file_count = max(len(self.files) * n_bytes // max(self.size, 1), 1)
        return [
            replace(self, files=files) for files in batched(self.files, file_count, strict=False)
        ]

    @override
    def iter_blocks(self, offset: LineOffset) -> Iterator[Block]:
        for file in self.files:
            table = file.open_table(self.options, self.list_lengths)
            if table.header.names != self.header.names:
                table.header.check_same_columns(self.header)
                raise DataError(
                    "column-order-mismatch",
                    f"{table.header.source} has its columns in a different order from "
                    f"{self.header.source}. Name the files instead of their directory.",
                )
            yield from table.iter_blocks(self.extra_columns)
