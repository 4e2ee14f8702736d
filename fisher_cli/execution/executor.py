"""The interface for running tasks, on local threads or on a Dask cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from fisher_cli.io.inputs import Inputs, JsonInput
from fisher_cli.io.table import Table
from fisher_cli.io.writers import ChunkWriter, EncodedChunk
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.schema.plan import BlockTask, ColumnPlan

# Advances a progress bar by the `size` of a finished task: its bytes of input.
type AdvanceCallback = Callable[[int], None]
# Displays a status, and the completed proportion if it is known.
type StatusCallback = Callable[[str, float | None], None]
# Computes, on a cluster worker, the results for all the blocks of one partition.
type PartitionFunction[Result] = Callable[[Iterable[BlockTask]], list[Result]]


class RowWriter(Protocol):
    """Converts the blocks of one table to the encoded chunks of one output."""

    @property
    def plan(self) -> ColumnPlan:
        """The columns to read from each block."""

    @property
    def header(self) -> EncodedChunk:
        """The first chunk of the output."""

    def __call__(self, task: BlockTask) -> Any:
        """Process one block, and return a result for `write_results`."""

    def write_results(
        self, results: Iterable[Any], header: EncodedChunk | None, write: ChunkWriter
    ) -> SkippedRows:
        """Pass `header`, if any, and the chunks of `results` to `write`. Count the skipped rows."""

    def report_skipped_rows(self, skipped: SkippedRows) -> None:
        """Report `skipped`. An error raised here prevents the output from being committed."""


# Creates the writer for a table and an output format.
type WriterFactory = Callable[[Table, str], RowWriter]


class ProgressCallbacks(NamedTuple):
    """The functions through which a front end displays progress. The defaults do nothing."""

    advance: AdvanceCallback = lambda _: None
    report_progress: StatusCallback = lambda *_: None


class Executor(ABC):
    """Opens inputs and maps functions over their blocks."""

    progress: ProgressCallbacks

    def report_progress(self, status: str, proportion_done: float | None = None) -> None:
        """Display `status`, and `proportion_done` if it is known."""
        self.progress.report_progress(status, proportion_done)

    @abstractmethod
    def map[Task, Result](
        self, function: Callable[[Task], Result], tasks: Iterable[Task]
    ) -> Iterator[Result]:
        """Yield the result of `function` for each of `tasks`, in order, using local threads."""

    @abstractmethod
    def open_inputs(self, inputs: Inputs) -> Iterable[Table | JsonInput]:
        """Open `inputs`, so that at least their first rows can be read locally."""

    @abstractmethod
    def map_blocks[Result](
        self,
        function: Callable[[BlockTask], Result],
        plan: ColumnPlan,
        tables: Iterable[Table],
        on_partition: PartitionFunction[Result] | None = None,
    ) -> Iterator[Result]:
        """Yield the result of `function` for each block of `tables`, in order.

        `tables` come from `open_inputs`. If `on_partition` is given, cluster workers call it
        instead of `function`, so that they send back fewer results.
        """

    @abstractmethod
    def write_files(
        self,
        inputs: Inputs,
        targets: Sequence[str],
        create_writer: WriterFactory,
        extra_columns: int,
    ) -> None:
        """Atomically write one output for each of `inputs`.

        Parameters
        ----------
        targets : the output paths, which are all in one directory.
        create_writer : creates the writer of each output.
        extra_columns : the number of values that a writer adds to each row.
        """
