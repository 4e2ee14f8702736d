"""Adjusting the `--na` options that a fit's issues suggest, so that they eliminate no class."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from fisher_cli.data.batch import Batch
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.messages.text import Option
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.records import replace
from fisher_cli.schema.plan import ColumnPlan
from fisher_cli.schema.summary import ColumnSummary
from fisher_cli.schema.validation import ValidationIssue, adjust_sentinel_options


def adjust_issue_options(
    issues: Sequence[ValidationIssue], plan: ColumnPlan, summary: ColumnSummary, sample: Batch
) -> list[ValidationIssue]:
    """Return `issues` with options that work for all the rows. `sample` has some usable rows."""
    options = plan.options
    indices = {name: j for j, name in enumerate(plan.numeric_names)}
    sentinels = {
        issue.column: issue.sentinels
        for issue in issues
        if issue.sentinels and issue.column in indices
    }
    cell_counts = {
        name: _count_sentinel_cells(summary, indices[name], sentinels[name]) for name in sentinels
    }
    skipped = _estimate_skipped_rows(summary.skipped, sentinels, plan, sample)
    excluded_columns = set[str]()
    if not options.imputes_missing_values:
        excluded_columns = _find_class_eliminating_columns(skipped, cell_counts, sample)
        excluded_columns -= {plan.weights}

    label_counts = summary.texts[summary.label].counts
    label_issues = (issue for issue in issues if issue.column == plan.label)
    label_sentinels = [value for issue in label_issues for value in issue.sentinels]
    skipped_count = sum(label_counts[value] for value in label_sentinels)
    if excluded_columns:
        skipped_count += sum(cell_counts[name] for name in sentinels.keys() - excluded_columns)
    else:
        skipped_count += skipped.skipped_count
    needs_skip = options.exceeds_missing_limit(skipped_count / max(skipped.read_count, 1))
    needs_imputation = False
    if not (excluded_columns or options.missing or options.imputes_missing_values):
        needs_skip |= skipped.exceeds_limit and not skipped.empty_classes
        # Values that are already missing may eliminate a class, which only imputation retains.
        needs_imputation = not set(skipped.empty_classes).issubset(label_sentinels)
    ranges = np.delete(summary.extremes.bounds, [indices[name] for name in sentinels], axis=1)

    def adjust_options(issue: ValidationIssue) -> ValidationIssue:
        if issue.column in excluded_columns:
            return replace(issue, options=(Option("exclude", issue.column),))
        if not issue.sentinels:
            return issue
        other_texts = (text for name, text in summary.texts.items() if name != issue.column)
        levels = {level for text in other_texts for level in text.counts}
        issue = adjust_sentinel_options(issue, levels, ranges, needs_skip and not needs_imputation)
        if needs_imputation:
            return replace(issue, options=(*issue.options, Option("missing", "fill")))
        return issue

    return list(map(adjust_options, issues))


def _count_sentinel_cells(summary: ColumnSummary, column: int, sentinels: Sequence[str]) -> int:
    """Return a lower bound on the number of cells in the numeric `column` that are `sentinels`."""
    numeric_sentinels = NumberFormat(na=tuple(sentinels)).numeric_sentinels
    is_sentinel = np.isin(summary.extremes.bounds[:, column], numeric_sentinels)
    cell_count = int(summary.extremes.bound_counts[:, column] @ is_sentinel)
    if irregular := summary.number_formats.irregular_columns.get(column):
        cell_count += sum(irregular.invalid_values.counts[sentinel] for sentinel in sentinels)
    return cell_count


def _find_class_eliminating_columns(
    skipped: SkippedRows, cell_counts: Mapping[str, int], sample: Batch
) -> set[str]:
    """Return the columns whose sentinels eliminate a class, or may do so outside `sample`."""
    assert sample.labels is not None
    eliminated_sizes = [skipped.skipped_by_class[name] for name in skipped.empty_classes]
    unsampled_sizes = [
        count for name, count in skipped.kept_by_class.items() if name not in sample.labels.counts
    ]
    min_size = min([*eliminated_sizes, *unsampled_sizes], default=np.inf)
    columns = {name for name, count in cell_counts.items() if count >= min_size}
    if eliminated_sizes and not columns:  # the columns eliminate a class only in combination
        return set(cell_counts)
    return columns


def _estimate_skipped_rows(
    skipped: SkippedRows, sentinels: dict[str, list[str]], plan: ColumnPlan, sample: Batch
) -> SkippedRows:
    """Return `skipped` as it would be if the `sentinels` of each column were missing.

    Fields that are not numbers have already been counted as missing.
    """
    assert sample.labels is not None
    has_sentinel = np.zeros(len(sample), bool)
    for j, name in enumerate(plan.encoder.numeric_names):
        if name in sentinels:
            numeric_sentinels = NumberFormat(na=tuple(sentinels[name])).numeric_sentinels
            has_sentinel |= np.isin(sample.numbers[:, j], numeric_sentinels)
    sample_counts = sample.labels.counts
    newly_skipped = Counter(
        {
            name: round(skipped.kept_by_class[name] * count / sample_counts[name])
            for name, count in sample.labels.take(np.flatnonzero(has_sentinel)).counts.items()
        }
    )
    return replace(
        skipped,
        skipped_count=skipped.skipped_count + newly_skipped.total(),
        kept_by_class=skipped.kept_by_class - newly_skipped,
        skipped_by_class=skipped.skipped_by_class + newly_skipped,
    )
