"""The issues and warnings that follow from all the rows, once the columns have their roles."""

from collections.abc import Iterator
from math import inf, log

import numpy as np

from fisher_cli.messages.formatting import select_plural_form
from fisher_cli.messages.text import Option
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.schema.class_ranges import compute_separation_log_probability
from fisher_cli.schema.extremes import Extremes
from fisher_cli.schema.identifiers import HIGH_CARDINALITY_THRESHOLD
from fisher_cli.schema.labels import (
    filter_score_names,
    find_label_column_issues,
    is_label_candidate,
)
from fisher_cli.schema.number_validation import find_number_format_issues
from fisher_cli.schema.outliers import find_sentinel_issues, warn_about_outliers
from fisher_cli.schema.plan import ColumnPlan, find_missing_value_issues
from fisher_cli.schema.request import ColumnRequest
from fisher_cli.schema.roles import ColumnRoles
from fisher_cli.schema.summary import ColumnSummary
from fisher_cli.schema.text_validation import find_ambiguous_label_issues, find_variant_issues
from fisher_cli.schema.validation import ValidationIssue
lazy from fisher_cli.schema.declarations import report_declared_types

_LEAKAGE_SIGNIFICANCE_LEVEL = 0.01


def find_column_issues(
    request: ColumnRequest, roles: ColumnRoles, plan: ColumnPlan, summary: ColumnSummary
) -> Iterator[ValidationIssue]:
    """Yield every issue in `summary`, which `plan` read. It may have columns that `roles` drops."""
    names = plan.numeric_names
    max_missing_count = (
        inf if plan.options.imputes_missing_values else summary.skipped.read_count / 4
    )
    used_columns = {*roles.features, plan.label, plan.weights, plan.group}
    checked_indices = _get_untrusted_numeric_indices(request, roles, plan)
    if request.is_label_inferred:
        candidates = [
            names[j]
            for j in sorted(checked_indices)
            if names[j] not in request.explicit_columns
            and is_label_candidate(summary.get_numeric_contents(j))
        ]
        yield from find_label_column_issues(request.label, candidates, request.sample.header.names)
    if request.label not in request.trusted_columns:
        locations = summary.texts[request.label].locations
        na = request.sample.number_format.na
        yield from find_ambiguous_label_issues(request.label, locations, na)

    invalid_columns = set()
    for issue in find_number_format_issues(
        summary.number_formats,
        names,
        value_counts=summary.extremes.counts,
        coded_indices=_find_coded_indices(request, plan, summary.extremes),
        max_missing_count=max_missing_count,
    ):
        if issue.column in used_columns:
            invalid_columns.add(issue.column)
            yield issue
    if plan.weights is not None and plan.weights not in request.trusted_columns:
        checked_indices.add(len(names) - 1)
    yield from find_sentinel_issues(summary.extremes, names, checked_indices, max_missing_count)
    if not plan.options.ignore_case:
        for name, text in summary.texts.items():
            if name in used_columns and name not in request.trusted_columns:
                yield from find_variant_issues(name, text.counts, text.locations)
    yield from find_missing_value_issues(
        summary.first_missing_values, used_columns - invalid_columns
    )


def warn_about_columns(
    request: ColumnRequest, roles: ColumnRoles, plan: ColumnPlan, summary: ColumnSummary
) -> None:
    """Warn of unexpected declared types, outliers and label leakage in the features of `roles`."""
    header = request.sample.header
    declared_types = {
        j: is_text
        for j, is_text in request.declared_types.items()
        if header.names[j] in roles.features
    }
    if declared_types:
        report_declared_types(header, declared_types)
    names = plan.numeric_names
    checked_indices = _get_untrusted_numeric_indices(request, roles, plan)
    # A column with a log transform is expected to have a long tail.
    untransformed_indices = {j for j in checked_indices if names[j] not in plan.encoder.transforms}
    warn_about_outliers(summary.extremes, names, untransformed_indices)

    # The solver reports a column with no within-class variance, unless a row step hides that.
    ranges = summary.ranges
    is_separating = ranges.find_separating_columns(requires_variance=not plan.encoder.row_steps)
    separating_indices = ranges.columns[is_separating].tolist()
    if separating_names := [names[j] for j in separating_indices if j in checked_indices]:
        _warn_about_leakage(request, summary, separating_names, len(checked_indices))


def _warn_about_leakage(
    request: ColumnRequest, summary: ColumnSummary, names: list[str], tested_column_count: int
) -> None:
    """Warn that the columns `names` separate the classes, unless that is to be expected."""
    # The scores of an earlier model separate the classes because it was fitted to the label.
    score_names = filter_score_names(request.sample.header, names)
    names = [name for name in names if name not in score_names]
    # With few rows or many columns, some column separates the classes by chance.
    class_counts = list(summary.texts[request.label].counts.values())
    log_p_value = compute_separation_log_probability(class_counts) + log(tested_column_count)
    if names and log_p_value < log(_LEAKAGE_SIGNIFICANCE_LEVEL):
        subject = select_plural_form(names, "the ranges of {}", "in each of {}, the ranges")
        emit_warning(
            "label-leakage",
            t"Possible leakage: {subject} in the classes do not overlap. If the label was derived "
            t"from such a column, name it in {Option('exclude')}.",
        )


def _find_coded_indices(request: ColumnRequest, plan: ColumnPlan, extremes: Extremes) -> list[int]:
    """Return the indices of the numeric columns that could be categorical: a few integers."""
    has_low_cardinality = extremes.distinct_counts <= HIGH_CARDINALITY_THRESHOLD
    has_repeats = 2 * extremes.distinct_counts <= extremes.counts
    indices = np.flatnonzero(extremes.is_integer & has_low_cardinality & has_repeats).tolist()
    # The weights, and the columns in `--numeric`, must stay numeric.
    fixed_names = {
        plan.weights,
        *(name for name, is_text in request.is_text.items() if not is_text),
    }
    return [j for j in indices if plan.numeric_names[j] not in fixed_names]


def _get_untrusted_numeric_indices(
    request: ColumnRequest, roles: ColumnRoles, plan: ColumnPlan
) -> set[int]:
    """Return the indices in `plan.numeric_names` of the features that are not in `--trust`."""
    return {
        j
        for j, name in enumerate(plan.encoder.numeric_names)
        if name in roles.features and name not in request.trusted_columns
    }
