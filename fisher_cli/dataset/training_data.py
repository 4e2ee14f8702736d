"""Reading the inputs of `fit` and `moments`, tables and moments files alike, into their moments."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

from fisher_cli.dataset.dataset import BatchTransform, Dataset
from fisher_cli.dataset.first_pass import ScanOptions
from fisher_cli.dataset.grouping import (
    describe_inferred_group,
    find_group_in_sample,
    resolve_group_column,
)
from fisher_cli.dataset.imputation import impute_moments
from fisher_cli.dataset.sample_checks import check_sample
from fisher_cli.dataset.saved_moments import MomentsAccumulator
from fisher_cli.dataset.scan import scan_inputs, with_pipe_cache
from fisher_cli.dataset.scanned_input import ScannedInput
from fisher_cli.execution.executor import Executor
from fisher_cli.io.format_registry import JSON, get_file_format
from fisher_cli.io.inputs import Inputs
from fisher_cli.io.storage.streams import get_format_suffix
from fisher_cli.io.table import Table
from fisher_cli.messages.text import Option
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.model.labelled_moments import LabelledMoments, check_moments_size
from fisher_cli.names import normalize_text
from fisher_cli.options import ColumnOptions, FitOptions, FoldOptions, SavedReadOptions, Source
from fisher_cli.records import Record, replace
from fisher_cli.schema.sample import Sample
from fisher_cli.stats.arrays import Vector
from fisher_cli.stats.solver import is_small_sample
lazy from fisher_cli.schema.declarations import apply_declared_weights


class TrainingData(Record, kw_only=True):
    """The moments of all inputs, and access to the rows of those that are tables."""

    labelled_moments: LabelledMoments
    scanned_input: ScannedInput | None  # None if no input had rows
    group: str | None  # the identifier of the sampling units
    has_moments_files: bool

    def get_rows(self, labelled_moments: LabelledMoments) -> Dataset | None:
        """Return the rows with the levels of `labelled_moments`, or None for moments files."""
        scanned_input = self.scanned_input
        if scanned_input is None or self.has_moments_files:
            return None
        rows = scanned_input.rows.with_sampler(
            lambda: scanned_input.sampled_rows.with_group_column(self.group)
        )
        return rows.transform(_create_level_normalizer(labelled_moments))


def read_training_data(
    inputs: Inputs,
    column_options: ColumnOptions,
    fit_options: FitOptions,
    fold_options: FoldOptions,
    *,
    executor: Executor,
    fills_reservoir: bool = False,
    is_shard: bool = False,
) -> TrainingData:
    """Read `inputs` into the moments that `fit_options` need.

    `fills_reservoir` also draws the sample for plots. `is_shard` is for `fisher moments`, which
    has no options for groups and fits no model.
    """
    # Moments files come first, so that a few new rows take their columns' types from them.
    sources = sorted(inputs.sources, key=_has_json_suffix, reverse=True)
    inputs = with_pipe_cache(replace(inputs, sources=sources))
    scan_options = _create_scan_options(fit_options, fills_reservoir, is_shard)
    fold_option = (
        t"{Option('blocked', True)}" if fold_options.blocked else fold_options.group_option
    )
    accumulator = MomentsAccumulator(
        column_options,
        inputs.options,
        scan_options.by_class,
        fit_options.option_requiring_rows or fold_option,
    )

    scanned_input = group = None
    tables = accumulator.add_files(executor.open_inputs(inputs))
    if (first_table := next(tables, None)) is not None:
        scanned_input, group = _add_tables(
            accumulator,
            inputs,
            chain([first_table], tables),
            column_options=column_options,
            fold_options=fold_options,
            scan_options=scan_options,
            executor=executor,
            is_shard=is_shard,
        )
    elif column_options.weights or column_options.weight_type:
        emit_warning(
            "weights-ignored",
            t"{Option('weights')} applies to CSV rows. Moments files keep the weights they were "
            t"made with.",
        )

    labelled_moments = accumulator.finalize_total()
    if accumulator.files and fold_options.no_group:
        labelled_moments = replace(labelled_moments, unit_fractions={})
    if scanned_input is not None and scanned_input.has_incomplete_rows:
        labelled_moments = _add_incomplete_rows(
            labelled_moments, scanned_input, scan_options.by_class
        )
    return TrainingData(
        labelled_moments=replace(
            labelled_moments, skipped=labelled_moments.skipped.with_missing_policy(inputs.options)
        ),
        scanned_input=scanned_input,
        group=group,
        has_moments_files=bool(accumulator.files),
    )


def _create_scan_options(options: FitOptions, fills_reservoir: bool, is_shard: bool) -> ScanOptions:
    needs_rows = bool(options.option_requiring_rows)
    by_class = options.needs_class_scatters and not options.auto

    def needs_full_sample(class_counts: Vector, feature_count: int) -> bool:
        return needs_rows or is_small_sample(
            class_counts, feature_count, by_class=options.needs_class_scatters
        )

    return ScanOptions(
        computes_moments=True,
        by_class=by_class or None,
        samples_all_rows=needs_rows or (by_class and not is_shard),
        fills_reservoir=fills_reservoir,
        caches_rows=options.uses_search,
        needs_full_sample=needs_full_sample,
    )


def _add_tables(
    accumulator: MomentsAccumulator,
    inputs: Inputs,
    tables: Iterator[Table],
    *,
    column_options: ColumnOptions,
    fold_options: FoldOptions,
    scan_options: ScanOptions,
    executor: Executor,
    is_shard: bool,
) -> tuple[ScannedInput | None, str | None]:
    """Add the complete rows of `tables` to `accumulator`. Return the scan, and the group."""
    sample, tables = Sample.peek_tables(tables)
    header = sample.header
    if header.schema:
        column_options = apply_declared_weights(column_options, header)
    if (saved_moments := accumulator.total) is not None:
        column_options = replace(column_options, label=saved_moments.label)
        inputs = _with_options_from_moments(inputs, saved_moments)
        saved_moments.check_na_values(list(map(normalize_text, inputs.options.na)), header.source)
    fold_options = resolve_group_column(fold_options, sample, column_options.label)

    scanned_input = scan_inputs(
        inputs,
        sample,
        tables,
        column_options=column_options,
        fold_options=fold_options,
        scan_options=scan_options,
        executor=executor,
        saved_moments=saved_moments,
    )
    accumulator.columns.update(header.names)
    if scanned_input is None:
        return None, None
    check_sample(scanned_input, FoldOptions(no_group=True) if is_shard else fold_options)
    group = find_group_in_sample(scanned_input, fold_options)
    assert scanned_input.moments is not None
    labelled_moments = scanned_input.finalize_moments(scanned_input.moments, group)
    if group and labelled_moments.unit_fractions and not fold_options.group:
        emit_warning("inferred-group", describe_inferred_group(scanned_input, group, is_shard))
    label = (saved_moments or labelled_moments).label
    accumulator.add_moments(replace(labelled_moments, label=label), header.source)
    return scanned_input, group


def _with_options_from_moments(inputs: Inputs, saved_moments: LabelledMoments) -> Inputs:
    """Return `inputs` that treat missing values as the rows of `saved_moments` did."""
    saved = SavedReadOptions(imputes=saved_moments.saved_options.imputes)
    options = replace(inputs.options, saved=saved)
    if "NA" in saved_moments.na:
        options = replace(options, na=(*options.na, "NA"))
    return replace(inputs, options=options)


def _add_incomplete_rows(
    complete: LabelledMoments, scanned_input: ScannedInput, by_class: bool | None
) -> LabelledMoments:
    complete = complete.expand_levels(scanned_input.classes, scanned_input.encoder)
    if complete.saved_options.ignore_case:
        complete = complete.merge_case_variants()
    encoder = complete.encoder
    check_moments_size(
        complete.skipped.used_count, len(complete.classes), encoder.n_features, by_class
    )
    input_encoder = scanned_input.plan.encoder
    rows = scanned_input.incomplete_rows.transform(
        lambda batch: encoder.select_columns(batch, input_encoder)
    ).transform(_create_level_normalizer(complete))
    rows.workers.report_progress("Imputing missing values")
    return impute_moments(complete, rows, validates=True).drop_unused_levels()


def _create_level_normalizer(labelled_moments: LabelledMoments) -> BatchTransform:
    return partial(
        labelled_moments.encoder.normalize_levels,
        classes=labelled_moments.classes,
        ignore_case=labelled_moments.saved_options.ignore_case,
    )


def _has_json_suffix(source: Source) -> bool:
    return isinstance(source, str) and get_file_format(get_format_suffix(source)) is JSON
