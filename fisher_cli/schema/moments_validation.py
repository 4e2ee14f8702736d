"""Validation of merged moments, for the issues that a small shard cannot detect by itself."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from fisher_cli.data.batch import find_indices
from fisher_cli.data.exclusion_reasons import ExclusionReason
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.header import Header
from fisher_cli.messages.formatting import format_names, quote_text
from fisher_cli.messages.text import Option, Text
from fisher_cli.model.labelled_moments import LabelledMoments
from fisher_cli.options import ColumnOptions, ReadOptions
from fisher_cli.schema.identifiers import (
    CARDINALITY_THRESHOLD,
    HIGH_CARDINALITY_THRESHOLD,
    NumericProfile,
    get_numeric_exclusion_reason,
    get_text_exclusion_reason,
)
from fisher_cli.schema.kinds import ColumnContents, ColumnKind
from fisher_cli.schema.labels import create_continuous_label_error, is_continuous
from fisher_cli.schema.numbers import (
    AMBIGUOUS_SEPARATOR_STYLE,
    UNGROUPED_INTEGER_STYLE,
    NumberStyle,
)
from fisher_cli.schema.outliers import SENTINEL_Z_THRESHOLD, is_missing_value_sentinel
from fisher_cli.schema.roles import warn_about_excluded_columns
from fisher_cli.schema.text_validation import find_variant_issues
from fisher_cli.schema.validation import ValidationIssue, raise_validation_errors


def validate_moments(
    labelled_moments: LabelledMoments, column_options: ColumnOptions, read_options: ReadOptions
) -> LabelledMoments:
    """Return `labelled_moments` without identifier columns. Raise an error for other issues."""
    header = Header(
        "", (labelled_moments.label, *(column.name for column in labelled_moments.encoder.columns))
    )

    def select_names(patterns: Collection[str], explicit_only: bool = False) -> set[str]:
        selection = header.select_columns(list(patterns), lenient=True)
        return {
            header.names[j]
            for j, is_explicit in selection.items()
            if is_explicit or not explicit_only
        }

    trusted_names = select_names([*read_options.trust, *labelled_moments.saved_options.trust])
    declared_names = select_names(column_options.categorical) | trusted_names
    explicit_names = declared_names | select_names(column_options.columns, explicit_only=True)
    level_counts = labelled_moments.compute_level_counts()
    contents = _compute_contents(labelled_moments, level_counts)
    if labelled_moments.label not in declared_names and is_continuous(
        contents[labelled_moments.label]
    ):
        raise create_continuous_label_error(labelled_moments.label)

    reasons = _find_numeric_identifiers(labelled_moments) | _find_text_identifiers(
        labelled_moments, level_counts
    )
    exclusion_reasons = {
        name: reason for name, reason in reasons.items() if reason and name not in explicit_names
    }
    issues: list[ValidationIssue] = []
    ignore_case = read_options.ignore_case or labelled_moments.saved_options.ignore_case
    for name, counts in level_counts.items():
        if name in exclusion_reasons:
            continue
        if name not in trusted_names and not ignore_case:
            issues += find_variant_issues(name, counts, {})
        if name != labelled_moments.label and name not in declared_names:
            issues += _find_numeric_text_issues(name, contents[name])
    raise_validation_errors(issues)
    return drop_excluded_columns(labelled_moments, exclusion_reasons)


def drop_excluded_columns(
    labelled_moments: LabelledMoments, exclusion_reasons: Mapping[str, str]
) -> LabelledMoments:
    """Return `labelled_moments` without the columns in `exclusion_reasons`, and warn about them."""
    if not exclusion_reasons:
        return labelled_moments
    warn_about_excluded_columns(exclusion_reasons)
    names = {column.name for column in labelled_moments.encoder.columns}
    return labelled_moments.with_columns(names.difference(exclusion_reasons))


def find_shard_issues(
    left: LabelledMoments, right: LabelledMoments, source: str, trust: Sequence[str]
) -> Iterator[ValidationIssue]:
    """Yield the issues that the rows of two shards with the same columns would have together.

    `source` names the input of `right`, and `trust` is the value of `--trust`.
    """
    header = Header(source, tuple(left.encoder.numeric_names))
    trusted_indices = header.select_columns(
        [*trust, *left.saved_options.trust, *right.saved_options.trust], lenient=True
    )
    sentinels = _find_constant_sentinels(left, right) | _find_constant_sentinels(right, left)
    left_styles = left.saved_options.number_styles
    right_styles = right.saved_options.number_styles
    for j, name in enumerate(header.names):
        left_style = NumberStyle.from_saved(left_styles, name)
        right_style = NumberStyle.from_saved(right_styles, name)
        problem: Text
        if {left_style.digits, right_style.digits} == {
            UNGROUPED_INTEGER_STYLE,
            AMBIGUOUS_SEPARATOR_STYLE,
        }:
            code = "ambiguous-number"
            problem = (
                t"has values such as 1.250 in one input, and 987 in another. Recompute the moments "
                t"with {Option('thousands')} or {Option('decimal')}."
            )
        elif left_style.symbol != right_style.symbol and j not in trusted_indices:
            code = "inconsistent-unit-symbol"
            problem = "has a unit, currency or percent sign in one input that differs in another."
        elif name in sentinels and j not in trusted_indices:
            code = "suspected-sentinel"
            problem = (
                t"is {sentinels[name]:.15g} in every row of one input, and far from that in "
                t"another. If that means a missing value, recompute the moments with "
                t"{Option('na')}."
            )
        else:
            continue
        yield ValidationIssue(
            code=code,
            column=name,
            subject=f"{source}: column {quote_text(name)}",
            problem=problem,
            options=(Option("exclude", name),),
        )


def _compute_contents(
    labelled_moments: LabelledMoments, level_counts: Mapping[str, Mapping[str, float]]
) -> dict[str, ColumnContents]:
    """Return the contents of each column, with `level_counts` rescaled from weights to rows."""
    total_weight = labelled_moments.moments.total_weight
    scale = labelled_moments.skipped.used_count / total_weight if total_weight else 1
    return {
        name: ColumnContents.from_level_counts(
            {level: count * scale for level, count in counts.items()}, NumberFormat()
        )
        for name, counts in level_counts.items()
    }


def _find_numeric_text_issues(name: str, contents: ColumnContents) -> Iterator[ValidationIssue]:
    """Yield an issue if a shard read a numeric column as text because of a few words."""
    has_many_numbers = contents.distinct_numeric_count > HIGH_CARDINALITY_THRESHOLD
    if has_many_numbers and contents.kind is ColumnKind.NUMBERS and contents.word_counts:
        yield ValidationIssue(
            code="invalid-number",
            column=name,
            subject=f"Column {quote_text(name)}",
            problem=(
                t"is numeric except for {format_names(contents.word_counts)}. Recompute the "
                t"moments with those in {Option('na')}, or read it as text with "
                t"{Option('categorical')}."
            ),
            options=(Option("exclude", name),),
        )


def _find_constant_sentinels(shard: LabelledMoments, other: LabelledMoments) -> dict[str, float]:
    """Return the columns that are a constant such as 999 in `shard`, far from those of `other`."""
    if not (shard.classes and other.classes):
        return {}
    other_moments = other.moments.with_features(
        find_indices(shard.encoder.feature_keys, other.encoder.feature_keys)
    )
    values = shard.moments.center
    min_distances = SENTINEL_Z_THRESHOLD * other_moments.compute_total_std()
    is_sentinel = is_missing_value_sentinel(values) & (shard.moments.compute_total_std() == 0)
    is_sentinel &= abs(values - other_moments.center) > min_distances
    return {shard.encoder.feature_keys[j][0]: values[j] for j in np.flatnonzero(is_sentinel)}


def _find_text_identifiers(
    labelled_moments: LabelledMoments, level_counts: Mapping[str, Mapping[str, float]]
) -> dict[str, ExclusionReason | None]:
    """Return the exclusion reason of each text column, or None for a feature."""
    class_counts = np.count_nonzero(labelled_moments.moments.means > 0, axis=0)
    crossed_names = {
        name
        for (name, _), class_count in zip(
            labelled_moments.encoder.feature_keys, class_counts, strict=True
        )
        if class_count > 1
    }
    return {
        column.name: get_text_exclusion_reason(
            column.name,
            level_count=len(level_counts.get(column.name, ())),
            row_count=labelled_moments.skipped.used_count,
            is_nested=len(labelled_moments.classes) > 1 and column.name not in crossed_names,
        )
        for column in labelled_moments.encoder.text_columns
    }


def _find_numeric_identifiers(
    labelled_moments: LabelledMoments,
) -> dict[str, ExclusionReason | None]:
    """Return the exclusion reason of each numeric column, inferred from its sums and squares."""
    moments = labelled_moments.moments
    if not labelled_moments.classes or not moments.weight_sums.is_integer:
        return {}
    row_count = labelled_moments.skipped.used_count
    sums = moments.counts[:, None] * moments.means
    is_integer = np.asarray((abs(sums - np.rint(sums)) <= 1e-13 * abs(sums)).all(axis=0))
    squares = moments.compute_total_squares()
    # The integers 1 to n have a sum of squares of (n³ − n) / 12 about their mean.
    counter_squares = (row_count**3 - row_count) / 12
    is_row_counter = is_integer & np.isclose(squares, counter_squares, rtol=1e-9, atol=0)
    is_row_counter &= row_count > HIGH_CARDINALITY_THRESHOLD
    has_high_cardinality = squares / moments.total_weight > CARDINALITY_THRESHOLD**2 / 12
    minima = moments.means.min(axis=0)
    maxima = moments.means.max(axis=0)

    def create_profile(j: int) -> NumericProfile:
        return NumericProfile(
            is_integer=is_integer[j],
            has_high_cardinality=has_high_cardinality[j],
            is_mostly_distinct=is_row_counter[j],
            is_row_counter=is_row_counter[j],
            minimum=minima[j],
            maximum=maxima[j],
        )

    return {
        name: get_numeric_exclusion_reason(name, create_profile(j))
        for j, (name, level) in enumerate(labelled_moments.encoder.feature_keys)
        if level is None
    }
