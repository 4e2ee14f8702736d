"""Limiting BLAS threads in a host program. The command line sets environment variables instead."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from fisher_cli.execution.threads import ThreadExecutor
from fisher_cli.options import ThreadOptions

_get_controller = cache(ThreadpoolController)  # finding the loaded libraries is slow


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread in this block, since an executor's threads use all the cores."""
    with _get_controller().limit(limits=1, user_api="blas"):
        yield


@contextmanager
def open_blas_limited_executor(jobs: int | None) -> Iterator[ThreadExecutor]:
    """Yield an executor with `jobs` threads, and limit BLAS to one thread meanwhile."""
    options = ThreadOptions.from_python({"jobs": jobs})
    with limit_blas_threads():
        yield ThreadExecutor(options.jobs)
