"""Extracting a group from an identifier."""

import pytest

from fisher_cli.data.group_patterns import REPLICATE_PATTERN, extract_group, has_repeated_prefixes


@pytest.mark.parametrize(
    ("identifier", "expected"),
    [("M01_1", "M01"), ("a_b-rep2", "a_b"), ("M01b", "M01"), ("S 3.A", "S 3"), ("GSM123", None)],
)
def test_the_replicate_pattern_extracts_the_prefix(identifier, expected):
    assert extract_group(REPLICATE_PATTERN, identifier) == expected


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [(r"U\d+", "U12"), (r"U(\d+)", "12"), (r"(V)?U", None), ("V", None)],
)
def test_the_group_is_the_first_capture_or_else_the_full_match(pattern, expected):
    assert extract_group(pattern, "run1/U12/x") == expected


@pytest.mark.parametrize(
    ("unit_count", "replicate_count", "expected"),
    [(4, 2, True), (3, 5, False), (10, 1, False)],
)
def test_repeated_prefixes_need_several_replicated_units(unit_count, replicate_count, expected):
    identifiers = [f"M{unit}_{n}" for unit in range(unit_count) for n in range(replicate_count)]
    assert has_repeated_prefixes(identifiers) == expected
