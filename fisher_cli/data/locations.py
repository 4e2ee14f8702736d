"""The location of a value in the input, for messages."""

from bisect import bisect_right
from typing import NamedTuple, override

from fisher_cli.messages.errors import DataError, LineError
from fisher_cli.messages.formatting import quote_text
from fisher_cli.messages.text import Text
from fisher_cli.records import MutableRecord, Record


class LineOffset(MutableRecord):
    """The number to add to the line numbers of one partition of a file.

    A cluster worker counts lines from 0 in its partition. The client sets `line` afterwards.
    """

    line: int = 0


class Location(NamedTuple):
    """A position in the input `source`, which formats as `data.csv: line 5`."""

    source: str
    line: int | str  # for a DataFrame, the row's index label as text
    offset: LineOffset | None = None
    unit: str = "line"  # what `line` counts

    @override
    def __str__(self) -> str:
        if isinstance(self.line, str):
            return f"{self.source}: row {self.line}"
        offset = self.offset.line if self.offset else 0
        return f"{self.source}: {self.unit} {self.line + offset}"

    def create_error(
        self, code: str, problem: Text, kind: type[LineError] = LineError
    ) -> DataError:
        """Return an error whose text is this location followed by `problem`.

        Its type is `kind` if this location is a line of a file.
        """
        if self.unit == "line" and isinstance(self.line, int):
            return kind(code, self.source, self.line, problem)
        return DataError(code, t"{self}{problem}")


class LineNumbering(Record, eq=True):
    """Maps the lines of CSV text to the input's own lines, sheet rows or transposed columns."""

    unit: str = "line"
    continuations: tuple[int, ...] = ()  # the lines that result from a line break in a cell

    def get_location(self, source: str, line: int, offset: LineOffset | None = None) -> Location:
        """Return the location in `source` of `line` of the CSV text."""
        return Location(source, line - bisect_right(self.continuations, line), offset, self.unit)


def describe_cell(location: Location | None, column: str, value: str) -> str:
    """Return the start of a message about `value`. `location` is None for a moments file."""
    if location is None:
        prefix = "Column"
    elif location.unit == "column":  # the input is transposed
        prefix = f"{location}, row"
    else:
        prefix = f"{location}, column"
    return f"{prefix} {quote_text(column)}: {quote_text(value)}"
