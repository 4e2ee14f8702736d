"""Resolving the schema: the first rows suggest each column's role, and all rows confirm it."""

from collections.abc import Iterator

from fisher_cli.data.group_patterns import has_repeated_prefixes
from fisher_cli.data.number_format import is_ambiguous, split_unit
from fisher_cli.dataset.block_scanner import ScanResult
from fisher_cli.dataset.first_pass import FirstPass, ScanOptions
from fisher_cli.dataset.input_source import reopen_tables
from fisher_cli.dataset.scanned_input import ScannedInput
from fisher_cli.execution.executor import Executor
from fisher_cli.io.inputs import Inputs
from fisher_cli.io.storage.streams import PIPE_CACHE_BYTES, PipeCache
from fisher_cli.io.table import Table
from fisher_cli.messages.errors import DataError, LimitError
from fisher_cli.messages.formatting import select_plural_form
from fisher_cli.messages.text import Option, OptionList
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.model.labelled_moments import LabelledMoments
from fisher_cli.options import ColumnOptions, FoldOptions, NumberSeparators, ReadOptions
from fisher_cli.records import Record, replace
from fisher_cli.schema import column_validation
from fisher_cli.schema.kinds import ColumnContents
from fisher_cli.schema.plan import ColumnPlan
from fisher_cli.schema.request import ColumnRequest
from fisher_cli.schema.roles import ColumnRoles, warn_about_excluded_columns
from fisher_cli.schema.sample import Sample
from fisher_cli.schema.summary import ColumnSummary
from fisher_cli.schema.validation import raise_validation_errors
lazy from fisher_cli.schema.preprocessing_validation import warn_about_axis
lazy from fisher_cli.schema.sentinel_options import adjust_issue_options

_MAX_LISTED_COLUMNS = 200


class _Revision(Record):
    """The roles and read options after a pass, and why they need another pass, if they do."""

    roles: ColumnRoles
    read_options: ReadOptions
    rescan_reason: str | None = None
    remedies: tuple[Option, ...] = ()  # options that would make the first pass right


def with_pipe_cache(inputs: Inputs) -> Inputs:
    """Return `inputs` that keep the bytes of small pipes, as `scan_inputs` may read them twice."""
    return replace(inputs, pipe_cache=PipeCache())


def scan_inputs(
    inputs: Inputs,
    sample: Sample,
    tables: Iterator[Table],
    *,
    column_options: ColumnOptions,
    fold_options: FoldOptions,
    scan_options: ScanOptions,
    executor: Executor,
    saved_moments: LabelledMoments | None = None,
) -> ScannedInput | None:
    """Scan `tables` with the roles that `sample` suggests, and again until all rows agree.

    `tables` are the opened `inputs`, and `sample` holds their first rows. The columns of
    `saved_moments` keep their types. Return None if the tables have no blocks.
    """
    request = ColumnRequest.from_options(
        sample, column_options, inputs.options, fold_options.group, saved_moments
    )
    roles = ColumnRoles.infer_from_sample(request)
    label_contents = sample.get_contents(sample.header.find_column(request.label))
    if not label_contents.is_integer:
        request.check_label(label_contents)
    read_options = inputs.options
    if _should_infer_na(request, roles, read_options, None):
        read_options = _with_na(read_options)

    while True:
        plan = _create_plan(request, roles, read_options, column_options, fold_options)
        first_pass = FirstPass(inputs, plan, scan_options, executor)
        if (result := first_pass.run(tables)) is None:
            return None
        revision = _revise_schema(request, roles, plan, read_options, result)
        roles = revision.roles
        read_options = revision.read_options
        if revision.rescan_reason is None:
            break
        _check_rereadable(inputs, revision)
        tables = reopen_tables(replace(inputs, options=read_options), executor)

    has_inferred_na = "NA" in read_options.na and "NA" not in inputs.options.na
    _validate_schema(request, roles, plan, result, has_inferred_na=has_inferred_na)
    assert result.sample is not None and not isinstance(result.moments, LimitError)
    return ScannedInput(
        request=request,
        roles=roles,
        summary=result.summary,
        moments=result.moments,
        sample=result.sample.merge_parts(),
        source=first_pass.source,
        incomplete_rows=first_pass.get_incomplete_rows(),
        reservoir=first_pass.reservoir,
    )


def _create_plan(
    request: ColumnRequest,
    roles: ColumnRoles,
    read_options: ReadOptions,
    column_options: ColumnOptions,
    fold_options: FoldOptions,
) -> ColumnPlan:
    """Return the plan that reads the columns in `roles`, and those that may group the rows."""
    plan = roles.create_plan(request, read_options, column_options.weights, fold_options.group)
    identifiers = roles.find_group_candidates(request) if fold_options.should_infer_group else ()
    sample = request.sample
    prefix_identifiers = tuple(
        name
        for name in identifiers
        if name not in roles.features
        and has_repeated_prefixes(sample.list_distinct_values(sample.header.find_matches(name)[0]))
    )
    return replace(
        plan,
        identifiers=identifiers,
        prefix_identifiers=prefix_identifiers,
        group_pattern=fold_options.group_pattern,
        weight_type=column_options.weight_type,
    )


def _revise_schema(
    request: ColumnRequest,
    roles: ColumnRoles,
    plan: ColumnPlan,
    options: ReadOptions,
    result: ScanResult,
) -> _Revision:
    """Compare the `roles` and `options` that a pass assumed with its `result`."""
    summary = result.summary
    excluded = summary.skipped.excluded
    if not summary.skipped.read_count and excluded.counts:
        excluded.check_classes(())
        raise DataError("no-rows", t"{Option('exclude_classes')} leaves no rows.")

    if separators := _find_late_separators(summary, options):
        options = replace(options, saved=replace(options.saved, separators=separators))
        remedies = [
            Option("decimal", separators.decimal),
            Option("thousands", separators.thousands),
        ]
        reason = f"The decimal separator {separators.decimal!r} was detected after the first rows."
        return _Revision(roles, options, reason, tuple(each for each in remedies if each.value))
    if _should_infer_na(request, roles, options, summary):
        reason = "'NA' was detected as a missing value after the first rows."
        return _Revision(roles, _with_na(options), reason, (Option("na", "NA"),))

    resolved = roles.resolve_from_summary(request, plan, summary)
    if not (misread_columns := _find_misread_columns(roles, resolved, plan, result)):
        return _Revision(resolved, options)
    subject = select_plural_form(
        misread_columns, "column {}", "columns {}", max_items=_MAX_LISTED_COLUMNS
    )
    reason = f"The first rows gave the wrong type or role for {subject}."
    remedies = [_get_role_option(resolved, name) for name in misread_columns]
    return _Revision(resolved, options, reason, tuple(remedies))


def _get_role_option(roles: ColumnRoles, name: str) -> Option:
    """Return the option that gives column `name` its role in `roles` from the first row on."""
    if name not in roles.features:
        return Option("exclude", name)
    is_text = roles.features[name]
    # A numeric feature is misread only if it was excluded, as an identifier or a constant is.
    return Option("categorical" if is_text else "trust", name)


def _check_rereadable(inputs: Inputs, revision: _Revision) -> None:
    if inputs.pipe_cache and not inputs.pipe_cache.is_complete:
        raise DataError(
            "pipe-not-rereadable",
            t"{revision.rescan_reason} A pipe of over {PIPE_CACHE_BYTES >> 20} MB cannot be read "
            t"again.\nGive it as a file, or add: {OptionList(revision.remedies)}",
        )


def _validate_schema(
    request: ColumnRequest,
    roles: ColumnRoles,
    plan: ColumnPlan,
    result: ScanResult,
    *,
    has_inferred_na: bool,
) -> None:
    """Raise the errors and emit the warnings that need a summary of all rows."""
    summary = result.summary
    labels = summary.texts[request.label]
    request.check_label(ColumnContents.from_text_summary(labels, request.sample.number_format))
    request.check_transforms(roles.features)
    warn_about_excluded_columns(roles.exclusion_reasons)
    if has_inferred_na:
        emit_warning(
            "inferred-na",
            t"'NA' is a missing value in text columns, as it is in the numeric columns. If it "
            t"is a level, give {Option('na', '')}.",
            is_routine=True,
        )
    if issues := list(column_validation.find_column_issues(request, roles, plan, summary)):
        assert result.sample is not None
        issues = adjust_issue_options(issues, plan, summary, result.sample.get_batch())
        raise_validation_errors(issues, roles.features)
    if isinstance(result.moments, LimitError):
        raise result.moments
    if not roles.features:
        source = request.sample.header.source
        raise DataError("no-features", f"{source} has no column to use as a feature.")
    column_validation.warn_about_columns(request, roles, plan, summary)
    if plan.encoder.row_steps:
        warn_about_axis(plan.encoder)


def _with_na(options: ReadOptions) -> ReadOptions:
    return replace(options, na=(*options.na, "NA"))


def _should_infer_na(
    request: ColumnRequest, roles: ColumnRoles, options: ReadOptions, summary: ColumnSummary | None
) -> bool:
    """Return whether a text feature has `NA`, in an input that writes missing numbers as `NA`.

    The evidence is the first rows and, after a pass, its `summary`.
    """
    sample = request.sample

    def has_na(name: str) -> bool:
        if summary is not None:
            return "NA" in summary.texts[name].counts
        return "NA" in sample.get_text_summary(sample.header.find_matches(name)[0]).counts

    if not {"", "NA"}.isdisjoint(options.na) or has_na(request.label):
        return False
    if not any(has_na(name) for name, is_text in roles.features.items() if is_text):
        return False
    return bool(summary and summary.has_na_numbers) or sample.has_na_numbers()


def _find_misread_columns(
    assumed: ColumnRoles, resolved: ColumnRoles, plan: ColumnPlan, result: ScanResult
) -> list[str]:
    """Return the columns whose `assumed` role was wrong in a way that needs another pass.

    A column that is no feature after all can be dropped from the moments, unless it exceeded a
    limit, its missing values caused rows to be skipped or imputed, or a row step has combined it
    with the others.
    """
    retyped = [
        name for name, is_text in resolved.features.items() if assumed.features.get(name) != is_text
    ]
    skipped = result.summary.skipped
    missing_counts = skipped.missing_by_column + skipped.imputed_by_column
    exceeds_limit = isinstance(result.moments, LimitError)
    dropped = (name for name in assumed.features if name not in resolved.features)
    combined_names = set(plan.encoder.numeric_names if plan.encoder.row_steps else ())
    return retyped + [
        name for name in dropped if exceeds_limit or missing_counts[name] or name in combined_names
    ]


def _find_late_separators(summary: ColumnSummary, options: ReadOptions) -> NumberSeparators | None:
    """Return the separators that only later rows showed, if earlier rows depend on them."""
    number_formats = summary.number_formats
    separators = number_formats.separators
    were_known = options.saved.separators.decimal or options.decimal or options.thousands
    if were_known or not separators.decimal:
        return None
    if separators.decimal == "," and number_formats.ambiguous_examples:
        return separators
    invalid_values = (
        text
        for column in number_formats.irregular_columns.values()
        for text in column.invalid_values.counts
    )
    has_ambiguous_values = any(is_ambiguous(split_unit(text)[0]) for text in invalid_values)
    return separators if has_ambiguous_values else None
