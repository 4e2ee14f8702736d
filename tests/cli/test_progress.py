"""The progress bar, on a simulated terminal with a simulated clock."""

import io
import os
from functools import partial
from types import SimpleNamespace

import pytest
from rich.console import Console
from rich.progress import Progress

from fisher_cli.cli import progress
from fisher_cli.cli.terminal import create_frontend

SHOW_CURSOR = "\x1b[?25h"
ERASE_LINE = "\x1b[2K"


@pytest.fixture
def terminal(monkeypatch):
    """The `output` of the bar, and the `seconds` that its clock reads."""
    terminal = SimpleNamespace(output=io.StringIO(), seconds=0.0)
    console = Console(
        file=terminal.output,
        force_terminal=True,
        width=100,
        get_time=lambda: terminal.seconds,
        _environ={"TERM": "xterm"},
    )
    monkeypatch.setattr(progress, "Console", lambda stderr: console)
    monkeypatch.setattr(progress, "Progress", partial(Progress, auto_refresh=False))
    return terminal


def test_fast_command_displays_no_bar(terminal):
    with progress.open_progress_bar(100) as callbacks:
        terminal.seconds = 0.4
        callbacks.advance(50)
        callbacks.report_progress("Searching", 0.5)
    assert terminal.output.getvalue() == ""


@pytest.mark.parametrize(("total", "expected_text"), [(8000, "25%"), (None, "2.0 kB")])
def test_bar_shows_a_percentage_or_else_the_bytes_read(terminal, total, expected_text):
    with progress.open_progress_bar(total) as callbacks:
        callbacks.advance(1000)
        terminal.seconds = 1
        callbacks.advance(1000)
        assert expected_text in terminal.output.getvalue()


def test_later_stage_replaces_the_progress_of_reading(terminal):
    with progress.open_progress_bar(100) as callbacks:
        callbacks.advance(100)
        terminal.seconds = 1
        callbacks.report_progress("Searching", 0.4)
        callbacks.advance(100)
    last_frame = terminal.output.getvalue().split(ERASE_LINE)[-2]
    assert "Searching" in last_frame
    assert "40%" in last_frame


def test_bar_is_erased_after_an_interrupt(terminal):
    with pytest.raises(KeyboardInterrupt), progress.open_progress_bar(100) as callbacks:
        terminal.seconds = 1
        callbacks.advance(1)
        raise KeyboardInterrupt
    assert SHOW_CURSOR in terminal.output.getvalue()
    assert terminal.output.getvalue().endswith(ERASE_LINE)


@pytest.mark.parametrize(
    ("shows_progress", "is_terminal", "expected"),
    [(True, True, True), (True, False, False), (False, True, False)],
)
def test_bar_requires_a_terminal_on_standard_error(
    monkeypatch, shows_progress, is_terminal, expected
):
    monkeypatch.setattr(os, "isatty", lambda descriptor: is_terminal and descriptor == 2)
    frontend = create_frontend(shows_progress=shows_progress)
    assert (frontend.open_progress is progress.open_progress_bar) == expected
