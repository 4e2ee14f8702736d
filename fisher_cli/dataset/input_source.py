"""The usable rows of a job's inputs: from the cache of the first pass, or else parsed again."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import override

from fisher_cli.data.batch import Batch
from fisher_cli.dataset.cache import Cache
from fisher_cli.dataset.dataset import BatchSource, SourcedBatch
from fisher_cli.execution.executor import Executor
from fisher_cli.execution.workers import Workers
from fisher_cli.io.inputs import Inputs, JsonInput
from fisher_cli.io.table import Block, Table
from fisher_cli.messages.errors import DataError
from fisher_cli.records import Mergeable, Record, merge_all, replace
from fisher_cli.schema.plan import BlockRows, BlockTask, ColumnPlan

# Above this size, a file is parsed again so that it does not fill the temporary directory.
MAX_DISK_BYTES = 2**30
_STRING_OVERHEAD_BYTES = 50


class ParsedRows(Record):
    """One block after parsing, as the cache holds it."""

    block_rows: BlockRows
    block: Block | None
    size: int

    @classmethod
    def from_task(cls, task: BlockTask, keeps_block: bool) -> ParsedRows:
        """Parse the block of `task`, without the validation that the first pass has done."""
        return cls(task.read_rows(), task.block if keeps_block else None, task.size)

    def select_usable_rows(self) -> SourcedBatch:
        """Return the rows to learn from."""
        batch = self.block_rows.batch.filter_rows(self.block_rows.is_usable)
        return SourcedBatch(batch, self.block_rows, self.block, self.size)

    def estimate_bytes(self) -> int:
        """Return the approximate size in memory."""
        return estimate_batch_bytes(self.block_rows.batch) + (
            0 if self.block is None else self.size
        )


class InputSource(BatchSource, Record):
    """The blocks of `inputs`, read by `plan`."""

    inputs: Inputs
    plan: ColumnPlan
    executor: Executor
    cache: Cache[ParsedRows] | None  # None on a cluster, and for a job that seldom reads again
    keeps_blocks: bool = False
    initial_bytes: int | None = None  # of the files before the first pass; None on a cluster

    @override
    def __iter__(self) -> Iterator[SourcedBatch]:
        if self.cache:
            return map(ParsedRows.select_usable_rows, self.cache)
        # The wrapping generator hides each task's size: the consumer advances the progress bar.
        tasks = ((task,) for task in self.plan.iter_tasks(self.iter_tables()))
        return self.executor.map(lambda task: _load_rows(*task, self.keeps_blocks), tasks)

    @override
    def map_reduce[Summary: Mergeable](
        self, function: Callable[[SourcedBatch], Summary], workers: Workers
    ) -> Summary:
        if self.cache or workers is not self.executor:
            return merge_all(self.map(function, workers))

        def summarize_block(task: BlockTask) -> Summary:
            return function(_load_rows(task, keeps_block=False))

        def summarize_partition(tasks: Iterable[BlockTask]) -> list[Summary]:
            summaries = map(summarize_block, tasks)
            return [sum(summaries, first) for first in summaries]  # empty if there are no blocks

        return merge_all(
            self.executor.map_blocks(
                summarize_block, self.plan, self.iter_tables(), summarize_partition
            )
        )

    def iter_tables(self) -> Iterator[Table]:
        """Open the inputs again with the options of `plan`, unless their size has changed."""
        if self.initial_bytes is not None and self.inputs.sum_file_sizes() != self.initial_bytes:
            raise create_input_changed_error()
        return reopen_tables(replace(self.inputs, options=self.plan.options), self.executor)

    def iter_blocks(self) -> Iterator[Block]:
        """Yield the unparsed blocks. The inputs must be re-readable."""
        for task in self.plan.iter_tasks(self.iter_tables()):
            yield task.block


def create_row_cache(inputs: Inputs) -> Cache[ParsedRows]:
    """Return an empty cache for `inputs`, which may discard rows that can be read again."""
    if not inputs.is_rereadable:
        return Cache(math.inf)
    return Cache(MAX_DISK_BYTES if inputs.paths else 0)  # a DataFrame is quicker than a disk


def create_input_changed_error() -> DataError:
    """Return the error for a later pass whose rows are not those of the first pass."""
    return DataError("input-changed", "The input changed while it was being read.")


def reopen_tables(inputs: Inputs, executor: Executor) -> Iterator[Table]:
    """Yield the tables among `inputs`, without repeating the warnings of the first reading."""
    opened = executor.open_inputs(replace(inputs, suppresses_warnings=True))
    return (table for table in opened if not isinstance(table, JsonInput))


def estimate_batch_bytes(batch: Batch) -> int:
    """Return the approximate size of `batch` in memory."""
    other_column_count = len(batch.categoricals) + len(batch.identifiers) + 1
    # A batch keeps every level of its block, however few of the rows it has.
    level_bytes = sum(
        sum(map(len, column.levels)) + _STRING_OVERHEAD_BYTES * len(column.levels)
        for column in batch.categoricals
    )
    return batch.numbers.nbytes + 8 * len(batch) * other_column_count + level_bytes


def _load_rows(task: BlockTask, keeps_block: bool) -> SourcedBatch:
    return ParsedRows.from_task(task, keeps_block).select_usable_rows()
