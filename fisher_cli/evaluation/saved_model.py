"""Testing a saved model on new rows, which a report allows to have no labels."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain, compress

import numpy as np

from fisher_cli.data.batch import CLUSTER_COUNT, find_indices
from fisher_cli.data.locations import describe_cell
from fisher_cli.dataset.dataset import SourcedBatch
from fisher_cli.dataset.grouping import resolve_group_column
from fisher_cli.dataset.sample_checks import check_weight_type
from fisher_cli.evaluation.assessor import NO_FEATURES_CAUSE, Assessor, create_misclassified_note
from fisher_cli.evaluation.block_evaluator import (
    BlockEvaluator,
    EvaluatedBlock,
    HeldOutPredictions,
    collect_blocks,
)
from fisher_cli.evaluation.inspection import Inspector
from fisher_cli.evaluation.job import EvaluationJob
from fisher_cli.evaluation.results import Assessment, Evaluation
from fisher_cli.io.header import Header
from fisher_cli.io.table import Cells, Table
from fisher_cli.messages.errors import DataError, UsageError
from fisher_cli.messages.formatting import format_names, quote_text
from fisher_cli.messages.text import Option, Text, join_texts
from fisher_cli.messages.warnings import Message
from fisher_cli.model.drift_findings import DriftFindings
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.metrics import Metrics
from fisher_cli.model.priors import build_cost_matrix
from fisher_cli.model.row_hashes import hash_rows
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.names import to_variant_key
from fisher_cli.options import FoldOptions, ReadOptions
from fisher_cli.records import Record, replace
from fisher_cli.sampling.sampling_units import assign_units, estimate_unit_fractions
from fisher_cli.sampling.splitters import NEGLIGIBLE_DUPLICATE_PROPORTION
from fisher_cli.schema.declarations import apply_declared_weights
from fisher_cli.schema.drift_monitor import DriftMonitor
from fisher_cli.schema.identifiers import is_group_candidate
from fisher_cli.schema.plan import BlockTask, ColumnPlan
from fisher_cli.schema.sample import Sample
from fisher_cli.schema.total_rows import find_total_rows
from fisher_cli.scoring.new_rows import (
    create_model_inputs,
    mask_unseen_levels,
    without_percent_styles,
)
from fisher_cli.stats.solver import PriorsAndCosts

# The options for fitting that also apply to the test of a saved model.
_TEST_OPTIONS = ("cutoff", "group", "group_pattern", "no_group")


class _TestReader(Record, kw_only=True):
    """Reads blocks of new rows, and summarises them for the drift test."""

    plan: ColumnPlan
    monitor: DriftMonitor
    lenient_options: ReadOptions  # an unseen level is a misclassification, and never an error
    group: str | None
    has_dependent_rows: bool

    def read_block(self, task: BlockTask) -> SourcedBatch:
        encoder = self.plan.encoder
        rows, cells = task.read_validated_rows()
        is_scorable, skipped = mask_unseen_levels(encoder, rows, cells, self.lenient_options)
        drift_summary = self.monitor.summarize_block(rows, is_scorable, cells)
        rows = replace(rows, skipped=replace(skipped, drift_summary=drift_summary))
        batch = rows.batch.filter_rows(rows.is_usable)
        if self.has_dependent_rows:
            units = assign_units(batch, hash_rows(batch, encoder).view(np.intp))
            batch = replace(batch, clusters=units % CLUSTER_COUNT)
        return SourcedBatch(batch, rows, task.block, task.size)


def evaluate_model(job: EvaluationJob, model: FittedModel) -> Evaluation:
    """Test `model` on the inputs of `job`, in one pass."""
    _check_options(job)
    if cutoff := job.fit_options.cutoff:
        model = model.with_cutoff(*cutoff)
    priors_and_costs = _get_priors_and_costs(job, model)
    label_name = job.column_options.label or model.label
    inputs = create_model_inputs(
        replace(model, label=label_name), job.inputs.sources, job.inputs.options
    )
    sample, tables = Sample.peek_tables(inputs.iter_tables())
    first_table = next(tables)
    header = first_table.header
    first_cells = first_table.read_sample()
    label = None
    if not job.inspects_rows or job.column_options.label or _has_labels(first_cells, model.label):
        label = header.names[header.find_column(label_name)]
    column_options = apply_declared_weights(job.column_options, header, model.encoder.column_names)
    job = replace(job, inputs=inputs, column_options=column_options)

    identifiers = _list_identifiers(header, model)
    reader = _create_reader(job, model, label, sample, first_cells, identifiers)
    imputes = inputs.options.imputes_missing_values
    inspector = None
    if job.inspects_rows:
        inspector = Inspector(model, model.encoder, has_new_rows=True, imputes=imputes)
    tasks = reader.plan.iter_tasks(chain([first_table], tables))
    if label is None:
        assert inspector is not None
        skipped = _inspect_unlabelled_rows(inspector, job.executor.map(reader.read_block, tasks))
        return Evaluation(
            assessment=None,
            inspection=inspector.finalize(identifiers),
            skipped=skipped,
            drift=reader.monitor.run_drift_test(skipped.drift_summary),
        )

    evaluator = _create_evaluator(job, model, label, first_table, inspector)
    blocks = job.executor.map(lambda task: evaluator.evaluate_block(reader.read_block(task)), tasks)
    result = collect_blocks(blocks, job.write_predictions, inspector)
    _check_shared_classes(label, result.metrics, model.classes)
    result.skipped.excluded.emit_warnings()
    result.skipped.warn_imputed_rows()
    job.report_unlabelled_rows(result.skipped, label)
    drift = reader.monitor.run_drift_test(result.skipped.drift_summary)
    assessment = _assess_model(job, model, label, priors_and_costs, result, drift)
    return Evaluation(
        assessment=replace(assessment, group=reader.group, drifted_columns=drift.columns),
        inspection=inspector.finalize(identifiers) if inspector else None,
        skipped=result.skipped,
        weights_column=column_options.weights,
        drift=drift,
    )


def _check_options(job: EvaluationJob) -> None:
    conflicts = [
        option for option in job.list_fitting_options() if option.name not in _TEST_OPTIONS
    ]
    if conflicts:
        options = join_texts(", ", (t"{option}" for option in conflicts))
        raise UsageError(
            "conflicting-options",
            t"{Option('model')} tests a saved model, so it cannot be combined with {options}.",
        )


def _get_priors_and_costs(job: EvaluationJob, model: FittedModel) -> PriorsAndCosts:
    classifier = model.classifier
    costs = classifier.costs
    if job.fit_options.cost:
        costs = build_cost_matrix(job.fit_options.cost, model.classes)
    return PriorsAndCosts(classifier.priors, costs, classifier.positive_index, classifier.cutoff)


def _has_labels(cells: Cells, label: str) -> bool:
    return any(any(cells.get_text(index).counts) for index in cells.header.find_matches(label))


def _list_identifiers(header: Header, model: FittedModel) -> list[str]:
    """Return the columns that are named or declared as identifiers, and are no features."""
    return [
        name
        for name in header.names
        if is_group_candidate(name, header) and name not in model.encoder.column_names
    ]


def _create_reader(
    job: EvaluationJob,
    model: FittedModel,
    label: str | None,
    sample: Sample,
    first_cells: Cells,
    identifiers: Sequence[str],
) -> _TestReader:
    options = job.inputs.options
    read_options = without_percent_styles(options) if job.inspects_rows else options
    plan = ColumnPlan(
        model.encoder,
        read_options,
        label=label,
        weights=job.column_options.weights,
        classes=model.classes,
        filter_label=model.label,
        weight_type=job.column_options.weight_type,
    )
    group = None
    has_duplicates = False
    if label is not None:
        label_index = first_cells.header.find_column(label)
        total_rows = find_total_rows(sample, label_index, read_options, model.classes)
        plan = replace(plan, total_rows=total_rows)
        plan, group = _add_group(plan, job.split_options, first_cells, identifiers)
        has_duplicates = _check_first_rows(plan, first_cells)
    return _TestReader(
        plan=plan,
        monitor=DriftMonitor(model, options, checks_sentinels=not job.inspects_rows),
        lenient_options=replace(
            options, missing="fill" if options.imputes_missing_values else None
        ),
        group=group,
        has_dependent_rows=group is not None or has_duplicates,
    )


def _add_group(
    plan: ColumnPlan, options: FoldOptions, first_cells: Cells, identifiers: Iterable[str]
) -> tuple[ColumnPlan, str | None]:
    """Return `plan` with the group that widens the interval, and that column's name.

    Unless `options` state it, the group is the identifier that repeats most in the first rows.
    """
    sample = Sample([first_cells])
    header = sample.header
    options = resolve_group_column(options, sample, plan.label)
    if options.group is not None:
        group = header.names[header.find_column(options.group)]
        return replace(plan, group=group, group_pattern=options.group_pattern), group
    distinct_counts = {
        name: len(sample.list_distinct_values(header.find_matches(name)[0])) for name in identifiers
    }
    max_count = sample.row_count / (1 + NEGLIGIBLE_DUPLICATE_PROPORTION)
    candidates = [
        name for name, count in distinct_counts.items() if len(plan.classes) < count < max_count
    ]
    if options.no_group or not candidates:
        return plan, None
    group = min(candidates, key=distinct_counts.__getitem__)
    return replace(plan, identifiers=(group,)), group


def _check_first_rows(plan: ColumnPlan, cells: Cells) -> bool:
    """Raise an error for ambiguous weights. Return whether `cells` have duplicate rows."""
    reader = plan.create_reader(cells.header)
    if reader.cell_filter:
        cells = reader.cell_filter.apply(cells)
    rows = reader.read_cells(cells).rows
    batch = rows.batch.filter_rows(rows.is_usable).with_group_column(None)
    assert batch.labels is not None
    if plan.weights is not None:
        check_weight_type(batch, plan.encoder, batch.labels.levels, plan.weights)
    return bool(estimate_unit_fractions(batch, plan.encoder, batch.labels.levels))


def _inspect_unlabelled_rows(inspector: Inspector, items: Iterable[SourcedBatch]) -> SkippedRows:
    skipped = SkippedRows()
    for item in items:
        assert item.block_rows is not None
        inspector.add_block(inspector.inspect_block(item, None))
        skipped += item.block_rows.skipped
    if not skipped.read_count:
        raise DataError("no-rows", "There are no rows to check.")
    return skipped


def _create_evaluator(
    job: EvaluationJob,
    model: FittedModel,
    label: str,
    first_table: Table,
    inspector: Inspector | None,
) -> BlockEvaluator:
    predictor = model.create_predictor(imputes=job.inputs.options.imputes_missing_values)
    return BlockEvaluator(
        classes=model.classes,
        positive_index=model.classifier.positive_index,
        feature_count=len(model.encoder.feature_keys),
        predict=lambda batch: HeldOutPredictions(predictor.predict(predictor.encode(batch))),
        counts_incomplete_rows=True,
        appender=job.start_predictions(first_table, model.classes, model.encoder, label),
        inspector=inspector,
    )


def _check_shared_classes(label: str, metrics: Metrics, model_classes: Collection[str]) -> None:
    """Raise an error if no label is a class of the model, so that every row is misclassified."""
    labels = list(compress(metrics.classes, metrics.counts.sum(axis=1)))
    if not set(labels).isdisjoint(model_classes):
        return
    remedy: Text = "Is it the right label, and model?"
    if not set(map(to_variant_key, labels)).isdisjoint(map(to_variant_key, model_classes)):
        remedy = t"To continue, add: {Option('ignore_case', True)}"
    raise DataError(
        "no-shared-classes",
        t"The label {quote_text(label)} has {format_names(labels)}, and the model only "
        t"{format_names(model_classes)}.\n{remedy}",
    )


def _assess_model(
    job: EvaluationJob,
    model: FittedModel,
    label: str,
    priors_and_costs: PriorsAndCosts,
    result: EvaluatedBlock,
    drift: DriftFindings,
) -> Assessment:
    classifier = model.classifier
    has_bayes_threshold = classifier.rule is None or classifier.rule.threshold_rule == "bayes"
    assessor = Assessor(
        method="Test of a saved model",
        label=label,
        classes=model.classes,
        priors_and_costs=priors_and_costs,
        unscored_cause=_describe_unscored_rows(result.skipped, job.inputs.options),
        notes=[*_create_unseen_class_notes(result.metrics, model.classes), *drift.get_messages()],
        is_bayes_rule=has_bayes_threshold and not job.fit_options.cost,
        has_proportional_priors=classifier.has_proportional_priors,
        can_calibrate=classifier.calibration.is_identity and not (model.kernel or drift.columns),
    )
    return assessor.assess(result.metrics)


def _describe_unscored_rows(skipped: SkippedRows, options: ReadOptions) -> Text:
    cause = "had a missing value or an unseen level"
    if options.imputes_missing_values:
        cause = NO_FEATURES_CAUSE
    elif skipped.first_unseen:
        cause += f", such as the level at {describe_cell(*skipped.first_unseen)}"
    if skipped.imputable_count:
        return t"{cause}; {Option('missing', 'fill')} would score them"
    return cause


def _create_unseen_class_notes(metrics: Metrics, model_classes: Collection[str]) -> list[Message]:
    if not (names := [name for name in metrics.classes if name not in model_classes]):
        return []
    row_count = metrics.counts[find_indices(names, metrics.classes)].sum() * metrics.weight_scale
    description = f"of class {format_names(names)}, which the model has not seen"
    return [create_misclassified_note("unseen-classes", row_count, description)]
