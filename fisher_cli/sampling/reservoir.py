"""A bounded random sample of rows that includes every class, for plots and training accuracy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fisher_cli.data.batch import Batch, Categorical
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.fitted import FittedModel
from fisher_cli.records import Record, field, replace
from fisher_cli.stats.arrays import Indices, Mask, Matrix, Vector

# The sample has up to `_MAX_CELL_COUNT` values, within these numbers of rows.
_MAX_CELL_COUNT = 1_000_000
_MIN_ROW_COUNT = 100
_MAX_ROW_COUNT = 10_000
_PINNED_ROWS_PER_CLASS = 10
# Above this many, chunks are concatenated, since small, long-lived arrays fragment the heap.
_MAX_CHUNK_COUNT = 8


class SampledRows(Record):
    """The rows of a `Reservoir`, encoded as a model's features.

    Attributes
    ----------
    x : of shape (n_rows, n_features).
    labels : the class of each row.
    weights : of shape (n_rows,).
    row_numbers : of shape (n_rows,), the 1-based position among all the rows that were added.
    is_random : of shape (n_rows,), False for a row that is included only to represent its class.
    total_row_count : the number of rows that were added.
    names : the label of each point in a plot, if any.
    numbers : of shape (n_rows, len(numeric_names)), every numeric column as it was read.
    """

    x: Matrix
    labels: Categorical
    weights: Vector
    row_numbers: Indices
    is_random: Mask
    total_row_count: int
    names: Categorical | None = None
    numbers: Matrix = field(default_factory=lambda: np.empty((0, 0)))
    numeric_names: Sequence[str] = ()

    def take(self, row_indices: Indices) -> SampledRows:
        """Return the given rows, as a sample of the same `total_row_count`."""
        return replace(
            self,
            x=self.x[row_indices],
            labels=self.labels.take(row_indices),
            weights=self.weights[row_indices],
            row_numbers=self.row_numbers[row_indices],
            is_random=self.is_random[row_indices],
            names=self.names and self.names.take(row_indices),
            numbers=self.numbers[row_indices],
        )


class _SampleChunk(NamedTuple):
    batch: Batch
    keys: Vector
    row_numbers: Indices
    is_pinned: Mask  # whether a row is retained whatever its key

    def take(self, row_indices: Indices) -> _SampleChunk:
        return _SampleChunk(
            batch=self.batch.take(row_indices),
            keys=self.keys[row_indices],
            row_numbers=self.row_numbers[row_indices],
            is_pinned=self.is_pinned[row_indices],
        )


class Reservoir:
    """A reservoir sample: every row gets a random key, and those with the lowest keys are retained.

    Parameters
    ----------
    model : FittedModel or None
        If given, the features of all rows are also summed, for `matches_training_mean`.
    """

    def __init__(self, model: FittedModel | None = None) -> None:
        self._model = model
        self._deviation_sums = np.zeros(1)
        self._rng = np.random.default_rng(0)
        self._chunks: list[_SampleChunk] = []
        self._seen_classes: set[str] = set()
        self._capacity = _MAX_ROW_COUNT
        self._key_threshold = 1.0
        self.seen_row_count = 0

    def add_batch(self, batch: Batch) -> None:
        """Sample from the rows of `batch`, which must have labels."""
        assert batch.labels is not None
        level_count = sum(len(categorical.levels) for categorical in batch.categoricals)
        column_count = max(batch.numbers.shape[1] + level_count, 1)
        self._capacity = min(self._capacity, max(_MAX_CELL_COUNT // column_count, _MIN_ROW_COUNT))
        # Only keys below the threshold can be retained, so only those are drawn.
        draw_count = self._rng.binomial(len(batch), self._key_threshold)
        drawn_rows = self._rng.choice(len(batch), draw_count, replace=False, shuffle=False)
        drawn_keys = self._rng.uniform(0, self._key_threshold, draw_count)
        pinned_rows = self._select_pinned_rows(batch.labels)
        keys = np.append(drawn_keys, np.ones(len(pinned_rows)))
        row_indices, key_indices = np.unique(np.append(drawn_rows, pinned_rows), return_index=True)
        if len(row_indices):
            chunk = _SampleChunk(
                batch=batch.take(row_indices),
                keys=keys[key_indices],
                row_numbers=self.seen_row_count + row_indices + 1,
                is_pinned=np.isin(row_indices, pinned_rows),
            )
            self._chunks.append(chunk)
        self.seen_row_count += len(batch)
        if self._model is not None:
            self._add_deviations(batch, self._model)
        stored_row_count = sum(len(chunk.keys) for chunk in self._chunks)
        if len(self._chunks) > _MAX_CHUNK_COUNT or stored_row_count > 1.25 * self._capacity:
            self._compact_chunks()

    def get_sample(
        self, input_encoder: FeatureEncoder, model: FittedModel | None = None
    ) -> SampledRows | None:
        """Return the encoded sample, or None if no rows were added.

        Parameters
        ----------
        input_encoder : FeatureEncoder
            The encoder for which the batches were read.
        model : FittedModel or None
            If given, the rows are encoded as its features instead.
        """
        if not self.seen_row_count:
            return None
        self._compact_chunks()
        (chunk,) = self._chunks
        batch = chunk.batch
        encoder = input_encoder
        if model is not None:
            encoder = model.encoder
            batch = encoder.select_columns(batch, input_encoder)
            batch = encoder.normalize_levels(batch, model.classes, model.saved_options.ignore_case)
        assert batch.labels is not None
        return SampledRows(
            x=encoder.transform(batch),
            labels=batch.labels,
            weights=np.ones(len(batch)) if batch.weights is None else batch.weights,
            row_numbers=chunk.row_numbers,
            is_random=chunk.keys < self._key_threshold,
            total_row_count=self.seen_row_count,
            names=batch.point_labels,
            numbers=chunk.batch.numbers,
            numeric_names=input_encoder.numeric_names,
        )

    def matches_training_mean(self) -> bool:
        """Return whether the added rows have the model's mean, and so are its training rows."""
        model = self._model
        if model is None or not self.seen_row_count:
            return False
        # A column with missing values is ignored, since the model's mean includes imputed values.
        is_complete = ~np.isnan(self._deviation_sums)
        std = model.diagnostics.within_std
        column_count = max(int(np.count_nonzero(std[is_complete])), 1)
        # The tolerance accepts rounded training rows. The mean of new rows differs by about one
        # standard error in each column.
        max_z_score = min(0.2, 1e-6 ** (1 / column_count))
        rounding_error = 1e-12 * abs(model.classifier.center)
        tolerance = max_z_score * std / np.sqrt(self.seen_row_count) + rounding_error
        is_close = abs(self._deviation_sums / self.seen_row_count) <= tolerance
        return bool(is_complete.any() and is_close[is_complete].all())

    def _add_deviations(self, batch: Batch, model: FittedModel) -> None:
        for chunk in batch.iter_chunks(len(model.encoder.feature_keys)):
            deviations = model.encoder.transform(chunk) - model.classifier.center
            self._deviation_sums = self._deviation_sums + deviations.sum(axis=0)

    def _select_pinned_rows(self, labels: Categorical) -> Indices:
        """Return the first few rows of each class that no earlier batch had."""
        pinned_rows = [np.empty(0, np.intp)]
        for code, class_name in enumerate(labels.levels):
            if class_name in self._seen_classes:
                continue
            class_rows = np.flatnonzero(labels.codes == code)
            if len(class_rows):
                self._seen_classes.add(class_name)
                pinned_rows.append(class_rows[:_PINNED_ROWS_PER_CLASS].copy())
        return np.concatenate(pinned_rows)

    def _compact_chunks(self) -> None:
        """Lower the key threshold to fit the capacity, and concatenate the retained rows."""
        keys = np.concatenate([chunk.keys for chunk in self._chunks])
        if len(keys) > self._capacity:
            first_excess_key = np.partition(keys, self._capacity)[self._capacity]
            self._key_threshold = min(self._key_threshold, first_excess_key)
        retained_chunks = [
            chunk.take(np.flatnonzero((chunk.keys < self._key_threshold) | chunk.is_pinned))
            for chunk in self._chunks
        ]
        batches, *arrays = zip(*retained_chunks, strict=True)
        self._chunks = [_SampleChunk(Batch.concatenate(batches), *map(np.concatenate, arrays))]
