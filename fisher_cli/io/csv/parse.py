"""The calls to pandas' C parser. Each returns None for input that pandas could misparse."""

import csv
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from fisher_cli.data.number_format import SPREADSHEET_ERROR_VALUES, is_within_magnitude_limit
from fisher_cli.io.csv.format import Chunk, Dialect
from fisher_cli.io.csv.records import (
    BYTE_MASKS,
    HASH_MULTIPLIER,
    QUOTE,
    SPACE,
    WORD_BYTES,
    create_sliding_view,
)
from fisher_cli.io.csv.write import ByteRanges, join_rows
from fisher_cli.stats.arrays import Bytes, Indices, Vector, find_first_indices

type ParsedColumn = NDArray[Any]

# Text shorter than this is factorized in bulk, as 8-byte words.
SHORT_TEXT_BYTES = 64
# The control characters with which `parse_fields` presents a block to pandas as a single column.
_LINE_TERMINATOR = 1
_COMMENT_BYTE = 2
_UNUSED_DELIMITER = 3
# The common missing-value tokens. `GridCells` handles "-", which would slow negative numbers here.
NA_VALUES = ["", "NA", "N/A", "NaN", "nan", "null", "NULL", "None", "?", *SPREADSHEET_ERROR_VALUES]


def parse_lines(
    chunk: Chunk,
    numeric_columns: Collection[int],
    text_columns: Collection[int],
    formatted_columns: Collection[int],
) -> list[ParsedColumn] | None:
    """Return the columns of `chunk`, or None unless each line is a row of the expected width.

    `numeric_columns` become floats. `text_columns` become fixed-width bytes, since pandas'
    categories convert 007 to 7. So do `formatted_columns`, whose numbers pandas cannot parse.
    """
    csv_format = chunk.csv_format
    delimiter = csv_format.dialect.delimiter
    data = chunk.data
    if delimiter != "\t" and b"\t" in data and b'\t"' in data:  # pandas would keep those quotes
        return None

    dtypes = [
        _choose_text_dtype(max_length, is_needed=j in text_columns)
        for j, max_length in enumerate(csv_format.max_field_bytes)
    ]
    for j in numeric_columns:
        if j in formatted_columns:
            max_length = csv_format.max_field_bytes[j] + WORD_BYTES // 2
            dtypes[j] = _choose_text_dtype(max_length, is_needed=True)
        else:
            dtypes[j] = np.dtype(float)
    # A first row of zeros fixes the width, and stops True and False from being parsed as numbers.
    zero_row = delimiter.join("0" * len(dtypes)).encode() + b"\n"
    # `skipinitialspace` slows pandas by a quarter. It is required before a quote, and avoids the
    # slower fallback for a space before a missing value.
    has_leading_spaces = f"{delimiter} ".encode() in data[:1000] or _has_space_before_quote(data)
    frame = _try_read_csv(
        _RawBytes(zero_row, data),
        dtype=dict(enumerate(dtypes)),
        delimiter=delimiter,
        decimal=csv_format.number_format.decimal,
        quoting=csv.QUOTE_MINIMAL if csv_format.dialect.quoting else csv.QUOTE_NONE,
        skip_blank_lines=False,
        skipinitialspace=has_leading_spaces and delimiter != " ",
        keep_default_na=False,
        na_values=NA_VALUES,
    )
    if frame is None or len(frame) != chunk.line_count + 1:
        return None
    columns = [values.to_numpy()[1:] for _, values in frame.items()]
    # pandas rejects a row with too many fields, but pads one with too few with missing values.
    if _has_missing_values(columns[-1]):
        delimiter_count = np.count_nonzero(np.frombuffer(data, np.uint8) == ord(delimiter))
        if b'"' in data or delimiter_count != chunk.line_count * (len(dtypes) - 1):
            return None
    return columns


def _has_missing_values(column: ParsedColumn) -> bool:
    if column.dtype == float:
        return bool(np.isnan(column).any())
    first_bytes = column[:, None].view(np.uint8)[:, 0]
    return bool((first_bytes == 0).any())


def _has_space_before_quote(data: bytes) -> bool:
    if b'"' not in data or b" " not in data:
        return False
    array = np.frombuffer(data, np.uint8)  # much faster than a substring search for both bytes
    return bool(((array[1:] == QUOTE) & (array[:-1] == SPACE)).any())


def _choose_text_dtype(max_length: int, is_needed: bool) -> np.dtype[Any]:
    """Return the fewest words that exceed `max_length`, or one byte for unneeded or long text."""
    if not is_needed or max_length >= SHORT_TEXT_BYTES:
        return np.dtype("S1")
    return np.dtype(f"S{max_length // WORD_BYTES * WORD_BYTES + WORD_BYTES}")


def factorize_words(words: Sequence[ParsedColumn]) -> tuple[Indices, Indices]:
    """Return a code for each byte string, and the index of the first string with each code.

    `words[k]` holds the k-th 8-byte word of every string.
    """
    hashes = words[0]
    for word in words[1:]:
        hashes = (hashes ^ hashes >> 29) * HASH_MULTIPLIER + word
    codes, first_indices = _add_first_indices(pd.factorize(hashes, size_hint=64)[0])
    has_collision = any((word[first_indices].take(codes) != word).any() for word in words[1:])
    if has_collision:
        return _add_first_indices(np.unique(np.transpose(words), axis=0, return_inverse=True)[1])
    return codes, first_indices


def _add_first_indices(codes: Indices) -> tuple[Indices, Indices]:
    code_count = int(codes.max()) + 1
    return codes, find_first_indices(codes, code_count, code_count)


def factorize_ranges(array: Bytes, starts: Indices, lengths: Indices) -> tuple[Indices, Indices]:
    """Apply `factorize_words` to the ranges of `array` with these `starts` and `lengths`."""
    view = create_sliding_view(array, "<u8")
    words = [
        view[np.minimum(starts + offset, len(view) - 1)]
        & BYTE_MASKS.take(lengths - offset, mode="clip")
        for offset in range(0, lengths.max() or 1, WORD_BYTES)
    ]
    return factorize_words(words)


def parse_fields(
    data: bytes, left_edges: Indices, right_edges: Indices, decimal: str
) -> Vector | None:
    """Parse the fields between the edges as one column, with the rest of `data` commented out.

    pandas spends about 30 µs on each column of each call, which is too slow for a wide table.
    """
    if any(byte in data for byte in (_LINE_TERMINATOR, _COMMENT_BYTE, _UNUSED_DELIMITER)):
        return None
    array = np.frombuffer(data, np.uint8)
    options = {
        "lineterminator": chr(_LINE_TERMINATOR),
        "comment": chr(_COMMENT_BYTE),
        "decimal": decimal,
    }
    # If the fields are under a third of `data`, it is faster to copy them out.
    if 3 * (right_edges.sum() - left_edges.sum()) < len(data):
        fields = ByteRanges(array, left_edges + 1, right_edges - left_edges)
        lines = join_rows([fields], Dialect(newline=chr(_LINE_TERMINATOR)))
        return parse_column(lines, len(left_edges), **options)
    buffer = array[: right_edges[-1] + 1].copy()
    buffer[right_edges[:-1][right_edges[:-1] != left_edges[1:]]] = _COMMENT_BYTE
    buffer[left_edges] = _LINE_TERMINATOR
    buffer[-1] = _LINE_TERMINATOR
    return parse_column(buffer[left_edges[0] + 1 :].data, len(left_edges), **options)


def parse_column(data: bytes | memoryview, value_count: int, **options: Any) -> Vector | None:
    """Parse `value_count` plain numbers, one on each line. `options` go to `pandas.read_csv`."""
    options |= {"delimiter": chr(_UNUSED_DELIMITER), "quoting": csv.QUOTE_NONE, "na_filter": False}
    frame = _try_read_csv(_RawBytes(data), dtype=np.float64, **options)
    if frame is None or len(frame) != value_count:
        return None
    values: Vector = frame.to_numpy().ravel()
    return values if is_within_magnitude_limit(values) else None


def _try_read_csv(source: Any, **options: Any) -> pd.DataFrame | None:
    try:
        frame: pd.DataFrame = pd.read_csv(source, header=None, low_memory=False, **options)
    except ValueError:
        return None
    return frame


class _RawBytes:
    """A file object that pandas does not detect as binary, and so does not decode and re-encode."""

    def __init__(self, *parts: bytes | memoryview) -> None:
        self._parts = [memoryview(part) for part in parts]

    def __iter__(self) -> Iterator[bytes]:
        return (part.tobytes() for part in self._parts)

    def read(self, size: int) -> bytes:
        """Return up to `size` bytes of the first part that is not yet consumed."""
        if len(self._parts) > 1 and not self._parts[0]:
            del self._parts[0]
        part = self._parts[0]
        self._parts[0] = part[size:]
        return part[:size].tobytes()
