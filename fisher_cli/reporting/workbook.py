"""A page as an Excel workbook, with a sheet for each table."""

import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import count, zip_longest
from typing import Any

from xlsxwriter import Workbook

from fisher_cli import limits
from fisher_cli.cell_text import FullPrecisionFloat
from fisher_cli.messages.formatting import to_printable
from fisher_cli.messages.quantities import Quantity, get_p_value_limit
from fisher_cli.messages.syntax import Syntax
from fisher_cli.messages.text import Text
from fisher_cli.records import Record
from fisher_cli.reporting.page import (
    Cell,
    EmbeddedFigure,
    Equation,
    Heading,
    Note,
    Page,
    TextTable,
    iter_named_tables,
)

_MAX_SHEET_NAME_LENGTH = 31
_INVALID_NAME_PATTERN = re.compile(r"[\[\]:*?/\\]|^'|'$")
_NUMBER_PATTERN = re.compile(r"-?[\d,]+(?:\.(?P<decimals>\d+))?(?P<exponent>e.*)?(?P<percent>%?)")
_MAX_COLUMN_WIDTH = 60  # in characters
_MIN_PARAGRAPH_WIDTH = 70
_LINE_HEIGHT = 15  # in points


class _Sheet(Record):
    """A `table`, and the `paragraphs` below it."""

    name: str
    table: TextTable
    paragraphs: Sequence[Text] = ()


def to_workbook(page: Page, syntax: Syntax) -> bytes:
    """Render `page`. A cell holds its exact value, and shows the digits of `syntax`."""
    buffer = io.BytesIO()
    with Workbook(buffer, {"in_memory": True}) as workbook:
        workbook.set_properties({"created": datetime(2000, 1, 1)})  # for reproducible bytes
        writer = _SheetWriter(workbook, syntax)
        for sheet in _split_into_sheets(page):
            writer.write_sheet(sheet)
    return buffer.getvalue()


def _split_into_sheets(page: Page) -> list[_Sheet]:
    """Give each table the text of its section. Text with no table goes to a last sheet."""
    sheets: list[_Sheet] = []
    notes: list[list[Cell]] = []
    for section in _iter_sections(page):
        title = section[0].text if isinstance(section[0], Heading) else ""
        paragraphs = [
            item.text if isinstance(item, Note) else item
            for item in section
            if not isinstance(item, Heading | TextTable | Equation | EmbeddedFigure)
        ]
        tables = list(iter_named_tables(section))
        sheets += (
            _Sheet(name, table, paragraphs if name == title else [title, *paragraphs])
            for name, table in tables
        )
        if not tables:
            notes += ([title, paragraph] for paragraph in paragraphs)
    if notes:
        sheets.append(_Sheet("Notes", TextTable(["section", "note"], notes, text_column_count=2)))
    return sheets


def _iter_sections(page: Page) -> Iterator[Page]:
    starts = [index for index, item in enumerate(page) if isinstance(item, Heading) or not index]
    return (page[start:stop] for start, stop in zip_longest(starts, starts[1:]))


class _SheetWriter:
    """Adds sheets to `workbook`. Text is always written as a string, and never as a formula."""

    def __init__(self, workbook: Workbook, syntax: Syntax) -> None:
        self._workbook = workbook
        self._syntax = syntax
        self._used_names: set[str] = set()
        self._get_format = cache(lambda **properties: workbook.add_format(properties))

    def write_sheet(self, sheet: _Sheet) -> None:
        """Write the table from cell A1, and its paragraphs after an empty row."""
        table = sheet.table
        worksheet = self._workbook.add_worksheet(self._create_unique_name(sheet.name))
        lines = [table.header, *table.rows] if table.header else table.rows
        widths = [0] * len(lines[0])
        for row, cells in enumerate(lines):
            for column, cell in enumerate(cells):
                text = self._render(cell)
                widths[column] = min(max(widths[column], len(text) + 3), _MAX_COLUMN_WIDTH)
                if isinstance(cell, Quantity) and cell.value is not None:
                    self._write_quantity(worksheet, (row, column), cell, text)
                elif text:
                    is_header = bool(table.header) and not row
                    alignment = "left" if column < table.text_column_count else "right"
                    text_format = self._get_format(
                        bold=is_header,
                        bottom=int(is_header),
                        align=alignment,
                        text_wrap=len(text) > _MAX_COLUMN_WIDTH - 3,
                    )
                    worksheet.write_string(row, column, text, text_format)
        for column, width in enumerate(widths):
            worksheet.set_column(column, column, width)
        self._write_paragraphs(worksheet, len(lines) + 1, sheet.paragraphs, widths)
        if table.header:
            worksheet.freeze_panes(1, 0)
        worksheet.set_landscape()
        if sum(widths) < 4 * _MAX_COLUMN_WIDTH:
            worksheet.fit_to_pages(1, 0)

    def _write_quantity(
        self, worksheet: Any, position: tuple[int, int], quantity: Quantity, text: str
    ) -> None:
        assert quantity.value is not None
        if not math.isfinite(quantity.value):
            worksheet.write_string(*position, text, self._get_format(align="right"))
            return
        number_format = _to_number_format(text.removeprefix("< "))
        if text.startswith("<"):
            limit = get_p_value_limit(self._syntax.digits)
            number_format = f'[<{limit:G}]"{text}";{number_format}'
        value = FullPrecisionFloat(quantity.value)
        worksheet.write_number(*position, value, self._get_format(num_format=number_format))

    def _write_paragraphs(
        self, worksheet: Any, first_row: int, paragraphs: Iterable[Text], widths: Sequence[int]
    ) -> None:
        """Write each of `paragraphs` across enough columns to be read, with its lines wrapped."""
        default_width = 9
        column_count = 2
        padded_widths = [*widths, *[default_width] * _MIN_PARAGRAPH_WIDTH]
        while sum(padded_widths[:column_count]) < _MIN_PARAGRAPH_WIDTH:
            column_count += 1
        text_format = self._get_format(italic=True, text_wrap=True, valign="top")
        for row, text in enumerate(filter(None, map(self._render, paragraphs)), first_row):
            worksheet.merge_range(row, 0, row, column_count - 1, "", text_format)
            worksheet.write_string(row, 0, text, text_format)
            line_count = math.ceil(len(text) / sum(padded_widths[:column_count]))
            worksheet.set_row(row, _LINE_HEIGHT * line_count)

    def _render(self, cell: Cell) -> str:
        return to_printable(self._syntax.render(cell), limits.MAX_CELL_CHARACTERS // 2)

    def _create_unique_name(self, title: str) -> str:
        stem = _INVALID_NAME_PATTERN.sub(" ", title[:_MAX_SHEET_NAME_LENGTH]).strip()
        numbered_names = (f"{stem[:-3]} {number}" for number in count(2))
        name = stem
        while name.lower() in self._used_names:
            name = next(numbered_names)
        self._used_names.add(name.lower())
        return name


def _to_number_format(text: str) -> str:
    """Return Excel's format for a number that is printed as `text`."""
    match = _NUMBER_PATTERN.fullmatch(text)
    assert match is not None
    decimals = f".{'0' * len(match['decimals'])}" if match["decimals"] else ""
    exponent = "E+00" if match["exponent"] else ""
    return f"{'#,##0' if ',' in text else '0'}{decimals}{exponent}{match['percent']}"
