"""Training rows in memory, assigned to inner folds."""

from functools import cached_property

import numpy as np

from fisher_cli.data.batch import Batch
from fisher_cli.model.labelled_moments import LabelledMoments
from fisher_cli.model.row_hashes import hash_labelled_rows
from fisher_cli.options import FoldOptions
from fisher_cli.options.preprocessing import PreprocessingSteps
from fisher_cli.records import Record, replace
from fisher_cli.sampling.sampling_units import assign_units
from fisher_cli.sampling.splitters import (
    BlockedKFold,
    GroupKFold,
    Groups,
    count_previous_occurrences,
    stratify_batch,
)
from fisher_cli.stats.arrays import Indices, Mask, Matrix, Vector, softmax
from fisher_cli.stats.inner_folds import INNER_FOLD_COUNT, InnerFolds
from fisher_cli.stats.kernel import Landmarks
from fisher_cli.stats.recall import find_cutoff_for_recall

# Each inner fold is split into this many blocks, to estimate the standard error of a score.
_BLOCKS_PER_FOLD = 4
BLOCK_COUNT = INNER_FOLD_COUNT * _BLOCKS_PER_FOLD


class RowsInFolds(Record):
    """All the training rows or a sample of them, with their inner folds and sampling units.

    Attributes
    ----------
    batch : the rows in memory.
    labelled_moments : the moments of all the training rows.
    options : which rows must be in the same fold.
    """

    batch: Batch
    labelled_moments: LabelledMoments
    options: FoldOptions

    @property
    def is_complete(self) -> bool:
        """Whether these are all the training rows, and not a sample."""
        weights = self.batch.weights
        total_weight = len(self.batch) if weights is None else float(weights.sum())
        return total_weight >= self.labelled_moments.moments.total_weight * (1 - 1e-9)

    @property
    def has_two_held_out_classes(self) -> bool:
        """Whether at least two classes have held-out rows, as any score needs."""
        return len(set(self.inner_folds.held_out_labels.tolist())) > 1

    @cached_property
    def inner_folds(self) -> InnerFolds:
        """The encoded features, labels, weights and folds of the rows."""
        batch = self.batch
        labelled_moments = self.labelled_moments
        assert batch.labels is not None
        encoder, _ = labelled_moments.model_features
        labels = batch.labels.get_codes_for(labelled_moments.classes)
        return InnerFolds(
            x=encoder.transform(encoder.select_columns(batch, labelled_moments.encoder)),
            labels=labels,
            weights=self._compute_weights(labels),
            folds=self.assign_folds(INNER_FOLD_COUNT),
            n_classes=len(labelled_moments.classes),
            unit_counts=labelled_moments.unit_counts,
        )

    @cached_property
    def blocks(self) -> Indices:
        """Each row's block, which is a part of a fold. Rows in different blocks are independent."""
        blocks = self._run_or_group_blocks
        return self._slots % BLOCK_COUNT if blocks is None else blocks

    @property
    def clusters(self) -> Indices:
        """A code for each row, equal for rows that may be correlated by how they were collected."""
        blocks = self._run_or_group_blocks
        return self._slots if blocks is None else blocks

    @cached_property
    def units(self) -> Indices:
        """A code for each row, equal for the rows of one group or else for duplicate rows."""
        return assign_units(self.batch, self._slots)

    @cached_property
    def stratified_order(self) -> Indices:
        """A random permutation of the rows in which every prefix has the class proportions."""
        labels = self.inner_folds.labels
        slot_order = np.argsort(self._slots, kind="stable")
        ranks = np.empty(len(labels))
        ranks[slot_order] = count_previous_occurrences(labels[slot_order])
        return np.lexsort([labels, ranks / np.bincount(labels)[labels]])

    @cached_property
    def distinct_indices(self) -> Indices:
        """`stratified_order`, without duplicate rows."""
        hashes = hash_labelled_rows(
            self.batch, self.labelled_moments.encoder, self.inner_folds.labels
        )
        _, first_indices = np.unique(hashes[self.stratified_order], return_index=True)
        return self.stratified_order[np.sort(first_indices)]

    def preprocess_inner_folds(self, steps: PreprocessingSteps) -> InnerFolds:
        """Return `inner_folds` with the features that `steps` give."""
        encoder = self.labelled_moments.model_features[0].with_preprocessing(steps)
        batch = encoder.select_columns(self.batch, self.labelled_moments.encoder)
        x = encoder.transform(batch)
        if encoder.only_normalizes_rows:  # `model_features` would leave such a column out
            x[:, np.ptp(self.inner_folds.x, axis=0) == 0] = 0
        return replace(self.inner_folds, x=x)

    def assign_folds(self, fold_count: int) -> Indices:
        """Return each row's fold, for a `fold_count` that divides `BLOCK_COUNT`."""
        if self.options.blocked:
            return self.blocks * fold_count // BLOCK_COUNT
        return self.blocks % fold_count

    def extend_to_all_rows(self, *, by_class: bool) -> InnerFolds:
        """Return `inner_folds`, such that each fold also trains on the moments of unsampled rows.

        They are not added if they may share sampling units with the sample, which would leak.
        `by_class` says whether the scatter of each class is needed.
        """
        labelled_moments = self.labelled_moments
        are_rows_dependent = labelled_moments.unit_fractions or self.options.blocked
        if self.is_complete or are_rows_dependent or labelled_moments.skipped.imputed_row_count:
            return self.inner_folds
        inner_folds = replace(self.inner_folds, weights=self.batch.weights)
        sample_moments = inner_folds.compute_moments(np.arange(len(inner_folds.x)), by_class)
        return replace(inner_folds, remainder=labelled_moments.get_model_moments() - sample_moments)

    def find_cutoff(
        self,
        log_posteriors: Matrix,
        class_index: int,
        recall: float,
        *,
        is_included: Mask | bool = True,
        inner_folds: InnerFolds | None = None,
    ) -> tuple[int, float]:
        """Return `class_index`, and the cut-off on its probability that achieves `recall`.

        Parameters
        ----------
        log_posteriors : of shape (n_classes, n_held_out_rows)
            The log posteriors of the held-out rows.
        class_index
            The class whose recall is the target.
        recall
            The target, above 0 and below 1.
        is_included : of shape (n_held_out_rows,)
            The rows to use, or True for all.
        inner_folds
            The folds that gave `log_posteriors`, if not `self.inner_folds`.
        """
        inner_folds = inner_folds or self.inner_folds
        is_in_class = (inner_folds.held_out_labels == class_index) & is_included
        probabilities = softmax(log_posteriors[:, is_in_class])[class_index]
        weights = inner_folds.held_out_weights[is_in_class]
        units = self.units[inner_folds.held_out_indices][is_in_class]
        return class_index, find_cutoff_for_recall(probabilities, weights, units, recall)

    def select_landmarks(self, count: int, bandwidth: float) -> Landmarks:
        """Return the first `count` distinct rows as landmarks, with means for missing values."""
        _, feature_indices = self.labelled_moments.model_features
        moments = self.labelled_moments.moments
        row_indices = self.distinct_indices[:count]
        return Landmarks(
            rows=np.ascontiguousarray(self.impute_means(self.inner_folds.x[row_indices])),
            classes=self.inner_folds.labels[row_indices],
            center=moments.center[feature_indices],
            std=moments.compute_total_std()[feature_indices],
            bandwidth=bandwidth,
        )

    def impute_means(self, x: Matrix) -> Matrix:
        """Return a copy of the features `x`, with the training mean for each missing value."""
        _, feature_indices = self.labelled_moments.model_features
        return np.where(np.isnan(x), self.labelled_moments.moments.center[feature_indices], x)

    def _compute_weights(self, labels: Indices) -> Vector | None:
        """Return the row weights. A sample is reweighted to the class proportions of all rows."""
        weights = self.batch.weights
        if not self.is_complete:
            moments = self.labelled_moments.moments
            weights = np.ones(len(labels)) if weights is None else weights
            proportions = moments.counts[labels] / moments.total_weight
            weights = weights * proportions * weights.sum() / np.bincount(labels, weights)[labels]
        if weights is not None and self.batch.weight_type == "sampling":
            weights = weights * weights.sum() / (weights @ weights)
        return weights

    @cached_property
    def _run_or_group_blocks(self) -> Indices | None:
        """The blocks from runs of consecutive rows or from groups, or None if there are neither."""
        batch = self.batch
        if self.options.blocked:
            return BlockedKFold(BLOCK_COUNT, len(batch)).create_assigner()(batch).folds
        encoder = self.labelled_moments.encoder
        for column in batch.identifiers:
            groups = Groups.from_batch(batch, column, self.labelled_moments.classes)
            if len(groups.hashes) > 1:
                splitter = GroupKFold(BLOCK_COUNT, self.options.seed, encoder, column, groups)
                return splitter.create_assigner()(batch).folds
        return None

    @cached_property
    def _slots(self) -> Indices:
        """Each row's index in a stratified shuffle. Duplicate rows have the same index."""
        labelled_moments = self.labelled_moments
        splitter = stratify_batch(
            self.batch, labelled_moments.encoder, labelled_moments.classes, self.options.seed
        )
        slots = splitter.create_assigner()(self.batch).folds
        assert slots is not None
        return slots
