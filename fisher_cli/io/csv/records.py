"""Vectorised tokenising of CSV bytes: the offsets at which fields and records end."""

import re
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fisher_cli.messages.text import Option
from fisher_cli.names import normalize_text
from fisher_cli.records import Record
from fisher_cli.stats.arrays import Bytes, Indices, Mask

QUOTE, SPACE, LF, CR = b'" \n\r'
WORD_BYTES = 8
# `BYTE_MASKS[n]` selects the first n bytes of a little-endian word.
BYTE_MASKS = np.array([256**size - 1 for size in range(WORD_BYTES + 1)], np.uint64)
# Multiplying by this constant mixes all bits of a word into its highest bits.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
NO_QUOTES_HINT = t"If quotes are literal text in this file, give {Option('quotes', False)}."
_QUOTED_FIELD = re.compile(r'"((?:[^"]++|"")*+)"')
_TAIL_BYTES = 2**16
_MAX_LEADING_SPACES = 64


def count_lines(data: bytes) -> int:
    """Return the number of line terminators (LF, CRLF or CR) in `data`."""
    array = np.frombuffer(data, np.uint8)
    return int(np.count_nonzero(mask_line_ends(array, b"\r" in data)))


def decode_field(
    field: bytes, quoting: bool = True, normalize: Callable[[str], str] = normalize_text
) -> str:
    """Decode `field`, remove its quotes if `quoting`, and apply `normalize` to the text."""
    text = normalize(field.decode(errors="replace"))
    if quoting and text[:1] == '"' and (match := _QUOTED_FIELD.match(text)):
        return normalize(match[1].replace('""', '"') + text[match.end() :])
    return text


def mask_line_ends(array: Bytes, has_carriage_returns: bool) -> Mask:
    """Return a mask of each LF in `array` and, if `has_carriage_returns`, each CR without one."""
    is_line_end: Mask = array == LF
    if has_carriage_returns:
        is_bare_return = array == CR
        is_bare_return[:-1] &= ~is_line_end[1:]
        is_line_end |= is_bare_return
    return is_line_end


def find_true_indices(mask: Mask) -> Indices:
    """Return `np.flatnonzero(mask)`. Packing the bits makes it faster for a sparse `mask`."""
    packed = np.packbits(mask, bitorder="little")
    byte_indices = np.flatnonzero(packed != 0)
    nonzero_bytes = packed[byte_indices]
    decremented = nonzero_bytes - np.uint8(1)
    if (nonzero_bytes & decremented).any():  # some byte has more than one bit set
        return np.flatnonzero(mask)
    return byte_indices * 8 + np.bitwise_count(decremented)


def _pad_data(data: bytes) -> bytes:
    """Pad `data` so that every field follows a separator, and a word can be read at any offset."""
    return b"".join([b"\n", data, bytes(WORD_BYTES)])


def _find_enclosing_quotes(array: Bytes, delimiter: int) -> tuple[Indices, int]:
    """Return the offsets of alternating opening and closing quotes, and a synchronisation offset.

    A run of quotes of even length does not change the quoting state. An odd run directly after a
    separator opens or closes a field. Any other odd run is a closing quote or a literal one (as
    for inches), and in both cases unquoted bytes follow. The first such run is the synchronisation
    offset: after it, the result does not depend on the state at the start of `array`.
    """
    quotes = np.flatnonzero(array == QUOTE)
    run_starts = run_ends = quotes
    is_run_boundary = np.diff(quotes) > 1
    if not is_run_boundary.all():
        run_starts = quotes.compress(np.append(True, is_run_boundary))
        run_ends = quotes.compress(np.append(is_run_boundary, True))
        has_odd_length = (run_ends - run_starts) & 1 == 0
        run_starts = run_starts.compress(has_odd_length)
        run_ends = run_ends.compress(has_odd_length)

    preceding = array[run_starts - 1]
    runs_after_space = np.flatnonzero((preceding == SPACE) & (delimiter != SPACE))
    for distance in range(2, _MAX_LEADING_SPACES):
        if not len(runs_after_space):
            break
        preceding[runs_after_space] = array[run_starts[runs_after_space] - distance]
        runs_after_space = runs_after_space[preceding[runs_after_space] == SPACE]

    is_toggle = (preceding == delimiter) | (preceding == LF) | (preceding == CR)
    sync_offset = len(array) if is_toggle.all() else int(run_ends[is_toggle.argmin()])
    if is_toggle[::2].all():
        return run_ends, sync_offset
    toggle_counts = np.cumsum(is_toggle)
    is_quoted = (toggle_counts - np.maximum.accumulate(toggle_counts * ~is_toggle)) & 1
    return run_ends[np.diff(is_quoted, prepend=0) != 0], sync_offset


def mask_quoted_bytes(array: Bytes, delimiter: int) -> Mask:
    """Return a mask of the bytes inside quoted fields. `array[0]` must be a line terminator."""
    quotes, _ = _find_enclosing_quotes(array, delimiter)
    return _build_toggle_mask(quotes, len(array))


def find_last_record_end(data: bytes, delimiter: str, quoting: bool = True) -> int:
    """Return the length in bytes of the complete records at the start of `data`."""
    line_end = _find_last_line_end(data, len(data))
    if not quoting or b'"' not in data:
        return line_end
    # The quotes in the last `_TAIL_BYTES` nearly always determine the result.
    for start in (max(len(data) - _TAIL_BYTES, 0), 0):
        array = np.frombuffer(_pad_data(data[start:]), np.uint8)
        quotes, sync_offset = _find_enclosing_quotes(array, ord(delimiter))
        quotes = quotes + start - 1
        record_end = line_end
        while (quote_count := np.searchsorted(quotes, record_end)) % 2:
            record_end = _find_last_line_end(data, int(quotes[quote_count - 1]))
        if start == 0 or record_end > start + sync_offset:
            break
    return record_end


def _find_last_line_end(data: bytes, stop: int) -> int:
    last_line_feed = data.rfind(b"\n", 0, stop)
    # A CR in the last byte may be the first half of a CRLF.
    last_return = data.rfind(b"\r", last_line_feed + 1, min(stop, len(data) - 1))
    return max(last_line_feed, last_return) + 1


class Records(Record):
    """Complete records, tokenised. An edge is the offset of a delimiter or a line terminator.

    Attributes
    ----------
    data : the input, with an LF before it and padding after it. All offsets index this.
    edges : the edge before each field, and the one after the last field.
    first_edges : the index in `edges` of the edge before each record, and after the last record.
    separators : the offsets of all delimiters and line terminators, quoted or not.
    quote_positions : the offsets of alternating opening and closing quotes.
    quoting : False if quotes are literal text.
    """

    data: bytes
    edges: Indices
    first_edges: Indices
    separators: Indices
    quote_positions: Indices
    quoting: bool

    @classmethod
    def from_bytes(cls, data: bytes, delimiter: str, quoting: bool = True) -> Self:
        """Tokenise `data`. Bytes after the last line terminator belong to no record."""
        data = _pad_data(data)
        array = np.frombuffer(data, np.uint8)
        is_separator = mask_line_ends(array, b"\r" in data)
        is_separator |= array == ord(delimiter)
        edges = separators = np.flatnonzero(is_separator)
        quotes = np.empty(0, np.intp)
        if quoting and b'"' in data:
            quotes, _ = _find_enclosing_quotes(array, ord(delimiter))
            is_quoted = _build_toggle_mask(quotes, len(array)).take(separators)
            if is_quoted.any():
                edges = separators.compress(~is_quoted)
        first_edges = np.flatnonzero(array.take(edges) != ord(delimiter))
        return cls(
            data=data,
            edges=edges,
            first_edges=first_edges,
            separators=separators,
            quote_positions=quotes,
            quoting=quoting,
        )

    def __len__(self) -> int:
        return len(self.first_edges) - 1

    @cached_property
    def array(self) -> Bytes:
        """A view of `data`, without a copy."""
        return np.frombuffer(self.data, np.uint8)

    @cached_property
    def field_counts(self) -> Indices:
        """The number of fields in each record."""
        return np.diff(self.first_edges)

    @cached_property
    def line_ends(self) -> Indices:
        """The offset of each line terminator, quoted or not, starting with the leading LF."""
        characters = self.array.take(self.separators)
        return self.separators.compress((characters == LF) | (characters == CR))

    def find_nonempty_records(self) -> Indices:
        """Return the indices of the records that contain more than delimiters and a terminator."""
        bounds = self.edges[self.first_edges]
        has_crlf = (self.array[bounds[1:] - 1] == CR) & (self.array[bounds[1:]] == LF)
        return np.flatnonzero(np.diff(bounds) - has_crlf > self.field_counts)

    def find_multirow_records(self, n_columns: int) -> Indices:
        """Return the indices of multi-line records with the delimiters of two or more rows."""
        bounds = self.edges[self.first_edges]
        line_counts = np.diff(np.searchsorted(self.line_ends, bounds))
        delimiter_counts = np.diff(np.searchsorted(self.separators, bounds)) - line_counts
        row_counts, remainders = np.divmod(delimiter_counts, max(n_columns - 1, 1))
        is_approximate_match = (row_counts > 2) & (2 * row_counts > line_counts)
        is_match = (remainders == 0) | is_approximate_match
        return np.flatnonzero(is_match & (row_counts > 1) & (row_counts <= 2 * line_counts))

    def get_offset(self, record_index: int) -> int:
        """Return the offset at which a record starts in the input, before padding."""
        return int(self.edges[self.first_edges[record_index]])

    def get_raw_record(self, record_index: int) -> bytes:
        """Return the bytes of a record, including its line terminator."""
        return self.data[self.get_offset(record_index) + 1 : self.get_offset(record_index + 1) + 1]

    def get_raw_fields(self, record_index: int) -> list[bytes]:
        """Return the bytes of each field of a record, including any quotes and spaces."""
        first_edge = self.first_edges[record_index]
        edges = self.edges[first_edge : self.first_edges[record_index + 1] + 1].tolist()
        fields = [self.data[left + 1 : right] for left, right in pairwise(edges)]
        return [*fields[:-1], fields[-1].removesuffix(b"\r")]

    def get_first_fields(self, record_index: int, count: int) -> list[str]:
        """Decode the first `count` fields of a record, which must have at least that many."""
        edges = self.edges[self.first_edges[record_index] :][: count + 1].tolist()
        return [
            decode_field(self.data[left + 1 : right], self.quoting)
            for left, right in pairwise(edges)
        ]

    def get_fields(self, record_index: int) -> list[str]:
        """Return the fields of a record as unquoted, normalised text."""
        raw_record = self.get_raw_record(record_index)
        if raw_record.isascii() and b'"' not in raw_record and self.field_counts[record_index] > 1:
            delimiter = chr(self.data[self.edges[self.first_edges[record_index] + 1]])
            return list(map(str.strip, raw_record.decode().split(delimiter)))
        return [decode_field(field, self.quoting) for field in self.get_raw_fields(record_index)]


def create_sliding_view(array: Bytes, dtype: str) -> NDArray[Any]:
    """Return a view of `array` in which an overlapping item of `dtype` starts at every byte."""
    return np.ndarray(len(array) - np.dtype(dtype).itemsize + 1, dtype, array, strides=(1,))


def _build_toggle_mask(toggle_offsets: Indices, size: int) -> Mask:
    """Return a mask that starts False and inverts at each of the ascending `toggle_offsets`."""
    states = np.zeros(len(toggle_offsets) + 1, bool)
    states[1::2] = True
    return states.repeat(np.diff(toggle_offsets, prepend=0, append=size))
