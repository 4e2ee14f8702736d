"""Assigning rows to folds by their values. Only blocked folds depend on the order of the rows."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import compress
from typing import Protocol

import numpy as np
from msgspec.structs import astuple

from fisher_cli import limits
from fisher_cli.data.batch import CLUSTER_COUNT, Batch
from fisher_cli.data.hashing import mix_bits
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.row_hashes import hash_rows
from fisher_cli.records import Record, replace
from fisher_cli.sampling.duplicate_rows import (
    MAX_COMPARED_COLUMNS,
    DistinctRows,
    find_independent_ties,
    hash_records,
)
from fisher_cli.stats.arrays import Hashes, Indices, Mask, Vector

# Up to this many distinct rows are stratified. With more, hashing balances the folds well enough.
MAX_STRATIFIED_ROWS = 50_000
# Rows count as independent if their duplicates are at most this proportion of the distinct rows,
# or at most this number.
NEGLIGIBLE_DUPLICATE_PROPORTION = 0.05
_NEGLIGIBLE_DUPLICATE_COUNT = 2

# Returns a copy of a batch with `folds` set.
type FoldAssigner = Callable[[Batch], Batch]


class Splitter(Protocol):
    """A reproducible assignment of rows to cross-validation folds."""

    @property
    def fold_count(self) -> int:
        """The number of folds."""

    def create_assigner(self) -> FoldAssigner:
        """Return a function to call on each batch of usable rows in order, for one pass."""


class BlockedKFold(Record):
    """A splitter whose folds are equal ranges of the `row_count` consecutive rows."""

    fold_count: int
    row_count: int

    def create_assigner(self) -> FoldAssigner:
        """Return an assigner that counts rows from 0, for one pass."""
        assigned_count = 0

        def assign_folds(batch: Batch) -> Batch:
            nonlocal assigned_count
            row_indices = np.arange(assigned_count, assigned_count + len(batch))
            assigned_count += len(batch)
            return replace(batch, folds=row_indices * self.fold_count // max(self.row_count, 1))

        return assign_folds


class HashedKFold(Record):
    """A splitter that hashes each row's features with `seed`, so duplicate rows share a fold."""

    fold_count: int
    seed: int
    encoder: FeatureEncoder

    def create_assigner(self) -> FoldAssigner:
        """Return an assigner that has no state."""
        return self._assign_folds

    def _assign_folds(self, batch: Batch) -> Batch:
        hashes = hash_rows(batch, self.encoder)
        return replace(batch, folds=_hash_to_buckets(hashes, self.seed, self.fold_count))


class StratifiedKFold(Record):
    """A splitter that distributes each class's sampling units evenly over the folds.

    The distinct rows of each class are sorted, shuffled and numbered. Unit i is in the fold
    i % `fold_count`.

    Attributes
    ----------
    fold_count : the number of folds.
    encoder : the encoder of the features that identify a row.
    classes : the class names.
    hashes : of shape (n_distinct,), the ascending hashes of the distinct rows.
    unit_indices : of shape (n_distinct,), the unit of each row's first occurrence.
    is_independent : of shape (n_distinct,), whether each occurrence is a separate unit.
    duplicate_count : the number of rows that share the unit of an earlier row.
    duplicate_weights : of shape (n_distinct,), the total weight of a row and its duplicates.
        It is 0 for an independent row, and None if the duplicates are negligible.
    """

    fold_count: int
    encoder: FeatureEncoder
    classes: Sequence[str]
    hashes: Hashes
    unit_indices: Indices
    is_independent: Mask
    duplicate_count: int
    duplicate_weights: Vector | None

    def create_assigner(self) -> FoldAssigner:
        """Return an assigner that counts the occurrences of independent rows, for one pass."""
        return partial(self._assign_folds, self.unit_indices.copy())

    def get_duplicate_weights(self, batch: Batch) -> Vector:
        """Return the weight of each row of `batch` with its duplicates, or 0 if independent."""
        if self.duplicate_weights is None:
            return np.zeros(len(batch))
        return self.duplicate_weights[self._find_rows(batch)]

    def _assign_folds(self, next_units: Indices, batch: Batch) -> Batch:
        indices = self._find_rows(batch)
        units = next_units[indices]
        if self.is_independent.any():
            units += count_previous_occurrences(indices) * self.is_independent[indices]
            next_units += np.bincount(indices, minlength=len(next_units)) * self.is_independent
        clusters = None if self.duplicate_weights is None else units % CLUSTER_COUNT
        return replace(batch, folds=units % self.fold_count, clusters=clusters)

    def _find_rows(self, batch: Batch) -> Indices:
        """Return the index in `hashes` of each row of `batch`."""
        hashes = hash_records(batch, hash_rows(batch, self.encoder), self.classes)
        return _search_hashes(self.hashes, hashes)


def create_stratified_splitter(
    batches: Iterable[Batch],
    encoder: FeatureEncoder,
    classes: Sequence[str],
    varying_columns: Iterable[str],
    row_count: int,
    fold_count: int,
    seed: int,
) -> StratifiedKFold | HashedKFold:
    """Read `batches` and stratify them, or fall back to hashing if too many rows are distinct.

    Parameters
    ----------
    batches : Iterable[Batch]
        The labelled rows. They are read at most once.
    encoder : FeatureEncoder
        The encoder of the features, which has all their levels.
    classes : Sequence[str]
        The class names.
    varying_columns : Iterable[str]
        The names of the non-constant columns.
    row_count : int
        The total number of rows in `batches`.
    fold_count : int
        The number of folds.
    seed : int
        The seed of the shuffle or the hash.
    """
    hashed_splitter = HashedKFold(fold_count, seed, encoder)
    varying_columns = sorted(varying_columns)
    has_all_columns = len(varying_columns) <= MAX_COMPARED_COLUMNS
    # With this many columns, rows do not repeat by chance.
    if row_count > MAX_STRATIFIED_ROWS and not has_all_columns:
        return hashed_splitter
    distinct = None
    weight_type = None
    for batch in batches:
        batch_rows = DistinctRows.from_batch(
            batch,
            encoder=encoder,
            classes=classes,
            column_names=varying_columns[:MAX_COMPARED_COLUMNS],
            max_row_count=MAX_STRATIFIED_ROWS,
        )
        if batch_rows is None:
            return hashed_splitter
        distinct = batch_rows if distinct is None else distinct.merge(batch_rows)
        weight_type = batch.weight_type
        if len(distinct.hashes) > MAX_STRATIFIED_ROWS:
            return hashed_splitter
    if distinct is None or not len(distinct.hashes):  # the fit reports that there are no rows
        return hashed_splitter

    # Rows that differ only in weight are also duplicates. In `order` they form one run.
    order = distinct.argsort_by_value()
    sorted_counts = distinct.counts[order]
    changes = np.diff(distinct.feature_hashes[order]) | np.diff(distinct.labels[order])
    is_run_start = np.append(True, changes != 0)
    runs = is_run_start.cumsum() - 1
    first_indices = order[is_run_start]
    labels = distinct.labels[first_indices]
    counts = np.bincount(runs, sorted_counts).astype(np.intp)
    weights = np.bincount(runs, sorted_counts * distinct.weights[order]).astype(float)

    # Unless `weight_type` is given, an integer weight counts as that many occurrences of the row.
    are_weights_counts = weight_type is None and not (distinct.weights % 1).any()
    occurrence_counts = weights if are_weights_counts else counts.astype(float)
    is_independent = find_independent_ties(
        distinct.values[first_indices], labels, occurrence_counts, has_all_columns=has_all_columns
    )
    is_independent |= weight_type == "frequency"
    has_duplicates = not are_duplicates_negligible(
        (occurrence_counts - 1) @ ~is_independent, len(counts)
    )

    unit_counts = np.where(is_independent, counts, 1)
    first_units = _assign_shuffled_units(labels, unit_counts, seed)
    preceding_counts = sorted_counts.cumsum() - sorted_counts
    offsets_in_run = preceding_counts - preceding_counts[is_run_start][runs]
    unit_indices = np.empty_like(order)
    unit_indices[order] = first_units[runs] + offsets_in_run * is_independent[runs]
    runs_by_hash = runs[np.argsort(order)]
    return StratifiedKFold(
        fold_count=fold_count,
        encoder=encoder,
        classes=classes,
        hashes=distinct.hashes,
        unit_indices=unit_indices,
        is_independent=is_independent[runs_by_hash],
        duplicate_count=int((counts - unit_counts).sum()),
        duplicate_weights=(weights * ~is_independent)[runs_by_hash] if has_duplicates else None,
    )


def _assign_shuffled_units(labels: Hashes, unit_counts: Indices, seed: int) -> Indices:
    """Shuffle rows within their classes, and return the first of each row's consecutive units."""
    order = np.random.default_rng(seed).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    first_units = np.empty_like(unit_counts)
    first_units[order] = unit_counts[order].cumsum() - unit_counts[order]
    return first_units


def stratify_batch(
    batch: Batch, encoder: FeatureEncoder, classes: Sequence[str], seed: int
) -> StratifiedKFold | HashedKFold:
    """Return a splitter with one fold for each row of `batch`, which its duplicates share."""
    varying_columns = list(compress(encoder.numeric_names, np.ptp(batch.numbers, axis=0)))
    varying_columns += [column.name for column in encoder.text_columns if len(column.dummies) > 1]
    return create_stratified_splitter(
        [batch],
        encoder=encoder,
        classes=classes,
        varying_columns=varying_columns,
        row_count=len(batch),
        fold_count=len(batch),
        seed=seed,
    )


def are_duplicates_negligible(duplicate_count: float, distinct_count: int) -> bool:
    """Return whether `duplicate_count` is low enough to treat the rows as independent."""
    limit = max(NEGLIGIBLE_DUPLICATE_PROPORTION * distinct_count, _NEGLIGIBLE_DUPLICATE_COUNT)
    return duplicate_count <= limit


class Groups(Record):
    """The groups with the lowest hashes: all of them if `is_complete`, or else a uniform sample.

    Attributes
    ----------
    hashes : of shape (n_groups,), the ascending hashes of the group identifiers.
    sizes : of shape (n_groups,), the number of rows in each group.
    min_labels : of shape (n_groups,), the lowest class index in each group.
    max_labels : of shape (n_groups,), the highest class index in each group.
    """

    hashes: Hashes
    sizes: Indices
    min_labels: Indices
    max_labels: Indices

    @classmethod
    def from_batch(cls, batch: Batch, column: str, classes: Sequence[str]) -> Groups:
        """Group the rows of `batch` by the identifier `column`, ignoring its missing values."""
        assert batch.labels is not None
        hashes = batch.identifiers[column]
        has_group = hashes != 0
        labels = batch.labels.get_codes_for(classes)[has_group]
        return cls(hashes[has_group], np.ones_like(labels), labels, labels)._merge_duplicates()

    def __add__(self, other: Groups) -> Groups:
        field_pairs = zip(astuple(self), astuple(other), strict=True)
        return Groups(*map(np.concatenate, field_pairs))._merge_duplicates()

    @property
    def is_complete(self) -> bool:
        """Whether every group is included."""
        return len(self.hashes) <= limits.MAX_STRATIFIED_GROUPS

    @property
    def are_nested(self) -> bool:
        """Whether each group is in one class."""
        return bool((self.min_labels == self.max_labels).all())

    @property
    def are_mostly_nested(self) -> bool:
        """Whether at least 3/4 of the groups are in one class, which tolerates label errors."""
        return bool(np.count_nonzero(self.min_labels != self.max_labels) <= len(self.hashes) / 4)

    def _merge_duplicates(self) -> Groups:
        """Merge the entries that have equal hashes, and retain those with the lowest."""
        if not len(self.hashes):
            return self
        order = np.argsort(self.hashes)
        run_starts = np.flatnonzero(np.append(True, np.diff(self.hashes[order]) != 0))
        # The extra group makes `is_complete` false.
        retained = slice(limits.MAX_STRATIFIED_GROUPS + 1)
        return Groups(
            hashes=self.hashes[order[run_starts[retained]]],
            sizes=np.add.reduceat(self.sizes[order], run_starts)[retained],
            min_labels=np.minimum.reduceat(self.min_labels[order], run_starts)[retained],
            max_labels=np.maximum.reduceat(self.max_labels[order], run_starts)[retained],
        )


def count_groups(batches: Iterable[Batch], classes: Sequence[str]) -> dict[str, Groups]:
    """Return the groups that each identifier column of `batches` defines, by column name."""
    groups_by_column: dict[str, Groups] = {}
    for batch in batches:
        for column in batch.identifiers:
            groups = Groups.from_batch(batch, column, classes)
            if column in groups_by_column:
                groups = groups_by_column[column] + groups
            groups_by_column[column] = groups
    return groups_by_column


class GroupKFold(Record):
    """A splitter that assigns all rows with the same identifier in `column` to one fold.

    A row with no identifier forms a group with its duplicates. If `groups` is complete, the folds
    are stratified by each group's lowest class index.
    """

    fold_count: int
    seed: int
    encoder: FeatureEncoder
    column: str
    groups: Groups

    def create_assigner(self) -> FoldAssigner:
        """Shuffle the groups within their classes, and return an assigner that has no state."""
        order = np.lexsort([_mix_seed(self.groups.hashes, self.seed), self.groups.min_labels])
        return partial(self._assign_folds, np.argsort(order))

    def _assign_folds(self, group_units: Indices, batch: Batch) -> Batch:
        hashes = batch.identifiers[self.column]
        has_group = hashes != 0
        if not has_group.all():
            hashes = np.where(has_group, hashes, hash_rows(batch, self.encoder))
        units = _hash_to_buckets(hashes, self.seed, CLUSTER_COUNT * self.fold_count)
        if self.groups.is_complete:
            units[has_group] = group_units[_search_hashes(self.groups.hashes, hashes[has_group])]
        return replace(batch, folds=units % self.fold_count, clusters=units % CLUSTER_COUNT)


def count_previous_occurrences(codes: Indices) -> Indices:
    """Return, for each of the non-negative `codes`, the number of earlier equal elements."""
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max(initial=0))), kind="stable")
    counts = np.bincount(codes)
    previous_counts = np.empty_like(codes)
    previous_counts[order] = np.arange(len(codes)) - (counts.cumsum() - counts).repeat(counts)
    return previous_counts


def _search_hashes(sorted_hashes: Hashes, hashes: Hashes) -> Indices:
    """Return the index of each of `hashes` in `sorted_hashes`, or a valid neighbour if absent."""
    return np.asarray(np.searchsorted(sorted_hashes, hashes).clip(max=len(sorted_hashes) - 1))


def _hash_to_buckets(hashes: Hashes, seed: int, bucket_count: int) -> Indices:
    return (_mix_seed(hashes, seed) % np.uint64(bucket_count)).astype(np.intp)


def _mix_seed(hashes: Hashes, seed: int) -> Hashes:
    return mix_bits(hashes ^ mix_bits(np.array([(seed + 1) % 2**64], np.uint64)))
