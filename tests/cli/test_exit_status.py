"""The exit status and the message for an exception that a command does not handle."""

import errno
from unittest import mock

import pytest

from fisher_cli.cli import main


@pytest.mark.parametrize(
    ("exception", "expected_status", "expected_text"),
    [
        (MemoryError(), 1, "error: Out of memory. Use fewer --columns or --jobs.\n"),
        (OSError(errno.EIO, "Input/output error"), 1, "error: Input/output error.\n"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_exception_is_reported_without_a_traceback(
    monkeypatch, capfd, exception, expected_status, expected_text
):
    monkeypatch.setattr(main, "create_app", mock.Mock(side_effect=exception))
    assert main._run_app() == expected_status
    assert capfd.readouterr() == ("", expected_text)
