"""`predict | evaluate`: the metrics of predictions that are already in the input."""

from collections.abc import Iterator

import numpy as np

from fisher_cli.data.classes import find_class_index
from fisher_cli.evaluation.assessor import Assessor
from fisher_cli.evaluation.block_evaluator import EvaluatedBlock, collect_blocks, find_labelled_rows
from fisher_cli.evaluation.job import EvaluationJob
from fisher_cli.evaluation.results import Assessment, Evaluation
from fisher_cli.io.table import Cells, Table
from fisher_cli.messages.errors import check_usage
from fisher_cli.messages.text import Command, Option, Placeholder
from fisher_cli.messages.warnings import Message
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.metrics import Metrics
from fisher_cli.model.priors import build_cost_matrix
from fisher_cli.names import sort_classes
from fisher_cli.options import FitOptions
from fisher_cli.records import Record, replace
from fisher_cli.schema.labels import find_label
from fisher_cli.schema.numbers import read_numbers
from fisher_cli.schema.plan import BlockTask, ColumnPlan
from fisher_cli.schema.sample import Sample
from fisher_cli.schema.total_rows import find_total_rows
from fisher_cli.stats.arrays import Indices, Matrix
from fisher_cli.stats.solver import PriorsAndCosts

# If more of the probabilities were rounded to 0 or 1, their ties would distort the AUC.
_MAX_SATURATED_PROPORTION = 0.01
_SATURATED_NOTE = Message(
    "saturated-probabilities",
    t"There is no AUC, since many probabilities are written as 0 or 1 and so cannot be ranked. "
    t"{Command('evaluate', (Option('model', Placeholder('MODEL')),))} gives it.",
)


class _PredictionReader(Record):
    """Counts the predictions of a block.

    The ROC curve is that of the first class, since sorted input may show the others late.
    """

    prefix: str
    classes: tuple[str, ...]  # as far as the first rows show them
    probability_columns: tuple[str, ...]  # for each of `classes`, if the input has them

    @classmethod
    def from_sample(cls, sample: Sample, prefix: str, label: str) -> _PredictionReader:
        header = sample.header
        probability_prefix = f"{prefix}p_"
        later_names = header.names[header.find_column(f"{prefix}confidence") + 1 :]
        columns_by_class = {
            name.removeprefix(probability_prefix): name
            for name in later_names
            if name.startswith(probability_prefix)
        }
        predicted = sample.get_text_summary(header.find_column(f"{prefix}predicted"))
        predicted_classes = set(predicted.counts) - {""}
        if len(columns_by_class) > 1 and predicted_classes <= columns_by_class.keys():
            return cls(prefix, tuple(columns_by_class), tuple(columns_by_class.values()))
        classes = predicted_classes or sample.list_distinct_values(header.find_column(label))
        return cls(prefix, sort_classes(classes), ())

    def evaluate_block(self, task: BlockTask) -> EvaluatedBlock:
        rows, cells = task.read_validated_rows()
        row_indices = np.flatnonzero(find_labelled_rows(rows))
        batch = rows.batch.take(row_indices)
        assert batch.labels is not None
        column_index = cells.header.find_column(f"{self.prefix}predicted")
        predictions = cells.get_text(column_index).take(row_indices)
        ignore_case = task.reader.plan.options.ignore_case
        labels = batch.labels.normalize_levels([*self.classes, *predictions.levels], ignore_case)
        observed_classes = {*labels.get_observed_levels(), *predictions.get_observed_levels()}
        classes = (*self.classes, *sorted(observed_classes - {"", *self.classes}))
        predicted = predictions.get_codes_for(classes)
        log_posteriors = None
        if self.probability_columns or len(classes) <= 2:
            log_posteriors = self._read_log_posteriors(cells, row_indices, predicted)
        metrics = Metrics.from_predictions(
            classes,
            truth=labels.get_codes_for(classes),
            predicted=predicted,
            weights=batch.weights,
            log_posteriors=log_posteriors,
            positive=0 if 0 < len(self.classes) <= 2 else None,
        )
        return EvaluatedBlock(metrics.with_weight_type(batch.weight_type), rows.skipped)

    def _read_log_posteriors(
        self, cells: Cells, row_indices: Indices, predicted: Indices
    ) -> Matrix | None:
        """Return an array of shape (n_classes, n_rows), or None if a value is no probability."""
        names = self.probability_columns or [f"{self.prefix}confidence"]
        numbers, _ = read_numbers(cells, np.array(list(map(cells.header.find_column, names))))
        probabilities = numbers[row_indices].T
        if not (abs(probabilities[:, predicted >= 0] - 0.5) <= 0.5).all():
            return None
        if not self.probability_columns:  # with two classes, the confidence gives both
            is_predicted = predicted == np.arange(2)[:, None]
            probabilities = np.where(is_predicted, probabilities, 1 - probabilities)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(probabilities)


def evaluate_predictions(
    job: EvaluationJob, sample: Sample, tables: Iterator[Table], prefix: str
) -> Evaluation:
    """Score the columns of `tables` that `predict` wrote under `prefix`."""
    check_usage(
        job.write_predictions is None,
        "conflicting-options",
        t"{Option('predictions')} has nothing to add to predicted rows.",
    )
    header = sample.header
    column_options = job.column_options
    excluded_columns = header.select_columns(column_options.exclude)
    label = header.names[find_label(sample, column_options.label, excluded_columns)]
    reader = _PredictionReader.from_sample(sample, prefix, label)
    plan = ColumnPlan(
        FeatureEncoder(()),
        job.inputs.options,
        label=label,
        weights=column_options.weights,
        weight_type=column_options.weight_type,
        total_rows=find_total_rows(sample, header.find_column(label), job.inputs.options),
    )
    result = collect_blocks(job.executor.map(reader.evaluate_block, plan.iter_tasks(tables)))
    result.skipped.excluded.emit_warnings()
    job.report_unlabelled_rows(result.skipped, label)
    return Evaluation(assessment=_assess_metrics(result.metrics, reader, label, job.fit_options))


def _assess_metrics(
    metrics: Metrics, reader: _PredictionReader, label: str, options: FitOptions
) -> Assessment:
    classes = sort_classes(metrics.classes)
    positive_index = len(classes) - 1
    if options.positive is not None:
        positive_index = find_class_index(options.positive, classes, Option("positive"))
    if len(classes) != 2 and not reader.probability_columns:
        metrics = replace(metrics, loss=None, roc_curve=None)
    curve = metrics.roc_curve
    if curve and classes[positive_index] != reader.classes[0]:
        curve = curve.with_classes_swapped()
    notes = []
    is_saturated = curve and curve.compute_saturated_proportion() > _MAX_SATURATED_PROPORTION
    if len(classes) == 2 and is_saturated:
        curve = None
        notes.append(_SATURATED_NOTE)
    costs = build_cost_matrix(options.cost, classes)
    assessor = Assessor(
        method="Tally of the input's predictions",
        label=label,
        classes=classes,
        priors_and_costs=PriorsAndCosts(np.ones(len(classes)), costs, positive_index),
        unscored_cause="had no prediction",
        notes=notes,
        is_bayes_rule=False,
    )
    return assessor.assess(replace(metrics, roc_curve=curve))
