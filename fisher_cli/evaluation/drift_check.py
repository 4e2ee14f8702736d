"""The pass of `check`: the drift test of new rows, and counts of their predicted classes."""

from collections.abc import Collection
from itertools import chain

import numpy as np

from fisher_cli.evaluation.inspection import PredictionCounts, count_confusion
from fisher_cli.execution.executor import Executor
from fisher_cli.io.inputs import Inputs
from fisher_cli.messages.errors import DataError
from fisher_cli.model.drift_findings import DriftFindings
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.options import PredictOptions
from fisher_cli.records import Record, merge_all, replace
from fisher_cli.schema.drift_monitor import DriftMonitor
from fisher_cli.schema.plan import BlockTask, ColumnPlan
from fisher_cli.schema.sample import Sample
from fisher_cli.schema.total_rows import find_total_rows
from fisher_cli.scoring.new_rows import read_labels, score_block, without_percent_styles
from fisher_cli.scoring.scorers import PredictionScorer


class CheckedRows(Record):
    """The mergeable counts of some new rows."""

    skipped: SkippedRows
    counts: PredictionCounts

    def __add__(self, other: CheckedRows) -> CheckedRows:
        return CheckedRows(self.skipped + other.skipped, self.counts + other.counts)


class DriftCheck(Record):
    """What the drift test of `model` found in all the new rows."""

    model: FittedModel
    findings: DriftFindings
    skipped: SkippedRows
    counts: PredictionCounts
    exempt_columns: Collection[str]  # those that are trusted, or that an input may lack


def check_rows(model: FittedModel, inputs: Inputs, executor: Executor) -> DriftCheck:
    """Read `inputs` once, as `predict` does. Any labels are counted against the predictions."""
    options = without_percent_styles(inputs.options)
    scorer = PredictionScorer.from_options(model, PredictOptions(probabilities=True))
    monitor = DriftMonitor(model, options)
    plan = ColumnPlan(
        model.encoder, options, auxiliary_columns=(model.label,), filter_label=model.label
    )
    sample, tables = Sample.peek_tables(inputs.iter_tables())
    if label_indices := sample.header.find_matches(model.label):
        total_rows = find_total_rows(sample, label_indices[0], options, model.classes)
        plan = replace(plan, total_rows=total_rows)
    # These two calls report an unknown column even if there are no rows.
    sample.header.select_columns(options.trust)
    plan.create_reader(sample.header)

    def check_block(task: BlockTask) -> CheckedRows:
        rows, cells = task.read_validated_rows()
        new_columns, skipped = score_block(scorer, monitor, rows, cells, options)
        assert new_columns.predicted is not None
        truth = read_labels(model, cells, options).get_codes_for(model.classes)
        confusion = count_confusion(
            truth[new_columns.has_values], new_columns.predicted.codes, len(model.classes)
        )
        probabilities = new_columns.numbers[:, 1:].sum(axis=0)  # after `confidence`
        return CheckedRows(skipped, PredictionCounts(confusion, probabilities))

    class_count = len(model.classes)
    no_counts = PredictionCounts(np.zeros((class_count + 1, class_count)), np.zeros(class_count))
    results = executor.map(check_block, plan.iter_tasks(tables))
    result = merge_all(chain([CheckedRows(SkippedRows(), no_counts)], results))
    if not result.skipped.read_count:
        raise DataError("no-rows", "There are no rows to check.")
    result.skipped.excluded.emit_warnings()
    findings = monitor.run_drift_test(result.skipped.drift_summary)
    exempt_columns = {*monitor.trusted_names, *options.absent}
    return DriftCheck(model, findings, result.skipped, result.counts, exempt_columns)
