"""The terminal: warnings, errors and summaries on standard error, and its `Frontend`."""

import os
import stat
import sys
from typing import Literal

from fisher_cli.messages.formatting import to_printable
from fisher_cli.messages.syntax import COMMAND_LINE
from fisher_cli.messages.warnings import Message
from fisher_cli.records import replace
lazy from fisher_cli.cli.progress import open_progress_bar
lazy from fisher_cli.commands.frontend import Frontend
lazy from fisher_cli.io.storage.outputs import open_outputs
lazy from fisher_cli.reporting.page import Page, to_terminal

_STDOUT = 1
_STDERR = 2
_ANSI_STYLES = {"error": "1;31", "note": "33"}


def create_frontend(*, shows_progress: bool) -> Frontend:
    """Return the command line's `Frontend`. A progress bar also requires a terminal."""
    frontend = Frontend(
        syntax=COMMAND_LINE, terminal_width=_get_terminal_width(_STDOUT), streams_rows=True
    )
    if shows_progress and os.isatty(_STDERR):
        return replace(frontend, open_progress=open_progress_bar)
    return frontend


def is_terminal_output(path: str | None) -> bool:
    """Return whether the output `path` is standard output, and that is a terminal."""
    return path in (None, "-") and os.isatty(_STDOUT)


def is_file_output(path: str | None) -> bool:
    """Return whether the output `path` is a file.

    A progress bar would interfere with rows that go to a pipeline or to the terminal.
    """
    return path not in (None, "-") or stat.S_ISREG(os.fstat(_STDOUT).st_mode)


def print_message(severity: Literal["error", "note"], message: str) -> None:
    """Write `message` to standard error, with `severity` as its prefix."""
    prefix = f"{severity}:"
    if os.isatty(_STDERR) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        prefix = f"\x1b[{_ANSI_STYLES[severity]}m{prefix}\x1b[0m"
    printable_message = "\n".join(map(to_printable, message.split("\n")))
    _write_stderr(f"{prefix} {printable_message}\n")


def print_warning(message: Message) -> None:
    """Write the warning `message` to standard error, with flags for its options."""
    print_message("note", COMMAND_LINE.render(message.text))


def print_page(page: Page, digits: int | None = None) -> None:
    """Write `page` with `digits` to standard error, fitted to the terminal if that is one."""
    syntax = COMMAND_LINE.with_digits(digits)
    _write_stderr(to_terminal(page, _get_terminal_width(_STDERR), syntax=syntax))


def print_result(content: bytes) -> None:
    """Write `content` to standard output, for a failed gate, which writes no file."""
    with open_outputs("-") as (output,):
        output.write(content)


def _get_terminal_width(descriptor: int) -> int | None:
    if not os.isatty(descriptor):
        return None
    return os.get_terminal_size(descriptor).columns or 80


def _write_stderr(text: str) -> None:
    if sys.stderr is not None:  # it is None if the descriptor was closed at start-up
        sys.stderr.write(text)
        sys.stderr.flush()
