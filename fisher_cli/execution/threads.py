"""The executor that runs tasks on local threads."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import override

from fisher_cli.execution.executor import (
    Executor,
    PartitionFunction,
    ProgressCallbacks,
    WriterFactory,
)
from fisher_cli.execution.ordered_map import OrderedMap
from fisher_cli.io.inputs import Inputs
from fisher_cli.io.storage.outputs import create_directory, open_outputs
from fisher_cli.io.storage.streams import get_file_size
from fisher_cli.io.table import Table
from fisher_cli.io.writers import infer_output_format, open_row_writer
from fisher_cli.records import Record, field, replace
from fisher_cli.schema.plan import BlockTask, ColumnPlan

# Pure Python parses this many bytes in less time than pandas takes to import.
_SMALL_INPUT_BYTES = 500_000


def get_cpu_count() -> int:
    """Return the number of CPUs that this process can use."""
    return os.process_cpu_count() or 1


class ThreadExecutor(Executor, Record):
    """Runs tasks on `jobs` threads, or on one for each CPU if `jobs` is None."""

    jobs: int | None = None
    progress: ProgressCallbacks = field(default_factory=ProgressCallbacks)

    @override
    def map[Task, Result](
        self, function: Callable[[Task], Result], tasks: Iterable[Task]
    ) -> Iterator[Result]:
        """Yield the results in order. The threads read `tasks`, so an idle pipe delays none."""

        def run_task(task: Task) -> tuple[Result, int]:
            return function(task), getattr(task, "size", 0)

        with closing(OrderedMap(run_task, tasks, self.jobs or get_cpu_count())) as results:
            for result, size in results:
                yield result
                self.progress.advance(size)

    @override
    def open_inputs(self, inputs: Inputs) -> Inputs:
        return inputs

    @override
    def map_blocks[Result](
        self,
        function: Callable[[BlockTask], Result],
        plan: ColumnPlan,
        tables: Iterable[Table],
        on_partition: PartitionFunction[Result] | None = None,
    ) -> Iterator[Result]:
        return self.map(function, plan.iter_tasks(tables))

    @override
    def write_files(
        self,
        inputs: Inputs,
        targets: Sequence[str],
        create_writer: WriterFactory,
        extra_columns: int,
    ) -> None:
        create_directory(os.path.dirname(targets[0]))
        has_no_other_inputs = len(targets) == 1 or (inputs.total_bytes or 0) < _SMALL_INPUT_BYTES
        for path, target in zip(inputs.paths, targets, strict=True):
            with open_outputs(target) as (output,), open_row_writer(output) as write:
                one_input = replace(inputs, sources=[path], has_no_other_inputs=has_no_other_inputs)
                table = next(one_input.iter_tables())
                writer = create_writer(table, infer_output_format(target))
                # Threads would only add overhead for a file of one block.
                is_small = 0 < (get_file_size(path) or 0) < _SMALL_INPUT_BYTES
                map_tasks = map if is_small else self.map
                results = map_tasks(writer, writer.plan.iter_tasks([table], extra_columns))
                writer.report_skipped_rows(writer.write_results(results, writer.header, write))
