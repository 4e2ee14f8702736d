"""Resolving class names, and counting the rows that are excluded by class."""

import pytest
from helpers import raises_code

from fisher_cli.data.classes import find_class_index
from fisher_cli.data.excluded_rows import CLASSES_OPTION, EXCLUDE_CLASSES_OPTION, ExcludedRows
from fisher_cli.messages.syntax import COMMAND_LINE
from fisher_cli.messages.text import Option
from fisher_cli.messages.warnings import record_warnings


@pytest.mark.parametrize(("name", "expected"), [("1.0", 0), (" oak ", 1), ("e\u0301lm", 2)])
def test_a_class_name_is_normalized_before_the_lookup(name, expected):
    assert find_class_index(name, ("1", "oak", "élm"), Option("positive")) == expected


def test_an_unknown_class_is_an_error_that_suggests_a_similar_name():
    with raises_code("unknown-class") as raised:
        find_class_index("setossa", ("setosa", "virginica"), Option("positive"))
    raised.match("positive.*'setossa'.*'setosa'")


def test_a_name_is_unknown_only_if_no_block_has_it():
    left = ExcludedRows({"ash": 1}, frozenset({(CLASSES_OPTION, "oak"), (CLASSES_OPTION, "yew")}))
    right = ExcludedRows({"ash": 2}, frozenset({(CLASSES_OPTION, "yew")}))
    merged = ExcludedRows().merge(left).merge(right).merge(ExcludedRows())
    assert merged.counts == {"ash": 3}
    with raises_code("unknown-class") as raised:
        merged.check_classes(["oak"])
    raised.match("no class 'yew'")


def test_warnings_give_the_counts_and_the_unknown_names():
    excluded = ExcludedRows({"ash": 1_000, "": 2}, frozenset({(EXCLUDE_CLASSES_OPTION, "yew")}))
    with record_warnings() as messages:
        excluded.emit_warnings()
    texts = {message.code: COMMAND_LINE.render(message.text) for message in messages}
    assert list(texts) == ["excluded-rows", "unknown-class"]
    assert "1,002 rows" in texts["excluded-rows"]
    assert "no class (2) and 'ash' (1,000)" in texts["excluded-rows"]
    assert "'yew'" in texts["unknown-class"]
