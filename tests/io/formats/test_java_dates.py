"""ARFF date patterns. The first three cases are examples from Java's SimpleDateFormat manual."""

import pandas as pd
import pytest

from fisher_cli.io.formats.java_dates import parse_java_dates


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("EEE, MMM d, ''yy", "Wed, Jul 4, '01", "2001-07-04"),
        ("yyMMddHHmmssZ", "010704120856-0700", "2001-07-04 19:08:56Z"),
        (
            "yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
            "2001-07-04T12:08:56.235-07:00",
            "2001-07-04 19:08:56.235Z",
        ),
        ("d MMMM yyyy h:mm a", "4 July 2001 1:08 PM", "2001-07-04 13:08"),
    ],
)
def test_a_date_is_parsed_with_its_pattern(pattern, text, expected):
    assert parse_java_dates(pd.array([text]), pattern)[0] == pd.Timestamp(expected)


@pytest.mark.parametrize(
    ("pattern", "text"), [("yyyy G", "2001 AD"), ("yyyy-MM", "2001-13"), ("HH:mm", "12:08")]
)
def test_an_unsupported_invalid_or_yearless_date_remains_text(pattern, text):
    assert parse_java_dates(pd.array([text]), pattern)[0] == text
