"""Writing rows as Parquet, a row group at a time."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NoReturn

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from fisher_cli.io.arrow import ArrowColumn
from fisher_cli.io.column import Column
from fisher_cli.io.header import Header
from fisher_cli.io.storage.outputs import Output
from fisher_cli.io.writers import ChunkWriter, OutputFile
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import quote_text
from fisher_cli.messages.text import Option

_ROW_GROUP_BYTES = 2**25

type EncodedChunk = tuple[str, Any]  # the input's name, and a record batch


def check_size(row_count: int, column_count: int) -> None:
    """Accept any shape, since Parquet has no limit."""


def encode_chunk(names: Sequence[str], columns: Sequence[Column], source: str) -> EncodedChunk:
    """Return `columns` as a record batch. A column from Parquet keeps its stored field name."""
    if len(set(names)) < len(names):  # few programs can read duplicate names
        names = Header.from_names(source, names, trust=["*"]).names
    field_names = [
        column.field.name if isinstance(column, ArrowColumn) else name
        for column, name in zip(columns, names, strict=True)
    ]
    metadata = _build_pandas_metadata(columns[0])
    arrays = [column.to_arrow() for column in columns]
    return source, pa.record_batch(arrays, field_names, metadata=metadata)


def _build_pandas_metadata(column: Column) -> dict[str, bytes] | None:
    """Return the input's pandas metadata for the header chunk, whose schema the file gets."""
    if not isinstance(column, ArrowColumn) or len(column.array):
        return None
    metadata = column.schema.pandas_metadata
    if not metadata:
        return None
    # If the input's column names were numbers, pandas would parse the new names as numbers too.
    return {"pandas": msgspec.json.encode(metadata | {"column_indexes": []})}


@contextmanager
def open_writer(output: Output) -> Iterator[ChunkWriter]:
    """Yield a function that appends a chunk to `output`. Write the footer only on success."""
    # `file` is closed first, or Arrow would write a valid footer after a failure.
    with ThreadPoolExecutor(1) as pool, OutputFile(output) as file:
        writer = _RowGroupWriter(file, pool)
        yield writer.add_chunk
        writer.finalize()


class _RowGroupWriter:
    """A buffer of batches. Each row group is encoded on `pool` while the next is being scored."""

    def __init__(self, file: OutputFile, pool: ThreadPoolExecutor) -> None:
        self._pool = pool
        self._pending_write: Future[None] | None = None
        self._file = pa.output_stream(file, compression=None, buffer_size=2**20)
        self._first_source = ""
        self._writer: Any = None
        self._buffered_batches: list[Any] = []
        self._buffered_bytes = 0

    def add_chunk(self, chunk: EncodedChunk) -> None:
        """Buffer `chunk`, and flush a full row group. The first chunk determines the schema."""
        source, batch = chunk
        if self._writer is None:
            # Floats seldom repeat, and trying to dictionary-encode them doubles the time.
            dictionary_columns = [
                field.name for field in batch.schema if not pa.types.is_floating(field.type)
            ]
            self._first_source = source
            self._writer = pq.ParquetWriter(
                self._file,
                batch.schema,
                use_dictionary=dictionary_columns,
                write_page_checksum=True,
            )
        elif not batch.schema.equals(self._writer.schema):
            batch = self._coerce_batch(source, batch)
        self._buffered_batches.append(batch)
        self._buffered_bytes += batch.get_total_buffer_size()
        if self._buffered_bytes >= _ROW_GROUP_BYTES:
            self._flush()

    def finalize(self) -> None:
        """Write the last row group and the footer."""
        if self._writer is not None:
            self._flush()
            self._wait_for_write()
            self._writer.close()
            self._file.flush()

    def _flush(self) -> None:
        if any(map(len, self._buffered_batches)):
            self._wait_for_write()
            table = pa.Table.from_batches(self._buffered_batches)
            self._pending_write = self._pool.submit(self._writer.write_table, table)
        self._buffered_batches = []
        self._buffered_bytes = 0

    def _wait_for_write(self) -> None:
        if self._pending_write is not None:
            self._pending_write.result()

    def _coerce_batch(self, source: str, batch: Any) -> Any:
        """Return `batch` with the file's schema. A column of only nulls may have any type."""
        schema = self._writer.schema
        pairs = zip(batch.columns, schema.types, strict=True)
        arrays = [
            pa.nulls(len(array), dtype) if array.null_count == len(array) else array
            for array, dtype in pairs
        ]
        if [array.type for array in arrays] != schema.types:
            self._raise_schema_mismatch(source, pa.record_batch(arrays, batch.schema.names).schema)
        return pa.record_batch(arrays, schema=schema)

    def _raise_schema_mismatch(self, source: str, schema: Any) -> NoReturn:
        actual, expected = next(
            (actual, expected)
            for actual, expected in zip(schema, self._writer.schema, strict=True)
            if actual.type != expected.type
        )
        raise DataError(
            "column-type-mismatch",
            t"{source} and {self._first_source} cannot share a Parquet file: column "
            t"{quote_text(actual.name)} is {actual.type} in one and {expected.type} in the other.\n"
            t"Use {Option('keep')} or {Option('output_dir')}.",
        )
