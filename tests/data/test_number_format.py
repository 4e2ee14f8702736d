"""Parsing the text of a field as a number."""

import math

import numpy as np
import pytest

from fisher_cli.data.number_format import (
    NumberFormat,
    is_measurement,
    is_within_magnitude_limit,
    split_unit,
)
from fisher_cli.limits import MAX_MAGNITUDE
from fisher_cli.messages.syntax import COMMAND_LINE
from fisher_cli.messages.text import Option


@pytest.mark.parametrize(
    ("text", "decimal", "thousands", "expected"),
    [
        ("-1.5e3", ".", None, -1500),
        ("−.5", ".", None, -0.5),
        ("1,5", ",", None, 1.5),
        ("1.234,5", ",", ".", 1234.5),
        ("1\u202f234,5", ",", " ", 1234.5),
        ("12,34,567", ".", ",", 1234567),
        ("1,23", ".", ",", None),
        ("1,5", ".", None, None),
        ("1_000", ".", None, None),
        ("0x10", ".", None, None),
        ("inf", ".", None, None),
        ("1e999", ".", None, None),
    ],
)
def test_parse_number_uses_the_separators(text, decimal, thousands, expected):
    assert NumberFormat(decimal, thousands).parse_number(text) == expected


@pytest.mark.parametrize("text", ["", "NA", "n/a", "?", "#DIV/0!", "-999"])
def test_missing_value_tokens_and_sentinels_parse_as_nan(text):
    assert math.isnan(NumberFormat(na=("-999",)).parse_number(text))


def test_numeric_sentinels_may_use_either_decimal_separator():
    assert NumberFormat(na=("-999", "−9,5", "none")).numeric_sentinels == [-999, -9.5]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1,5", "2"], (",", None)),
        (["1,234,567"], (".", ",")),
        (["1.234,5"], (",", ".")),
        (["1\xa0234"], (".", " ")),
        (["1,250"], (".", None)),  # ambiguous
        (["1,5", "2.5"], (".", None)),  # inconsistent
    ],
)
def test_separators_are_inferred_only_from_unambiguous_texts(texts, expected):
    actual = NumberFormat(candidate_decimals=".,").with_inferred_separators(texts)
    assert (actual.decimal, actual.thousands) == expected


def test_inference_does_not_override_an_explicit_decimal_separator():
    explicit = NumberFormat(".", is_decimal_explicit=True)
    assert explicit.with_inferred_separators(["1.234,5"]) == explicit


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-$5", ("-5", "$")),
        ("1,5 €", ("1,5", "€")),
        ("12%", ("12", "%")),
        ("5 apples", ("5 apples", "")),
    ],
)
def test_split_unit_removes_a_currency_or_percent_sign(text, expected):
    assert split_unit(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("5 kg", ("5", "kg")),
        ("39.1 mm", ("39.1", "mm")),
        ("-3,5°C", ("-3,5", "°C")),
        ("1 250.5 µg/mL", ("1 250.5", "µg/mL")),
        ("24.2 kg/m2", ("24.2", "kg/m2")),
        ("1e-3 ms", ("1e-3", "ms")),
        ("2 days", ("2", "day")),
        ("2  inches", ("2", "inch")),
        ("9.8 m/s2", ("9.8", "m/s2")),
        ("410 cells/µL", ("410", "cells/µL")),
    ],
)
def test_split_unit_separates_the_number_and_its_unit(text, expected):
    assert split_unit(text) == expected
    assert is_measurement(text)


@pytest.mark.parametrize(
    "text",
    [
        "12/2",
        "9:30 h",
        "5.00pm",
        "10+ years",
        "5-10 mg",
        "S12g",
        "860.jpg",
        "0464T",
        "22 Jun",
        "5%",
    ],
)
def test_names_times_and_intervals_are_not_measurements(text):
    assert not is_measurement(text)


@pytest.mark.parametrize(
    ("text", "reason", "option"),
    [
        ("1,250", "fraction or thousands", Option("thousands", ",")),
        ("1,5", "decimal separator other than", Option("decimal", ",")),
        ("-inf", "infinite", None),
        ("1.234,5", "different separators", None),
        ("oak", "not a number", None),
    ],
)
def test_a_parse_failure_gives_its_reason_and_suggests_an_option(text, reason, option):
    failure = NumberFormat().explain_parse_failure(text)
    assert reason in COMMAND_LINE.render(failure.reason)
    assert failure.suggested_option == option


def test_the_magnitude_limit_applies_to_each_value_and_ignores_nan():
    assert is_within_magnitude_limit(np.array([[MAX_MAGNITUDE, -MAX_MAGNITUDE, np.nan]]))
    assert not is_within_magnitude_limit(np.array([[-2 * MAX_MAGNITUDE, np.nan]]))
