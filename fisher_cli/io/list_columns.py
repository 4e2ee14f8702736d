"""List columns of one length, such as embeddings: each position becomes a numeric column."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
lazy import pandas as pd

from fisher_cli.io.schema import ColumnSchema
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import quote_text
from fisher_cli.messages.text import Option, Text
from fisher_cli.stats.arrays import Indices

_ELEMENT_SCHEMA = ColumnSchema("number", "element")


def describe_elements(
    names: list[str], lengths: Mapping[int, int]
) -> tuple[list[str], dict[int, ColumnSchema]]:
    """Return the names and schema of the elements, which follow the columns `names`.

    `lengths` has the length of each list column, by its index.
    """
    element_names: list[str] = []
    schema: dict[int, ColumnSchema] = {}
    for column, length in lengths.items():
        start = len(names) + len(element_names)
        elements = range(start, start + length)
        schema[column] = ColumnSchema(elements=elements)
        schema |= dict.fromkeys(elements, _ELEMENT_SCHEMA)
        element_names += (f"{names[column]}[{position}]" for position in range(length))
    return element_names, schema


def check_lengths(
    lengths: Indices, expected: int, name: str, create_error: Callable[[int, str, Text], DataError]
) -> None:
    """Raise an error unless each of `lengths` is `expected`, or -1 for a missing list."""
    invalid_rows = np.flatnonzero((lengths != expected) & (lengths >= 0))
    if len(invalid_rows):
        row = int(invalid_rows[0])
        problem = (
            t", column {quote_text(name)}: the list's length is {lengths[row]:,}, and in the first "
            t"rows it is {expected:,}. Correct it, or exclude the column with {Option('exclude')}."
        )
        raise create_error(row, "list-length-mismatch", problem)


def append_list_elements(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[int, ColumnSchema]]:
    """Append the elements of each column of `frame` that holds numeric lists of one length."""
    candidates = (j for j, dtype in enumerate(frame.dtypes) if dtype.kind == "O")
    matrices = {
        j: matrix for j in candidates if (matrix := _stack_lists(frame.iloc[:, j])) is not None
    }
    if not matrices or frame.columns.nlevels > 1:
        return frame, {}
    lengths = {j: matrix.shape[1] for j, matrix in matrices.items()}
    names, schema = describe_elements(list(map(str, frame.columns)), lengths)
    elements = pd.DataFrame(np.hstack(list(matrices.values())), frame.index, names, copy=False)
    return pd.concat([frame, elements], axis=1), schema


def _stack_lists(column: pd.Series) -> Any:
    """Return `column` as a matrix, or None unless it holds numeric lists of one length."""
    if not any(isinstance(value, list | np.ndarray) for value in column.iloc[:100]):
        return None
    is_present = column.notna().to_numpy()
    try:
        values = np.array(column[is_present].tolist())
    except ValueError:  # the lengths differ
        return None
    if values.ndim != 2 or values.dtype.kind not in "fiu" or not values.size:
        return None
    matrix = np.full((len(column), values.shape[1]), np.nan)
    matrix[is_present] = values
    return matrix
