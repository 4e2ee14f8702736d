"""Partitions of a CSV file, which different machines can read independently."""

from collections.abc import Iterator
from typing import BinaryIO, Self, override

from fisher_cli import limits
from fisher_cli.data.locations import LineOffset
from fisher_cli.io.csv.format import CsvFormat
from fisher_cli.io.csv.lines import CsvBlock, split_into_blocks
from fisher_cli.io.csv.preview import PREVIEW_BYTES
from fisher_cli.io.storage.streams import (
    Stream,
    get_checked_size,
    infer_compression,
    is_url,
    open_raw,
    translate_os_errors,
)
from fisher_cli.io.table import Partition
from fisher_cli.messages.errors import DataError
from fisher_cli.records import MutableRecord, replace

_UTF8_BOM_BYTES = 3


class CsvPartition(Partition, MutableRecord):
    """The records that end between the offsets `start` and `stop`, or all of an unseekable file."""

    path: str
    csv_format: CsvFormat
    encoding: str | None
    data_offset: int  # of the first row, in UTF-8 bytes
    block_bytes: int
    size_at_open: int  # the file's size when it was first opened
    size: int = 0
    start: int = 0
    stop: int | None = None  # None for the end of the file

    def __post_init__(self) -> None:
        self.first_line = self.csv_format.first_line

    @override
    def split(self, n_bytes: int) -> list[Self]:
        offsets = range(n_bytes, self.size - n_bytes // 2, n_bytes)
        bounds = zip([0, *offsets], [*offsets, None], strict=True)
        return [replace(self, start=start, stop=stop) for start, stop in bounds]

    @override
    def merge_with_next(self, later: Self) -> Self:
        return replace(self, stop=later.stop)

    @override
    def iter_blocks(self, offset: LineOffset) -> Iterator[CsvBlock]:
        is_entire_file = self.start == 0 and self.stop is None
        buffers = self._iter_file_chunks() if is_entire_file else self._iter_range_chunks()
        csv_format = replace(self.csv_format, line_offset=offset)
        return split_into_blocks(csv_format, buffers, first_line=0)

    def _iter_file_chunks(self) -> Iterator[bytes]:
        stream = Stream(self.path, self.encoding, self.size_at_open)
        bytes_to_skip = self.data_offset
        while not stream.is_exhausted:
            chunk = stream.read(self.block_bytes)
            yield chunk[bytes_to_skip:]
            bytes_to_skip = max(bytes_to_skip - len(chunk), 0)

    def _iter_range_chunks(self) -> Iterator[bytes]:
        source = self.csv_format.header.source
        with (
            translate_os_errors(f"Cannot read {source}"),
            open_raw(self.path, random_access=True) as file,
        ):
            size = get_checked_size(file, self.size_at_open, source)
            start = self._find_record_boundary(file, self.start)
            stop = size if self.stop is None else self._find_record_boundary(file, self.stop)
            size = get_checked_size(file, size, source)
            file.seek(start)
            for offset in range(start, stop, self.block_bytes):
                chunk = file.read(min(self.block_bytes, stop - offset))
                size = get_checked_size(file, size, source)
                yield chunk

    def _find_record_boundary(self, file: BinaryIO, offset: int) -> int:
        """Return the end of the last record before `offset`, judged from the bytes just before it.

        Both adjacent partitions find the same boundary. If it is inside a quoted field, the earlier
        partition raises `UnclosedQuoteError`, and the caller then merges the two.
        """
        first_row_offset = self.data_offset + (_UTF8_BOM_BYTES if self.csv_format.has_bom else 0)
        for window_size in (PREVIEW_BYTES, limits.MAX_RECORD_BYTES):
            start = file.seek(max(offset - window_size, first_row_offset))
            window = file.read(max(offset - start, 0))
            if end := self.csv_format.dialect.find_last_record_end(window):
                break
        return start + end


def is_seekable(path: str, size: int) -> bool:
    """Return whether the file at `path`, of `size` bytes, supports random access."""
    if not size or infer_compression(path) or (is_url(path) and "::" in path):
        return False
    try:
        with open_raw(path, random_access=True) as file:
            file.seek(size - 1)
            return bool(file.read(1))
    except DataError, OSError:  # for example, from a server without range requests
        return False
