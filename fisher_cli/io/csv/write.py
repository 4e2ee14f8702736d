"""Vectorised encoding of CSV rows, without a Python object for each row."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from fisher_cli.data.batch import Categorical
from fisher_cli.io.csv.format import Dialect
from fisher_cli.io.csv.records import LF, create_sliding_view, find_true_indices
from fisher_cli.records import Record
from fisher_cli.stats.arrays import Bytes, Indices, Mask, Matrix, Vector

# Powers of ten up to this exponent are exact, so scaling by them rounds correctly.
_MAX_EXACT_POWER = 22
_CHUNK_SIZE = 4_096
# numpy indexes single bytes five times as fast as wider, unaligned items.
_MAX_BYTEWISE_LENGTH = 3


class ByteRanges(Record):
    """One or more adjacent fields of every row, as ranges of `data`.

    Each of `lengths` includes one trailing byte, which `join_rows` overwrites with a separator.
    """

    data: Bytes
    starts: Indices
    lengths: Indices

    def with_fill_value(self, has_value: Mask, fill_value: bytes) -> ByteRanges:
        """Return these ranges in the rows where `has_value`, and `fill_value` in the others."""
        if has_value.all():
            return self
        starts = np.full(len(has_value), len(self.data))
        starts[has_value] = self.starts
        lengths = np.full(len(has_value), len(fill_value) + 1)
        lengths[has_value] = self.lengths
        data = np.append(self.data, np.frombuffer(fill_value + b"\n", np.uint8))
        return ByteRanges(data, starts, lengths)


def join_rows(fields: Sequence[ByteRanges], dialect: Dialect) -> memoryview:
    """Return CSV lines in `dialect`, each of which concatenates one row of all `fields`."""
    newline = dialect.newline.encode()
    row_lengths = sum(
        (ranges.lengths for ranges in fields[1:]), fields[0].lengths + (len(newline) - 1)
    )
    if not len(row_lengths):
        return memoryview(b"")
    row_ends = row_lengths.cumsum()
    output = np.empty(row_ends[-1], np.uint8)
    stops = row_ends - (len(newline) - 1)
    # Fields are copied from last to first, so each may overwrite the bytes of those before it.
    margins = [0, *accumulate(int(ranges.lengths.min()) for ranges in fields[:-1])]
    for ranges, margin in zip(reversed(fields), reversed(margins), strict=True):
        _copy_ranges(ranges, output, stops, margin)
        if ranges is not fields[-1]:
            output[stops - 1] = ord(dialect.delimiter)
        stops -= ranges.lengths
    for distance, byte in enumerate(reversed(newline), 1):
        output[row_ends - distance] = byte
    return output.data


def _copy_ranges(ranges: ByteRanges, target: Bytes, stops: Indices, margin: int) -> None:
    """Copy `ranges` to end at `stops` in `target`, overwriting up to `margin` bytes before each.

    This is a vectorised memcpy of fixed-size items. One item is aligned with the end of each range.
    If that does not cover the longest range, a second item is aligned with the start.
    """
    source = ranges.data
    starts = ranges.starts
    lengths = ranges.lengths
    min_length = int(lengths.min())
    max_length = int(lengths.max())
    item_size = min(max_length, min_length + margin)
    uncovered_size = max_length - item_size
    if uncovered_size > min_length:
        is_short = lengths <= item_size + min_length
        for mask in (is_short, ~is_short):
            subset = ByteRanges(source, starts[mask], lengths[mask])
            _copy_ranges(subset, target, stops[mask], margin)
        return
    if (padding := item_size - min_length) > 0:  # the first item may start before `source` does
        source = np.append(source[:1].repeat(padding), source)
        starts = starts + padding
    _copy_items(source, starts + (lengths - item_size), target, stops - item_size, size=item_size)
    if uncovered_size:
        _copy_items(source, starts, target, stops - lengths, size=uncovered_size)


def _copy_items(
    source: Bytes, starts: Indices, target: Bytes, offsets: Indices, *, size: int
) -> None:
    """Copy `size` bytes from each of `starts` in `source` to each of `offsets` in `target`."""
    if size > _MAX_BYTEWISE_LENGTH:
        dtype = f"V{size}"
        create_sliding_view(target, dtype)[offsets] = create_sliding_view(source, dtype)[starts]
        return
    for index in range(size):
        target[index:][offsets] = source[index:][starts]


def encode_field(text: str, dialect: Dialect) -> bytes:
    """Return `text` as UTF-8, quoted if it contains the delimiter, a quote or a line break."""
    if any(character in text for character in (dialect.delimiter, '"', "\r", "\n")):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode(errors="replace")


def encode_text_fields(text: Categorical, dialect: Dialect) -> ByteRanges:
    """Return a field for each row of `text`, encoding each level once. Code -1 is empty."""
    encoded = "\n".join([*text.levels, "", ""]).encode(errors="replace")
    data = np.frombuffer(encoded, np.uint8)
    stops = find_true_indices(data == LF) + 1
    needs_quotes = any(byte in encoded for byte in (dialect.delimiter.encode(), b'"', b"\r"))
    has_line_feeds = len(stops) != len(text.levels) + 1
    if needs_quotes or has_line_feeds:
        fields = [encode_field(level, dialect) + b"\n" for level in (*text.levels, "")]
        data = np.frombuffer(b"".join(fields), np.uint8)
        stops = np.cumsum(list(map(len, fields)))
    lengths = np.diff(stops, prepend=0)
    return ByteRanges(data, (stops - lengths)[text.codes], lengths[text.codes])


def encode_number_fields(values: Matrix, dialect: Dialect, digits: int | None = None) -> ByteRanges:
    """Encode `values` in the shortest form that round-trips, or to `digits` significant digits."""
    flat_values = values.ravel() if digits is None else round_significant(values, digits).ravel()
    # A memoryview creates Python floats a third faster than an array does.
    return _split_json_list(_encode_numbers(flat_values.data), values, dialect)


def encode_stored_numbers(values: NDArray[Any], dialect: Dialect) -> ByteRanges:
    """Encode input `values` of any dtype losslessly. Integers have no `.0`, and NaN is empty."""
    flat_values = values.ravel()
    if flat_values.dtype.kind == "f" and flat_values.itemsize < 8:
        flat_values = _widen_to_shortest_decimals(flat_values)
    json_list = _encode_numbers(flat_values)
    if values.dtype.kind == "f":
        if (np.rint(values) == values).any():
            json_list = json_list.replace(b".0,", b",").replace(b".0]", b"]")
        if b"n" in json_list:
            json_list = json_list.replace(b"null", b"")
    return _split_json_list(json_list, values, dialect)


def _encode_numbers(values: NDArray[Any] | memoryview) -> bytearray:
    """Return a JSON list of `values`. Small chunks keep their Python objects in the CPU cache."""
    json_list = bytearray(b"[]")
    encoder = msgspec.json.Encoder()
    offset = 0
    for start in range(0, len(values), _CHUNK_SIZE):
        encoder.encode_into(values[start : start + _CHUNK_SIZE].tolist(), json_list, offset)
        json_list[offset] = ord("," if offset else "[")  # replaces the previous chunk's `]`
        offset = len(json_list) - 1
    return json_list


def _widen_to_shortest_decimals(values: NDArray[np.floating]) -> Vector:
    """Convert narrow floats to float64 by their shortest decimal form: 0.1, not 0.100000001."""
    widened = values.astype(float)
    pending = np.flatnonzero(np.isfinite(widened))
    digits = np.finfo(values.dtype).precision
    while len(pending):
        candidates = round_significant(widened[pending], digits)
        with np.errstate(over="ignore"):
            round_trips = candidates.astype(values.dtype) == values[pending]
        widened[pending[round_trips]] = candidates[round_trips]
        pending = pending[~round_trips]
        digits += 1
    return widened


def _split_json_list(json_list: bytearray, values: NDArray[Any], dialect: Dialect) -> ByteRanges:
    """Convert `json_list`, which holds the flattened `values`, to a range for each row."""
    if dialect.decimal == dialect.delimiter:
        json_list = bytearray(b'["') + json_list[1:-1].replace(b",", b'","') + b'"]'
    data = np.frombuffer(json_list, np.uint8)
    commas = find_true_indices(data == ord(","))
    column_count = values.shape[1]
    row_ends = np.append(commas, len(data) - 1)[column_count - 1 :: column_count]
    edges = np.append(0, row_ends[: len(values)])
    if (dialect.delimiter, dialect.decimal) != (",", "."):
        translation = bytes.maketrans(b",.", (dialect.delimiter + dialect.decimal).encode())
        data = np.frombuffer(json_list.translate(translation), np.uint8)
    return ByteRanges(data, edges[:-1] + 1, np.diff(edges))


def round_significant(values: Matrix, digits: int) -> Matrix:
    """Return `values` rounded to `digits` significant digits."""
    exponents = np.floor(np.log10(abs(values), where=values != 0, out=np.zeros_like(values)))
    decimals = digits - 1 - exponents
    scale = 10 ** abs(decimals).clip(max=_MAX_EXACT_POWER)
    result: Matrix = np.where(
        decimals > 0, np.rint(values * scale) / scale, np.rint(values / scale) * scale
    )
    is_inexact = (abs(decimals) > _MAX_EXACT_POWER) | (digits > 14)
    result[is_inexact] = [float(f"{value:.{digits}g}") for value in values[is_inexact].tolist()]
    return result
