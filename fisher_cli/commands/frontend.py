"""What a front end supplies to the commands."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from fisher_cli.execution.executor import ProgressCallbacks
from fisher_cli.io.storage.streams import STDIO_PATH
from fisher_cli.messages.syntax import Syntax
from fisher_cli.records import Record

# Opens a progress bar, given the total amount of work if that is known.
type ProgressFactory = Callable[[int | None], AbstractContextManager[ProgressCallbacks]]


class Frontend(Record, kw_only=True):
    """The differences between the command line and the Python API.

    A front end receives warnings as they occur by calling a command inside `handle_warnings`.

    Attributes
    ----------
    syntax : how options are written in pages and reports.
    open_progress : opens a progress bar. By default there is none.
    limit_blas_threads : a context that is active while an executor is open.
    terminal_width : the width of standard output, or None if that is not a terminal.
    streams_rows : whether rows from a slow pipe are scored as they arrive.
    """

    syntax: Syntax
    open_progress: ProgressFactory = lambda _: nullcontext(ProgressCallbacks())
    limit_blas_threads: Callable[[], AbstractContextManager[None]] = nullcontext
    terminal_width: int | None = None
    streams_rows: bool = False

    def get_output_width(self, output_path: str | None) -> int | None:
        """Return the width of the terminal at `output_path`, or None if it is not a terminal."""
        return self.terminal_width if output_path == STDIO_PATH else None
