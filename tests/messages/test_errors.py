"""The codes, exit statuses, text and pickling of errors."""

import pickle

import pytest
from helpers import raises_code

from fisher_cli.messages import errors
from fisher_cli.messages.python import use_python_messages
from fisher_cli.messages.syntax import PYTHON
from fisher_cli.messages.text import Option

TEXT = t"Give {Option('missing', 'fill')} for {1234:,} rows."
FLAG_TEXT = "Give --missing fill for 1,234 rows."
PYTHON_TEXT = "Give missing='fill' for 1,234 rows."


@pytest.mark.parametrize(
    ("error_class", "exit_status"),
    [
        (errors.DataError, 1),
        (errors.LimitError, 1),
        (errors.UsageError, 2),
        (errors.ArgumentError, 2),
        (errors.GateError, 3),
    ],
)
def test_pickled_error_keeps_its_class_code_and_options(error_class, exit_status):
    restored = pickle.loads(pickle.dumps(error_class("some-code", TEXT)))
    assert type(restored) is error_class
    assert (restored.code, restored.exit_status) == ("some-code", exit_status)
    assert str(restored) == FLAG_TEXT
    assert PYTHON.render(restored.text) == PYTHON_TEXT


@pytest.mark.parametrize("error_class", [errors.LineError, errors.UnclosedQuoteError])
def test_pickled_line_error_keeps_its_location(error_class):
    restored = pickle.loads(pickle.dumps(error_class("some-code", "a.csv", 7, t": {TEXT}")))
    assert type(restored) is error_class
    assert (restored.code, restored.source, restored.line) == ("some-code", "a.csv", 7)
    assert str(restored) == f"a.csv: line 7: {FLAG_TEXT}"


def test_error_of_a_python_call_keeps_its_syntax_when_pickled():
    with raises_code("some-code") as raised, use_python_messages():
        raise errors.DataError("some-code", TEXT)
    assert str(raised.value) == PYTHON_TEXT
    assert str(pickle.loads(pickle.dumps(raised.value))) == PYTHON_TEXT
    assert str(errors.DataError("some-code", TEXT)) == FLAG_TEXT


def test_repr_shows_the_code_and_the_rendered_text():
    assert repr(errors.DataError("some-code", TEXT)) == f"DataError('some-code', '{FLAG_TEXT}')"


def test_require_raises_a_usage_error_only_if_the_condition_is_false():
    errors.check_usage([0], "some-code", TEXT)
    with raises_code("some-code", errors.UsageError):
        errors.check_usage([], "some-code", TEXT)
