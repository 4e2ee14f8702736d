"""The digits of printed numbers, and abbreviations that stay distinct."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fisher_cli.messages.formatting import abbreviate_names, format_names
from fisher_cli.messages.quantities import (
    Quantity,
    format_p_value,
    to_count,
    to_fixed,
    to_p_value,
    to_percent,
)
from fisher_cli.messages.syntax import COMMAND_LINE


@pytest.mark.parametrize(
    ("quantity", "default", "with_five_digits"),
    [
        (Quantity(119.2645), "119.26", "119.26"),
        (Quantity(0.02343863), "0.0234", "0.023439"),
        (Quantity(123456.7), "123,457", "123,457"),
        (Quantity(4.2e-9), "4.20e-09", "4.2000e-09"),
        (Quantity(None), "–", "–"),
        (to_fixed(-0.0001), "0.000", "-0.00010000"),
        (to_percent(0.97333333), "97.3%", "97.333%"),
        (to_p_value(0.00099), "< 0.001", "0.00099000"),
        (to_p_value(0.0456), "0.046", "0.045600"),
        (to_p_value(0.0), "< 0.001", "< 1e-300"),
        (to_count(1234567), "1,234,567", "1,234,567"),
        (Quantity(0.123456789, "exact", 7), "0.1234568", "0.1234568"),
        (Quantity(0.123456789, "exact", 3), "0.123", "0.12346"),
    ],
)
def test_quantity_has_its_notation_or_the_given_digits(quantity, default, with_five_digits):
    assert COMMAND_LINE.render(quantity) == default
    assert COMMAND_LINE.with_digits(5).render(t"{quantity}") == with_five_digits


def test_p_value_in_a_sentence_has_a_relation():
    assert [format_p_value(p) for p in (0.0004, 0.001, 0.5)] == [
        "p < 0.001",
        "p = 0.001",
        "p = 0.500",
    ]


@given(st.lists(st.text("ab…", max_size=40), unique=True), st.integers(6, 20))
def test_abbreviations_of_distinct_names_are_distinct(names, width):
    assert len(set(abbreviate_names(names, width).values())) == len(names)


def test_abbreviation_shows_where_names_differ():
    names = ["Homo sapiens, Upper Egypt", "Homo sapiens, Upper Nubia", "Pan troglodytes verus"]
    assert list(abbreviate_names(names, 16).values()) == [
        "Homo …pper Egypt",
        "Homo …pper Nubia",
        "Pan troglodytes…",
    ]
    first, second = format_names(["x" * 90 + "1", "x" * 90 + "2"]).split(" and ")
    assert first != second
