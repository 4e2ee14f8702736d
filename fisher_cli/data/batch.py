"""Parsed and typed rows: a matrix of numbers, and a categorical for each text column."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from functools import cached_property
from typing import Self

import numpy as np

from fisher_cli.names import normalize_label, to_variant_key
from fisher_cli.options import WeightType
from fisher_cli.records import Record, field, replace
from fisher_cli.stats.arrays import (
    Hashes,
    Indices,
    Mask,
    Matrix,
    Vector,
    find_first_indices,
    take_rows,
)
from fisher_cli.stats.moments import WeightSums

# Rows are encoded in chunks of about this many values, since dummy variables widen each row.
_CHUNK_CELLS = 2**20
_MIN_CHUNK_ROWS = 1024
# Cluster numbers are reduced modulo this. Merging clusters that way leaves the variance unbiased.
CLUSTER_COUNT = 2**14


def find_indices(items: Sequence[object], sequence: Sequence[object]) -> Indices:
    """Return the index in `sequence` of each of `items`, or -1 if it is absent."""
    index_by_item = {item: index for index, item in enumerate(sequence)}
    return np.array([index_by_item.get(item, -1) for item in items], np.intp)


class Categorical(Record):
    """A text column. Each row's code is an index into `levels`, or -1 for a missing value."""

    codes: Indices
    levels: tuple[str, ...]

    @classmethod
    def from_codes(cls, codes: Indices | None, texts: Iterable[str]) -> Self:
        """Create a column from `texts`, which may repeat, and each row's index into them.

        If `codes` is None, there is one row for each text.
        """
        texts = tuple(texts)
        if len(set(texts)) == len(texts):
            return cls(np.arange(len(texts)) if codes is None else codes, texts)
        levels = tuple(dict.fromkeys(texts))
        level_indices = find_indices(texts, levels)
        return cls(level_indices if codes is None else level_indices[codes], levels)

    @classmethod
    def concatenate(cls, parts: Sequence[Categorical]) -> Self:
        """Concatenate the rows of `parts`. The levels are those that occur, sorted."""
        levels = tuple(sorted({level for part in parts for level in part.get_observed_levels()}))
        return cls(np.concatenate([part.get_codes_for(levels) for part in parts]), levels)

    def get_codes_for(self, levels: Sequence[str]) -> Indices:
        """Return each row's index into `levels`, or -1 if its value is missing or not in them."""
        if levels == self.levels:
            return self.codes
        level_indices: Indices = np.append(find_indices(self.levels, levels), -1)
        return level_indices[self.codes]

    def normalize_levels(self, known: Sequence[str], ignore_case: bool = False) -> Categorical:
        """Rename each level to its equivalent in `known`, such as `1.0` to `1` or the reverse."""
        known_levels = set(known)
        if not known_levels or known_levels.issuperset(self.levels):
            return self
        new_names = {
            level: normalize_label(level, known_levels)
            for level in self.levels
            if level not in known_levels
        }
        if ignore_case:
            known_by_key: dict[str, list[str]] = {}
            for level in known_levels:
                known_by_key.setdefault(to_variant_key(level), []).append(level)
            for level in new_names:
                matches = known_by_key.get(to_variant_key(level), [])
                if len(matches) == 1:
                    new_names[level] = matches[0]
        return self.rename_levels(new_names)

    def rename_levels(self, names: Mapping[str, str]) -> Categorical:
        """Rename the levels that are keys of `names`. Levels that get one name are merged."""
        renamed = [names.get(level, level) for level in self.levels]
        levels = tuple(dict.fromkeys(renamed))
        return Categorical(np.append(find_indices(renamed, levels), -1)[self.codes], levels)

    def without_levels(self, missing: Set[str]) -> Categorical:
        """Return a copy in which the levels `missing` are missing values."""
        if missing.isdisjoint(self.levels):
            return self
        levels = tuple(level for level in self.levels if level not in missing)
        return Categorical(self.get_codes_for(levels), levels)

    def take(self, rows: Indices | slice) -> Categorical:
        """Return the given `rows`, and keep all the levels."""
        return Categorical(self.codes[rows], self.levels)

    @cached_property
    def counts(self) -> dict[str, int]:
        """The row count of each level that occurs."""
        if len(self.levels) <= 4:  # one pass for each level is then faster than bincount
            counts = [int(np.count_nonzero(self.codes == code)) for code in range(len(self.levels))]
        else:
            counts = np.bincount(self.codes + 1)[1:].tolist()
        return {level: count for level, count in zip(self.levels, counts, strict=False) if count}

    def get_observed_levels(self) -> list[str]:
        """Return the levels that at least one row has."""
        return list(self.counts)

    def find_first_rows(self) -> dict[str, int]:
        """Return the index of the first row of each level that occurs."""
        first_rows = find_first_indices(self.codes, len(self.levels), len(self.counts))
        pairs = zip(self.levels, first_rows.tolist(), strict=True)
        return {level: row for level, row in pairs if row >= 0}

    def to_strings(self) -> list[str]:
        """Return each row's level, or '' for a missing value."""
        return list(map((*self.levels, "").__getitem__, self.codes.tolist()))


class Batch(Record):
    """Parsed and typed rows.

    Attributes
    ----------
    numbers : (rows, numeric columns), with NaN for missing values.
    categoricals : the text columns.
    labels : each row's class.
    weights : each row's weight, or None if all are 1.
    identifiers : by candidate group column, a hash of each row's value, or 0 if it is missing.
    folds : each row's cross-validation fold.
    clusters : a number that is equal for rows that are not independent.
    point_labels : the text to draw beside each row in a plot.
    weight_type : the value of the option `weight_type`.
    """

    numbers: Matrix
    categoricals: tuple[Categorical, ...]
    labels: Categorical | None = None
    weights: Vector | None = None
    identifiers: Mapping[str, Hashes] = field(default_factory=dict)
    folds: Indices | None = None
    clusters: Indices | None = None
    point_labels: Categorical | None = None
    weight_type: WeightType = None

    @classmethod
    def concatenate(cls, parts: Sequence[Batch]) -> Self:
        """Concatenate the labelled batches `parts`. The result has no `clusters`."""
        first = parts[0]
        text_columns = zip(*(part.categoricals for part in parts), strict=True)
        weights = [part.weights for part in parts if part.weights is not None]
        folds = [part.folds for part in parts if part.folds is not None]
        point_labels = [part.point_labels for part in parts if part.point_labels]
        return cls(
            numbers=np.concatenate([part.numbers for part in parts]),
            categoricals=tuple(map(Categorical.concatenate, text_columns)),
            labels=Categorical.concatenate([part.labels for part in parts if part.labels]),
            weights=np.concatenate(weights) if weights else None,
            identifiers={
                name: np.concatenate([part.identifiers[name] for part in parts])
                for name in first.identifiers
                if all(name in part.identifiers for part in parts)
            },
            folds=np.concatenate(folds) if folds else None,
            point_labels=Categorical.concatenate(point_labels) if first.point_labels else None,
            weight_type=first.weight_type,
        )

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Indices | slice) -> Batch:
        """Return the given `rows` of every field. A slice gives views, and indices give copies."""
        numbers = self.numbers[rows] if isinstance(rows, slice) else take_rows(self.numbers, rows)
        return Batch(
            numbers=numbers,
            categoricals=tuple(text.take(rows) for text in self.categoricals),
            labels=None if self.labels is None else self.labels.take(rows),
            weights=None if self.weights is None else self.weights[rows],
            identifiers={name: hashes[rows] for name, hashes in self.identifiers.items()},
            folds=None if self.folds is None else self.folds[rows],
            clusters=None if self.clusters is None else self.clusters[rows],
            point_labels=None if self.point_labels is None else self.point_labels.take(rows),
            weight_type=self.weight_type,
        )

    def sum_weights(self) -> WeightSums:
        """Return the sums of the weights. Sampling weights are not counts, even if integers."""
        sums = WeightSums.from_weights(self.weights, len(self))
        return replace(sums, is_integer=False) if self.weight_type == "sampling" else sums

    def count_observations(self) -> Vector:
        """Return the number of observations in each row: its frequency weight, or else 1."""
        if self.weights is not None and self.sum_weights().is_integer:
            return self.weights
        return np.ones(len(self))

    def filter_rows(self, mask: Mask) -> Batch:
        """Return the rows where `mask` is true, without a copy if that is all of them."""
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def with_group_column(self, column: str | None) -> Batch:
        """Return these rows with `column` as their only identifier, or with none if it is None."""
        return replace(self, identifiers={column: self.identifiers[column]} if column else {})

    def iter_chunks(self, width: int) -> Iterator[Batch]:
        """Yield one or more chunks that stay small when each row is encoded as `width` values."""
        chunk_size = max(_CHUNK_CELLS // max(width, 1), _MIN_CHUNK_ROWS)
        for start in range(0, max(len(self), 1), chunk_size):
            yield self.take(slice(start, start + chunk_size))
