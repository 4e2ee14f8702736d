"""A bounded, mergeable sample of the training rows, for the steps that need more than moments."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from fisher_cli.data.batch import Batch, Categorical
from fisher_cli.data.hashing import hash_levels, mix_bits
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.row_hashes import hash_rows
from fisher_cli.records import Record, replace
from fisher_cli.sampling.splitters import count_groups, count_previous_occurrences
from fisher_cli.stats.arrays import Hashes, Mask, count_distinct
from fisher_cli.stats.solver import MIN_UNITS_PER_FEATURE

# The sample has about `_MAX_CELLS` values, within these numbers of rows.
_MAX_CELLS = 4_000_000
MIN_SAMPLE_ROWS = 2_000
MAX_SAMPLE_ROWS = 20_000
_ROWS_PER_CLASS = 500
_MAX_PART_COUNT = 200
# A closed sample of independent rows is used only for checks, which need fewer rows.
_CLOSED_CELLS = 200_000
_MIN_CLOSED_ROWS = 500
# A column in which this proportion of the values is distinct does not group the rows.
_DISTINCT_PROPORTION = 0.95


class _SamplePart(NamedTuple):
    batch: Batch
    hashes: Hashes  # of the features
    keys: Hashes  # the rows with the lowest keys are retained

    def filter_rows(self, mask: Mask) -> _SamplePart:
        return _SamplePart(self.batch.filter_rows(mask), self.hashes[mask], self.keys[mask])


class RowSample(Record):
    """The rows with the lowest hashes, overall and in each class, in input order.

    It holds all rows until they exceed its capacity. Unless `unit_columns` is None, it closes once
    the rows so far contain enough sampling units, and later rows then cost nothing.

    Attributes
    ----------
    parts : the sampled rows of each batch, which are concatenated on demand.
    row_counts : by class, the number of rows that were sampled from.
    column_count : the number of numeric columns plus the number of categorical levels.
    unit_columns : the identifier columns that are named as sampling units.
        None if the sample must not close.
    is_closed : whether later rows are ignored.
    """

    parts: tuple[_SamplePart, ...]
    row_counts: Counter[str]
    column_count: int
    unit_columns: Collection[str] | None
    is_closed: bool = False

    @classmethod
    def from_batch(
        cls, batch: Batch, encoder: FeatureEncoder, unit_columns: Collection[str] | None = None
    ) -> RowSample:
        """Sample the labelled rows of `batch`, or only a prefix if that closes the sample."""
        assert batch.labels is not None
        level_count = sum(len(categorical.levels) for categorical in batch.categoricals)
        sample = cls((), Counter(), batch.numbers.shape[1] + level_count, unit_columns)
        if unit_columns is not None and len(batch) > sample._closing_row_count:
            prefix = batch.take(slice(sample._closing_row_count))
            prefix_sample = cls.from_batch(prefix, encoder, unit_columns)
            if prefix_sample.is_closed:
                return prefix_sample
        hashes = hash_rows(batch, encoder)
        keys = hashes
        if count_distinct(hashes) < len(hashes):  # each duplicate row is drawn independently
            _, codes = np.unique(hashes, return_inverse=True)
            keys = hashes + count_previous_occurrences(codes).view(np.uint64)
        part = _SamplePart(batch, hashes, mix_bits(keys + np.uint64(1)))
        return replace(sample, parts=(part,), row_counts=Counter(batch.labels.counts))._limit_size()

    def __add__(self, other: RowSample | None) -> RowSample:
        if other is None or self.is_closed:
            return self
        merged = replace(
            self,
            parts=self.parts + other.parts,
            row_counts=self.row_counts + other.row_counts,
            column_count=max(self.column_count, other.column_count),
            is_closed=other.is_closed,
        )
        return merged._limit_size()

    def get_batch(self) -> Batch:
        """Return the sampled rows, with their original weights."""
        return self.merge_parts().parts[0].batch

    def merge_parts(self) -> RowSample:
        """Return the sample as one part, reduced to its capacity."""
        sample = self._keep_lowest_keys(self._capacity)
        batches, hashes, keys = zip(*sample.parts, strict=True)
        if len(batches) == 1:
            return sample
        part = _SamplePart(Batch.concatenate(batches), np.concatenate(hashes), np.concatenate(keys))
        return replace(sample, parts=(part,))

    def discard_excess_rows(self, class_counts: Mapping[str, int]) -> RowSample:
        """Drop the rows whose keys are too high to survive a merge of all `class_counts` rows."""
        if self.unit_columns is not None:
            return self
        overall_rate = self._capacity / max(sum(class_counts.values()), 1)
        parts = []
        for part in self.parts:
            labels = part.batch.labels
            assert labels is not None
            counts = np.array([class_counts.get(name, 1) for name in labels.levels])
            rates = np.maximum(overall_rate, _ROWS_PER_CLASS / counts)[labels.codes]
            parts.append(part.filter_rows(part.keys / 2.0**64 <= 1.25 * rates))
        return replace(self, parts=tuple(parts))

    @property
    def _capacity(self) -> int:
        row_limit = min(
            max(_MAX_CELLS // max(self.column_count, 1), MIN_SAMPLE_ROWS), MAX_SAMPLE_ROWS
        )
        # Rows that are too few for unregularised LDA are all retained: they need about as much
        # memory as a scatter matrix.
        return max(row_limit, 2 * self.column_count + len(self.row_counts) + 100)

    @property
    def _closing_row_count(self) -> int:
        """The number of rows after which the sample may close."""
        return max(self._capacity, (MIN_UNITS_PER_FEATURE + 1) * self.column_count) + 1

    def _limit_size(self) -> RowSample:
        """Close the sample if possible, and otherwise keep its size near the capacity."""
        can_close = self.unit_columns is not None and len(self.row_counts) > 1
        if can_close and self.row_counts.total() >= self._closing_row_count:
            hashes = np.concatenate([part.hashes for part in self.parts])
            distinct_count = count_distinct(hashes)
            group_counts = self._count_candidate_groups()
            if not group_counts and distinct_count > _DISTINCT_PROPORTION * len(hashes):
                row_count = _CLOSED_CELLS // max(self.column_count, 1)
                row_count = min(max(row_count, _MIN_CLOSED_ROWS), MIN_SAMPLE_ROWS)
                return replace(self._keep_lowest_keys(row_count), is_closed=True)
            min_unit_count = MIN_UNITS_PER_FEATURE * max(self.column_count, len(self.row_counts))
            if min([distinct_count, *group_counts]) >= min_unit_count:
                return replace(self._keep_lowest_keys(self._capacity), is_closed=True)
        is_oversized = sum(len(part.keys) for part in self.parts) > 1.5 * self._capacity
        sample = self._keep_lowest_keys(self._capacity) if is_oversized else self
        return sample.merge_parts() if len(sample.parts) > _MAX_PART_COUNT else sample

    def _count_candidate_groups(self) -> list[int]:
        """Return the number of groups in each column that could group the rows."""
        batches = []
        for batch, _, _ in self.parts:
            # The NUL prefix keeps these keys distinct from the names of the identifiers.
            level_hashes = {
                f"\0{index}": hash_levels(categorical)
                for index, categorical in enumerate(batch.categoricals)
            }
            batches.append(replace(batch, identifiers={**batch.identifiers, **level_hashes}))
        return [
            len(groups.hashes)
            for name, groups in count_groups(batches, list(self.row_counts)).items()
            if 1 < len(groups.hashes) < _DISTINCT_PROPORTION * groups.sizes.sum()
            and (name in (self.unit_columns or ()) or groups.are_nested)
        ]

    def _keep_lowest_keys(self, row_count: int) -> RowSample:
        """Keep the `row_count` rows with the lowest keys, and a quota of each class."""
        keys = np.concatenate([part.keys for part in self.parts])
        if len(keys) <= row_count:
            return self
        part_labels = [part.batch.labels for part in self.parts if part.batch.labels]
        labels = Categorical.concatenate(part_labels).codes
        is_retained = keys <= np.partition(keys, row_count - 1)[row_count - 1]
        quota = max(min(_ROWS_PER_CLASS, row_count // len(self.row_counts)), 1)
        retained_counts = np.bincount(labels, is_retained)
        for class_index in np.flatnonzero(retained_counts < quota).tolist():
            class_rows = np.flatnonzero(labels == class_index)
            is_retained[class_rows[np.argsort(keys[class_rows], kind="stable")[:quota]]] = True
        masks = np.split(is_retained, np.cumsum([len(part.keys) for part in self.parts[:-1]]))
        parts = tuple(
            part.filter_rows(mask)
            for part, mask in zip(self.parts, masks, strict=True)
            if mask.any()
        )
        return replace(self, parts=parts)
