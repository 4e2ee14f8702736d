"""The `Table` of a CSV input, which yields blocks of complete records."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Self, override

from fisher_cli.io.csv.format import Chunk
from fisher_cli.io.csv.grid import GridCells
from fisher_cli.io.csv.lines import CsvBlock, split_into_blocks
from fisher_cli.io.csv.partition import CsvPartition, is_seekable
from fisher_cli.io.csv.preview import PREVIEW_BYTES, Preview
from fisher_cli.io.csv.records import count_lines
from fisher_cli.io.storage.streams import Stream
from fisher_cli.io.table import SAMPLE_ROWS, Cells, Table
from fisher_cli.records import replace

# Python parses this many fields in less time than importing pandas takes.
_MIN_PANDAS_CELLS = 100_000


class CsvTable(Table):
    """The rows of `preview`, followed by those of `stream`.

    Attributes
    ----------
    stream : the rest of the input, or None if this table reads only the preview.
    eager : whether to yield rows as they arrive from a slow pipe.
    is_only_input : whether the job has no other input, so that a small one can avoid pandas.
    """

    def __init__(
        self,
        preview: Preview,
        stream: Stream | None,
        eager: bool = False,
        is_only_input: bool = True,
    ) -> None:
        self.preview = preview
        self.csv_format = preview.csv_format
        self.header = preview.csv_format.header
        self.number_format = preview.csv_format.number_format
        self.stream = stream
        self.eager = eager
        self.is_only_input = is_only_input

    @classmethod
    def from_previews(cls, previews: Sequence[Preview], is_only_input: bool) -> Self:
        """Concatenate small files with the same header, since a block for each would be slow."""
        first, *others = previews
        line_counts = (count_lines(preview.row_data) for preview in previews)
        _, *start_lines = accumulate(line_counts, initial=first.csv_format.first_line)
        sources = (preview.csv_format.header.source for preview in others)
        appended_files = tuple(zip(start_lines, sources, strict=False))
        combined = replace(
            first,
            csv_format=replace(first.csv_format, appended_files=appended_files),
            row_data=b"".join(preview.row_data for preview in previews),
        )
        return cls(combined, stream=None, is_only_input=is_only_input)

    @property
    def is_fully_buffered(self) -> bool:
        """Whether the preview contains the entire file, and ends with a complete record."""
        if self.stream is not None and not self.stream.is_exhausted:
            return False
        row_data = self.preview.row_data
        return self.csv_format.dialect.find_last_record_end(row_data) == len(row_data)

    @override
    def read_sample(self) -> Cells:
        row_data = self.preview.row_data
        csv_format = self.preview.csv_format
        for size in (PREVIEW_BYTES, len(row_data)):
            records = csv_format.dialect.split_records(row_data[:size])
            record_indices = records.find_nonempty_records()[:SAMPLE_ROWS]
            if len(record_indices) == SAMPLE_ROWS or size >= len(row_data):
                break
        end = records.get_offset(record_indices[-1] + 1) if len(record_indices) else 0
        if not end and self.stream and self.stream.is_exhausted:
            end = len(row_data)  # so that `GridCells` reports why there is no complete record
        data = row_data[:end]
        chunk = Chunk(
            csv_format,
            data,
            first_line=csv_format.first_line,
            line_count=count_lines(data),
            is_small=True,
        )
        chunk.check_encoding()
        return GridCells(chunk)

    @override
    def iter_blocks(self, extra_columns: int = 0) -> Iterator[CsvBlock]:
        buffers = self._iter_byte_chunks(self.preview.compute_block_bytes(extra_columns))
        is_small = (
            self.is_only_input
            and self.is_fully_buffered
            and count_lines(self.preview.row_data) * len(self.header.names) < _MIN_PANDAS_CELLS
        )
        try:
            yield from split_into_blocks(
                self.csv_format, buffers, self.csv_format.first_line, is_small=is_small
            )
        finally:
            if self.stream is not None:
                self.stream.close()

    @override
    def to_picklable(self, with_sample: bool) -> tuple[Table, int]:
        preview = self.preview if with_sample else replace(self.preview, row_data=b"")
        return CsvTable(preview, stream=None), len(preview.row_data)

    @override
    def to_partition(
        self, path: str, encoding: str | None, extra_columns: int
    ) -> CsvPartition | None:
        stream = self.stream
        if stream is not None:
            stream.close()
        if not self.preview.is_verbatim:
            return None
        size_at_open = 0 if stream is None else stream.size
        is_splittable = stream is not None and stream.is_utf8 and is_seekable(path, size_at_open)
        return CsvPartition(
            path=path,
            csv_format=self.csv_format,
            encoding=encoding,
            data_offset=len(self.preview.preamble),
            block_bytes=self.preview.compute_block_bytes(extra_columns),
            size_at_open=size_at_open,
            size=size_at_open if is_splittable else 0,
        )

    @override
    def emit_format_warnings(self) -> None:
        self.preview.emit_format_warnings()

    def _iter_byte_chunks(self, size: int) -> Iterator[bytes]:
        """Yield the preview's rows in equal chunks of about `size` bytes, then the stream's."""
        row_data = self.preview.row_data
        chunk_count = max(round(len(row_data) / size), 1)
        step = len(row_data) // chunk_count + 1
        for start in range(0, len(row_data), step):
            yield row_data[start : start + step]
        while self.stream is not None and not self.stream.is_exhausted:
            yield self.stream.read(size, self.eager)
