"""The interface through which training maps a function over tasks and reports progress."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol


class Workers(Protocol):
    """The part of `Executor` that does not depend on the input."""

    def map(self, function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterable[Any]:
        """Return the result of `function` for each of `tasks`, in order."""

    def report_progress(self, status: str, proportion_done: float | None = None) -> None:
        """Display `status`, and `proportion_done` if it is known."""


class SerialWorkers:
    """`Workers` that run on the calling thread and report no progress."""

    def map(self, function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterable[Any]:
        """Apply `function` to each of `tasks` lazily."""
        return map(function, tasks)

    def report_progress(self, status: str, proportion_done: float | None = None) -> None:
        """Do nothing."""
