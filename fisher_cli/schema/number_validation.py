"""Validation of how numbers are written: invalid values, ambiguous separators and unit symbols."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from fisher_cli.data.locations import describe_cell
from fisher_cli.data.number_format import (
    NumberFormat,
    is_ambiguous,
    is_measurement_unit,
    split_unit,
)
from fisher_cli.io.table import Cells
from fisher_cli.messages.text import Option, Text
from fisher_cli.records import replace
from fisher_cli.schema.extremes import MAX_SENTINELS
from fisher_cli.schema.numbers import (
    UNGROUPED_INTEGER_STYLE,
    IrregularColumn,
    LocatedText,
    NumberFormatSummary,
    NumberStyle,
    format_exact_number,
    get_row_location,
)
from fisher_cli.schema.validation import ValidationIssue
from fisher_cli.stats.arrays import Indices, Matrix

# A detection limit such as `<0.5`, or the accounting format's zero, `$ -`.
_BOUND_OR_ZERO_PATTERN = re.compile(r"[<>≤≥]=?\s?[\d.,]+|[$€£]\s*-|-\s*[$€£]")


def find_number_format_issues(
    formats: NumberFormatSummary,
    names: Sequence[str],
    *,
    value_counts: Indices,
    coded_indices: Collection[int] = (),
    max_missing_count: float | None = None,
    saved_styles: Mapping[str, str] | None = None,
) -> Iterator[ValidationIssue]:
    """Yield the issues of invalid values, mixed unit symbols, and values such as 1.250.

    Parameters
    ----------
    names : the numeric columns that `formats` summarises.
    value_counts : the number of valid values in each column.
    coded_indices : the columns of a few integers, in which a word is probably one more level.
    max_missing_count : how many rows may be skipped for missing values, or None if a saved model
        requires all the columns.
    saved_styles : a saved model's style of each column, from `infer_styles`.
    """
    ungrouped_indices = {
        j
        for j in formats.ambiguous_examples
        if saved_styles
        and NumberStyle.from_saved(saved_styles, names[j]).digits == UNGROUPED_INTEGER_STYLE
    }
    ambiguous_examples = formats.find_unresolved_columns(ungrouped_indices)
    for j, irregular in sorted(formats.irregular_columns.items()):
        symbol_counts = [count for count, _ in irregular.unit_symbols.values()]
        if irregular.invalid_values.counts:
            issue = _create_invalid_number_issue(
                names[j], irregular, max_missing_count, is_coded=j in coded_indices
            )
            if issue.first_option_name == "decimal" and _has_other_fractions(
                formats, j, value_counts
            ):
                # One decimal separator cannot be valid for both columns.
                issue = replace(issue, options=_suggest_exclusion(names[j], max_missing_count))
            yield issue
        elif symbol_counts and max(symbol_counts) < value_counts[j]:
            yield _create_mixed_symbol_issue(
                names[j], irregular, value_counts[j], max_missing_count
            )
        elif irregular.number_format.thousands == "." and j in formats.ambiguous_examples:
            ambiguous_examples[j] = formats.ambiguous_examples[j]
    for j, example in ambiguous_examples.items():
        problem, option = NumberFormat().explain_parse_failure(example[1])
        if formats.has_fractions.any():  # `--thousands` would make those columns invalid
            option = Option("decimal", ".")
        options = (option,) if option else ()
        yield _create_cell_issue("ambiguous-number", names[j], example, problem, options=options)


def find_unit_symbol_issues(
    formats: NumberFormatSummary,
    names: Sequence[str],
    *,
    saved_styles: Mapping[str, str],
    cells: Cells,
    x: Matrix,
) -> Iterator[ValidationIssue]:
    """Yield an issue for each column of `x` whose unit symbol differs from `saved_styles`."""
    for j, name in enumerate(names):
        if not saved_styles.get(name, "").endswith("%"):
            continue
        if j in formats.irregular_columns and formats.irregular_columns[j].unit_symbols:
            continue
        magnitudes = abs(x[:, j])
        if 0 < np.fmax.reduce(magnitudes, initial=0) <= 1:
            row = np.flatnonzero(magnitudes > 0)[0]
            yield _create_cell_issue(
                "inconsistent-unit-symbol",
                name,
                (get_row_location(cells, row), format_exact_number(x[row, j])),
                t"may be a fraction, but the training rows had percent signs, and 12% is read as "
                t"12. Write it as a percentage or, if it already is one, name the column in "
                t"{Option('trust')}.",
                options=(Option("trust", name),),
            )
    for j, irregular in sorted(formats.irregular_columns.items()):
        saved_symbol = NumberStyle.from_saved(saved_styles, names[j]).symbol
        for symbol, (_, example) in irregular.unit_symbols.items():
            if saved_symbol and saved_symbol != symbol:
                problem = f"is not in {saved_symbol}, as the training rows were. Convert it."
            elif not saved_symbol and is_measurement_unit(symbol):
                problem = "has a unit, and the training rows had none. Check that the units agree."
            else:
                continue
            options = (Option("trust", names[j]),)
            yield _create_cell_issue(
                "inconsistent-unit-symbol", names[j], example, problem, options=options
            )


def suggest_missing_value_options(
    column: str, sentinels: Collection[str], cell_count: int, max_missing_count: float | None
) -> tuple[Option, ...]:
    """Return `--na` for each of `sentinels`, or `--exclude` if they or their cells are too many."""
    has_too_many_cells = max_missing_count is not None and cell_count > max_missing_count
    if len(sentinels) > MAX_SENTINELS or has_too_many_cells:
        return _suggest_exclusion(column, max_missing_count)
    return tuple(Option("na", sentinel) for sentinel in sentinels)


def _suggest_exclusion(column: str, max_missing_count: float | None) -> tuple[Option, ...]:
    """Return `--exclude`, unless `max_missing_count` is None: a saved model requires `column`."""
    return () if max_missing_count is None else (Option("exclude", column),)


def _has_other_fractions(formats: NumberFormatSummary, column: int, value_counts: Indices) -> bool:
    """Return whether `column` is read with a decimal point, which another column certainly has."""
    uses_point = formats.irregular_columns[column].number_format.decimal == "."
    return uses_point and bool(np.delete(formats.has_fractions & (value_counts > 0), column).any())


def _create_cell_issue(
    code: str, column: str, example: LocatedText, problem: Text, *, options: tuple[Option, ...]
) -> ValidationIssue:
    location, text = example
    subject = describe_cell(location, column, text)
    return ValidationIssue(code, column, subject, problem=problem, options=options)


def _create_invalid_number_issue(
    name: str, irregular: IrregularColumn, max_missing_count: float | None, is_coded: bool
) -> ValidationIssue:
    invalid_values = irregular.invalid_values
    text, location = next(iter(invalid_values.locations.items()))
    problem, separator_option = irregular.number_format.explain_parse_failure(text)
    number, _ = split_unit(text)
    has_ambiguous_separator = is_ambiguous(number)
    options: tuple[Option, ...]
    # Among valid fractions, a value with another separator is a typo, and the option for that
    # separator would make all the others invalid.
    if separator_option and (has_ambiguous_separator or not irregular.has_decimals):
        options = (separator_option,)
    elif _BOUND_OR_ZERO_PATTERN.fullmatch(number):
        problem = t"{problem} Replace it with a number: skipping such rows would bias the model."
        options = _suggest_exclusion(name, max_missing_count)
    else:
        if is_coded and not NumberFormat().is_number_like(text):
            options = (Option("categorical", name),)
        else:
            counts = invalid_values.counts
            options = suggest_missing_value_options(name, counts, counts.total(), max_missing_count)
        if not separator_option:
            problem = t"{problem} Fix it, or declare it a missing value with {Option('na')}."
        if max_missing_count is not None:
            problem = t"{problem} To read the column as text, give {Option('categorical')}."
    code = "ambiguous-number" if has_ambiguous_separator else "invalid-number"
    return _create_cell_issue(code, name, (location, text), problem, options=options)


def _create_mixed_symbol_issue(
    name: str, irregular: IrregularColumn, value_count: int, max_missing_count: float | None
) -> ValidationIssue:
    """Return the issue for the rarest unit symbol or, if most values have it, for its absence."""
    symbol = min(irregular.unit_symbols, key=lambda symbol: irregular.unit_symbols[symbol][0])
    count, example = irregular.unit_symbols[symbol]
    sign_kind = "percent sign" if symbol == "%" else "currency sign"
    kind = "unit" if is_measurement_unit(symbol) else sign_kind
    cause = f"has a {kind} that other values in the column lack."
    if irregular.unitless_example and 2 * count > value_count:
        example = irregular.unitless_example
        cause = f"lacks the {kind} that other values in the column have."
    problem = t"{cause} Use one format for all of them."
    if is_measurement_unit(symbol) and max_missing_count is not None:
        problem = t"{problem} To read the column as text, give {Option('categorical')}."
    return _create_cell_issue(
        "inconsistent-unit-symbol",
        name,
        example,
        problem,
        options=_suggest_exclusion(name, max_missing_count),
    )
