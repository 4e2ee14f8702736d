"""Conversion of the argument `data`."""

import os
from typing import Any

import numpy as np

from fisher_cli.messages.errors import ArgumentError
from fisher_cli.options import Source
from fisher_cli.options.values import is_dataframe


def convert_data(data: object) -> list[Source]:
    """Return `data`, which is a DataFrame, a path or a list of them, as a list of sources."""
    items: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    for item in items or [data]:
        if not isinstance(item, str | os.PathLike) and not is_dataframe(item):
            raise ArgumentError(
                "invalid-data-type",
                "data must be a pandas DataFrame, a path, or a list of those. "
                f"{_suggest_conversion(item)}",
            )
    return [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]


def _suggest_conversion(data: object) -> str:
    if hasattr(data, "iloc"):
        return "For a Series, give s.to_frame() if it is a column, or s.to_frame().T if a row."
    if hasattr(data, "to_pandas"):
        return "Give data.to_pandas()."
    if isinstance(data, np.ndarray):
        return "For arrays, use fisher_cli.sklearn.FisherDiscriminant."
    if isinstance(data, list | tuple) and not data:
        return "This list is empty."
    return f"This is of type {type(data).__name__}."
