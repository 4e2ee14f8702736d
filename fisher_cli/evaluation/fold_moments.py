"""The moments of each fold, from one pass, and from them those of each training set."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import add

import numpy as np

from fisher_cli import limits
from fisher_cli.data.batch import Batch, find_indices
from fisher_cli.dataset.cache import Cache
from fisher_cli.dataset.dataset import SERIAL_WORKERS, Dataset, SourcedBatch
from fisher_cli.dataset.imputation import (
    apply_imputation,
    create_row_reducer,
    split_complete_rows,
)
from fisher_cli.dataset.input_source import estimate_batch_bytes
from fisher_cli.dataset.scanned_input import ScannedInput
from fisher_cli.io.table import MAX_NARROW_COLUMNS
from fisher_cli.messages.errors import LimitError
from fisher_cli.messages.text import Option
from fisher_cli.model.labelled_moments import LabelledMoments
from fisher_cli.records import Record, merge_all
from fisher_cli.stats.arrays import Matrix
from fisher_cli.stats.cross_validation import group_rows_by_fold
from fisher_cli.stats.em import ImputationResult, estimate_moments_by_em


class FoldMoments(Record):
    """The moments of each fold's complete rows, and the rows that need imputation."""

    scanned_input: ScannedInput
    by_fold: Sequence[LabelledMoments]
    incomplete_rows: Dataset | None

    @classmethod
    def from_rows(
        cls, scanned_input: ScannedInput, rows: Dataset, fold_count: int, by_class: bool | None
    ) -> FoldMoments:
        """Pass over `rows`. If they have no folds, `fold_count` is 1."""
        label = scanned_input.request.label
        encoder = scanned_input.encoder

        def summarize_block(item: SourcedBatch) -> tuple[list[LabelledMoments], Batch]:
            complete, incomplete = split_complete_rows(item.batch)
            batches = [complete]
            if complete.folds is not None:
                batches = list(map(complete.take, group_rows_by_fold(complete.folds, fold_count)))
            parts = [LabelledMoments.from_batch(each, label, encoder, by_class) for each in batches]
            return parts, incomplete

        # In a wide table, most of the work is in merging: only then are the rows multiplied out.
        merge_workers = rows.workers if encoder.n_features > MAX_NARROW_COLUMNS else SERIAL_WORKERS
        by_fold: list[LabelledMoments] = []
        cache = Cache[Batch]()
        for parts, incomplete in rows.combine_batches().map(summarize_block):
            if len(incomplete):
                cache.append(incomplete, estimate_batch_bytes(incomplete))
            if by_fold:
                pairs = zip(by_fold, parts, strict=True)
                parts = list(merge_workers.map(lambda pair: add(*pair), pairs))
            by_fold = parts
            if by_class:
                _check_cell_count(by_fold)
        return cls(
            scanned_input, by_fold, Dataset.from_batches(cache, rows.workers) if cache else None
        )

    def compute_full_moments(self, *, validates: bool) -> LabelledMoments:
        """Return the moments of all rows. See `impute_moments` for `validates`."""
        if self.incomplete_rows is None:
            return merge_all(self.by_fold)
        complete, result = self._full_imputation
        return apply_imputation(complete, result, validates=validates).drop_unused_levels()

    def iter_complements(self) -> Iterator[LabelledMoments]:
        """Yield, for each fold, the moments of the complete rows in all other folds."""
        return _iter_complements(self.by_fold, [])

    def add_incomplete_rows(self, complement: LabelledMoments, fold: int) -> LabelledMoments:
        """Add the incomplete training rows of `fold` to its `complement`, on this thread."""
        if self.incomplete_rows is None:
            return complement
        complete, full_result = self._full_imputation
        held_out_rows = self.incomplete_rows.subset(lambda batch: np.asarray(batch.folds) == fold)
        warm_start = full_result.estimate_without_rows(
            self._expand_levels(self.by_fold[fold]).moments,
            create_row_reducer(held_out_rows.with_workers(SERIAL_WORKERS), complete),
        )
        complement = self._expand_levels(complement)
        reduce_rows = create_row_reducer(select_training_rows(self.incomplete_rows, fold), complete)
        result = estimate_moments_by_em(complement.moments, reduce_rows, warm_start)
        return apply_imputation(complement, result, validates=False).drop_unused_levels()

    def count_rows(self, classes: Sequence[str]) -> Matrix:
        """Return the weight of each class in each fold, of shape (n_folds, n_classes)."""
        counts = np.zeros((len(self.by_fold), len(classes)))
        for fold_counts, labelled_moments in zip(counts, self.by_fold, strict=True):
            fold_counts[find_indices(labelled_moments.classes, classes)] = (
                labelled_moments.moments.counts
            )
        for batch in self.incomplete_rows.iter_batches() if self.incomplete_rows else ():
            assert batch.labels is not None and batch.folds is not None
            weights = 1 if batch.weights is None else batch.weights
            np.add.at(counts, (batch.folds, batch.labels.get_codes_for(classes)), weights)
        return counts

    @cached_property
    def _full_imputation(self) -> tuple[LabelledMoments, ImputationResult]:
        """The moments of all complete rows, and the result of EM on all rows.

        `compute_full_moments` caches this before the folds' threads read it.
        """
        assert self.incomplete_rows is not None
        complete = self._expand_levels(merge_all(self.by_fold))
        reduce_rows = create_row_reducer(self.incomplete_rows, complete)
        return complete, estimate_moments_by_em(complete.moments, reduce_rows)

    def _expand_levels(self, complete: LabelledMoments) -> LabelledMoments:
        return complete.expand_levels(self.scanned_input.classes, self.scanned_input.encoder)


def select_training_rows(rows: Dataset, fold: int) -> Dataset:
    """Return the `rows` outside `fold`. Folds are fitted in parallel, so its passes are serial."""
    return rows.subset(lambda batch: np.asarray(batch.folds) != fold).with_workers(SERIAL_WORKERS)


def _iter_complements(
    parts: Sequence[LabelledMoments], outside: Sequence[LabelledMoments]
) -> Iterator[LabelledMoments]:
    """Yield for each of `parts` the sum of the others and of `outside`, which has one or none.

    Recursive halving takes n log n merges. Subtracting from the total would lose digits.
    """
    if len(parts) == 1:
        yield from outside
        return
    left = parts[: len(parts) // 2]
    right = parts[len(parts) // 2 :]
    yield from _iter_complements(left, [merge_all([*right, *outside])])
    yield from _iter_complements(right, [merge_all([*left, *outside])])


def _check_cell_count(by_fold: Sequence[LabelledMoments]) -> None:
    if (
        sum(labelled_moments.moments.cell_count for labelled_moments in by_fold)
        > limits.MAX_FOLD_CELLS
    ):
        raise LimitError(
            "too-many-fold-cells",
            t"The classes' covariances in all folds are over the limit of "
            t"{limits.MAX_FOLD_CELLS:,} numbers. Use fewer {Option('folds')} or "
            t"{Option('columns')}.",
        )
