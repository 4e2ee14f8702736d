"""Rendering a command's page in the format of its output."""

from fisher_cli.commands.frontend import Frontend
from fisher_cli.io.format_registry import get_file_format
from fisher_cli.io.storage.outputs import format_suffixes, resolve_output_format
from fisher_cli.io.storage.streams import get_format_suffix
from fisher_cli.messages.errors import check_usage
from fisher_cli.messages.text import Command, Option
from fisher_cli.options import TableOptions
lazy from fisher_cli.reporting.page import Page, to_markdown, to_terminal
lazy from fisher_cli.reporting.workbook import to_workbook

_PIPED_PARAGRAPH_WIDTH = 80
_PAGE_FORMATS = ("text", "markdown", "xlsx")


def resolve_report_format(path: str | None, *, is_json: bool) -> str:
    """Return the format of the report of `evaluate` or `check` that is written to `path`."""
    if is_json:
        return "json"
    formats = ["json", "markdown", "xlsx"]
    check_usage(
        get_file_format(get_format_suffix(path or "")).name not in ("html", "docx"),
        "unsupported-output-format",
        t"Only {Command('report')} writes HTML and Word. "
        t"Valid suffixes here: {format_suffixes(formats, has_text_format=True)}.",
    )
    return resolve_output_format(path, "a report", formats, has_text_format=True) or "text"


def validate_page_format(
    page_format: str, path: str | None, table_options: TableOptions, frontend: Frontend
) -> None:
    """Raise a `UsageError` if `page_format` suits neither `path` nor `table_options`."""
    check_usage(
        table_options.digits is None or page_format in _PAGE_FORMATS,
        "conflicting-options",
        t"{Option('digits')} applies to printed tables. {page_format.upper()} keeps every digit.",
    )
    check_usage(
        page_format != "xlsx" or (path and frontend.get_output_width(path) is None),
        "missing-option",
        t"A workbook needs a file. Give {Option('output', 'tables.xlsx')}.",
    )


def render_page(
    page: Page,
    page_format: str,
    path: str | None,
    table_options: TableOptions,
    frontend: Frontend,
    *,
    wraps_paragraphs: bool = False,
) -> bytes:
    """Return `page` as text, Markdown or a workbook, for the output `path`.

    With `wraps_paragraphs`, text is also wrapped if that output is not a terminal.
    """
    syntax = frontend.syntax.with_digits(table_options.digits)
    if page_format == "xlsx":
        return to_workbook(page, syntax)
    if page_format == "markdown":
        return to_markdown(page, syntax=syntax).encode()
    width = frontend.get_output_width(path)
    paragraph_width = _PIPED_PARAGRAPH_WIDTH if wraps_paragraphs and not width else None
    return to_terminal(page, width, paragraph_width, syntax).encode()
