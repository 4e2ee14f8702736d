"""`--transpose`: converting a table whose samples are columns to CSV with a record for each."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from fisher_cli import limits
from fisher_cli.data.locations import LineNumbering
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.csv.candidates import DelimiterCandidate
from fisher_cli.io.csv.format import Chunk, CsvFormat, Dialect
from fisher_cli.io.csv.grid import GridCells
from fisher_cli.io.csv.in_memory import MemoryStream, build_generated_csv_options
from fisher_cli.io.csv.lines import split_into_blocks
from fisher_cli.io.csv.preview import detect_layout, ensure_final_newline, warn_skipped_titles
from fisher_cli.io.csv.records import count_lines
from fisher_cli.io.csv.sniff import skip_leading_lines
from fisher_cli.io.csv.write import ByteRanges, join_rows
from fisher_cli.io.header import UNNAMED_PATTERN, Header, format_location_in_file
from fisher_cli.io.signatures import check_file_type
from fisher_cli.io.storage.streams import (
    Stream,
    concatenate_chunks,
    get_file_size,
    infer_compression,
)
from fisher_cli.io.table import Table
from fisher_cli.messages.errors import DataError, LimitError
from fisher_cli.messages.text import Option
from fisher_cli.options import ReadOptions
from fisher_cli.records import replace
from fisher_cli.stats.arrays import Indices

# The delimiter and the first row are detected in this many bytes.
_HEAD_BYTES = 2**23
# Rows are transposed in bands of about this size, which fit in the CPU cache.
_BAND_BYTES = 2**20


class _Band(NamedTuple):
    """Consecutive rows of the input, with their fields in column-major order."""

    fields: memoryview  # each with a delimiter after it
    offsets: Indices  # in `fields`, of the start of each column and the end of the last
    locations: list[str]  # of the rows


def transpose_stream(
    stream: Stream, data: bytes, options: ReadOptions, quiet: bool
) -> tuple[Stream, ReadOptions]:
    """Return the transpose of `stream`, and the options with which to read it.

    `data` holds the bytes that were already read from `stream`. `quiet` suppresses warnings.
    """
    check_file_type(data, stream.name)
    if stream.is_verbatim and not infer_compression(stream.path):
        check_transpose_size(stream.name, get_file_size(stream.path) or 0)
    if not stream.is_exhausted:
        data += stream.read(_HEAD_BYTES)
    data = ensure_final_newline(data, stream)
    headerless_options = replace(options, header=False, skip_after_header=0)
    stream, data, _, layout = detect_layout(stream, data, headerless_options, label=None)
    if layout is None:
        raise DataError("empty-input", f"{stream.name} is empty.")
    if layout.candidate.n_columns == 1:
        raise DataError(
            "single-column",
            t"{stream.name} has only one column, and so no samples. Check {Option('delimiter')}.",
        )
    dialect = Dialect(layout.candidate.delimiter, quotes=options.quotes)
    skipped_bytes, _ = skip_leading_lines(data, options)
    candidate = DelimiterCandidate(data[skipped_bytes:], dialect.delimiter, dialect.quoting)
    first_record, prefix = _find_first_row(candidate)
    title_count = candidate.nonblank_records.index(first_record)
    if title_count and not quiet:
        warn_skipped_titles(stream.name, title_count, stream.numbering.unit)

    start = skipped_bytes + candidate.records.get_offset(first_record)
    csv_format = CsvFormat(
        header=Header(stream.name, ("",) * candidate.n_columns),
        dialect=dialect,
        number_format=NumberFormat(),
        numbering=stream.numbering,
        is_aligned=stream.is_aligned,
    )
    first_line = count_lines(data[:start]) + 1
    parts = chain([prefix, data[start:]], stream.iter_chunks())
    data = concatenate_chunks(parts, partial(check_transpose_size, stream.name))
    data = ensure_final_newline(data, stream)
    buffers = (data[offset : offset + _BAND_BYTES] for offset in range(0, len(data), _BAND_BYTES))
    blocks = split_into_blocks(csv_format, buffers, first_line)
    bands = _transpose_chunks(block.chunk for block in blocks)
    transposed = MemoryStream(
        stream.name, _join_bands(bands, dialect), dialect, unit="column", is_typed=stream.is_typed
    )
    transposed.has_bom = stream.has_bom
    transposed.column_locations = [location for band in bands for location in band.locations]
    transposed.warnings = stream.warnings
    transposed.describe_columns = stream.describe_columns
    # Names such as wavelengths look like data, but the first column is known to hold the names.
    has_header = options.header is not False
    return transposed, replace(options, delimiter=dialect.delimiter, skip_rows=0, header=has_header)


def convert_to_csv(table: Table, options: ReadOptions) -> tuple[Stream, ReadOptions]:
    """Return the typed `table` as a CSV stream, and the options with which to read it."""
    source = table.header.source
    dialect = Dialect()
    n_columns = len(table.header.names)
    names = zip(table.header.names, table.csv_format.raw_names or (), strict=True)
    raw_names = (b"" if UNNAMED_PATTERN.fullmatch(name) else raw_name for name, raw_name in names)
    header_line = b",".join(raw_names) + b"\n"
    parsed_blocks = (block.parse_cells((), range(n_columns)) for block in table.iter_blocks())
    encoded_blocks = (
        join_rows(cells.get_byte_ranges(0, n_columns - 1), dialect).tobytes()
        for cells in parsed_blocks
    )
    data = concatenate_chunks(
        chain([header_line], encoded_blocks), partial(check_transpose_size, source)
    )
    stream = MemoryStream(source, data, dialect, unit="row", is_typed=True)
    # The row numbers of a typed table do not count its header.
    stream.numbering = LineNumbering("row", (1, *stream.numbering.continuations))
    return stream, build_generated_csv_options(options)


def _find_first_row(candidate: DelimiterCandidate) -> tuple[int, bytes]:
    """Return the index of the first record that is not a title, and the bytes to prepend to it.

    Those are one delimiter if the record lacks the top-left field, as in a file written by R.
    """
    for index in candidate.nonblank_records:
        fields = candidate.records.get_fields(index)
        lacks_first_field = len(fields) == candidate.n_columns - 1
        has_table_width = lacks_first_field or len(fields) == candidate.n_columns
        # With a single sample, a record whose only text is in the first field is a title.
        is_title = len(fields) < 3 and not any(fields[1:])
        has_enough_values = 2 * sum(map(bool, fields)) >= candidate.nonempty_column_count
        if has_table_width and has_enough_values and not is_title:
            last_field = candidate.records.get_fields(candidate.nonblank_records[-1])[-1]
            return index, candidate.delimiter.encode() if lacks_first_field and last_field else b""
    return candidate.nonblank_records[0], b""


def _transpose_chunks(chunks: Iterable[Chunk]) -> list[_Band]:
    """Return a band with the non-blank rows of each of `chunks`."""
    bands = []
    row_count = 0
    for chunk in chunks:
        chunk.check_encoding()
        grid = GridCells(chunk)
        lengths = grid.right_edges - grid.left_edges
        # A blank row has one byte, a separator, for each column.
        row_indices = np.flatnonzero(lengths.sum(axis=1) > lengths.shape[1])
        row_count += len(row_indices)
        if row_count > limits.MAX_COLUMNS:
            raise LimitError(
                "too-many-columns",
                t"{grid.header.source} has over {limits.MAX_COLUMNS:,} rows, "
                t"the limit for {Option('transpose', True)}.",
            )
        lengths = lengths[row_indices]
        starts = grid.left_edges[row_indices] + 1
        ranges = ByteRanges(grid.array, starts.ravel("F"), lengths.ravel("F"))
        # With the delimiter as its line terminator, `join_rows` writes all fields as one line.
        fields = join_rows([ranges], Dialect(newline=chunk.csv_format.dialect.delimiter))
        locations = list(map(format_location_in_file, grid.get_locations(row_indices)))
        bands.append(_Band(fields, np.append(0, lengths.sum(axis=0).cumsum()), locations))
    return bands


def _join_bands(bands: Sequence[_Band], dialect: Dialect) -> bytes:
    """Return a CSV line for each column of `bands`, except for empty columns at the end."""
    lines = []
    for starts, stops in pairwise(np.transpose([band.offsets for band in bands])):
        bounds = zip(bands, starts.tolist(), stops.tolist(), strict=True)
        lines.append(b"".join(band.fields[start:stop] for band, start, stop in bounds)[:-1])
    while len(lines) > 1 and not lines[-1].strip(dialect.delimiter.encode()):
        lines.pop()
    if lines[0].startswith(b"#"):  # a first name such as `#OTU ID` must not be read as a comment
        lines[0] = b" " + lines[0]
    return b"\n".join([*lines, b""])


def check_transpose_size(source: str, size: int) -> None:
    """Raise a `LimitError` if `size` bytes of text are too many to transpose in memory."""
    if size > limits.MAX_TRANSPOSED_BYTES:
        raise LimitError(
            "file-too-large",
            t"{source} has over {limits.MAX_TRANSPOSED_BYTES >> 20} MB of text, the limit for "
            t"{Option('transpose', True)}. Save it with a row for each sample, or split its "
            t"samples among files.",
        )
