"""Validation of labels and levels: ambiguous missing values, and variants of one spelling."""

from collections.abc import Collection, Iterator, Mapping

from fisher_cli.data.locations import Location, describe_cell
from fisher_cli.data.number_format import SPREADSHEET_ERROR_VALUES
from fisher_cli.messages.formatting import format_names, quote_text
from fisher_cli.messages.text import Option
from fisher_cli.names import group_equal_numbers, group_variants
from fisher_cli.schema.validation import ValidationIssue

# As a label, each of these could be a missing value or a class.
AMBIGUOUS_NA_LABELS = frozenset(
    {"NA", "N/A", "n/a", "NaN", "nan", "?", ".", *SPREADSHEET_ERROR_VALUES}
)


def find_ambiguous_label_issues(
    label: str, locations: Mapping[str, Location], na: Collection[str]
) -> Iterator[ValidationIssue]:
    """Yield an issue if a value of the column `label` could be a missing value or a class.

    `locations` has the first occurrence of each value. An empty string in `na` declares that all
    of them are classes.
    """
    values = [value for value in locations if value in AMBIGUOUS_NA_LABELS]
    if "" in na or not values:
        return
    options = tuple(Option("na", value) for value in values)
    yield ValidationIssue(
        code="ambiguous-label-value",
        column=label,
        subject=describe_cell(locations[values[0]], label, values[0]),
        problem=(
            t"could be a missing value or a class. Give {options[0]} if it is a missing value, "
            t"or {Option('na', '')} if it is a class."
        ),
        options=options,
    )


def find_variant_issues(
    column: str, counts: Mapping[str, float], locations: Mapping[str, Location]
) -> Iterator[ValidationIssue]:
    """Yield an issue if levels in `counts` differ only in case, a final period or `.0`."""
    # If `001` occurs too, then `1` and `1.0` are distinct codes.
    codes = {level for group in group_equal_numbers(counts) if len(group) > 2 for level in group}
    groups = [group for group in group_variants(counts) if codes.isdisjoint(group)]
    if not groups:
        return
    canonical_form, variant, *_ = groups[0]
    cause = f"looks like a variant of {quote_text(canonical_form)}"
    if other_variants := [group[1] for group in groups[1:]]:
        cause += f" (other variants: {format_names(other_variants, 4)})"
    yield ValidationIssue(
        code="level-variants",
        column=column,
        subject=describe_cell(locations.get(variant), column, variant),
        problem=t"{cause}. If they are distinct values, name the column in {Option('trust')}.",
        options=(Option("ignore_case", True),),
    )
