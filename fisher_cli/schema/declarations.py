"""Applying what a file's schema declares: column types, the weight column and sentinel codes."""

import re
from collections.abc import Collection, Iterable, Sequence

from fisher_cli.cell_text import format_cell_value
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.header import Header
from fisher_cli.messages.formatting import format_list, quote_text, select_plural_form
from fisher_cli.messages.text import Option
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.options import ColumnOptions, ReadOptions
from fisher_cli.records import replace
from fisher_cli.schema.identifiers import HIGH_CARDINALITY_THRESHOLD
from fisher_cli.schema.kinds import ColumnKind
from fisher_cli.schema.sample import Sample
from fisher_cli.schema.validation import (
    ValidationIssue,
    create_column_na_option,
    raise_validation_errors,
)

_LEADING_ZERO_PATTERN = re.compile(r"0\d+")


def find_declared_types(sample: Sample, columns: Iterable[int]) -> dict[int, bool]:
    """Return whether each of `columns` is text, for those whose type the file determines."""
    schemas = sample.header.schema
    # A file with no typed number was probably exported as text, so its types are uninformative.
    has_typed_numbers = any(
        schema.type == "number" or schema.text_values is not None for schema in schemas.values()
    )
    is_text = {}
    for j in filter(schemas.__contains__, columns):
        if schemas[j].type == "category" or schemas[j].value_labels:
            is_text[j] = schemas[j].type == "category"
        elif schemas[j].type == "text" and has_typed_numbers and _has_numeric_codes(sample, j):
            is_text[j] = True
    return is_text


def _has_numeric_codes(sample: Sample, column: int) -> bool:
    """Return whether the numerals of the text `column` are codes, and not measurements."""
    if sample.infer_kind(column) is not ColumnKind.NUMBERS:
        return False
    values = sample.list_distinct_values(column)
    has_low_cardinality = len(values) <= min(HIGH_CARDINALITY_THRESHOLD, sample.row_count / 3)
    contents = sample.get_contents(column)
    if contents.non_numeric_counts:
        has_words = bool(contents.word_counts) and not contents.is_mostly_measurements
        return has_low_cardinality and has_words
    # Fractions are measurements, unless parsing would change their text, as it does for 1.10.
    numbers = list(map(sample.number_format.parse_number, values))
    are_integers = all(number is not None and number.is_integer() for number in numbers)
    is_parsing_lossy = any(
        format_cell_value(number) != text.replace(",", ".")
        for number, text in zip(numbers, values, strict=True)
    )
    if has_low_cardinality and (are_integers or is_parsing_lossy):
        return True
    return any(map(_LEADING_ZERO_PATTERN.fullmatch, values))


def report_declared_types(header: Header, declared_types: dict[int, bool]) -> None:
    """Warn of those `declared_types`, from `find_declared_types`, that users may not expect."""
    scale_names = [
        header.names[j]
        for j, is_text in declared_types.items()
        if not is_text and header.schema[j].is_fully_labelled
    ]
    if scale_names:
        subject = select_plural_form(
            scale_names, "{} is declared a scale, so its", "{} are declared scales, so their"
        )
        emit_warning(
            "declared-scale",
            t"{subject} codes are used as numbers. For one level per label, give "
            t"{Option('categorical')}.",
        )
    if text_names := [header.names[j] for j in declared_types if header.schema[j].type == "text"]:
        subject = select_plural_form(
            text_names, "{} is stored as text, so its", "{} are stored as text, so their"
        )
        emit_warning(
            "declared-text",
            t"{subject} values are levels. To use them as numbers, give {Option('numeric')}.",
        )


def apply_declared_weights(
    options: ColumnOptions, header: Header, features: Sequence[str] | None = None
) -> ColumnOptions:
    """Return `options` with the weight column of `header`, unless that column has another role.

    `features` are the columns of a saved model, for a job that does not fit one.
    """
    weight_indices = header.list_columns("weight")
    if options.weights is not None or not weight_indices:
        return options
    patterns = (*options.exclude, *options.categorical, *options.numeric, options.label or "")
    selection = header.select_columns(options.columns, lenient=True)
    assigned_indices = {
        *header.select_columns(patterns, lenient=True),
        *(j for j, is_explicit in selection.items() if is_explicit),
        *(j for name in features or () for j in header.find_matches(name)),
    }
    if weight_indices[0] in assigned_indices:
        return options
    name = header.names[weight_indices[0]]
    remedy = t" To ignore it, name it in {Option('exclude')}." if features is None else ""
    emit_warning(
        "declared-weights",
        t"{header.source} declares {quote_text(name)} as the rows' weight, so it is used as "
        t"{Option('weights')}.{remedy}",
        is_routine=True,
    )
    return replace(options, weights=name)


def check_declarations(
    header: Header,
    numeric_indices: Collection[int],
    text_indices: Collection[int | None],
    options: ReadOptions,
) -> None:
    """Raise an error if these columns have uncalculated formulas or unhandled sentinel codes."""
    header.check_formulas_calculated(
        [*numeric_indices, *(j for j in text_indices if j is not None)]
    )
    indices = [j for j in numeric_indices if header.get_schema(j).sentinel_codes]
    if not indices:
        return
    trusted_indices = header.select_columns(options.trusted_columns, lenient=True)
    sentinels_by_index = header.resolve_sentinels(options)
    issues = []
    for j in indices:
        if j in trusted_indices:
            continue
        na = (*options.na, *sentinels_by_index.get(j, ()))
        sentinels = NumberFormat(na=na).numeric_sentinels
        codes = [code for code in header.schema[j].sentinel_codes if float(code) not in sentinels]
        if codes:
            issues.append(_create_sentinel_code_issue(header, j, codes))
    raise_validation_errors(issues)


def _create_sentinel_code_issue(
    header: Header, column: int, codes: Sequence[str]
) -> ValidationIssue:
    name = header.names[column]
    value_labels = header.schema[column].value_labels
    values = format_list([f"{code} ({quote_text(value_labels.get(code, code))})" for code in codes])
    return ValidationIssue(
        code="suspected-sentinel",
        column=name,
        subject=f"{header.get_source(column)}: numeric column {quote_text(name)} has {values},",
        problem=(
            t"which probably means missing. If it is a valid value, name the column in "
            t"{Option('trust')}."
        ),
        options=tuple(create_column_na_option(name, code) for code in codes),
    )
