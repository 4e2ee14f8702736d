"""Hashes of text and numbers that are the same on every run, machine and dialect."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from fisher_cli.data.batch import Categorical
from fisher_cli.names import strip_zero_fraction
from fisher_cli.stats.arrays import Hashes, Vector

_WORD_BYTES = 8


def mix_bits(hashes: Hashes) -> Hashes:
    """Apply the SplitMix64 finaliser, so that each bit of a hash depends on all the others."""
    hashes = (hashes ^ hashes >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    hashes = (hashes ^ hashes >> 27) * np.uint64(0x94D049BB133111EB)
    hashes ^= hashes >> 31
    return hashes


def hash_bytes(texts: NDArray[np.bytes_]) -> Hashes:
    """Return a hash of each of `texts`, or 0 for an empty one, independent of the item size."""
    word_count = -(-texts.itemsize // _WORD_BYTES)
    padded = texts.astype(f"S{word_count * _WORD_BYTES}")
    words = padded.view("<u8").reshape(len(texts), word_count)
    mixed = mix_bits(words * get_position_multipliers(word_count))
    return mixed.sum(axis=1, dtype=np.uint64)


def hash_texts(texts: Iterable[str]) -> Hashes:
    """Return a hash of each of `texts`.

    `1.0` has the hash of `1`. Only the first and last 64 bytes of a long text are hashed.
    """
    fields = [strip_zero_fraction(text).encode("utf-8", "replace") for text in texts]
    truncated = [field if len(field) < 128 else field[:64] + field[-64:] for field in fields]
    return hash_bytes(np.array(truncated, "S"))


def hash_levels(text: Categorical) -> Hashes:
    """Return a hash of each row's level in `text`, or 0 for a missing value."""
    return hash_texts([*text.levels, ""])[text.codes]


def hash_numbers(values: Vector) -> Hashes:
    """Return a hash of each of `values`. It is never 0, which denotes a missing value."""
    # Adding 0.0 converts -0.0 to 0.0.
    return to_odd_multipliers((values + 0.0).view(np.uint64))


def get_position_multipliers(count: int) -> Hashes:
    """Return a distinct odd multiplier for each of `count` positions."""
    return to_odd_multipliers(np.arange(1, count + 1, dtype=np.uint64))


def to_odd_multipliers(hashes: Hashes) -> Hashes:
    """Mix `hashes` into odd numbers, which are invertible modulo 2⁶⁴ and so lose no bits."""
    return mix_bits(hashes) | np.uint64(1)
