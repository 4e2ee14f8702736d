"""Formatting names, lists and counts for messages."""

import pytest

from fisher_cli.messages import formatting


@pytest.mark.parametrize(
    ("items", "expected"),
    [("", ""), ("a", "a"), ("ab", "a and b"), ("abc", "a, b and c"), ("abcd", "a, b and 2 more")],
)
def test_list_is_abbreviated_above_max_items(items, expected):
    assert formatting.format_list(list(items), max_items=3) == expected


@pytest.mark.parametrize(
    ("count", "expected"),
    [(0, "0 rows"), (1, "1 row"), (1.5, "1.50 rows"), (12_000.0, "12,000 rows")],
)
def test_noun_agrees_with_its_count(count, expected):
    assert formatting.pluralize(count, "row") == expected


def test_verb_agrees_with_the_number_of_names():
    assert formatting.select_plural_form(["{a}"], "{} is", "{} are") == "'{a}' is"
    assert formatting.select_plural_form(["a", "b"], "{} is", "{} are") == "'a' and 'b' are"


def test_quoted_text_is_escaped_and_truncated():
    assert formatting.quote_text("é\n\x1b\u202e\udce9") == r"'é\n\x1b\u202e\udce9'"
    assert formatting.quote_text("x" * 60) == f"'{'x' * 60}'"
    assert formatting.quote_text("x" * 61) == f"'{'x' * 59}…'"


def test_suggestion_is_the_closest_choice_or_else_every_choice():
    assert formatting.format_suggestion("HIEGHT", ["Height", "age"]) == "Did you mean 'Height'?"
    assert formatting.format_suggestion("z", ["Height", "age"]) == "Available: 'Height' and 'age'."
    assert formatting.format_suggestion("z", []) == "Available: none."


def test_a_count_that_prints_as_one_is_singular():
    assert formatting.pluralize(1.001, "row") == "1 row"
