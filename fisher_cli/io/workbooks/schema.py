"""The schema of a sheet's columns, inferred from the types of their cells."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from itertools import islice

lazy from xlsxwriter.utility import xl_rowcol_to_cell

from fisher_cli.io.schema import ColumnSchema, ColumnType, Schema
from fisher_cli.io.workbooks.metadata import CellPosition
from fisher_cli.io.workbooks.rows import SheetRows

_CELL_TYPES_BY_COLUMN_TYPE: dict[ColumnType, set[type]] = {
    "text": {str},
    "number": {int, float},
    "date": {date},
    "datetime": {date, datetime},
    "duration": {timedelta},
    "bool": {bool},
}


def describe_sheet(
    rows: SheetRows, uncalculated_cells: Sequence[CellPosition], first_row_number: int
) -> Schema:
    """Return the schema of `rows`, whose data starts at the 1-based `first_row_number`."""
    start = first_row_number - 1
    cell_types_by_column = zip(*rows.list_row_types(start), strict=True)
    schema = {
        j: ColumnSchema(_infer_column_type(cell_types))
        for j, cell_types in enumerate(cell_types_by_column)
    }
    if mixed_columns := [j for j, column in schema.items() if column.type is None]:
        for j, texts in _collect_text_values(rows, start, mixed_columns).items():
            schema[j] = ColumnSchema(text_values=frozenset(texts))
    if uncalculated_cells:
        header_index = start - 1
        for j, cells in _group_cells_by_column(rows, header_index, uncalculated_cells).items():
            if j in schema:
                schema[j] = schema[j]._replace(uncalculated_cells=format_cell_references(cells))
    return schema


def _infer_column_type(cell_types: Iterable[type]) -> ColumnType | None:
    """Return the first column type that allows all `cell_types`, or None if they are mixed."""
    present_types = set(cell_types) - {type(None)}
    for column_type, allowed_types in _CELL_TYPES_BY_COLUMN_TYPE.items():
        if present_types <= allowed_types:
            return column_type
    return None


def _collect_text_values(rows: SheetRows, start: int, columns: list[int]) -> dict[int, set[str]]:
    """Return the values of the text cells in each of `columns`, from the row index `start`."""
    texts_by_column: dict[int, set[str]] = {j: set() for j in columns}
    for row in islice(rows, start, None):
        for j, texts in texts_by_column.items():
            if isinstance(row[j], str):
                texts.add(row[j])
    return texts_by_column


def _group_cells_by_column(
    rows: SheetRows, start: int, cells: Sequence[CellPosition]
) -> dict[int, list[CellPosition]]:
    """Group `cells` by table column, except those above the row index `start` or in blank rows."""
    # A row without any value is blank, and is never read.
    nonblank_rows = {
        index for index, row in enumerate(rows) if any(cell not in (None, "") for cell in row)
    }
    cells_by_column = defaultdict(list)
    for row_index, column_index in cells:
        if row_index >= start and row_index in nonblank_rows:
            cells_by_column[column_index - rows.column_offset].append((row_index, column_index))
    return cells_by_column


def describe_transposed_sheet(rows: SheetRows, first_row_number: int) -> Schema:
    """Return a schema in which each row of the sheet is a column of mixed types."""
    return dict.fromkeys(range(rows.height), ColumnSchema(text_values=frozenset(rows.texts)))


def format_cell_references(cells: Sequence[CellPosition]) -> tuple[str, ...]:
    """Return the A1-style reference of each of `cells`, such as `B2`."""
    return tuple(xl_rowcol_to_cell(*cell) for cell in cells)
