"""The preview of a CSV file: enough of its first bytes to detect the format of the rest."""

from collections.abc import Callable, Sequence

from fisher_cli import limits
from fisher_cli.io.csv.format import CsvFormat, Dialect, SyntaxIssue, find_encoding_issue
from fisher_cli.io.csv.header_checks import check_header
from fisher_cli.io.csv.records import NO_QUOTES_HINT, count_lines
from fisher_cli.io.csv.sniff import Layout, detect_format, find_table
from fisher_cli.io.header import Header
from fisher_cli.io.signatures import check_file_type
from fisher_cli.io.storage.streams import Stream
from fisher_cli.io.table import compute_block_row_count
from fisher_cli.messages.errors import DataError, LimitError
from fisher_cli.messages.formatting import pluralize, quote_text
from fisher_cli.messages.text import Option
from fisher_cli.messages.warnings import Message, emit_message, emit_warning
from fisher_cli.options import WHITESPACE_DELIMITER, ReadOptions
from fisher_cli.records import Record, replace
lazy from fisher_cli.io.csv.aligned import AlignedStream, find_alignment

PREVIEW_BYTES = 2**20
_MIN_BLOCK_BYTES = 2**12
_MAX_BLOCK_BYTES = 2**22
_MAX_CONCATENATED_FILES = 500
# With long rows, the preview grows until it reaches one of these two limits.
_PREVIEW_ROWS = 24
_MAX_PREVIEW_BYTES = 2**23

# Whether a header has the columns that a job needs, so that it need not wait for a slow pipe.
type HeaderPredicate = Callable[[Header], bool]


class Preview(Record):
    """The first bytes of a CSV input, and the format that was detected from them."""

    csv_format: CsvFormat
    preamble: bytes  # everything before the first row
    row_data: bytes  # may end inside a record
    title_line_count: int
    is_verbatim: bool = True  # False if the CSV was generated from the input
    warnings: Sequence[Message] = ()

    def try_reuse_format(self, stream: Stream, data: bytes) -> Preview | None:
        """Return the preview of `stream`, if its first bytes `data` have an identical preamble."""
        # With any other delimiter, the decimal separator must be detected in each file.
        number_format = self.csv_format.number_format
        is_decimal_fixed = self.csv_format.dialect.delimiter == "," and (
            number_format.is_decimal_explicit or not number_format.thousands
        )
        has_same_preamble = self.preamble.endswith(b"\n") and data.startswith(self.preamble)
        if not (is_decimal_fixed and has_same_preamble and self.is_verbatim and stream.is_verbatim):
            return None
        header = Header(stream.name, self.csv_format.header.names)
        csv_format = replace(self.csv_format, header=header, has_bom=stream.has_bom)
        row_data = ensure_final_newline(data, stream)[len(self.preamble) :]
        return Preview(csv_format, self.preamble, row_data, self.title_line_count)

    def can_concatenate(self, previews: list[Preview]) -> bool:
        """Return whether this small file can be appended to `previews` to form one block."""
        first = previews[0]
        row_bytes = sum(len(preview.row_data) for preview in previews) + len(self.row_data)
        return (
            self.is_verbatim
            and first.is_verbatim
            and self.preamble == first.preamble
            and self.csv_format.header.names == first.csv_format.header.names
            and self.csv_format.dialect == first.csv_format.dialect
            and self.csv_format.number_format == first.csv_format.number_format
            and row_bytes <= _MAX_BLOCK_BYTES
            and len(previews) < _MAX_CONCATENATED_FILES
        )

    def emit_format_warnings(self) -> None:
        """Emit `warnings`, and a warning for each assumption that detection made."""
        header = self.csv_format.header
        for warning in self.warnings:
            emit_message(warning)
        if self.title_line_count:
            unit = self.csv_format.numbering.unit
            warn_skipped_titles(header.source, self.title_line_count, unit)
        if self.csv_format.has_row_names:
            emit_warning(
                "row-names-assumed",
                f"{header.source}: the header is one name short, so the first field is read as a "
                f"row name and the second as {quote_text(header.names[1])}. "
                "If another name is missing, add it.",
            )

    def compute_block_bytes(self, extra_columns: int = 0) -> int:
        """Return the input size of a block whose rows will each gain `extra_columns` numbers."""
        bytes_per_row = len(self.row_data) // max(count_lines(self.row_data), 1) + 1
        n_columns = len(self.csv_format.header.names)
        cell_count = compute_block_row_count(n_columns) * n_columns
        row_count = cell_count // (n_columns + extra_columns) + 1
        return min(max(row_count * bytes_per_row, _MIN_BLOCK_BYTES), _MAX_BLOCK_BYTES)


def warn_skipped_titles(source: str, count: int, unit: str) -> None:
    """Warn that `count` lines, rows or columns (`unit`) that precede the table were skipped."""
    preposition = "before" if unit == "column" else "above"
    emit_warning(
        "skipped-titles", f"{source}: skipped {pluralize(count, unit)} {preposition} the table."
    )


def read_preview(
    stream: Stream,
    data: bytes,
    options: ReadOptions,
    label: str | None,
    has_columns: HeaderPredicate | None,
) -> tuple[Preview, Stream]:
    """Read `stream` until its format is known. Return the preview and a stream of the rest.

    Parameters
    ----------
    data : the bytes that were already read from `stream`.
    label : the name of the label column, which is evidence for the header.
    has_columns : if given, reading stops at the first row below a header that satisfies it.
    """
    check_file_type(data, stream.name)
    while True:
        data = ensure_final_newline(data, stream)
        if b"\0" in data:
            _check_encoding(data, stream)
        line_count = count_lines(data) - options.skip_rows - options.skip_after_header
        min_row_count = 2 if len(data) >= _MAX_PREVIEW_BYTES else _PREVIEW_ROWS
        has_enough_rows = stream.is_exhausted or line_count > min_row_count
        if has_enough_rows or (has_columns is not None and line_count > 1):
            stream, data, options, layout = detect_layout(stream, data, options, label)
            preview = layout and _build_preview(layout, data, stream, options=options, label=label)
            if preview:
                header = preview.csv_format.header
                if has_enough_rows or (has_columns is not None and has_columns(header)):
                    return preview, stream
        if stream.is_exhausted:
            if options.skip_rows:
                problem = t"is empty after {Option('skip_rows', options.skip_rows)}"
                raise DataError("empty-input", t"{stream.name} {problem}.")
            if options.quotes is False or not data.count(b'"') % 2:
                raise DataError("empty-input", f"{stream.name} is empty.")
        max_size = limits.MAX_RECORD_BYTES * (2 if line_count > 0 else 1)
        if stream.is_exhausted or len(data) > max_size:
            raise _create_unterminated_record_error(data, stream, Dialect(quotes=options.quotes))
        data += stream.read(max(len(data), PREVIEW_BYTES), eager=has_columns is not None)


def _create_unterminated_record_error(data: bytes, stream: Stream, dialect: Dialect) -> DataError:
    start = dialect.find_last_record_end(data)
    record = data[start:]
    issue = explain_unterminated_record(record, dialect)
    line = 1 + count_lines(data[:start]) + count_lines(record[: issue.offset])
    return stream.get_location(line).create_error(issue.code, issue.problem)


def detect_layout(
    stream: Stream, data: bytes, options: ReadOptions, label: str | None
) -> tuple[Stream, bytes, ReadOptions, Layout | None]:
    """Return `stream`, `data` and `options`, converted to CSV for aligned text, and the layout."""
    if options.delimiter == WHITESPACE_DELIMITER:
        layout = None
        may_be_aligned = True
    else:
        layout = find_table(data, options, label)
        may_be_aligned = layout is not None and not options.delimiter and not layout.is_regular
    if may_be_aligned and (alignment := find_alignment(data, options, label, layout)):
        stream = AlignedStream(stream, alignment)
        data = stream.convert_bytes(data)
        options = replace(options, delimiter=alignment.delimiter)
        layout = find_table(data, options, label)
    return stream, data, options, layout


def explain_unterminated_record(record: bytes, dialect: Dialect) -> SyntaxIssue:
    """Return why `record` does not end: it has an unclosed quote, or exceeds the size limit."""
    quotes = dialect.split_records(record[:PREVIEW_BYTES]).quote_positions
    limit = f"{limits.MAX_RECORD_BYTES >> 20} MB"
    if len(quotes) % 2 and count_lines(record):
        problem = " opens a quote that never closes"
        if len(record) > limits.MAX_RECORD_BYTES:
            problem += f", or not within the limit of {limit}"
        return SyntaxIssue(int(quotes[-1]), "unclosed-quote", t"{problem}. {NO_QUOTES_HINT}")
    return SyntaxIssue(0, "record-too-long", f" is over {limit} long, which is the limit.")


def _build_preview(
    layout: Layout, data: bytes, stream: Stream, *, options: ReadOptions, label: str | None
) -> Preview | None:
    """Return the preview, or None if `data` has no row yet and `stream` has more."""
    if layout.candidate.n_columns > limits.MAX_COLUMNS:
        raise LimitError(
            "too-many-columns",
            f"{stream.name} has over {limits.MAX_COLUMNS:,} columns, which is the limit.",
        )
    detected = detect_format(data, layout, options, stream.name)
    if not (detected.has_rows or stream.is_exhausted):
        return None
    header_offset = layout.start + layout.candidate.records.get_offset(layout.first_record)
    header_line = count_lines(data[:header_offset]) + 1
    check_header(layout, options, label, stream.get_location(header_line))
    preamble = data[: detected.preamble_size]
    _check_encoding(preamble, stream)

    names = detected.csv_format.header.names
    first_line = count_lines(preamble) + 1
    schema = {}
    if stream.describe_columns is not None:
        declared_schema = stream.describe_columns(int(stream.get_location(first_line).line))
        schema = {j: column for j, column in declared_schema.items() if j < len(names)}
    header = Header.from_names(stream.name, names, options.trusted_columns, schema)
    csv_format = replace(
        detected.csv_format,
        header=replace(header, column_locations=dict(enumerate(stream.column_locations))),
        number_format=replace(detected.csv_format.number_format, is_typed=stream.is_typed),
        has_bom=stream.has_bom,
        first_line=first_line,
        numbering=stream.numbering,
        is_aligned=stream.is_aligned,
    )
    return Preview(
        csv_format=csv_format,
        preamble=preamble,
        row_data=data[detected.preamble_size :],
        title_line_count=detected.title_line_count,
        is_verbatim=stream.is_verbatim,
        warnings=stream.warnings,
    )


def ensure_final_newline(data: bytes, stream: Stream) -> bytes:
    """Return `data`, with an LF appended if `stream` has ended without one."""
    return data + b"\n" if stream.is_exhausted and not data.endswith(b"\n") else data


def _check_encoding(data: bytes, stream: Stream) -> None:
    if issue := find_encoding_issue(data):
        line = 1 + count_lines(data[: issue.offset])
        raise stream.get_location(line).create_error(issue.code, issue.problem)
