"""A page of headings, paragraphs and tables, and its terminal and Markdown renderers.

Paragraphs and notes are `Text`, and a table's cell can also be a `Quantity`. A renderer writes
their options and their digits by its `syntax`.
"""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from string.templatelib import Template
lazy from urllib.parse import quote

lazy from rich.console import Console, RenderableType
lazy from rich.table import Table
lazy from rich.text import Text as RichText

from fisher_cli.messages.formatting import abbreviate_names, to_printable
from fisher_cli.messages.quantities import Quantity
from fisher_cli.messages.syntax import COMMAND_LINE, Syntax
from fisher_cli.messages.text import Text
from fisher_cli.records import Record, replace

type Cell = Text | Quantity

_MARKDOWN_ESCAPE_PATTERN = re.compile(r"[\\`*\[\]<>|$&~#]|(?<![^\W_])_|_(?![^\W_])")
_MAX_TERMINAL_WIDTH = 120
_UNWRAPPED_WIDTH = 10_000
_COLUMN_SPACING = 2
WRAPPED_TEXT_WIDTH = 12


class Heading(Record):
    """The title of the items that follow it."""

    text: str


class Note(Record):
    """A highlighted paragraph that qualifies the adjacent items."""

    text: Text


class Equation(Record):
    """Preformatted `lines`, shown in a monospaced font."""

    lines: Sequence[str]


class TextTable(Record):
    """A table of text and numbers.

    Attributes
    ----------
    header : the column titles, or empty for a list of labelled values.
    rows : the cells of each row.
    text_column_count : the number of leading, left-aligned columns. The others hold numbers.
    name : a short title for its anchor and its sheet, if the heading before it does not suit.
    terminal_name_width : the width to which a terminal abbreviates the names in the table.
    """

    header: Sequence[Text]
    rows: Sequence[Sequence[Cell]]
    text_column_count: int = 1
    name: str = ""
    terminal_name_width: int | None = None


class EmbeddedFigure(Record):
    """A PNG image. Markdown links to a file whose name ends with `name`."""

    name: str
    caption: str
    png: bytes
    width_inches: float


Page = list[Heading | Note | Equation | TextTable | EmbeddedFigure | Text]


def iter_named_tables(page: Page, default_title: str = "") -> Iterator[tuple[str, TextTable]]:
    """Yield each table of `page` with its `name`, or else with the heading that precedes it."""
    title = default_title
    for item in page:
        if isinstance(item, Heading):
            title = item.text
        elif isinstance(item, TextTable):
            yield item.name or title, item


def to_terminal(
    page: Page,
    width: int | None,
    paragraph_width: int | None = None,
    syntax: Syntax = COMMAND_LINE,
) -> str:
    """Render `page` for a terminal of `width` columns, or unstyled and unwrapped if that is None.

    `paragraph_width` wraps paragraphs and notes at a width of their own.
    """
    buffer = io.StringIO()
    console_width = min(width, _MAX_TERMINAL_WIDTH) if width else _UNWRAPPED_WIDTH
    console = Console(file=buffer, width=console_width, force_terminal=bool(width))
    for previous, item in zip([None, *page], page, strict=False):
        if previous is not None and not isinstance(previous, Heading):
            console.line()
        match item:
            case Heading(title):
                console.print(_to_rich_text(title, syntax, "bold cyan"))
            case Note(text):
                console.print(_to_rich_text(text, syntax, "yellow"), width=paragraph_width)
            case Equation(lines):
                console.print(RichText("\n".join(f"  {to_printable(line)}" for line in lines)))
            case TextTable():
                table = _abbreviate_cells(item)
                for index, panel in enumerate(split_table(table, console.width, syntax)):
                    if index:
                        console.line()
                    console.print(_build_rich_table(panel, syntax))
            case str() | Template():
                console.print(_to_rich_text(item, syntax), width=paragraph_width)
    return re.sub(r" +\n", "\n", buffer.getvalue())


def split_table(
    table: TextTable, width: int, syntax: Syntax, *, wraps_text: bool = False
) -> Iterator[TextTable]:
    """Split `table` into panels of at most `width` characters, so that no number wraps.

    Each panel repeats the text columns, and has at least one other. With `wraps_text`, a long
    name counts only as wide as one of its lines.
    """
    text_count = table.text_column_count
    if len(table.header) <= text_count:
        yield table
        return
    lines: list[Sequence[Cell]] = [table.header, *table.rows]

    def measure_cell(cell: Cell) -> int:
        length = len(syntax.render(cell))
        return min(length, WRAPPED_TEXT_WIDTH) if wraps_text and isinstance(cell, str) else length

    column_widths = [
        max(map(measure_cell, column)) + _COLUMN_SPACING for column in zip(*lines, strict=True)
    ]
    available_width = width + _COLUMN_SPACING - sum(column_widths[:text_count])
    panels: list[list[int]] = [[]]
    for column in range(text_count, len(column_widths)):
        if panels[-1] and sum(column_widths[j] for j in [*panels[-1], column]) > available_width:
            panels.append([])
        panels[-1].append(column)
    for columns in panels:
        indices = [*range(text_count), *columns]
        rows = [[row[j] for j in indices] for row in table.rows]
        yield replace(table, header=[table.header[j] for j in indices], rows=rows)


def _abbreviate_cells(table: TextTable) -> TextTable:
    if table.terminal_name_width is None:
        return table
    names = (cell for row in [table.header, *table.rows] for cell in row if isinstance(cell, str))
    abbreviations = abbreviate_names(names, table.terminal_name_width)

    def abbreviate[Item: Cell](cell: Item) -> Item | str:
        return abbreviations[cell] if isinstance(cell, str) else cell

    rows = [list(map(abbreviate, row)) for row in table.rows]
    return replace(table, header=list(map(abbreviate, table.header)), rows=rows)


def _to_rich_text(text: Cell, syntax: Syntax, style: str = "") -> RichText:
    return RichText(to_printable(syntax.render(text)), style)


def _build_rich_table(table: TextTable, syntax: Syntax) -> RenderableType:
    grid = Table(box=None, show_header=bool(table.header), pad_edge=False)
    for index, title in enumerate(table.header or [""] * len(table.rows[0])):
        grid.add_column(
            _to_rich_text(title, syntax),
            justify="left" if index < table.text_column_count else "right",
            style="" if table.header or index else "bold",
            overflow="fold",
        )
    for row in table.rows:
        grid.add_row(*(_to_rich_text(cell, syntax) for cell in row))
    return grid


def to_markdown(
    page: Page, heading_level: int | None = None, stem: str = "", syntax: Syntax = COMMAND_LINE
) -> str:
    """Render `page` as Markdown, in which a figure links to the file `{stem}-{name}.png`.

    Without a `heading_level`, a heading that starts the page has level 1, and the others 2.
    """
    blocks: list[str] = []
    for item in page:
        match item:
            case Heading(title):
                level = heading_level or (2 if blocks else 1)
                blocks.append(f"{'#' * level} {_escape_markdown(title)}")
            case EmbeddedFigure(name, caption):
                blocks.append(f"![{_escape_markdown(caption)}]({quote(f'{stem}-{name}.png')})")
            case Note(text):
                blocks.append(f"> {_escape_markdown(syntax.render(text))}")
            case Equation(lines):
                blocks.append("\n".join(f"    {to_printable(line)}" for line in lines))
            case TextTable():
                blocks.append(_format_markdown_table(item, syntax))
            case str() | Template():
                blocks.append(_escape_markdown(syntax.render(item)))
    return "\n\n".join(blocks) + "\n"


def _format_markdown_table(table: TextTable, syntax: Syntax) -> str:
    def format_row(cells: Iterable[Cell]) -> str:
        return f"| {' | '.join(_escape_markdown(syntax.render(cell)) for cell in cells)} |"

    header = table.header or [""] * len(table.rows[0])
    alignments = (":--|" if j < table.text_column_count else "--:|" for j in range(len(header)))
    return "\n".join([format_row(header), "|" + "".join(alignments), *map(format_row, table.rows)])


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_ESCAPE_PATTERN.sub(r"\\\g<0>", to_printable(text))
