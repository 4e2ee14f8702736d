"""The delivery of warnings to handlers, recorders and the log."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import get_warning_codes

from fisher_cli.execution.threads import ThreadExecutor
from fisher_cli.messages.python import use_python_messages
from fisher_cli.messages.text import Option
from fisher_cli.messages.warnings import emit_warning, record_warnings

TIMEOUT_SECONDS = 30


def get_codes(messages):
    return [message.code for message in messages]


def test_recorder_gets_the_warnings_of_its_block_including_nested_blocks():
    emit_warning("before", "")
    with record_warnings() as outer_messages:
        emit_warning("outer", "")
        with record_warnings() as inner_messages:
            emit_warning("inner", "Text.", is_routine=True)
    emit_warning("after", "")
    assert get_codes(outer_messages) == ["outer", "inner"]
    [message] = inner_messages
    assert (message.code, message.text, message.is_routine) == ("inner", "Text.", True)


def test_recorder_is_removed_after_an_exception():
    with pytest.raises(KeyError), record_warnings() as messages:
        raise KeyError
    emit_warning("after", "")
    assert not messages


def test_warnings_of_worker_threads_reach_the_recorder():
    barrier = threading.Barrier(3, timeout=TIMEOUT_SECONDS)

    def emit_on_worker(code):
        barrier.wait()  # so that each task has its own thread
        emit_warning(code, "")
        return threading.get_ident()

    with record_warnings() as messages:
        thread_ids = set(ThreadExecutor(jobs=3).map(emit_on_worker, ["a", "b", "c"]))
    assert len(thread_ids - {threading.get_ident()}) == 3
    assert sorted(get_codes(messages)) == ["a", "b", "c"]


def test_concurrent_callers_record_only_their_own_warnings():
    barrier = threading.Barrier(2, timeout=TIMEOUT_SECONDS)

    def record_one_warning(code):
        with record_warnings() as messages:
            barrier.wait()
            emit_warning(code, "")
            barrier.wait()
        return get_codes(messages)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(record_one_warning, ["a", "b"])) == [["a"], ["b"]]


def test_nested_python_calls_log_a_warning_once_in_python_syntax(caplog):
    with use_python_messages(), use_python_messages():
        emit_warning("some-code", t"{Option('skip_rows')} skipped 5%s of the lines.")
    assert get_warning_codes(caplog) == ["some-code"]
    assert caplog.messages == ["`skip_rows` skipped 5%s of the lines."]
