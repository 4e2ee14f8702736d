"""Opening the executor of a command, with its progress bar."""

from collections.abc import Iterator
from contextlib import contextmanager

from fisher_cli.commands.frontend import Frontend
from fisher_cli.execution.executor import Executor
from fisher_cli.execution.threads import ThreadExecutor
from fisher_cli.io.inputs import Inputs
from fisher_cli.io.storage.streams import STDIO_PATH
from fisher_cli.messages.errors import UsageError
from fisher_cli.messages.text import Option
from fisher_cli.options import ClusterOptions, ThreadOptions
lazy from fisher_cli.execution.cluster import connect_to_cluster


@contextmanager
def open_thread_executor(
    inputs: Inputs, options: ThreadOptions, frontend: Frontend, pass_count: int = 1
) -> Iterator[ThreadExecutor]:
    """Validate the options of `inputs`, and yield threads that read them `pass_count` times."""
    inputs.validate_options()
    byte_count = inputs.total_bytes
    total_work = None if byte_count is None else byte_count * pass_count
    with frontend.limit_blas_threads(), frontend.open_progress(total_work) as progress:
        yield ThreadExecutor(options.jobs, progress)


@contextmanager
def open_executor(
    inputs: Inputs, options: ClusterOptions, frontend: Frontend
) -> Iterator[Executor]:
    """Validate the options of `inputs`, and yield the cluster of `options`, or else threads."""
    if options.cluster is None:
        with open_thread_executor(inputs, options, frontend) as executor:
            yield executor
        return
    inputs.validate_options()
    if STDIO_PATH in inputs.all_paths or len(inputs.paths) < len(inputs.sources):
        raise UsageError(
            "cluster-needs-paths",
            t"With {Option('cluster')} the workers read the inputs, so give paths.",
        )
    with (
        frontend.limit_blas_threads(),
        frontend.open_progress(None) as progress,
        connect_to_cluster(options.cluster, progress) as cluster,
    ):
        yield cluster
