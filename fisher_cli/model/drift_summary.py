"""A mergeable summary of scored rows for the drift test. Its size is bounded."""

from collections import Counter
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from fisher_cli.data.locations import Location
from fisher_cli.records import Record, field
from fisher_cli.stats.arrays import Mask, Matrix, Vector


class ExtremeValue(NamedTuple):
    """A value that suggests another unit of measurement than that of the training rows."""

    location: Location
    text: str
    # Many standard deviations from every class mean, or many times smaller or larger than each.
    kind: Literal["far", "small", "large"]


class SampledBlock(NamedTuple):
    """Sampled rows of one or more blocks."""

    x: Matrix  # (rows, features)
    weights: Vector
    keys: Vector  # from 0 to 1; a sample at the rate r has the rows whose key is below r

    def take(self, rows: Mask | slice) -> SampledBlock:
        """Return the given `rows` of every field."""
        return SampledBlock(self.x[rows], self.weights[rows], self.keys[rows])


def get_sample_size(feature_count: int) -> int:
    """Return how many rows the drift test uses. More would only find shifts that do not matter."""
    return max(min(200_000 // feature_count, 5_000), min(1_000_000 // feature_count, 500), 20)


class DriftSummary(Record):
    """A random sample of new rows, and counts of their extreme values.

    Attributes
    ----------
    row_count : the number of rows from which `blocks` are sampled.
    scored_count : the number of rows that got a score.
    extreme_counts : by column, the number of scored rows with an extreme value.
    extreme_values : by column, the first extreme value.
    outlier_count : the number of scored rows with a value so extreme that it determines the score.
    first_outlier : the location, column and text of the first such value.
    """

    row_count: int = 0
    scored_count: int = 0
    blocks: tuple[SampledBlock, ...] = ()
    extreme_counts: Counter[str] = field(default_factory=Counter)
    extreme_values: Mapping[str, ExtremeValue] = field(default_factory=dict)
    outlier_count: int = 0
    first_outlier: tuple[Location, str, str] | None = None

    def __add__(self, other: DriftSummary) -> DriftSummary:
        row_count = self.row_count + other.row_count
        blocks = self.blocks + other.blocks
        if blocks:
            size = get_sample_size(blocks[0].x.shape[1])
            if sum(len(block.keys) + 1 for block in blocks) > 2 * size:
                blocks = (_concatenate_blocks(blocks, size / row_count),)
        return DriftSummary(
            row_count=row_count,
            scored_count=self.scored_count + other.scored_count,
            blocks=blocks,
            extreme_counts=self.extreme_counts + other.extreme_counts,
            extreme_values={**other.extreme_values, **self.extreme_values},
            outlier_count=self.outlier_count + other.outlier_count,
            first_outlier=self.first_outlier or other.first_outlier,
        )

    def get_sample(self) -> SampledBlock | None:
        """Return the sampled rows with a positive weight, or None if there are none."""
        if not self.blocks:
            return None
        rate = get_sample_size(self.blocks[0].x.shape[1]) / self.row_count
        sample = _concatenate_blocks(self.blocks, rate)
        return sample if len(sample.keys) else None


def _concatenate_blocks(blocks: tuple[SampledBlock, ...], rate: float) -> SampledBlock:
    """Concatenate the rows of `blocks` that are sampled at `rate` and have a positive weight."""
    filtered = (block.take((block.keys < rate) & (block.weights > 0)) for block in blocks)
    return SampledBlock(*map(np.concatenate, zip(*filtered, strict=True)))
