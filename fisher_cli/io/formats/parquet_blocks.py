"""Blocks of a Parquet file, decoded on the worker threads and only in the requested columns."""

from collections.abc import Iterator, Sequence
from copy import copy
from threading import Lock
from typing import Any, override
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa

from fisher_cli.io.arrow import ArrowCells, get_list_lengths, split_lists
from fisher_cli.io.formats.parquet_file import open_file
from fisher_cli.io.list_columns import check_lengths
from fisher_cli.records import MutableRecord, field
from fisher_cli.stats.arrays import Indices, Matrix
lazy from fisher_cli.io.formats.parquet import ParquetTable

# The columns are divided among this many decoders, so that as many threads can decode at once.
_DECODER_COUNT = 4

type _DecodedBatch = tuple[range, dict[int, Any]]  # the rows, and an array for each column index


class RowGroupReader:
    """Row groups that are read together. Their blocks may request any columns, in any order.

    Pages can be decoded only in order. So the thread that needs a block's columns also decodes
    those of any earlier block that is still referenced, and stores them in that block.
    """

    def __init__(self, table: ParquetTable, row_groups: range, block_row_count: int) -> None:
        self.table = table
        self._row_groups = row_groups
        offsets = table.row_group_offsets
        rows = range(offsets[row_groups.start], offsets[row_groups.stop])
        self._row_ranges = [
            rows[start : start + block_row_count] for start in range(0, len(rows), block_row_count)
        ]
        self._live_blocks = WeakValueDictionary[range, ParquetBlock]()
        self._decoder_by_column: dict[int, _Decoder] = {}
        self._lock = Lock()

    def iter_blocks(self) -> Iterator[ParquetBlock]:
        """Yield the blocks in order, without decoding them."""
        for rows in self._row_ranges:
            block = ParquetBlock(self, rows)
            self._live_blocks[rows] = block
            yield block

    def decode_columns(self, block: ParquetBlock, columns: list[int]) -> None:
        """Decode the stored `columns` into `block.decoded_arrays`. This is thread-safe."""
        self._create_decoders(columns)
        # A decoder's columns arrive together, so one of them represents all.
        column_by_decoder = {self._decoder_by_column[j]: j for j in columns}
        while pending_decoders := [
            decoder for decoder, j in column_by_decoder.items() if j not in block.decoded_arrays
        ]:
            # A large page holds its decoder's lock for long, so prefer an unlocked decoder.
            decoder = min(pending_decoders, key=lambda decoder: decoder.lock.locked())
            with decoder.lock:
                if column_by_decoder[decoder] in block.decoded_arrays:
                    continue  # another thread decoded it while this one waited
                rows, arrays = decoder.decode_next_batch()
                if (target_block := self._live_blocks.get(rows)) is not None:
                    target_block.decoded_arrays.update(arrays)

    def _create_decoders(self, columns: list[int]) -> None:
        with self._lock:
            new_columns = [j for j in columns if j not in self._decoder_by_column]
            for start in range(min(_DECODER_COUNT, len(new_columns))):
                subset = new_columns[start::_DECODER_COUNT]
                decoder = _Decoder(
                    _iter_decoded_batches(self.table, self._row_groups, self._row_ranges, subset)
                )
                self._decoder_by_column |= dict.fromkeys(subset, decoder)


class _Decoder(MutableRecord):
    """The `batches` of some columns, for the thread that holds `lock`."""

    batches: Iterator[_DecodedBatch]
    lock: Lock = field(default_factory=Lock)
    error: Exception | None = None

    def decode_next_batch(self) -> _DecodedBatch:
        """Return the next batch. After a failure, raise that first `error` in every thread."""
        try:
            return next(self.batches)
        except Exception as error:
            self.error = self.error or error
            raise self.error from None


def _iter_decoded_batches(
    table: ParquetTable, row_groups: range, row_ranges: list[range], columns: list[int]
) -> Iterator[_DecodedBatch]:
    """Yield the arrays of `columns` for each of `row_ranges`, which cover `row_groups`."""
    names = [table.field_names[j] for j in columns]
    with open_file(
        table.path, table.size, metadata=table.metadata, read_dictionary=table.dictionary_columns
    ) as (file, _):
        batches = file.iter_batches(len(row_ranges[0]), row_groups, names, use_threads=False)
        for rows in row_ranges:
            batch = _read_batch(batches, len(rows)).select(names)
            batch.validate(full=True)
            arrays = dict(zip(columns, batch.columns, strict=True))
            for j in arrays.keys() & table.interval_columns:
                arrays[j] = _convert_intervals(arrays[j])
            yield rows, arrays


def _convert_intervals(array: Any) -> Any:
    """Return the months, days and milliseconds in `array` as durations. A month is 30 days."""
    is_null = array.is_null().to_numpy(zero_copy_only=False)
    parts = np.frombuffer(array.buffers()[1], "<u4", 3 * len(array), 12 * array.offset)
    milliseconds = parts.reshape(-1, 3) @ np.array([30 * 86_400_000, 86_400_000, 1])
    return pa.array(milliseconds, pa.duration("ms"), mask=is_null)


def _read_batch(batches: Iterator[Any], row_count: int) -> Any:
    """Return the next `row_count` rows. Arrow ends a batch early where a dictionary changes."""
    parts = []
    for batch in batches:
        parts.append(batch)
        if sum(map(len, parts)) == row_count:
            return batch if len(parts) == 1 else pa.concat_batches(parts)
    raise EOFError("it has fewer rows than its footer says")


class ParquetBlock(ArrowCells):
    """A range of rows, whose columns are decoded on first access."""

    def __init__(self, reader: RowGroupReader, rows: range) -> None:
        table = reader.table
        super().__init__(table, rows)
        self.size = table.size * len(rows) // table.n_rows
        self.decoded_arrays: dict[int, Any] = {}
        self._reader = reader

    @override
    def get_arrays(self, columns: Sequence[int]) -> list[Any]:
        if pending_columns := [j for j in columns if j not in self.decoded_arrays]:
            table = self._reader.table
            stored_columns = [j for j in pending_columns if j < len(table.field_names)]
            self._reader.decode_columns(self, stored_columns)
            for j in table.partition_keys.keys() & pending_columns:
                self.decoded_arrays[j] = pa.repeat(table.partition_keys[j], len(self))
            for j in table.list_lengths:
                if any(k in self.header.schema[j].elements for k in pending_columns):
                    self._split_lists(j)
        return [self.decoded_arrays[j] for j in columns]

    def _split_lists(self, column: int) -> None:
        (array,) = self.get_arrays([column])
        elements = self.header.schema[column].elements
        self.decoded_arrays.update(zip(elements, split_lists(array, len(elements)), strict=True))

    @override
    def _read_numbers(self, columns: Indices) -> Matrix:
        for j, length in self._reader.table.list_lengths.items():
            if np.isin(columns, self.header.schema[j].elements).any():
                lengths = get_list_lengths(self.get_arrays([j])[0])
                check_lengths(lengths, length, self.header.names[j], self.create_error)
        return super()._read_numbers(columns)

    @override
    def __reduce__(self) -> str | tuple[Any, ...]:
        """Pickle the block as an `ArrowTable`, with all its columns decoded."""
        return copy, (self.materialize(),)
