"""A report as a Word file, with native headings and tables."""

import io
import zipfile
from collections.abc import Sequence
from datetime import datetime
from string.templatelib import Template

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Cm, Inches, Pt, RGBColor
from docx.styles.style import ParagraphStyle
from docx.table import Table

from fisher_cli.messages.formatting import to_printable
from fisher_cli.messages.syntax import Syntax
from fisher_cli.reporting.document import Document
from fisher_cli.reporting.page import (
    WRAPPED_TEXT_WIDTH,
    Cell,
    EmbeddedFigure,
    Equation,
    Heading,
    Note,
    Page,
    TextTable,
    split_table,
)

_PAGE_SIZE = Cm(21), Cm(29.7)  # A4
_MARGIN = Cm(2)
_TEXT_WIDTH = _PAGE_SIZE[0] - 2 * _MARGIN
_TABLE_WIDTH_CHARACTERS = 88
_CELL_PADDING_CHARACTERS = 3
_MAX_UNBROKEN_ROWS = 30  # a table of up to this many rows stays on one page
_TABLE_STYLE = "Journal Table"
# Rules above and below the table and under its header, as journals set them.
_TABLE_STYLE_XML = f"""
<w:style {nsdecls("w")} w:type="table" w:customStyle="1" w:styleId="JournalTable">
  <w:name w:val="{_TABLE_STYLE}"/>
  <w:basedOn w:val="TableNormal"/>
  <w:tblPr>
    <w:tblBorders><w:top w:val="single" w:sz="8"/><w:bottom w:val="single" w:sz="8"/></w:tblBorders>
    <w:tblCellMar><w:left w:w="80" w:type="dxa"/><w:right w:w="80" w:type="dxa"/></w:tblCellMar>
  </w:tblPr>
  <w:tblStylePr w:type="firstRow">
    <w:rPr><w:b/></w:rPr>
    <w:tcPr><w:tcBorders><w:bottom w:val="single" w:sz="4"/></w:tcBorders></w:tcPr>
  </w:tblStylePr>
</w:style>
"""


def to_docx(document: Document, syntax: Syntax) -> bytes:
    """Render `document`, with its figures at the size that they were drawn for."""
    writer = _WordWriter(document.title, syntax)
    for title, page in document.sections.items():
        writer.add_section(title, page)
    return writer.to_bytes()


class _WordWriter:
    """Appends pages to a new Word document. Formatting is in styles, which users can edit."""

    def __init__(self, title: str, syntax: Syntax) -> None:
        self._syntax = syntax
        self._file = docx.Document()
        (section,) = self._file.sections
        section.page_width, section.page_height = _PAGE_SIZE
        section.left_margin = section.right_margin = _MARGIN
        section.top_margin = section.bottom_margin = _MARGIN
        properties = self._file.core_properties
        properties.title = to_printable(title, 255)
        properties.author = properties.comments = ""
        properties.created = properties.modified = datetime(2000, 1, 1)  # for reproducible bytes

        self._file.styles.element.append(parse_xml(_TABLE_STYLE_XML))
        normal_style = self._file.styles["Normal"]
        normal_style.font.name = "Calibri"
        normal_style.paragraph_format.space_after = Pt(6)
        self._file.styles["Title"].font.size = Pt(20)
        self._text_style = self._add_style("Table Text", size=9, spacing=1)
        self._number_style = self._add_style("Table Number", size=9, spacing=1)
        self._number_style.paragraph_format.alignment = WD_ALIGN_PARAGRAPH.RIGHT
        self._spacer_style = self._add_style("After Table", size=4, spacing=0)
        self._code_style = self._add_style("Code", size=9, spacing=4)
        self._code_style.font.name = "Courier New"
        self._note_style = self._add_style("Caveat", size=11, spacing=4)
        self._note_style.font.color.rgb = RGBColor(0x7A, 0x45, 0x00)
        self._note_style.paragraph_format.left_indent = Cm(0.5)
        self._file.add_heading(to_printable(title), 0)

    def add_section(self, title: str, page: Page) -> None:
        """Append `page` under the first-level heading `title`."""
        self._file.add_heading(title, 1)
        for item in page:
            match item:
                case Heading(text):
                    self._file.add_heading(to_printable(text), 2)
                case Note(text):
                    self._file.add_paragraph(self._render(text), self._note_style)
                case Equation(lines):
                    self._file.add_paragraph("\n".join(map(to_printable, lines)), self._code_style)
                case EmbeddedFigure():
                    self._add_figure(item)
                case TextTable():
                    for panel in split_table(
                        item, _TABLE_WIDTH_CHARACTERS, self._syntax, wraps_text=True
                    ):
                        self._add_table(panel)
                case str() | Template():
                    self._file.add_paragraph(self._render(item))

    def to_bytes(self) -> bytes:
        """Return the file, without the current time that each member of its archive would have."""
        saved = io.BytesIO()
        self._file.save(saved)
        buffer = io.BytesIO()
        with zipfile.ZipFile(saved) as source, zipfile.ZipFile(buffer, "w") as target:
            for name in source.namelist():
                target.writestr(zipfile.ZipInfo(name), source.read(name), zipfile.ZIP_DEFLATED)
        return buffer.getvalue()

    def _add_style(self, name: str, size: int, spacing: int) -> ParagraphStyle:
        style: ParagraphStyle = self._file.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.base_style = self._file.styles["Normal"]
        style.font.size = Pt(size)
        style.paragraph_format.line_spacing = 1
        style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(spacing)
        return style

    def _add_figure(self, figure: EmbeddedFigure) -> None:
        caption = to_printable(figure.caption)
        paragraph = self._file.add_paragraph()
        paragraph.paragraph_format.keep_with_next = True
        width = min(Inches(figure.width_inches), _TEXT_WIDTH)
        inline_shape = paragraph.add_run().add_picture(io.BytesIO(figure.png), width)
        inline_shape._inline.docPr.set("descr", caption)  # the alternative text
        self._file.add_paragraph(caption, "Caption")

    def _add_table(self, table: TextTable) -> None:
        lines = [list(map(self._render, row)) for row in [table.header, *table.rows] if row]
        grid = self._file.add_table(0, len(lines[0]), _TABLE_STYLE)
        grid.autofit = False
        widths = _compute_column_widths(lines, table)
        for column, width in zip(grid.columns, widths, strict=True):
            column.width = width
        for row_index, line in enumerate(lines):
            keeps_with_next = row_index < len(lines) - 1 and (
                len(lines) <= _MAX_UNBROKEN_ROWS or row_index < 2
            )
            for index, (cell, text) in enumerate(zip(grid.add_row().cells, line, strict=True)):
                (paragraph,) = cell.paragraphs
                paragraph.add_run(text)
                style = self._text_style if index < table.text_column_count else self._number_style
                # Assigning `paragraph.style` would search all styles for each cell.
                paragraph._p.style = style.style_id
                if keeps_with_next:
                    paragraph.paragraph_format.keep_with_next = True
        _mark_header_row(grid, has_header=bool(table.header))
        self._file.add_paragraph(style=self._spacer_style)  # or Word would join adjacent tables

    def _render(self, cell: Cell) -> str:
        return to_printable(self._syntax.render(cell))


def _mark_header_row(grid: Table, *, has_header: bool) -> None:
    """Repeat the first row of `grid` on each page, or else turn off its style as a header."""
    if has_header:
        grid.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
    else:
        grid._tbl.tblPr.remove(grid._tbl.tblPr.xpath("w:tblLook")[0])
        grid._tbl.tblPr.append(parse_xml(f'<w:tblLook {nsdecls("w")} w:val="0600"/>'))


def _compute_column_widths(lines: Sequence[Sequence[str]], table: TextTable) -> list[Pt]:
    """Return widths that fit the page. The longest texts wrap first, and numbers never do."""
    columns = list(zip(*lines, strict=True))
    lengths = [max(map(len, column)) for column in columns]
    min_lengths = [
        0 if index < table.text_column_count else max(map(len, column[bool(table.header) :]))
        for index, column in enumerate(columns)
    ]
    for limit in range(min(max(lengths), _TABLE_WIDTH_CHARACTERS), -1, -1):
        widths = [
            max(min(length, max(limit, WRAPPED_TEXT_WIDTH)), min_length) + _CELL_PADDING_CHARACTERS
            for length, min_length in zip(lengths, min_lengths, strict=True)
        ]
        if sum(widths) <= _TABLE_WIDTH_CHARACTERS:
            break
    points_per_character = _TEXT_WIDTH / Pt(1) / max(sum(widths), _TABLE_WIDTH_CHARACTERS)
    return [Pt(width * points_per_character) for width in widths]
