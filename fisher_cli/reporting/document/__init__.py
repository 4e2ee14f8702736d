"""The document that `fisher report` writes, and the HTML renderer of pages."""

import re
from collections import Counter
from collections.abc import Iterable
from string.templatelib import Template
lazy from base64 import b64encode

lazy from jinja2 import Environment, PackageLoader, StrictUndefined

from fisher_cli.messages.formatting import to_printable
from fisher_cli.messages.quantities import Quantity
from fisher_cli.messages.syntax import COMMAND_LINE, Syntax
from fisher_cli.records import Record
from fisher_cli.reporting.page import (
    EmbeddedFigure,
    Heading,
    Page,
    TextTable,
    iter_named_tables,
    split_table,
    to_markdown,
)

# On paper, a table of more columns is split into panels of `_PRINT_WIDTH` characters.
_MAX_UNSPLIT_COLUMNS = 8
_PRINT_WIDTH = 92


class Document(Record):
    """A report, whose `sections` map each section's title to its page."""

    title: str
    sections: dict[str, Page]

    @property
    def figures(self) -> list[EmbeddedFigure]:
        """The figures of all sections, in order."""
        return [
            item
            for page in self.sections.values()
            for item in page
            if isinstance(item, EmbeddedFigure)
        ]

    def to_html(self, syntax: Syntax = COMMAND_LINE) -> str:
        """Render one self-contained HTML file, with the figures embedded."""
        tables = [
            named_table
            for title, page in self.sections.items()
            for named_table in iter_named_tables(page, title)
        ]
        anchors = _create_anchors(tables)
        return render_template("page.html", syntax, document=self, tables=tables, anchors=anchors)

    def to_markdown(self, stem: str, syntax: Syntax = COMMAND_LINE) -> str:
        """Render Markdown that links to each figure as `{stem}-{name}.png` in its directory."""
        parts = [to_markdown([Heading(self.title)])]
        for title, page in self.sections.items():
            parts.append(to_markdown([Heading(title)], heading_level=2))
            parts.append(to_markdown(page, heading_level=3, stem=stem, syntax=syntax))
        return "\n".join(parts)


def _create_anchors(tables: Iterable[tuple[str, TextTable]]) -> dict[TextTable, str]:
    """Return a unique identifier for each of the named `tables`, such as `table-group-means`."""
    anchors = {}
    counts = Counter[str]()
    for name, table in tables:
        anchor = "-".join(["table", *re.findall("[a-z0-9]+", name.lower().replace("'", ""))])
        counts[anchor] += 1
        anchors[table] = anchor if counts[anchor] == 1 else f"{anchor}-{counts[anchor]}"
    return anchors


def render_template(template_name: str, syntax: Syntax = COMMAND_LINE, **values: object) -> str:
    """Render an HTML template with `values`. All text is written in `syntax`, and then escaped."""

    def render_value(value: object) -> object:
        # Markup that is already safe is a subclass of `str`, and must stay unchanged.
        if type(value) is str or isinstance(value, Template | Quantity):
            return to_printable(syntax.render(value))
        return value

    def split_for_print(table: TextTable) -> list[TextTable]:
        panels = list(split_table(table, _PRINT_WIDTH, syntax, wraps_text=True))
        return panels if len(table.header) > _MAX_UNSPLIT_COLUMNS and len(panels) > 1 else []

    environment = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=render_value,
    )
    environment.filters |= {
        "type_name": lambda item: type(item).__name__,
        "print_panels": split_for_print,
        "base64": lambda data: environment.filters["safe"](b64encode(data).decode()),
    }
    return environment.get_template(template_name).render(values)
