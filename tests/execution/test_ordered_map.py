"""`OrderedMap`: the order of its results, its bounded buffer, and how its threads exit."""

import threading
import time
from contextlib import closing
from itertools import count

import pytest

from fisher_cli.execution.ordered_map import OrderedMap


def test_results_are_in_task_order_regardless_of_completion_order():
    second_is_done = threading.Event()

    def negate_task(task):
        if task == 0:
            assert second_is_done.wait(10)
        second_is_done.set()
        return -task

    assert list(OrderedMap(negate_task, range(50), jobs=3)) == [-task for task in range(50)]


@pytest.mark.parametrize("fails_in_fetch", [True, False])
def test_an_error_comes_after_the_results_before_it(fails_in_fetch):
    def divide_by_task(task):
        return 6 // task

    tasks = [3, 2, 0, 1]
    actual = []
    arguments = (int, map(divide_by_task, tasks)) if fails_in_fetch else (divide_by_task, tasks)
    with pytest.raises(ZeroDivisionError), closing(OrderedMap(*arguments, jobs=4)) as results:
        actual.extend(results)
    assert actual == [2, 3]


def test_a_result_does_not_wait_for_the_next_task():
    is_resumed = threading.Event()

    def generate_tasks():
        yield "first"
        yield is_resumed.wait(10)

    results = iter(OrderedMap(str, generate_tasks(), jobs=2))
    assert next(results) == "first"
    is_resumed.set()
    assert list(results) == ["True"]


def test_prefetching_is_bounded_and_close_stops_the_threads():
    initial_threads = set(threading.enumerate())
    tasks = count()
    with closing(OrderedMap(int, tasks, jobs=3)) as results:
        assert next(iter(results)) == 0
        time.sleep(0.05)
    for thread in set(threading.enumerate()) - initial_threads:
        thread.join(10)
        assert not thread.is_alive()
    assert next(tasks) <= 5
