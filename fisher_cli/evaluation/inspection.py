"""What a report needs of the rows besides their metrics, collected in the same pass."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from fisher_cli.data.batch import Batch, Categorical
from fisher_cli.dataset.dataset import SourcedBatch
from fisher_cli.io.header import format_location_in_file
from fisher_cli.io.table import Block, Cells
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.fitted import FittedModel
from fisher_cli.records import Record, merge_all, replace
from fisher_cli.sampling.reservoir import Reservoir, SampledRows
from fisher_cli.schema.row_names import find_identifier_column
from fisher_cli.stats.arrays import Indices, Matrix, Vector, softmax
from fisher_cli.stats.atypical_rows import ATYPICAL_THRESHOLD
from fisher_cli.stats.classifier import Predictions
from fisher_cli.stats.discriminant import TypicalityFunction
from fisher_cli.stats.exceptions import TypicalityUnavailableError

MAX_FLAGGED_ROWS = 10
_MAX_SKIPPED_ROWS = 30
CONFIDENCE_THRESHOLD = 0.9  # a misclassification with a higher probability is flagged


class FlaggedRow(Record, kw_only=True):
    """A row that is confidently misclassified, unlike any class, or skipped."""

    value: float = 0  # the probability of the wrong class, or the typicality
    sort_key: float = 0  # lower is worse
    label: str = ""
    predicted: str = ""
    row_index: int  # in its block
    block: Block | None  # None if its text was not kept
    block_index: int = 0
    source: str = ""
    position: str = ""  # in `source`, such as `line 5`
    identifier: str = ""


class FlaggedRows(Record):
    """The worst `rows`, up to `max_count`, of the `total_count` that meet one criterion."""

    rows: Sequence[FlaggedRow] = ()
    total_count: int = 0
    max_count: int = MAX_FLAGGED_ROWS

    def add_block(self, other: FlaggedRows, block_index: int) -> FlaggedRows:
        """Return these rows merged with `other`, which are those of the block `block_index`."""
        rows = [*self.rows, *(replace(row, block_index=block_index) for row in other.rows)]
        rows.sort(key=lambda row: row.sort_key)
        total_count = self.total_count + other.total_count
        return replace(self, rows=rows[: self.max_count], total_count=total_count)


class ConfidentPredictions(Record):
    """The weight of the predictions above `CONFIDENCE_THRESHOLD`, and of the wrong ones."""

    weight: float = 0
    error_weight: float = 0

    def __add__(self, other: ConfidentPredictions) -> ConfidentPredictions:
        return ConfidentPredictions(
            self.weight + other.weight, self.error_weight + other.error_weight
        )


class PredictionCounts(Record):
    """Weighted sums of the predictions of the final model, over the rows that it can score."""

    confusion: Matrix  # (n_classes + 1, n_classes): true class, or last none, by predicted class
    probabilities: Vector  # (n_classes,); only for new rows
    atypical_count: float = 0

    def __add__(self, other: PredictionCounts) -> PredictionCounts:
        return PredictionCounts(
            self.confusion + other.confusion,
            self.probabilities + other.probabilities,
            self.atypical_count + other.atypical_count,
        )


def count_confusion(
    truth: Indices, predicted: Indices, class_count: int, weights: Vector | None = None
) -> Matrix:
    """Return `PredictionCounts.confusion`. In `truth`, -1 is a row with no known class."""
    cell_indices = truth % (class_count + 1) * class_count + predicted
    counts = np.bincount(cell_indices, weights, (class_count + 1) * class_count)
    return counts.reshape(class_count + 1, class_count).astype(float)


class InspectedBlock(Record):
    """What `Inspector.inspect_block` found in one block."""

    counts: PredictionCounts
    batch: Batch  # the scored rows, with their labels or else their predicted classes
    confident: ConfidentPredictions
    misclassified: FlaggedRows
    outliers: FlaggedRows
    skipped: FlaggedRows


class Inspection(Record, kw_only=True):
    """What the `Inspector` found in all the rows."""

    model: FittedModel  # fitted to all the training rows
    input_encoder: FeatureEncoder  # the columns that were read, of which the model may use fewer
    has_new_rows: bool  # False if these rows were cross-validated, and `model` fitted to them
    is_training_data: bool  # also True for new rows whose mean is that of the training rows
    scored_count: int
    counts: PredictionCounts
    points: SampledRows | None
    confident: ConfidentPredictions
    misclassified: FlaggedRows
    outliers: FlaggedRows
    skipped: FlaggedRows  # the first ones
    identifier_column: str | None  # of the flagged rows
    has_typicality: bool  # whether the model can identify outliers


class Inspector:
    """Applies `model` to rows that were read for `input_encoder`, and keeps the worst few."""

    def __init__(
        self,
        model: FittedModel,
        input_encoder: FeatureEncoder,
        *,
        has_new_rows: bool,
        imputes: bool,
    ) -> None:
        self._model = model
        self._input_encoder = input_encoder
        self._has_new_rows = has_new_rows
        self._predictor = model.create_predictor(imputes=imputes, input_encoder=input_encoder)
        self._compute_typicality = _create_typicality_function(model)
        self._reservoir = Reservoir(model if has_new_rows else None)
        self._counts: PredictionCounts | None = None
        self._confident = ConfidentPredictions()
        self._misclassified = FlaggedRows()
        self._outliers = FlaggedRows()
        self._skipped = FlaggedRows(max_count=_MAX_SKIPPED_ROWS)
        self._block_count = 0

    def inspect_block(self, item: SourcedBatch, held_out: Predictions | None) -> InspectedBlock:
        """Inspect a block, on any thread. `held_out` has the predictions of `item.batch`."""
        rows = item.block_rows
        assert rows is not None
        batch = item.batch
        row_indices = np.flatnonzero(rows.is_usable)
        misclassified = FlaggedRows()
        confident = ConfidentPredictions()
        if held_out is not None:
            confident = self._count_confident_predictions(batch, held_out)
            misclassified = self._flag_misclassified(batch, held_out, row_indices, item.block)
        if self._has_new_rows:  # rows with no label count too
            batch = rows.batch
            row_indices = np.arange(len(batch))

        results = map(self._predict_chunk, self._predictor.iter_chunks(batch))
        count_parts, class_parts, typicality_parts = zip(*results, strict=True)
        predicted = np.concatenate(class_parts)
        typicality = np.concatenate(typicality_parts)
        is_outlier = typicality < ATYPICAL_THRESHOLD
        worst = _find_lowest(np.where(is_outlier, typicality, np.inf))
        outliers = self._flag_rows(
            batch.take(worst),
            predicted=predicted[worst],
            values=typicality[worst],
            sort_keys=typicality[worst],
            row_indices=row_indices[worst],
            block=item.block,
        )
        labels = batch.labels or Categorical(predicted, self._model.classes)
        scored_rows = replace(batch, labels=labels).filter_rows(predicted >= 0)
        is_skipped = ~rows.is_complete
        if self._has_new_rows:
            is_skipped |= predicted < 0
        skipped_indices = np.setdiff1d(np.flatnonzero(is_skipped), np.array(rows.blank_rows, int))
        skipped = [
            FlaggedRow(row_index=index, block=item.block)
            for index in skipped_indices[:_MAX_SKIPPED_ROWS].tolist()
        ]
        return InspectedBlock(
            counts=merge_all(count_parts),
            batch=scored_rows,
            confident=confident,
            misclassified=misclassified,
            outliers=FlaggedRows(outliers, int(is_outlier.sum())),
            skipped=FlaggedRows(skipped, len(skipped_indices)),
        )

    def add_block(self, inspected: InspectedBlock) -> None:
        """Merge the findings of the next block."""
        self._counts = inspected.counts if self._counts is None else self._counts + inspected.counts
        self._confident += inspected.confident
        index = self._block_count
        self._misclassified = self._misclassified.add_block(inspected.misclassified, index)
        self._outliers = self._outliers.add_block(inspected.outliers, index)
        self._skipped = self._skipped.add_block(inspected.skipped, index)
        self._reservoir.add_batch(inspected.batch)
        self._block_count += 1

    def finalize(self, identifiers: Sequence[str], blocks: Iterable[Block] = ()) -> Inspection:
        """Return the findings, with each flagged row's location and most specific identifier.

        `identifiers` are the columns that are known to be such, the best first.
        `blocks` reads the input again. It is consumed only if a flagged row's text was not kept.
        """
        assert self._counts is not None
        flagged_rows = [*self._misclassified.rows, *self._outliers.rows, *self._skipped.rows]
        blocks_by_index = {row.block_index: row.block for row in flagged_rows}
        if any(block is None for block in blocks_by_index.values()):
            for index, block in enumerate(blocks):
                if index in blocks_by_index:
                    blocks_by_index[index] = block
        located: dict[FlaggedRow, FlaggedRow] = {}
        identifier_column = None
        used_names = [self._model.label, *self._input_encoder.column_names]
        for index, flagged_block in sorted(blocks_by_index.items()):
            assert flagged_block is not None
            cells = flagged_block.parse_cells((), ())
            if not located:
                identifier_column = find_identifier_column(cells, used_names, identifiers)
            for row in flagged_rows:
                if row.block_index == index:
                    located[row] = _locate_row(row, cells, identifier_column)

        def with_locations(flagged: FlaggedRows) -> FlaggedRows:
            return replace(flagged, rows=[located[row] for row in flagged.rows])

        return Inspection(
            model=self._model,
            input_encoder=self._input_encoder,
            has_new_rows=self._has_new_rows,
            is_training_data=not self._has_new_rows or self._reservoir.matches_training_mean(),
            scored_count=self._reservoir.seen_row_count,
            counts=self._counts,
            points=self._reservoir.get_sample(self._input_encoder, self._model),
            confident=self._confident,
            misclassified=with_locations(self._misclassified),
            outliers=with_locations(self._outliers),
            skipped=with_locations(self._skipped),
            identifier_column=identifier_column,
            has_typicality=self._compute_typicality is not None,
        )

    def _predict_chunk(self, batch: Batch) -> tuple[PredictionCounts, Indices, Vector]:
        """Return the counts of `batch`, and each row's predicted class and typicality."""
        classes = self._model.classes
        class_count = len(classes)
        x = self._predictor.encode(batch)
        predicted, log_posteriors = self._predictor.predict(x)
        is_scored = predicted >= 0
        weights = np.ones(len(x)) if batch.weights is None else np.nan_to_num(batch.weights)
        weights = is_scored * weights

        truth = batch.labels.get_codes_for(classes) if batch.labels else np.full(len(x), -1)
        typicality = np.ones(len(x))
        if self._compute_typicality is not None and is_scored.any():
            scored_x = x if is_scored.all() else x[is_scored]
            typicality[is_scored] = self._compute_typicality(scored_x, predicted[is_scored])
        probabilities = np.zeros(class_count)
        if self._has_new_rows:
            probabilities = softmax(log_posteriors[:, is_scored]) @ weights[is_scored]
        counts = PredictionCounts(
            confusion=count_confusion(truth, predicted.clip(0), class_count, weights),
            probabilities=probabilities,
            atypical_count=float(weights @ (typicality < ATYPICAL_THRESHOLD)),
        )
        return counts, predicted, typicality

    def _count_confident_predictions(
        self, batch: Batch, held_out: Predictions
    ) -> ConfidentPredictions:
        assert batch.labels is not None
        scored_rows = np.flatnonzero(held_out.classes >= 0)
        scored = Predictions(held_out.classes[scored_rows], held_out.log_posteriors[:, scored_rows])
        weights = (scored.compute_confidence() > CONFIDENCE_THRESHOLD).astype(float)
        if batch.weights is not None:
            weights *= batch.weights[scored_rows]
        is_wrong = scored.classes != batch.labels.get_codes_for(self._model.classes)[scored_rows]
        return ConfidentPredictions(float(weights.sum()), float(weights @ is_wrong))

    def _flag_misclassified(
        self, batch: Batch, held_out: Predictions, row_indices: Indices, block: Block | None
    ) -> FlaggedRows:
        assert batch.labels is not None
        predicted, log_posteriors = held_out
        truth = batch.labels.get_codes_for(self._model.classes)
        wrong_rows = np.flatnonzero((predicted >= 0) & (predicted != truth))
        probabilities = softmax(log_posteriors[:, wrong_rows])
        predicted_cells = predicted[wrong_rows], np.arange(len(wrong_rows))
        confidence = probabilities[predicted_cells]
        probabilities[predicted_cells] = 0
        complement = probabilities.sum(axis=0)  # 1 − confidence would round to 0
        is_confident = confidence > CONFIDENCE_THRESHOLD
        worst = _find_lowest(np.where(is_confident, complement, np.inf))
        worst_rows = wrong_rows[worst]
        flagged_rows = self._flag_rows(
            batch.take(worst_rows),
            predicted=predicted[worst_rows],
            values=confidence[worst],
            sort_keys=complement[worst],
            row_indices=row_indices[worst_rows],
            block=block,
        )
        return FlaggedRows(flagged_rows, int(is_confident.sum()))

    def _flag_rows(
        self,
        batch: Batch,
        *,
        predicted: Indices,
        values: Vector,
        sort_keys: Vector,
        row_indices: Indices,
        block: Block | None,
    ) -> list[FlaggedRow]:
        labels = batch.labels.to_strings() if batch.labels else [""] * len(batch)
        return [
            FlaggedRow(
                value=float(values[index]),
                sort_key=float(sort_keys[index]),
                label=label,
                predicted=self._model.classes[predicted[index]],
                row_index=int(row_indices[index]),
                block=block,
            )
            for index, label in enumerate(labels)
        ]


def _create_typicality_function(model: FittedModel) -> TypicalityFunction | None:
    """Return the typicality of `model`, unless it has none or it cannot flag any row."""
    if (held_out := model.diagnostics.held_out) is not None:
        # A typicality that is a rank among n held-out rows is never below 1 / (n + 1).
        class_counts = np.bincount(held_out.labels, minlength=len(model.classes))
        reference_count = class_counts.min() if model.kernel else class_counts.sum()
        if 1 / (reference_count + 1) >= ATYPICAL_THRESHOLD:
            return None
    with suppress(TypicalityUnavailableError):
        return model.diagnostics.create_typicality_function(model.classifier)
    return None


def _locate_row(row: FlaggedRow, cells: Cells, identifier_column: str | None) -> FlaggedRow:
    column_indices = cells.header.find_matches(identifier_column) if identifier_column else []
    (location,) = cells.get_locations(np.array([row.row_index]))
    return replace(
        row,
        block=None,
        source=location.source,
        position=format_location_in_file(location),
        identifier=cells.get_row(row.row_index)[column_indices[0]] if column_indices else "",
    )


def _find_lowest(values: Vector) -> Indices:
    """Return the indices of the `MAX_FLAGGED_ROWS` lowest finite `values`, in ascending order."""
    finite = np.flatnonzero(np.isfinite(values))
    return finite[np.argsort(values[finite], kind="stable")[:MAX_FLAGGED_ROWS]]
