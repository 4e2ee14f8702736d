"""Running the per-block functions on Dask. Workers read the files; only results are sent."""

import logging
import os
import pickle
import shutil
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from typing import Any, cast, override

from fisher_cli.data.locations import LineOffset
from fisher_cli.execution.allocator import configure_allocator
from fisher_cli.execution.executor import (
    Executor,
    PartitionFunction,
    ProgressCallbacks,
    RowWriter,
    WriterFactory,
)
from fisher_cli.execution.threads import ThreadExecutor
from fisher_cli.io.csv.preview import PREVIEW_BYTES
from fisher_cli.io.inputs import Inputs, JsonInput, UnsplittablePartition, require_table
from fisher_cli.io.storage.outputs import create_directory, generate_temporary_path, open_outputs
from fisher_cli.io.storage.streams import get_display_name, is_url, translate_os_errors
from fisher_cli.io.storage.urls import redact_urls_in_text
from fisher_cli.io.table import Block, Cells, Partition, Table
from fisher_cli.io.writers import EncodedChunk, infer_output_format, open_row_writer
from fisher_cli.messages.errors import DataError, FisherError, LineError, UnclosedQuoteError
from fisher_cli.messages.formatting import to_printable
from fisher_cli.messages.text import Option
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.options import ReadOptions
from fisher_cli.records import Record, merge_all, replace
from fisher_cli.schema.plan import BlockReader, BlockTask, ColumnPlan

_CONNECT_TIMEOUT_SECONDS = 5
_FIRST_WORKER_TIMEOUT_SECONDS = 5
_WORKER_RECOVERY_TIMEOUT_SECONDS = 30
_MIN_PARTITION_BYTES = 2**20
_MAX_PARTITION_BYTES = 2**28
_PARTITIONS_PER_THREAD = 4
_MAX_SAMPLED_FILES = 200


@contextmanager
def connect_to_cluster(address: str, progress: ProgressCallbacks) -> Iterator[DaskExecutor]:
    """Yield an executor for the Dask scheduler at `address`, once it has a worker."""
    try:
        from distributed import Client
    except ImportError:
        raise DataError(
            "missing-dependency",
            t"{Option('cluster')} needs Dask. "
            t"Install it with: pip install 'dask[distributed]' fsspec\n"
            t"or, in a checkout: pip install '.[cluster]' (the extra fisher-cli[cluster])",
        ) from None
    display_address = get_display_name(address)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        reason = to_printable(redact_urls_in_text(str(error)), 120)
        raise DataError(
            "scheduler-unreachable",
            f"Cannot reach a Dask scheduler at {display_address}: {reason}.",
        ) from None
    with client:
        executor = DaskExecutor(client, display_address, progress)
        executor.wait_for_worker(_FIRST_WORKER_TIMEOUT_SECONDS)
        yield executor


class _RemoteTable(Table):
    """A table that a worker opened. Its blocks can be read only on workers."""

    def __init__(self, table: Table, full_partition: Partition, with_sample: bool) -> None:
        self.full_partition = full_partition
        self.csv_format = table.csv_format
        self.header = table.header
        self.number_format = table.number_format
        self.is_typed = table.is_typed
        self.n_rows = table.n_rows
        self._detached_table, self.sample_bytes = table.to_picklable(with_sample)

    @override
    def read_sample(self) -> Cells:
        return self._detached_table.read_sample()

    @override
    def iter_blocks(self, extra_columns: int = 0) -> Iterator[Block]:
        raise NotImplementedError

    @override
    def to_picklable(self, with_sample: bool) -> tuple[Table, int]:
        return self._detached_table.to_picklable(with_sample)

    @override
    def emit_format_warnings(self) -> None:
        self._detached_table.emit_format_warnings()


class _PartitionResult[Result](Record):
    """What a worker returns for one partition."""

    results: list[Result]
    line_count: int
    size: int  # in bytes of input
    offset: LineOffset  # shared by the locations in `results`


class DaskExecutor(Executor):
    """Runs tasks through the Dask `client`. `address` names its scheduler in messages."""

    def __init__(self, client: Any, address: str, progress: ProgressCallbacks) -> None:
        self._client = client
        self._address = address
        self.progress = progress
        self._partition_bytes = _MIN_PARTITION_BYTES

    @override
    def map[Task, Result](
        self, function: Callable[[Task], Result], tasks: Iterable[Task]
    ) -> Iterator[Result]:
        return ThreadExecutor().map(function, tasks)

    @override
    def open_inputs(self, inputs: Inputs, extra_columns: int = 0) -> list[Table | JsonInput]:
        paths = list(map(_to_absolute_path, inputs.paths))
        options = inputs.options
        if isinstance(options.join, str):
            options = replace(options, join=_to_absolute_path(options.join))

        def submit_open(path: str, with_sample: bool) -> Any:
            open_input = partial(_open_input, extra_columns=extra_columns, with_sample=with_sample)
            return self.submit_task(open_input, path, options, inputs.label)

        futures = [submit_open(path, with_sample=False) for path in paths]
        opened = list(map(self.wait_for_result, futures))
        # Column roles are inferred on the client, so fetch the first rows, and only those.
        remaining_bytes = PREVIEW_BYTES
        for index, path in enumerate(paths[:_MAX_SAMPLED_FILES]):
            if remaining_bytes > PREVIEW_BYTES // 10 and not isinstance(opened[index], JsonInput):
                opened[index] = self.wait_for_result(submit_open(path, with_sample=True))
                remaining_bytes -= opened[index].sample_bytes
        tables = [table for table in opened if not isinstance(table, JsonInput)]
        self._partition_bytes = self._choose_partition_bytes(tables)
        if not inputs.suppresses_warnings:
            for table in tables:
                table.emit_format_warnings()
        return opened

    @override
    def map_blocks[Result](
        self,
        function: Callable[[BlockTask], Result],
        plan: ColumnPlan,
        tables: Iterable[Table],
        on_partition: PartitionFunction[Result] | None = None,
    ) -> Iterator[Result]:
        partition_function = on_partition or partial(_map_all, function)
        # A list, so that every table is submitted before the first result is awaited.
        results_by_table = [
            self._submit_partitions(partition_function, table, reader)
            for table, reader in plan.iter_readers(tables)
        ]
        return chain.from_iterable(results_by_table)

    @override
    def write_files(
        self,
        inputs: Inputs,
        targets: Sequence[str],
        create_writer: WriterFactory,
        extra_columns: int,
    ) -> None:
        """Have workers write each partition to a temporary directory, then concatenate them."""
        tables = list(map(require_table, self.open_inputs(inputs, extra_columns)))
        writers = list(map(create_writer, tables, map(infer_output_format, targets), strict=True))
        temporary_directory = generate_temporary_path(os.path.dirname(targets[0]))
        self.wait_for_result(self.submit_task(create_directory, temporary_directory))
        try:
            results_by_table = []
            for table, writer in zip(tables, writers, strict=True):
                write_part = partial(_write_part, writer, temporary_directory)
                reader = writer.plan.create_reader(table.header)
                results_by_table.append(self._submit_partitions(write_part, table, reader))
            futures = []
            for results, writer, target in zip(results_by_table, writers, targets, strict=True):
                part_paths, skipped = zip(*results, strict=True)
                writer.report_skipped_rows(merge_all([SkippedRows(), *skipped]))
                futures.append(
                    self.submit_task(_concatenate_parts, writer.header, part_paths, target)
                )
            for future in futures:
                self.wait_for_result(future)
        finally:
            with suppress(Exception):  # the cluster may be down
                self._client.run(shutil.rmtree, temporary_directory, ignore_errors=True)

    def submit_task(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Start `function(*arguments)` on a worker, and return a future for `wait_for_result`."""
        return self._client.submit(_call_capturing_error, function, *arguments, pure=False)

    def wait_for_result(self, future: Any) -> Any:
        """Return the result of `future`, or raise the `FisherError` that its task raised."""
        while True:
            try:
                result = future.result(timeout=1)
                break
            except Exception as error:  # Dask raises many types for a lost worker or scheduler
                # If the task itself raised the `TimeoutError`, waiting longer would not help.
                if isinstance(error, TimeoutError) and future.status != "error":
                    self.wait_for_worker(_WORKER_RECOVERY_TIMEOUT_SECONDS)
                    continue
                reason = to_printable(redact_urls_in_text(repr(error)), 200)
                raise DataError(
                    "cluster-failed",
                    f"The cluster at {self._address} failed: {reason}.\n"
                    "Is it running, with this version of fisher on the scheduler and every worker?",
                ) from None
        if isinstance(result, FisherError):
            raise result
        return result

    def wait_for_worker(self, timeout_seconds: float) -> None:
        """Block until the scheduler has a worker, or raise an error after `timeout_seconds`."""
        deadline = time.monotonic() + timeout_seconds
        try:
            while not self._client.nthreads():
                if time.monotonic() > deadline:
                    raise DataError(
                        "no-workers",
                        f"The Dask scheduler at {self._address} has no workers. "
                        f"Start one with: dask worker {self._address}",
                    )
                time.sleep(0.2)
        except OSError:
            raise DataError(
                "scheduler-unreachable",
                f"The Dask scheduler at {self._address} stopped answering.",
            ) from None

    def _choose_partition_bytes(self, tables: Sequence[_RemoteTable]) -> int:
        thread_count = sum(self._client.nthreads().values()) or 1
        total_bytes = sum(table.full_partition.size for table in tables)
        partition_bytes = total_bytes // (_PARTITIONS_PER_THREAD * thread_count)
        return min(max(partition_bytes, _MIN_PARTITION_BYTES), _MAX_PARTITION_BYTES)

    def _submit_partitions[Result](
        self, function: PartitionFunction[Result], table: Table, reader: BlockReader
    ) -> Iterator[Result]:
        """Start `function` on every partition of `table`. Iterate over the results in order."""
        full_partition = cast(_RemoteTable, table).full_partition
        submit = partial(self.submit_task, _run_partition, function, reader)
        partitions = full_partition.split(self._partition_bytes)
        pending = deque((partition, submit(partition)) for partition in partitions)

        def iter_results() -> Iterator[Result]:
            first_line = full_partition.first_line
            while pending:
                partition, future = pending.popleft()
                try:
                    completed: _PartitionResult[Result] = self.wait_for_result(future)
                except LineError as error:
                    if not (isinstance(error, UnclosedQuoteError) and pending):
                        raise LineError(
                            error.code, error.source, first_line + error.line, error.problem
                        ) from None
                    # The boundary is inside a quoted field, so read both partitions as one.
                    next_partition, _ = pending.popleft()
                    partition = partition.merge_with_next(next_partition)
                    pending.appendleft((partition, submit(partition)))
                    continue
                completed.offset.line = first_line
                first_line += completed.line_count
                self.progress.advance(completed.size)
                yield from completed.results

        return iter_results()


def _call_capturing_error[Result](
    function: Callable[..., Result], *arguments: Any
) -> Result | FisherError:
    """Call `function`. Return a `FisherError` as a value, so that the worker does not log it."""
    try:
        return function(*arguments)
    except FisherError as error:
        return error.with_traceback(None)


def _to_absolute_path(path: str) -> str:
    return path if is_url(path) else os.path.abspath(path)


def _open_input(
    path: str, options: ReadOptions, label: str | None, *, extra_columns: int, with_sample: bool
) -> _RemoteTable | JsonInput:
    """Open `path` on a worker, and return a picklable description of it."""
    if not is_url(path) and not os.path.exists(path):
        raise DataError(
            "path-not-shared",
            f"The workers cannot see {get_display_name(path)}. "
            "Give a path that they share, or a URL.",
        )
    inputs = Inputs([path], options, label, suppresses_warnings=True)
    (table,) = inputs
    if isinstance(table, JsonInput):
        return table
    partition = table.to_partition(path, options.encoding, extra_columns)
    if partition is None:
        partition = UnsplittablePartition(inputs, extra_columns)
    return _RemoteTable(table, partition, with_sample)


def _run_partition[Result](
    function: PartitionFunction[Result], reader: BlockReader, partition: Partition
) -> _PartitionResult[Result]:
    """Apply `function` to the blocks of `partition` on a worker, counting lines and bytes."""
    configure_allocator()  # Dask configures its workers to release every freed page
    line_count = 0
    size = 0
    offset = LineOffset()

    def iter_tasks() -> Iterator[BlockTask]:
        nonlocal line_count, size
        for block in partition.iter_blocks(offset):
            line_count += block.line_count
            size += block.size
            yield reader.create_task(block)

    results = function(iter_tasks())
    return _PartitionResult(results, line_count, size, offset)


def _map_all[Result](
    function: Callable[[BlockTask], Result], tasks: Iterable[BlockTask]
) -> list[Result]:
    return list(map(function, tasks))


def _write_part(
    writer: RowWriter, directory: str, tasks: Iterable[BlockTask]
) -> list[tuple[str, SkippedRows]]:
    """Pickle the chunks of one partition to a new file in `directory`, and return its path."""

    def write_chunk(chunk: EncodedChunk) -> None:
        picklable = pickle.PickleBuffer(chunk) if isinstance(chunk, memoryview) else chunk
        pickle.dump(picklable, output, pickle.HIGHEST_PROTOCOL)

    path = generate_temporary_path(directory)
    with open_outputs(path) as (output,):
        return [(path, writer.write_results(map(writer, tasks), None, write_chunk))]


def _concatenate_parts(header: EncodedChunk, part_paths: Sequence[str], target: str) -> None:
    """Write `header` and the chunks that `_write_part` saved at `part_paths` to `target`."""
    action = "Workers must share the output directory, but one cannot read it"
    with open_outputs(target) as (output,), open_row_writer(output) as write:
        write(header)
        for path in part_paths:
            with translate_os_errors(action), open(path, "rb") as part:
                while part.peek(1):
                    write(pickle.load(part))
