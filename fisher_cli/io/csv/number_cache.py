"""A cache of the parsed values of short fields.

Pixels, counts and rating scales repeat a few hundred values, and a lookup takes a fifth of the time
of parsing.
"""

from typing import Self

import numpy as np

from fisher_cli.io.csv.records import BYTE_MASKS, HASH_MULTIPLIER, WORD_BYTES, create_sliding_view
from fisher_cli.records import Record
from fisher_cli.stats.arrays import Bytes, Hashes, Indices, Vector

_SLOT_BITS = 16


class NumberCache(Record):
    """A direct-mapped hash table. It is immutable, so threads can share it."""

    keys: Hashes
    values: Vector

    @classmethod
    def create_empty(cls) -> Self:
        """Return a cache whose only entry maps the empty field (key 0) to NaN."""
        return cls(np.zeros(2**_SLOT_BITS, np.uint64), np.full(2**_SLOT_BITS, np.nan))

    def get_values(self, keys: Hashes) -> tuple[Vector, Indices]:
        """Return a value for each of `keys`, and the indices of misses, whose value is invalid."""
        slots = _compute_slots(keys)
        return self.values.take(slots), np.flatnonzero(self.keys.take(slots) != keys)

    def with_entries(self, keys: Hashes, values: Vector) -> NumberCache:
        """Return a copy with `values` stored under `keys`. Of colliding keys, one is kept."""
        cache = NumberCache(self.keys.copy(), self.values.copy())
        slots = _compute_slots(keys)
        cache.keys[slots] = keys
        is_stored = cache.keys[slots] == keys
        cache.values[slots[is_stored]] = values[is_stored]
        return cache


def compute_field_keys(array: Bytes, left_edges: Indices, right_edges: Indices) -> Hashes | None:
    """Return the bytes of each field as one word, or None if any exceeds `WORD_BYTES`."""
    lengths = right_edges - left_edges
    lengths -= 1
    if (max_length := lengths.max()) > WORD_BYTES:
        return None
    words = create_sliding_view(array[1:], "<u4" if max_length <= 4 else "<u8")
    keys = BYTE_MASKS.take(lengths)
    # `take` is much faster than indexing, but first copies the word at every byte offset.
    is_dense = WORD_BYTES * left_edges.size > len(words)
    keys &= words.take(left_edges) if is_dense else words[left_edges]
    return keys.ravel()


def _compute_slots(keys: Hashes) -> Indices:
    hashes = keys * HASH_MULTIPLIER
    hashes >>= 64 - _SLOT_BITS
    return hashes.view(np.int64)
