"""A thread pool that maps a function over tasks in order, with a bounded number in flight."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextvars import copy_context
from itertools import islice
from queue import SimpleQueue
from threading import Lock, Semaphore, Thread

# The number of finished results that can wait for the consumer while every thread runs a task.
_MAX_BUFFERED_RESULTS = 2


class OrderedMap[Task, Result]:
    """An iterable of `function(task)` for each of `tasks`, computed on up to `jobs` threads.

    Each thread fetches its own tasks under a lock, so a block is read by the core that parses it.
    """

    def __init__(
        self, function: Callable[[Task], Result], tasks: Iterable[Task], jobs: int
    ) -> None:
        self._function = function
        self._tasks = iter(tasks)
        self._unstarted_thread_count = jobs
        self._futures: SimpleQueue[Future[Result] | None] = SimpleQueue()  # None marks the end
        self._fetch_lock = Lock()
        self._capacity_semaphore = Semaphore(jobs + _MAX_BUFFERED_RESULTS)
        self._is_finished = False

    def __iter__(self) -> Iterator[Result]:
        self._start_worker()
        while (future := self._futures.get()) is not None:
            yield future.result()
            self._capacity_semaphore.release()

    def close(self) -> None:
        """Stop fetching tasks, without waiting for those that are running."""
        self._is_finished = True
        self._capacity_semaphore.release()

    def _start_worker(self) -> None:
        if self._unstarted_thread_count:
            self._unstarted_thread_count -= 1
            Thread(target=self._run_worker, daemon=True, context=copy_context()).start()

    def _run_worker(self) -> None:
        while self._capacity_semaphore.acquire() and self._run_next_task():
            pass
        self._capacity_semaphore.release()  # so that the next thread exits too

    def _run_next_task(self) -> bool:
        """Run one task and return True, or return False if there are no more."""
        future: Future[Result] = Future()
        with self._fetch_lock:
            fetched = [] if self._is_finished else self._fetch_task(future)
            if not fetched:
                self._is_finished = True
                self._futures.put(None)
                return False
        try:
            future.set_result(self._function(*fetched))
        except BaseException as error:
            future.set_exception(error)
        return True

    def _fetch_task(self, future: Future[Result]) -> list[Task]:
        """Return a list of the next task, if any. An error in fetching it is set on `future`."""
        try:
            if fetched := list(islice(self._tasks, 1)):
                self._start_worker()
                self._futures.put(future)
        except BaseException as error:
            future.set_exception(error)
            self._futures.put(future)
            return []
        return fetched
