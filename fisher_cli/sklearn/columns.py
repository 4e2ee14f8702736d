"""The columns of `X`: their names and types, and selecting those of a loaded model."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.dataframe import create_frame_header, is_categorical_dtype
from fisher_cli.io.header import Header
from fisher_cli.messages.formatting import quote_text
from fisher_cli.model.features import Column, FeatureEncoder
from fisher_cli.options import ColumnOptions
from fisher_cli.schema.request import select_transforms

_PROBED_ROW_COUNT = 1_000


def create_array_names(column_count: int) -> list[str]:
    """Return `x0`, `x1`, ..., the names of an array's `column_count` columns."""
    return [f"x{index}" for index in range(column_count)]


def infer_columns(x: Any) -> FeatureEncoder:
    """Return an encoder of every column of `x`: numbers and durations, and the rest as text."""
    if not isinstance(x, pd.DataFrame):
        return FeatureEncoder(tuple(map(Column, create_array_names(x.shape[1]))))
    names = create_frame_header(x, "X").names
    columns = []
    for index, (name, dtype) in enumerate(zip(names, x.dtypes, strict=True)):
        is_object = dtype.kind == "O"
        if dtype.kind in "Mc" or (is_object and _has_dates_or_lists(x.iloc[:, index])):
            raise ValueError(
                f"Column {quote_text(name)} (dtype {dtype}) has dates, lists or complex numbers."
            )
        is_numeric = dtype.kind in "fium" or (is_object and _has_numerals(x.iloc[:, index]))
        columns.append(Column(name, None if is_numeric else ()))
    if len(set(names)) < len(names):
        raise ValueError("Two columns have the same name. Rename one.")
    return FeatureEncoder(tuple(columns))


def apply_column_options(encoder: FeatureEncoder, options: ColumnOptions) -> FeatureEncoder:
    """Return `encoder` with the categorical columns and the transforms of `options`."""
    header = Header("X", tuple(encoder.column_names))
    categorical_indices = header.select_columns(options.categorical)
    transforms, _ = select_transforms(header, options, None)
    columns = []
    for index, column in enumerate(encoder.columns):
        if index in categorical_indices or column.levels is not None:
            columns.append(Column(column.name, ()))
        else:
            columns.append(Column(column.name, transform=transforms.get(column.name)))
    return FeatureEncoder(tuple(columns)).with_preprocessing(options.preprocess)


def convert_polars_frame(x: Any) -> Any:
    """Return a polars `x` as a pandas DataFrame that shares its numbers, and any other as it is."""
    if not hasattr(x, "iter_columns"):
        return x
    columns = {}  # `to_pandas` would need pyarrow
    for column in x.iter_columns():
        dtype = "category" if str(column.dtype).startswith(("Categorical", "Enum")) else None
        columns[column.name] = pd.Series(column.to_numpy(), dtype=dtype, copy=False)
    return pd.DataFrame(columns, copy=False)


def select_columns(x: Any, names: Sequence[str]) -> Any:
    """Return the columns `names` of `x` with no copy. An array with more has `x0`, `x1`, ..."""
    if isinstance(x, np.ndarray) and x.ndim == 2 and x.shape[1] > len(names):
        x = pd.DataFrame(x, columns=create_array_names(x.shape[1]), copy=False)
    if not isinstance(x, pd.DataFrame) or list(x.columns) == names:
        return x
    header = create_frame_header(x, "X")
    x = x.reset_index(drop=True)
    return pd.DataFrame({name: x.iloc[:, header.find_column(name)] for name in names}, copy=False)


def _has_dates_or_lists(column: pd.Series) -> bool:
    values = column.iloc[:_PROBED_ROW_COUNT].dropna().head(1)
    return any(isinstance(value, date) or pd.api.types.is_list_like(value) for value in values)


def _has_numerals(column: pd.Series) -> bool:
    """Return whether objects or strings are all numbers, as they would be in CSV."""
    if is_categorical_dtype(column.dtype):
        return False
    number_format = NumberFormat()
    return all(
        number_format.parse_number(str(value).strip()) is not None
        for rows in (column.iloc[:_PROBED_ROW_COUNT], column)  # the first rows reject text cheaply
        for value in rows.dropna()
    )
