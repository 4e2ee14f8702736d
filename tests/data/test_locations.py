"""The locations of values in messages."""

import pytest

from fisher_cli.data.locations import LineNumbering, LineOffset, Location, describe_cell
from fisher_cli.messages.errors import LineError


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        (Location("data.csv", 5), "data.csv: line 5, column 'x': '?'"),
        (Location("frame", "oak"), "frame: row oak, column 'x': '?'"),
        (Location("data.csv", 5, unit="column"), "data.csv: column 5, row 'x': '?'"),
        (None, "Column 'x': '?'"),
    ],
)
def test_a_cell_is_described_in_the_units_of_its_input(location, expected):
    assert describe_cell(location, "x", "?") == expected


def test_an_offset_that_is_set_later_applies_to_existing_locations():
    offset = LineOffset()
    location = Location("data.csv", 5, offset)
    offset.line = 100
    assert str(location) == "data.csv: line 105"


def test_line_breaks_in_cells_do_not_count_as_sheet_rows():
    numbering = LineNumbering("row", continuations=(3, 4))
    actual = [numbering.get_location("book.xlsx", line).line for line in range(1, 6)]
    assert actual == [1, 2, 2, 2, 3]


@pytest.mark.parametrize("unit", ["line", "row"])
def test_only_the_line_of_a_file_gives_a_line_error(unit):
    error = Location("data", 5, unit=unit).create_error("invalid-number", " is invalid.")
    assert isinstance(error, LineError) == (unit == "line")
    assert error.code == "invalid-number"
    assert str(error) == f"data: {unit} 5 is invalid."
