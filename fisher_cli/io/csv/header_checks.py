"""Checks of the top of a table, for a missing header, rows of units, or samples in columns."""

from itertools import takewhile

from fisher_cli.data.locations import Location
from fisher_cli.io.csv.candidates import DelimiterCandidate, is_missing, is_number
from fisher_cli.io.csv.sniff import Layout
from fisher_cli.io.header import LABEL_NAMES
from fisher_cli.messages.formatting import pluralize, quote_text
from fisher_cli.messages.text import Option
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.options import ReadOptions

_TRANSPOSE_HINT = t"If the samples are columns, give {Option('transpose', True)}."
_MIN_SAMPLE_COUNT = 4


def check_header(
    layout: Layout, options: ReadOptions, label: str | None, location: Location
) -> None:
    """Raise a `DataError` that suggests options, if the header at `location` is implausible."""
    if options.header is False:
        return
    candidate = layout.candidate
    unit = location.unit
    transposition_evidence = None
    if not options.trusted_columns:
        transposition_evidence = _detect_transposition(layout, options, label)

    if options.header is None and candidate.is_header_missing(layout.first_record, label):
        problem = " looks like data, not column names"
        if layout.title_line_count:
            problem += f" and no {unit} above has a name for each field"
        advice = (
            t"Give {Option('header', False)} or, if these are the names, {Option('header', True)}."
        )
        if transposition_evidence:
            advice += t" {_TRANSPOSE_HINT}"
        raise location.create_error("missing-header", t"{problem}. {advice}")

    if text_records := _find_text_records(layout, options):
        remedy = Option("skip_after_header", text_records[-1] - layout.first_record)
        advice = t"If they are units or descriptions, give {remedy}."
        if unit != "column":
            skip_title = Option("skip_rows", location.line)
            title_hint = t"If {unit} {location.line} is a title, give {skip_title}."
            advice += t" {_TRANSPOSE_HINT if transposition_evidence else title_hint}"
        raise location.create_error(
            "text-below-header", t" is followed by words in numeric columns. {advice}"
        )

    if transposition_evidence:
        advice = _TRANSPOSE_HINT
        if not options.header:
            advice += t" If not, give {Option('header', True)}."
        raise location.create_error(
            "samples-in-columns", t" may not be a header: {transposition_evidence}. {advice}"
        )

    if row_count := _count_skipped_data_rows(layout, options):
        emit_warning(
            "skipped-data-rows",
            t"{location.source}: {Option('skip_after_header')} skipped "
            t"{pluralize(row_count, unit)} of numbers.",
        )


def _count_skipped_data_rows(layout: Layout, options: ReadOptions) -> int:
    """Return how many of the records that `options.skip_after_header` skips look like data."""
    candidate = layout.candidate
    skipped_rows = (
        _get_numeric_fields(candidate, index)
        for index in candidate.nonblank_records
        if 0 < index - layout.first_record <= options.skip_after_header
    )
    return sum(any(map(is_number, row)) and not _is_mostly_text(row) for row in skipped_rows)


def _get_numeric_fields(candidate: DelimiterCandidate, record_index: int) -> list[str]:
    """Return a record's fields in the numeric columns. The record may lack the last columns."""
    return candidate.sample_numeric_fields(candidate.records.get_fields(record_index))


def _is_mostly_text(texts: list[str]) -> bool:
    """Return whether distinct words outnumber the numbers in `texts`, since a unit may be `1`."""
    number_count = sum(map(is_number, texts))
    words = {text for text in texts if not (is_number(text) or is_missing(text))}
    return len(words) > number_count


def _find_text_records(layout: Layout, options: ReadOptions) -> list[int]:
    """Return the indices of the leading rows that have words in the numeric columns."""
    candidate = layout.candidate
    first_row_index = layout.get_first_data_record(options)
    # If the user has confirmed the header, a single word may be a code in a data row.
    min_value_count = 2 if options.header else 1

    def is_present(text: str) -> bool:
        return not (is_missing(text) or text in options.na)

    def has_words(record_index: int) -> bool:
        texts = list(filter(is_present, _get_numeric_fields(candidate, record_index)))
        return len(texts) >= min_value_count and _is_mostly_text(texts)

    row_indices = (index for index in candidate.nonblank_records if index >= first_row_index)
    text_records = list(takewhile(has_words, row_indices))

    def has_unique_words(record_index: int) -> bool:
        """Return False for a data row, whose class or missing-value token recurs below."""
        fields = candidate.records.get_fields(record_index)[: candidate.n_columns]
        word_columns = {
            j
            for j, text in enumerate(fields)
            if is_present(text) and not (j in candidate.numeric_columns and is_number(text))
        }
        return not candidate.has_recurring_value(text_records[-1], fields, word_columns)

    return list(takewhile(has_unique_words, text_records))


def _detect_transposition(layout: Layout, options: ReadOptions, label: str | None) -> str | None:
    """Describe any evidence that each line is a name followed by a value for every sample."""
    candidate = layout.candidate
    records = candidate.records
    header_index = layout.first_record
    sample_count = candidate.n_columns - 1
    if sample_count < _MIN_SAMPLE_COUNT:
        return None
    if not candidate.numeric_columns.issuperset(range(1, sample_count + 1)):
        return None

    first_row_index = layout.get_first_data_record(options)
    row_indices = (index for index in candidate.nonblank_records if index >= first_row_index)
    first_fields_by_record = {
        index: records.get_first_fields(index, 2)
        for index in (header_index, *row_indices, len(records) - 1)
        if records.field_counts[index] == candidate.n_columns
    }
    if len({name for name, _ in first_fields_by_record.values()}) < len(first_fields_by_record):
        return None
    for index, (name, value) in first_fields_by_record.items():
        if (
            name == label
            and index != header_index
            and label not in records.get_fields(header_index)
        ):
            return f"{quote_text(name)} is in the first column"
        is_label = name == label or name.lower() in LABEL_NAMES
        has_text_value = name and not (is_number(value) or is_missing(value))
        if name == label or (options.header is None and (is_label or has_text_value)):
            classes = {text for text in records.get_fields(index)[1:] if not is_missing(text)}
            has_few_values = 1 < len(classes) <= sample_count / 2
            if has_few_values and (is_label or not any(map(is_number, classes))):
                return f"the row {quote_text(name)} looks like classes"
    return None
