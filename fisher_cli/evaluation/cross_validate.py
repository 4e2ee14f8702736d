"""Cross-validation: a pass to resolve the schema, then one run of the folds or many."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from fisher_cli import limits
from fisher_cli.dataset.first_pass import ScanOptions
from fisher_cli.dataset.grouping import resolve_group_column
from fisher_cli.dataset.input_source import create_input_changed_error
from fisher_cli.dataset.sample_checks import check_sample
from fisher_cli.dataset.scan import scan_inputs
from fisher_cli.dataset.scanned_input import ScannedInput
from fisher_cli.evaluation.assessor import NO_FEATURES_CAUSE, Assessor
from fisher_cli.evaluation.block_evaluator import collect_blocks
from fisher_cli.evaluation.fold_run import CrossValidationRun, CrossValidator
from fisher_cli.evaluation.inspection import Inspection, Inspector
from fisher_cli.evaluation.job import EvaluationJob
from fisher_cli.evaluation.results import (
    Assessment,
    ErrorCurve,
    Evaluation,
    RepeatedScore,
    Repetitions,
    Stability,
)
from fisher_cli.evaluation.splitting import DEFAULT_FOLD_COUNT, SplitPlan, choose_split
from fisher_cli.io.table import Table
from fisher_cli.messages.errors import LimitError
from fisher_cli.messages.formatting import select_plural_form
from fisher_cli.messages.text import Option, Text
from fisher_cli.messages.warnings import Message
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.labelled_moments import check_moments_size
from fisher_cli.model.metrics import Metrics
from fisher_cli.model.scores import ClassificationScores
from fisher_cli.options import OVERALL_METRICS
from fisher_cli.records import replace
from fisher_cli.schema.identifiers import rank_identifier_columns
from fisher_cli.schema.labels import filter_score_names
from fisher_cli.schema.sample import Sample
from fisher_cli.stats.arrays import to_python_counts
from fisher_cli.stats.solver import Solution
from fisher_cli.training.auto_candidates import list_selection_counts
from fisher_cli.training.errors import NoInformativeFeaturesError
from fisher_cli.training.fit import fit_model
from fisher_cli.training.fit_warnings import emit_search_warnings
from fisher_cli.training.rows_in_folds import RowsInFolds
from fisher_cli.training.trainer import TrainingResult
lazy from fisher_cli.evaluation.permutations import run_permutation_test
lazy from fisher_cli.evaluation.stability import assess_stability, compute_error_curve

_REPEATED_METRICS = (*OVERALL_METRICS, "log_loss", "brier", "mean_cost")
_UNSEEN_LEVEL_CAUSE = "had a level that was absent from the training rows"


def cross_validate(job: EvaluationJob, sample: Sample, tables: Iterator[Table]) -> Evaluation:
    """Cross-validate the opened `tables` of `job`, whose first rows are `sample`."""
    split_options = resolve_group_column(job.split_options, sample, job.column_options.label)
    job = replace(job, split_options=split_options)
    emit_search_warnings(job.fit_options)
    first_table = next(tables)
    scanned_input = _scan_rows(job, sample, chain([first_table], tables))

    needs_rows = bool(job.fit_options.option_requiring_rows)
    split = choose_split(scanned_input, split_options, needs_rows=needs_rows)
    _check_fit_count(job, scanned_input, split)
    validator = CrossValidator(
        scanned_input=scanned_input,
        split=split,
        split_options=split_options,
        fit_options=job.fit_options,
    )
    run = validator.run_first(keeps_full_model=job.inspects_rows)
    model, training_result = _fit_full_model(job, run) or (None, None)
    metrics, inspection = _predict_rows(job, run, first_table, model)

    stability, error_curve = _assess_selection(job, run, training_result)
    assessment = replace(_assess_repetitions(job, run, metrics), stability=stability)
    if split_options.permutations:
        test = run_permutation_test(run, metrics, job.executor)
        assessment = replace(assessment, permutation_test=test)
    full_moments = run.trainer.full_moments
    return Evaluation(
        assessment=assessment,
        inspection=inspection,
        error_curve=error_curve,
        skipped=scanned_input.skipped,
        weights_column=job.column_options.weights,
        excluded_columns=full_moments.exclusion_reasons,
        rare_features=full_moments.rare_features,
    )


def _scan_rows(job: EvaluationJob, sample: Sample, tables: Iterator[Table]) -> ScannedInput:
    # A report looks up its flagged rows afterwards, which it cannot do by reading a pipe again.
    keeps_blocks = job.inspects_rows and not job.inputs.is_rereadable
    scan_options = ScanOptions(
        caches_rows=True,
        keeps_blocks=keeps_blocks or job.write_predictions is not None,
        check_size=lambda row_count, feature_count: _check_size(job, row_count, 1, feature_count),
    )
    scanned_input = scan_inputs(
        job.inputs,
        sample,
        tables,
        column_options=job.column_options,
        fold_options=job.split_options,
        scan_options=scan_options,
        executor=job.executor,
    )
    assert scanned_input is not None
    scanned_input.skipped.with_missing_policy(job.inputs.options).warn_or_raise(
        "skipped", by_class=True
    )
    check_sample(scanned_input, job.split_options)
    _check_size(
        job,
        scanned_input.skipped.used_count,
        len(scanned_input.classes),
        scanned_input.encoder.n_features,
    )
    return scanned_input


def _fit_full_model(
    job: EvaluationJob, run: CrossValidationRun
) -> tuple[FittedModel, TrainingResult] | None:
    """Fit all rows, if a report shows that model or if it may select features."""
    options = job.fit_options
    full_moments = run.trainer.full_moments
    may_select = (
        options.select or options.is_stepwise or list_selection_counts(options, full_moments)
    )
    if not (job.inspects_rows or may_select):
        return None
    try:
        return fit_model(full_moments, options, run.rows, job.split_options, job.executor)
    except NoInformativeFeaturesError:
        if job.inspects_rows:
            raise
        return None


def _assess_selection(
    job: EvaluationJob, run: CrossValidationRun, training_result: TrainingResult | None
) -> tuple[Stability | None, ErrorCurve | None]:
    """Return the stability of any selection in `training_result` and, for a report, its curve."""
    solution = training_result and training_result.solution
    if not (training_result and isinstance(solution, Solution) and solution.selection):
        return None, None
    options = training_result.options
    sample = RowsInFolds(run.rows.sample(), training_result.labelled_moments, job.split_options)
    stability = assess_stability(solution, options, sample, job.executor)
    if not job.inspects_rows:
        return stability, None
    priors_and_costs = run.trainer.priors_and_costs
    return stability, compute_error_curve(solution, options, sample, priors_and_costs, job.executor)


def _predict_rows(
    job: EvaluationJob, run: CrossValidationRun, first_table: Table, model: FittedModel | None
) -> tuple[Metrics, Inspection | None]:
    """Pass over the rows for their held-out predictions. A report also applies `model` to them."""
    scanned_input = run.validator.scanned_input
    full_moments = run.trainer.full_moments
    appender = job.start_predictions(
        first_table, full_moments.classes, full_moments.encoder, scanned_input.request.label
    )
    inspector = None
    if job.inspects_rows:
        assert model is not None
        imputes = full_moments.saved_options.imputes
        inspector = Inspector(model, full_moments.encoder, has_new_rows=False, imputes=imputes)
    evaluator = replace(run.create_evaluator(), appender=appender, inspector=inspector)
    result = collect_blocks(
        run.rows.map(evaluator.evaluate_block), job.write_predictions, inspector
    )

    has_same_rows = result.skipped.read_count == scanned_input.skipped.read_count
    if not has_same_rows or result.skipped.skipped_count != scanned_input.skipped.skipped_count:
        raise create_input_changed_error()
    if inspector is None:
        return result.metrics, None
    group = run.validator.split.group
    identifiers = rank_identifier_columns(scanned_input.roles.exclusion_reasons, group)
    return result.metrics, inspector.finalize(identifiers, scanned_input.source.iter_blocks())


def _assess_repetitions(
    job: EvaluationJob, run: CrossValidationRun, metrics: Metrics
) -> Assessment:
    """Repeat the first `run`, which gave `metrics`, as often as requested, and assess the mean."""
    all_metrics = [metrics]
    choices = Counter(run.chosen_flags)
    for repeated_metrics, chosen_flags in _iter_repetitions(job, run.validator):
        all_metrics.append(repeated_metrics)
        choices.update(chosen_flags)

    assessor = _create_assessor(job, run)
    unit_count = run.trainer.full_moments.unit_counts.sum().round(2)
    assessment = replace(
        assessor.assess(Metrics.compute_mean(all_metrics)),
        group=run.validator.split.group,
        sampling_unit_count=to_python_counts(unit_count),
        choices=dict(sorted(choices.items(), key=lambda item: (-item[1], item[0]))),
    )
    if not job.split_options.repeats:
        return assessment
    repetitions = _summarize_repetitions(list(map(assessor.compute_scores, all_metrics)))
    means: dict[str, Any] = {name: score.mean for name, score in repetitions.scores.items()}
    return replace(assessment, scores=replace(assessment.scores, **means), repetitions=repetitions)


def _iter_repetitions(
    job: EvaluationJob, validator: CrossValidator
) -> Iterator[tuple[Metrics, list[str]]]:
    """Yield the metrics and chosen flags of each run after the first, with consecutive seeds."""
    count = job.split_options.repeats or 1

    def run_repetition(index: int) -> tuple[Metrics, list[str]]:
        run, metrics = validator.run_again(
            validator.scanned_input.rows, job.split_options.seed + index
        )
        return metrics, run.chosen_flags

    for done_count, result in enumerate(job.executor.map(run_repetition, range(1, count)), 2):
        job.executor.report_progress(f"Repetition {done_count:,} of {count:,}", done_count / count)
        yield result


def _summarize_repetitions(all_scores: Sequence[ClassificationScores]) -> Repetitions:
    summaries = {}
    for name in _REPEATED_METRICS:
        values = [getattr(scores, name) for scores in all_scores]
        if None not in values:
            sd = float(np.std(values, ddof=1)) if len(values) > 1 else None
            summaries[name] = RepeatedScore(float(np.mean(values)), sd, values)
    return Repetitions(len(all_scores), summaries)


def _create_assessor(job: EvaluationJob, run: CrossValidationRun) -> Assessor:
    options = job.fit_options
    split = run.validator.split
    full_moments = run.trainer.full_moments
    imputes = full_moments.saved_options.imputes
    return Assessor(
        method=f"{split.title} cross-validation",
        label=full_moments.label,
        classes=full_moments.classes,
        priors_and_costs=run.trainer.priors_and_costs,
        unscored_cause=NO_FEATURES_CAUSE if imputes else _UNSEEN_LEVEL_CAUSE,
        notes=[*_create_leakage_notes(run.validator.scanned_input), *split.notes, *run.notes],
        is_bayes_rule=options.threshold == "bayes",
        has_proportional_priors=options.priors == "proportional",
        can_calibrate=options.calibration != "always" and not options.kernel,
    )


def _create_leakage_notes(scanned_input: ScannedInput) -> list[Message]:
    if not (
        names := filter_score_names(
            scanned_input.request.sample.header, scanned_input.roles.features
        )
    ):
        return []
    subject = select_plural_form(names, "Column {} comes", "Columns {} come")
    text = (
        f"{subject} from an earlier model's projection or predictions. If that model was fitted to "
        "these rows, it has seen the held-out labels, and this score is invalid. Evaluate the "
        "original columns instead."
    )
    return [Message("earlier-scores-as-features", text)]


def _check_size(job: EvaluationJob, row_count: int, class_count: int, feature_count: int) -> None:
    check_moments_size(row_count, class_count, feature_count, job.fit_options.needs_class_scatters)
    fold_count = 1 if job.split_options.loo else job.split_options.folds or DEFAULT_FOLD_COUNT
    if fold_count * min(row_count, feature_count) ** 2 > limits.MAX_FOLD_CELLS:
        raise LimitError(
            "too-many-fold-cells",
            t"{fold_count:,} folds of {feature_count:,} features are over the limit of "
            t"{limits.MAX_FOLD_CELLS:,} for folds × features². Use fewer {Option('folds')} or "
            t"{Option('columns')}.",
        )


def _check_fit_count(job: EvaluationJob, scanned_input: ScannedInput, split: SplitPlan) -> None:
    row_count = scanned_input.skipped.used_count
    fit_count = split.splitter.fold_count if split.splitter else row_count
    slow_option: Text | Option | None = replace(
        job.fit_options, calibration="auto"
    ).option_requiring_rows
    if not slow_option and scanned_input.has_incomplete_rows:
        slow_option = Option("missing", "fill")
    if job.split_options.loo and slow_option and fit_count > limits.MAX_REFITTED_ROWS:
        raise LimitError(
            "too-many-refits",
            t"{slow_option} needs a new fit for each row that {Option('loo', True)} leaves out, so "
            t"the limit is {limits.MAX_REFITTED_ROWS:,} rows. Use {Option('folds')}.",
        )
    if job.split_options.permutations and row_count > limits.MAX_PERMUTED_ROWS:
        raise LimitError(
            "too-many-permuted-rows",
            t"{Option('permutations')} has a limit of {limits.MAX_PERMUTED_ROWS:,} rows.",
        )
