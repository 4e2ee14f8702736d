"""Converting the cells of a sheet to CSV, with one record for each row."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from typing import Any

from fisher_cli.data.number_format import NumberFormat, is_ambiguous
from fisher_cli.io.workbooks.metadata import SheetMetadata
from fisher_cli.io.workbooks.rows import SheetRows
from fisher_cli.names import normalize_text, strip_zero_fraction
from fisher_cli.options import ReadOptions


def choose_decimal_separator(rows: SheetRows, options: ReadOptions) -> str | None:
    """Return the decimal separator of numbers stored as text, or None if none has a separator.

    Only such numbers depend on `options`. Typed numbers are then formatted to match them.
    """
    number_texts = filter(NumberFormat().is_number_like, map(normalize_text, rows.texts))
    if all(map(str.isdigit, number_texts)):
        return None
    return NumberFormat.from_options(options, None, is_comma_delimited=False).decimal


def convert_sheet_to_csv(
    rows: SheetRows, metadata: SheetMetadata, options: ReadOptions, decimal: str | None
) -> bytes:
    """Return `rows` as CSV, with `decimal` from `choose_decimal_separator` in typed numbers."""
    # Empty and skipped rows remain as blank lines, so that row numbers match the sheet's. So do
    # leading empty columns, if they will be transposed to rows.
    padding = [""] * (rows.column_offset if options.transpose else 0)
    unmerged_rows = _iter_unmerged_rows(rows, metadata, is_transposed=options.transpose)
    output = io.StringIO()
    output.write("\n" * min(options.skip_rows, rows.row_offset + rows.height))
    csv.writer(output, lineterminator="\n").writerows(
        padding + _format_row(row, decimal)
        for row in islice(unmerged_rows, options.skip_rows, None)
    )
    return output.getvalue().encode()


def _iter_unmerged_rows(
    rows: SheetRows, metadata: SheetMetadata, is_transposed: bool
) -> Iterator[list[Any]]:
    """Yield `rows`, with the value of a merged range repeated for each sample that it spans.

    Samples are rows, or columns if `is_transposed`. A row that has no other value, such as a title
    or the continuation of a multi-row header, is unchanged.
    """
    ranges_by_first_row = defaultdict(list)
    for (top, left), (bottom, right) in metadata.merged_ranges:
        start = left - rows.column_offset
        if not 0 <= start < rows.width:
            continue
        if is_transposed:
            stop = min(right + 1 - rows.column_offset, rows.width)
            ranges_by_first_row[top].append((top, range(start, stop)))
        else:
            ranges_by_first_row[top].append((bottom, range(start, start + 1)))

    active_ranges: list[tuple[int, range, Any]] = []  # the last row index, columns and value
    for row_index, row in enumerate(rows):
        active_ranges = [active for active in active_ranges if active[0] >= row_index]
        for last_row_index, columns in ranges_by_first_row.pop(row_index, ()):
            active_ranges.append((last_row_index, columns, row[columns[0]]))
        for _, columns, value in active_ranges:
            if any(cell not in ("", None) for j, cell in enumerate(row) if j not in columns):
                row[columns.start : columns.stop] = [value] * len(columns)
        yield row


def _format_row(row: list[Any], decimal: str | None) -> list[str]:
    """Return `row` as a spreadsheet would save it in CSV, but with all digits and ISO dates."""
    if decimal is None:  # the common case, which avoids a call for each number
        return [
            strip_zero_fraction(repr(cell)) if type(cell) is float else _format_cell(cell, None)
            for cell in row
        ]
    return [_format_cell(cell, decimal) for cell in row]


def _format_cell(cell: object, decimal: str | None) -> str:
    if cell is None:
        return ""
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if not isinstance(cell, float):
        return str(cell).upper() if isinstance(cell, bool) else str(cell)
    text = strip_zero_fraction(repr(cell))
    if decimal is None:
        return text
    if is_ambiguous(text):
        text += "0"  # a fourth decimal stops the point in 1.234 from separating thousands
    return text.replace(".", decimal)
