"""Detecting a CSV file's delimiter, header row and decimal separator from its first bytes."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.csv.candidates import DelimiterCandidate
from fisher_cli.io.csv.format import CsvFormat, Dialect
from fisher_cli.io.csv.records import Records, count_lines
from fisher_cli.io.header import Header
from fisher_cli.options import ReadOptions
from fisher_cli.records import Record
from fisher_cli.stats.arrays import Indices

# In order of preference. The comma is last because it also occurs in numbers and prose.
_DELIMITERS = "\t;|,"
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)")
_COMMENT = re.compile(rb"#[^\r\n]*(?:\r\n?|\n)[\r\n]*")
_SEP_LINE = re.compile(rb'"?sep=([!-/:-@\t|~^])"?[;,]*(?:\r\n?|\n)', re.IGNORECASE)
_NUMBER_SAMPLE_BYTES = 2**17


class DetectedFormat(Record):
    """The result of `detect_format`."""

    csv_format: CsvFormat  # with the column names as they are written
    title_line_count: int  # the lines of text above the header
    preamble_size: int  # the bytes before the first row
    has_rows: bool


class Layout(NamedTuple):
    """The position of the table in the first bytes of a file, and its delimiter."""

    start: int  # the byte offset of `candidate.records`
    candidate: DelimiterCandidate
    first_record: int  # the index of the header, or of the first row if there is no header
    title_line_count: int

    @property
    def header_field_count(self) -> int:
        """The number of fields in `first_record`."""
        return int(self.candidate.records.field_counts[self.first_record])

    @property
    def field_counts(self) -> Indices:
        """The number of fields in each non-empty record after `first_record`."""
        indices = self.candidate.records.find_nonempty_records()
        return self.candidate.records.field_counts[indices[indices > self.first_record]]

    @property
    def is_regular(self) -> bool:
        """Whether all lines have the same field count, so that no other layout need be tried."""
        n_columns = self.candidate.n_columns
        return bool(
            self.header_field_count == n_columns > 1
            and (self.field_counts == n_columns).all()
            and not self.title_line_count
            and self.candidate.nonempty_column_count > 1
        )

    def get_first_data_record(self, options: ReadOptions) -> int:
        """Return the index of the first record after the header and any skipped rows."""
        header_record_count = (options.header is not False) + options.skip_after_header
        return min(self.first_record + header_record_count, len(self.candidate.records))


def detect_format(data: bytes, layout: Layout, options: ReadOptions, source: str) -> DetectedFormat:
    """Return the format of the file `source`, whose first bytes `data` have `layout`."""
    candidate = layout.candidate
    records = candidate.records
    first_row_index = layout.get_first_data_record(options)
    if options.header is False:
        names = [str(j + 1) for j in range(candidate.n_columns)]
        raw_names = None
        has_row_names = False
    else:
        names, has_row_names = candidate.parse_column_names(layout.first_record, first_row_index)
        names[0] = names[0].removeprefix("# ")
        row_name_fields = [b""] if has_row_names else []
        raw_fields = records.get_raw_fields(layout.first_record)
        raw_names = (*row_name_fields, *raw_fields, b"")[: len(names)]

    preamble_size = layout.start + records.get_offset(first_row_index)
    delimiter = candidate.delimiter if candidate.n_columns > 1 else options.delimiter or ","
    number_format, decimal = _infer_number_format(data[preamble_size:], delimiter, options)
    raw_record = records.get_raw_record(layout.first_record)
    newline = "\r\n" if raw_record.endswith(b"\r\n") else chr(raw_record[-1])
    csv_format = CsvFormat(
        header=Header(source, tuple(names)),
        dialect=Dialect(delimiter, decimal, newline, options.quotes),
        number_format=number_format,
        raw_names=raw_names,
        has_row_names=has_row_names,
        max_field_bytes=_measure_max_field_bytes(records, first_row_index, len(names)),
    )
    has_rows = candidate.nonblank_records[-1] >= first_row_index
    return DetectedFormat(csv_format, layout.title_line_count, preamble_size, has_rows=has_rows)


def find_table(data: bytes, options: ReadOptions, label: str | None) -> Layout | None:
    """Return the layout of the table in the first bytes `data`, or None if they have no record."""
    start, delimiter = skip_leading_lines(data, options)
    quoting = options.quotes is not False
    has_header = options.header is not False
    comment_offsets = []
    while comment := _COMMENT.match(data, start):
        comment_offsets.append(start)
        start = comment.end()

    def find_first_record(candidate: DelimiterCandidate) -> int:
        if has_header:
            return candidate.find_header(label, has_unit_rows=options.skip_after_header > 0)
        return candidate.find_first_row()

    candidate = _choose_delimiter(data[start:], delimiter, quoting)
    if candidate is None and comment_offsets:  # every line starts with `#`, so none is a comment
        start = comment_offsets[0]
        comment_offsets = []
        candidate = _choose_delimiter(data[start:], delimiter, quoting)
    if candidate is None:
        return None
    if comment_offsets and (
        not has_header or candidate.is_header_missing(find_first_record(candidate), label)
    ):
        start = _find_start_in_comments(
            data, comment_offsets, start=start, candidate=candidate, has_header=has_header
        )
        candidate = DelimiterCandidate(data[start:], candidate.delimiter, quoting)
    first_record = find_first_record(candidate)
    comment_count = sum(offset < start for offset in comment_offsets)
    title_line_count = comment_count + candidate.nonblank_records.index(first_record)
    return Layout(start, candidate, first_record, title_line_count)


def skip_leading_lines(data: bytes, options: ReadOptions) -> tuple[int, str | None]:
    """Return the offset after `options.skip_rows` and any `sep=` line, and any stated delimiter."""
    offset = 0
    for _ in range(options.skip_rows):
        if not (line := _LINE.match(data, offset)):
            return len(data), options.delimiter
        offset = line.end()
    if sep_line := _SEP_LINE.match(data, offset):
        return sep_line.end(), options.delimiter or sep_line[1].decode()
    return offset, options.delimiter


def _choose_delimiter(
    data: bytes, stated_delimiter: str | None, quoting: bool
) -> DelimiterCandidate | None:
    """Return the candidate with the best score, or None if `data` is blank."""
    present_delimiters = (delimiter for delimiter in _DELIMITERS if delimiter.encode() in data)
    delimiters = stated_delimiter or list(present_delimiters) or ","
    candidates = (DelimiterCandidate(data, delimiter, quoting) for delimiter in delimiters)
    usable = [candidate for candidate in candidates if candidate.nonblank_records]
    if len(usable) > 1:
        return max(usable, key=DelimiterCandidate.compute_score)
    return usable[0] if usable else None


def _find_start_in_comments(
    data: bytes,
    comment_offsets: list[int],
    *,
    start: int,
    candidate: DelimiterCandidate,
    has_header: bool,
) -> int:
    """Move `start` back over the last `#` lines, if they are rows or `numpy.savetxt`'s header."""
    for offset in reversed(comment_offsets):
        line = Records.from_bytes(
            data[offset:start], candidate.delimiter, candidate.records.quoting
        )
        fields = line.get_fields(0) if len(line) else []
        is_row = bool(fields) and candidate.is_data_row([fields[0].lstrip("# "), *fields[1:]])
        if len(fields) != candidate.n_columns or not (is_row or has_header):
            break
        start = offset
        if not is_row:
            break
    return start


def _measure_max_field_bytes(
    records: Records, first_row_index: int, n_columns: int
) -> tuple[int, ...]:
    """Return each column's longest field length, or () unless each line has `n_columns` fields."""
    edges = records.edges[records.first_edges[first_row_index] : records.first_edges[-1] + 1]
    line_count = count_lines(records.data[edges[0] + 1 : edges[-1] + 1])
    field_counts = records.field_counts[first_row_index:]
    if line_count != len(records) - first_row_index or (field_counts != n_columns).any():
        return ()
    return tuple((np.diff(edges).reshape(-1, n_columns).max(axis=0, initial=1) - 1).tolist())


def _infer_number_format(
    data: bytes, delimiter: str, options: ReadOptions
) -> tuple[NumberFormat, str]:
    """Return the format of the numbers in the rows `data`, and the decimal separator for output."""
    is_comma_delimited = delimiter == ","
    is_explicit = options.decimal or options.thousands in (",", ".")
    if is_explicit or (is_comma_delimited and not options.saved.separators.thousands):
        number_format = NumberFormat.from_options(options, None, is_comma_delimited)
        return number_format, number_format.decimal

    # Match each field of digits with one separator, as (integer part, separator, fraction).
    boundaries = re.escape(delimiter.encode()) + rb"\r\n"
    separators = b"." if is_comma_delimited else b".,"
    template = rb'[%b][ "]*[-+]?(\d*)([%b])(\d+)(?:[eE][-+]?\d+)?[ "]*(?=[%b])'
    pattern = template % (boundaries, separators, boundaries)
    numbers = re.findall(pattern, b"\n" + data[:_NUMBER_SAMPLE_BYTES])
    # Count only the separators that cannot be thousands separators.
    counts = Counter(
        separator
        for integer_part, separator, fraction in numbers
        if len(fraction) != 3 or not 0 < len(integer_part) < 4 or integer_part[:1] == b"0"
    )
    detected_decimal = None
    if counts:
        detected_decimal = "," if counts[b","] > counts[b"."] else "."
    number_format = NumberFormat.from_options(options, detected_decimal, is_comma_delimited)
    return number_format, number_format.decimal if numbers and not is_comma_delimited else "."
