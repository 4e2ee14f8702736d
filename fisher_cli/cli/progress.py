"""The progress bar on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    FileSizeColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from fisher_cli.execution.executor import ProgressCallbacks

# A quick command shows no bar, so the commands of a pipeline do not overwrite each other's.
_DISPLAY_DELAY_SECONDS = 0.5


@contextmanager
def open_progress_bar(total: int | None) -> Iterator[ProgressCallbacks]:
    """Yield the callbacks of a bar that counts to `total`, and erase it afterwards."""
    bar = _ProgressBar(total)
    try:
        yield ProgressCallbacks(bar.advance, bar.report_progress)
    finally:
        bar.close()


class _ProgressBar:
    """Shows the amount that has been read, until the first later stage is reported."""

    def __init__(self, total: int | None) -> None:
        # Without a total there is no percentage, so the number of bytes is shown.
        columns = (
            [TaskProgressColumn(), TimeRemainingColumn()]
            if total
            else [FileSizeColumn(), TimeElapsedColumn()]
        )
        self._display = Progress(
            BarColumn(),
            *columns,
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._stage_columns = (
            BarColumn(20),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}"),
        )
        self._task_id = self._display.add_task("", total=total)
        self._start_time = self._display.get_time()
        self._is_reading = True

    def advance(self, amount: int) -> None:
        """Add `amount` to what has been read."""
        if self._is_reading:
            self._display.advance(self._task_id, amount)
        self._start_after_delay()

    def report_progress(self, description: str, proportion: float | None) -> None:
        """Show the stage `description`, and the completed `proportion` if that is known."""
        self._is_reading = False
        self._display.columns = self._stage_columns
        task = self._display.tasks[0]
        task.total = None if proportion is None else 1
        task.finished_time = None
        self._display.update(self._task_id, description=description, completed=proportion or 0)
        self._start_after_delay()

    def close(self) -> None:
        """Erase the bar, if it was displayed."""
        if self._display.live.is_started:
            self._display.stop()

    def _start_after_delay(self) -> None:
        elapsed_seconds = self._display.get_time() - self._start_time
        if not self._display.live.is_started and elapsed_seconds > _DISPLAY_DELAY_SECONDS:
            self._display.start()
