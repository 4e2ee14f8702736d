"""The metadata that a file declares for a column. Only what it omits is inferred from the text."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

type ColumnType = Literal["number", "category", "date", "datetime", "duration", "bool", "text"]
# An element is one position of a list column. It is a feature, and is not written out.
type ColumnRole = Literal["weight", "index", "element"]


class ColumnSchema(NamedTuple):
    """The metadata of one column. A code is a stored value, formatted by `format_cell_value`.

    Attributes
    ----------
    value_labels : the label of each code that has one.
    missing_codes : the codes that are declared to be missing values.
    sentinel_codes : other codes whose label or value suggests a missing value.
    is_fully_labelled : whether every value has a label.
    elements : for a list column, the indices of the columns that hold its elements.
    text_values : for a sheet's column of mixed types, the values that are stored as text.
    uncalculated_cells : for a sheet, the cells whose formula has no result, such as `B2`.
    """

    type: ColumnType | None = None
    role: ColumnRole | None = None
    value_labels: Mapping[str, str] = {}
    missing_codes: frozenset[str] = frozenset()
    sentinel_codes: tuple[str, ...] = ()
    is_fully_labelled: bool = False
    elements: range = range(0)
    text_values: frozenset[str] | None = None
    uncalculated_cells: tuple[str, ...] = ()

    @property
    def is_date(self) -> bool:
        """Whether the column holds dates, with or without a time."""
        return self.type in ("date", "datetime")


UNDECLARED_SCHEMA = ColumnSchema()
NUMBER_SCHEMA = ColumnSchema("number")

type Schema = Mapping[int, ColumnSchema]  # by column index, without the undeclared columns
