"""Validation of the records of a CSV chunk: their quotes and their field counts."""

import numpy as np

from fisher_cli import limits
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.csv.format import Chunk, CsvFormat
from fisher_cli.io.csv.records import CR, LF, NO_QUOTES_HINT, SPACE, Records, count_lines
from fisher_cli.messages.errors import UnclosedQuoteError
from fisher_cli.messages.formatting import pluralize, quote_text
from fisher_cli.messages.text import Option, OptionList, Text
from fisher_cli.options import WHITESPACE_DELIMITER
from fisher_cli.stats.arrays import Indices


def check_quotes_closed(chunk: Chunk, records: Records) -> None:
    """Raise a `DataError` if a quote in `records`, the tokenised `chunk`, is not closed."""
    quotes = records.quote_positions
    problem = t" opens a quote that never closes. {NO_QUOTES_HINT}"
    # If the opening quote of a later field closed a stray quote, the rows between would be lost.
    # Such a quote is followed by text instead of a separator.
    following = records.array[quotes[1::2] + 1]
    delimiter = ord(chunk.csv_format.dialect.delimiter)
    is_followed_by_text = (following != delimiter) & (following != SPACE)
    is_followed_by_text &= (following != LF) & (following != CR)
    for pair_index in np.flatnonzero(is_followed_by_text):
        opening, closing = quotes[2 * pair_index : 2 * pair_index + 2]
        if count_lines(records.data[opening:closing]):
            raise chunk.create_error(opening - 1, "unclosed-quote", problem)
    if len(quotes) % 2:
        raise chunk.create_error(quotes[-1] - 1, "unclosed-quote", problem, UnclosedQuoteError)


def check_stray_quotes(chunk: Chunk, records: Records) -> None:
    """Raise a `DataError` for a field that is several rows between literal quotes (ditto marks)."""
    csv_format = chunk.csv_format
    delimiter = csv_format.dialect.delimiter
    n_columns = len(csv_format.header.names)
    for record_index in records.find_multirow_records(n_columns).tolist():
        lines = filter(bytes.strip, records.get_raw_record(record_index).splitlines())
        rows = [[field.strip(' \t"') for field in line.decode().split(delimiter)] for line in lines]
        if _are_data_rows(rows, n_columns, csv_format.number_format):
            remedy = OptionList((Option("quotes", False),))
            raise chunk.create_error(
                records.get_offset(record_index),
                "stray-quotes",
                t" opens a quoted field that seems to contain "
                t"{pluralize(len(rows) - 1, 'more row')}.\n"
                t"If that is one field, give {Option('quotes', True)}. "
                t"If the quotes are literal text, such as ditto marks, add: {remedy}",
            )


def _are_data_rows(lines: list[list[str]], n_columns: int, number_format: NumberFormat) -> bool:
    """Return whether most `lines` have `n_columns` fields, with numbers in the same columns."""
    rows = [line for line in lines if len(line) == n_columns]
    all_lines_match = len(rows) == len(lines) > 1
    most_lines_match = len(rows) > 2 and 2 * len(rows) > len(lines)
    if not (all_lines_match or most_lines_match):
        return False
    numeric_columns = [j for j, text in enumerate(rows[0]) if number_format.is_number_like(text)]
    values = [row[j] for row in rows[1:] for j in numeric_columns]
    if not values:
        return all_lines_match
    valid_count = sum(
        number_format.is_number_like(value) or number_format.is_missing(value) for value in values
    )
    return 2 * valid_count > len(values)


def find_data_records(chunk: Chunk, records: Records) -> Indices:
    """Return the indices of the non-blank `records`. A wrong field count raises a `DataError`."""
    n_columns = len(chunk.csv_format.header.names)
    bounds = records.edges[records.first_edges]
    is_empty = np.diff(bounds) - (records.array[bounds[1:] - 1] == CR) <= 1
    for record_index in np.flatnonzero((records.field_counts != n_columns) & ~is_empty).tolist():
        field_count = int(records.field_counts[record_index])
        # 0x1A is the end-of-file character of DOS.
        if field_count > limits.MAX_COLUMNS or any(
            field.strip("\x1a") for field in records.get_fields(record_index)
        ):
            raw_record = records.get_raw_record(record_index)
            problem = _describe_field_count_mismatch(raw_record, field_count, chunk.csv_format)
            raise chunk.create_error(int(bounds[record_index]), "wrong-field-count", problem)
    return np.flatnonzero((records.field_counts == n_columns) & ~is_empty)


def _describe_field_count_mismatch(
    raw_record: bytes, field_count: int, csv_format: CsvFormat
) -> Text:
    n_columns = len(csv_format.header.names)
    excerpt = raw_record[:300].decode(errors="ignore").strip()
    advice = t""
    if csv_format.is_aligned:
        excerpt = excerpt.replace(csv_format.dialect.delimiter, " ")
        advice = t"\nWhitespace separates the fields, so quote any name or value with a space."
        if field_count < n_columns:
            advice += (
                t" Write NA for each missing value or, if every single space is a separator, "
                t"give {Option('delimiter', ' ')}."
            )
    elif field_count > n_columns:
        advice = t"\nQuote any field that contains the delimiter."
        if b"\t\t" in raw_record:
            remedy = Option("delimiter", WHITESPACE_DELIMITER)
            advice += t" If runs of tabs align the columns, give {remedy}."
    return t" has {pluralize(field_count, 'field')}, not {n_columns}: {quote_text(excerpt)}{advice}"
