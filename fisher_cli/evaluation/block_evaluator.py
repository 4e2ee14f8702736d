"""Comparing predictions with labels, block by block."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from fisher_cli.data.batch import Batch, Categorical
from fisher_cli.dataset.dataset import SourcedBatch
from fisher_cli.evaluation.inspection import InspectedBlock, Inspector
from fisher_cli.io.append import Appender, NewColumns
from fisher_cli.io.writers import ChunkWriter, EncodedChunk
from fisher_cli.messages.errors import DataError
from fisher_cli.model.metrics import Metrics
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.records import Record, merge_all, replace
from fisher_cli.schema.plan import BlockRows
from fisher_cli.stats.arrays import Mask, Matrix
from fisher_cli.stats.classifier import Predictions


class HeldOutPredictions(NamedTuple):
    """The predictions of rows by models that were not fitted to them."""

    predictions: Predictions
    # Of shape (2, n_rows), if the folds are calibrated differently, which would blur the ranking.
    uncalibrated_log_posteriors: Matrix | None = None


class EvaluatedBlock(Record):
    """The metrics of one block, or of several, with any output of that one block."""

    metrics: Metrics
    skipped: SkippedRows
    chunk: EncodedChunk = None  # the rows with their predictions
    inspected: InspectedBlock | None = None


class BlockEvaluator(Record, kw_only=True):
    """Predicts and scores blocks, on any thread."""

    classes: tuple[str, ...]
    positive_index: int
    feature_count: int
    predict: Callable[[Batch], HeldOutPredictions]
    counts_incomplete_rows: bool = False  # whether a labelled, skipped row is misclassified
    appender: Appender | None = None
    inspector: Inspector | None = None

    def evaluate_block(self, item: SourcedBatch) -> EvaluatedBlock:
        """Return the metrics of `item`, with the outputs of any `appender` and `inspector`."""
        rows = item.block_rows
        assert rows is not None
        keeps_predictions = self.appender is not None or self.inspector is not None
        metrics_parts = []
        prediction_parts = []
        for chunk in item.batch.iter_chunks(len(self.classes) + self.feature_count):
            predictions, uncalibrated_logs = self.predict(chunk)
            metrics = self._count_predictions(chunk, predictions)
            if uncalibrated_logs is not None:
                uncalibrated = Predictions(predictions.classes, uncalibrated_logs)
                curve = self._count_predictions(chunk, uncalibrated).roc_curve
                metrics = replace(metrics, uncalibrated_roc_curve=curve)
            metrics_parts.append(metrics)
            if keeps_predictions:
                prediction_parts.append(predictions)
        if self.counts_incomplete_rows:
            metrics_parts += self._count_incomplete_rows(rows)
        metrics = merge_all(metrics_parts)
        if not keeps_predictions:
            return EvaluatedBlock(metrics, rows.skipped)

        predictions = Predictions(*map(np.hstack, zip(*prediction_parts, strict=True)))
        output = self._encode_predictions(item, rows.is_usable, predictions)
        inspected = self.inspector.inspect_block(item, predictions) if self.inspector else None
        return EvaluatedBlock(metrics, rows.skipped, output, inspected)

    def _count_predictions(self, batch: Batch, predictions: Predictions) -> Metrics:
        assert batch.labels is not None
        classes = self.classes
        if unseen_classes := set(batch.labels.levels).difference(classes):
            unseen_classes.intersection_update(batch.labels.get_observed_levels())
            classes += tuple(sorted(unseen_classes))
        metrics = Metrics.from_predictions(
            classes,
            truth=batch.labels.get_codes_for(classes),
            predicted=predictions.classes,
            weights=batch.weights,
            log_posteriors=predictions.log_posteriors,
            positive=self.positive_index if len(self.classes) == 2 else None,
            clusters=batch.clusters,
        )
        return metrics.with_weight_type(batch.weight_type)

    def _count_incomplete_rows(self, rows: BlockRows) -> list[Metrics]:
        is_incomplete = find_labelled_rows(rows) & ~rows.is_usable
        if not is_incomplete.any():
            return []
        no_classes = np.full(is_incomplete.sum(), -1)
        predictions = Predictions(no_classes, np.empty((len(self.classes), 0)))
        return [self._count_predictions(rows.batch.filter_rows(is_incomplete), predictions)]

    def _encode_predictions(
        self, item: SourcedBatch, is_usable: Mask, predictions: Predictions
    ) -> EncodedChunk:
        if self.appender is None or item.block is None:
            return None
        has_values = is_usable.copy()
        has_values[is_usable] = predictions.classes >= 0
        scored_rows = np.flatnonzero(predictions.classes >= 0)
        classes = predictions.classes[scored_rows]
        scored = Predictions(classes, predictions.log_posteriors[:, scored_rows])
        confidence, probabilities = scored.compute_probabilities()
        numbers = np.column_stack([confidence, probabilities.T])
        new_columns = NewColumns(has_values, Categorical(classes, self.classes), numbers)
        return self.appender.encode_rows(item.block.parse_cells((), ()), new_columns)


def find_labelled_rows(rows: BlockRows) -> Mask:
    """Return the mask of `rows` that have a label and a positive weight, whatever they lack."""
    assert rows.batch.labels is not None
    has_label = rows.batch.labels.codes >= 0
    return has_label if rows.batch.weights is None else has_label & (rows.batch.weights > 0)


def collect_blocks(
    blocks: Iterable[EvaluatedBlock],
    write_predictions: ChunkWriter | None = None,
    inspector: Inspector | None = None,
) -> EvaluatedBlock:
    """Merge the metrics of `blocks`, and pass on their outputs in order."""
    merged = None
    for block in blocks:
        if write_predictions is not None:
            write_predictions(block.chunk)
        if inspector is not None and block.inspected is not None:
            inspector.add_block(block.inspected)
        if merged is not None:
            block = EvaluatedBlock(merged.metrics + block.metrics, merged.skipped + block.skipped)
        merged = block
    if merged is not None and merged.metrics.counts.any():
        return merged
    if merged is not None:
        merged.skipped.excluded.check_classes(())
    raise DataError("no-rows", "There are no labelled rows to evaluate.")
