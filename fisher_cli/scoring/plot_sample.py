"""The rows of `plot`: a sample of those that a model can score, with and without a label."""

import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fisher_cli.data.batch import Batch, Categorical
from fisher_cli.execution.executor import Executor
from fisher_cli.io.header import Header, format_location_in_file
from fisher_cli.io.inputs import Inputs
from fisher_cli.io.table import Cells
from fisher_cli.messages.formatting import format_names
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.options import PredictOptions
from fisher_cli.records import Record, replace
from fisher_cli.sampling.reservoir import Reservoir, SampledRows
from fisher_cli.schema.drift_monitor import DriftMonitor
from fisher_cli.schema.plan import BlockTask, ColumnPlan
from fisher_cli.schema.row_names import find_identifier_column
from fisher_cli.scoring.new_rows import read_labels, score_block
from fisher_cli.scoring.scorers import PredictionScorer
from fisher_cli.stats.arrays import Indices

_MAX_NAMED_UNKNOWNS = 500  # in one block
_MAX_NAMED_PREDICTIONS = 20  # if no row has a label


class PlotSample(NamedTuple):
    """The rows to draw."""

    points: SampledRows | None
    has_predicted_labels: bool  # whether the classes are the model's, as no row had a label
    is_training_data: bool
    unknowns: SampledRows | None = None  # the rows with no label, if others have one


class _SplitBlock(NamedTuple):
    labelled: Batch
    unlabelled: Batch  # with the predicted classes as labels
    skipped: SkippedRows


def sample_rows(
    model: FittedModel, inputs: Inputs, point_label_column: str | None, executor: Executor
) -> PlotSample:
    """Read `inputs` as `predict` does, with each row's text in `point_label_column`, if any."""
    options = inputs.options
    monitor = DriftMonitor(model, options)
    scorer = PredictionScorer.from_options(
        model, PredictOptions(), imputes=options.imputes_missing_values
    )
    reader = _BlockSplitter(scorer, monitor, inputs, point_label_column)
    labelled = Reservoir(model)
    unlabelled = Reservoir(model)
    skipped = SkippedRows()
    for block in executor.map(reader.split_block, reader.iter_tasks()):
        skipped += block.skipped
        for reservoir, batch in [(labelled, block.labelled), (unlabelled, block.unlabelled)]:
            if len(batch):
                reservoir.add_batch(batch)
    monitor.run_drift_test(skipped.drift_summary).report_findings()
    skipped.sparse_rows.emit_warnings(model)
    skipped.with_missing_policy(options).warn_or_raise("left out")

    unknowns = unlabelled.get_sample(model.encoder, model)
    if (points := labelled.get_sample(model.encoder, model)) is None:
        if unknowns and not point_label_column and len(unknowns.x) > _MAX_NAMED_PREDICTIONS:
            unknowns = replace(unknowns, names=None)
        return PlotSample(unknowns, True, unlabelled.matches_training_mean())
    if unseen_classes := sorted(set(points.labels.to_strings()).difference(model.classes)):
        emit_warning(
            "unseen-classes",
            "Labels that the model lacks are drawn as classes too: "
            f"{format_names(unseen_classes)}.",
        )
    return PlotSample(points, False, labelled.matches_training_mean(), unknowns)


class _BlockSplitter(Record):
    """Reads the blocks of `inputs`, and separates their rows by whether they have a label."""

    scorer: PredictionScorer
    monitor: DriftMonitor
    inputs: Inputs
    point_label_column: str | None

    def iter_tasks(self) -> Iterator[BlockTask]:
        """Yield the tasks of each input, which need share only the model's columns."""
        model = self.scorer.model
        options = self.inputs.options
        auxiliary_columns = (model.label, *filter(None, [self.point_label_column]))
        plan = ColumnPlan(
            model.encoder, options, auxiliary_columns=auxiliary_columns, filter_label=model.label
        )
        has_point_labels = False
        header = None
        for table in self.inputs.iter_tables():
            if header is None:
                table.header.select_columns(options.trust)  # raises an error for an unknown column
            header = table.header
            has_point_labels |= self._find_point_labels(header) is not None
            table_plan = plan
            if self._has_several_inputs and not header.find_matches(model.label):
                table_plan = replace(plan, options=replace(options, classes=(), exclude_classes=()))
            yield from table_plan.iter_tasks([table])
        if header and self.point_label_column is not None and not has_point_labels:
            header.find_column(self.point_label_column)  # raises an error

    @property
    def _has_several_inputs(self) -> bool:
        return len(self.inputs.sources) > 1

    def _find_point_labels(self, header: Header) -> int | None:
        """Return the index of `point_label_column`, which only one of several inputs need have."""
        name = self.point_label_column
        if name is None or (self._has_several_inputs and not header.find_matches(name)):
            return None
        return header.find_column(name)

    def split_block(self, task: BlockTask) -> _SplitBlock:
        """Return the scorable rows of `task`."""
        model = self.scorer.model
        rows, cells = task.read_validated_rows()
        options = self.inputs.options
        new_columns, skipped = score_block(self.scorer, self.monitor, rows, cells, options)
        scored_rows = np.flatnonzero(new_columns.has_values)
        batch = rows.batch.filter_rows(new_columns.has_values)
        labels = read_labels(model, cells, options).take(scored_rows)
        has_label = labels.codes >= 0
        labelled = replace(batch, labels=labels).filter_rows(has_label)
        if self.point_label_column is not None:
            names = _create_empty_names(len(labelled))
            if (column_index := self._find_point_labels(cells.header)) is not None:
                names = cells.get_text(column_index).take(scored_rows[has_label])
            labelled = replace(labelled, point_labels=names)
        unlabelled = replace(batch, labels=new_columns.predicted).filter_rows(~has_label)
        if len(unlabelled):
            names = self._name_unknowns(cells, scored_rows[~has_label])
            unlabelled = replace(unlabelled, point_labels=names)
        return _SplitBlock(labelled, unlabelled, skipped)

    def _name_unknowns(self, cells: Cells, row_indices: Indices) -> Categorical:
        """Return the `point_label_column` of these rows, or else their identifier or location."""
        if (column_index := self._find_point_labels(cells.header)) is not None:
            return cells.get_text(column_index).take(row_indices)
        if len(row_indices) > _MAX_NAMED_UNKNOWNS:
            return _create_empty_names(len(row_indices))
        model = self.scorer.model
        names = list(map(format_location_in_file, cells.get_locations(row_indices)))
        if self._has_several_inputs:
            names = [f"{name} of {os.path.basename(cells.header.source)}" for name in names]
        if column := find_identifier_column(cells, [model.label, *model.encoder.column_names]):
            identifiers = cells.get_text(cells.header.find_matches(column)[0]).take(row_indices)
            names = [
                text or name for text, name in zip(identifiers.to_strings(), names, strict=True)
            ]
        return Categorical.from_codes(None, names)


def _create_empty_names(row_count: int) -> Categorical:
    return Categorical(np.zeros(row_count, np.intp), ("",))
