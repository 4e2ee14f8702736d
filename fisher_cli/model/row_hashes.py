"""Hashes of rows that are the same on every run, machine and dialect."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from fisher_cli.data.batch import Batch
from fisher_cli.data.hashing import (
    get_position_multipliers,
    hash_levels,
    hash_texts,
    mix_bits,
    to_odd_multipliers,
)
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.stats.arrays import Hashes, Indices, Matrix
from fisher_cli.stats.conditional import has_missing_values

_CHUNK_CELLS = 2**16


def hash_rows(batch: Batch, encoder: FeatureEncoder) -> Hashes:
    """Return a hash of each row of `batch` that does not depend on the order of the columns."""
    numeric_multipliers = _get_column_multipliers(tuple(encoder.numeric_names))
    hashes = _sum_weighted_bits(batch.numbers, _to_exact_bits, numeric_multipliers)
    text_names = tuple(column.name for column in encoder.text_columns)
    text_multipliers = _get_column_multipliers(text_names)
    for text, multiplier in zip(batch.categoricals, text_multipliers, strict=True):
        hashes += mix_bits(hash_levels(text) * multiplier)
    return mix_bits(hashes)


@lru_cache(maxsize=4)
def _get_column_multipliers(names: tuple[str, ...]) -> Hashes:
    return to_odd_multipliers(hash_texts(names))


def hash_labelled_rows(batch: Batch, encoder: FeatureEncoder, labels: Indices) -> Hashes:
    """Return hashes that are equal for duplicate rows. Rows with different `labels` differ."""
    return hash_rows(batch, encoder) + labels.astype(np.uint64)


def hash_features(x: Matrix) -> Indices:
    """Return a 48-bit hash of each row of `x`, which JSON can store exactly.

    Values are rounded first, since the last bits of a logarithm differ between machines.
    """
    hashes = _sum_weighted_bits(x, _to_rounded_bits, get_position_multipliers(x.shape[1]))
    return (mix_bits(hashes) >> 16).astype(np.intp)


def _sum_weighted_bits(
    x: Matrix, to_bits: Callable[[Matrix], Hashes], multipliers: Hashes
) -> Hashes:
    """Return `to_bits(x) @ multipliers`, computed in chunks of rows that fit in the CPU cache."""
    hashes = np.empty(len(x), np.uint64)
    chunk_size = _CHUNK_CELLS // max(x.shape[1], 1) + 1
    for start in range(0, len(x), chunk_size):
        rows = slice(start, start + chunk_size)
        bits = to_bits(x[rows] + 0.0)  # a copy, in which -0.0 is 0.0
        hashes[rows] = np.einsum("ij,j->i", bits, multipliers)
    return hashes


def _to_exact_bits(x: Matrix) -> Hashes:
    bits = x.view(np.uint64)
    if has_missing_values(x):  # formats differ in the bits of their NaN
        bits[np.isnan(x)] = 1
    bits ^= bits >> 32  # floats with integer values differ only in their high bits
    return bits


def _to_rounded_bits(x: Matrix) -> Hashes:
    values = np.nan_to_num(x, nan=np.pi) if has_missing_values(x) else x
    return mix_bits((values.view(np.uint64) + np.uint64(2**23)) >> np.uint64(24))
