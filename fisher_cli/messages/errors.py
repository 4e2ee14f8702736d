"""The errors that a user can correct. Each has a stable code and an exit status."""

from typing import Any

from fisher_cli.messages.syntax import COMMAND_LINE, Syntax
from fisher_cli.messages.text import Text


class FisherError(Exception):
    """An error that the user can correct.

    Attributes
    ----------
    code : a stable identifier of the cause, such as `unknown-class`. The text may be reworded.
    text : the message, of one or two lines.
    syntax : how `str(error)` writes options. The Python API sets it to its own.
    """

    exit_status = 1
    syntax: Syntax = COMMAND_LINE

    def __init__(self, code: str, text: Text) -> None:
        super().__init__(code, text)
        self.code = code
        self.text = text

    def __str__(self) -> str:
        return self.syntax.render(self.text)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.code!r}, {str(self)!r})"


class DataError(FisherError):
    """Invalid data, an invalid model, or a file that cannot be read or written."""


class LimitError(DataError):
    """Input that exceeds one of the limits in `fisher_cli.limits`."""


class LineError(DataError):
    """Invalid data at a known `line` of the file `source`. `problem` follows the line number."""

    def __init__(self, code: str, source: str, line: int, problem: Text) -> None:
        super().__init__(code, t"{source}: line {line}{problem}")
        self.args = (code, source, line, problem)  # for pickle
        self.source = source
        self.line = line
        self.problem = problem


class UnclosedQuoteError(LineError):
    """The input ended inside a quoted field."""


class UsageError(FisherError):
    """An option has an invalid value, or cannot be combined with another."""

    exit_status = 2


class ArgumentError(UsageError, TypeError):
    """A Python call has an unknown keyword, or a value of the wrong type."""


class GateError(FisherError):
    """A score is beyond its limit, or new rows have drifted. `report` has the JSON report."""

    exit_status = 3

    def __init__(self, code: str, text: Text, report: dict[str, Any] | None = None) -> None:
        super().__init__(code, text)
        self.report = report or {}


def check_usage(condition: object, code: str, text: Text) -> None:
    """Raise a `UsageError` with `code` and `text` unless `condition` is true."""
    if not condition:
        raise UsageError(code, text)
