"""A pandas DataFrame as a table, so that it is read by the same code as a CSV file."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, Literal, Self, override

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd
lazy import pyarrow as pa

from fisher_cli.cell_text import format_cell_value
from fisher_cli.data.batch import Categorical
from fisher_cli.data.locations import Location
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.column import Column, ColumnKind
from fisher_cli.io.header import UNNAMED_INDEX, Header
from fisher_cli.io.schema import ColumnSchema, ColumnType, Schema
from fisher_cli.io.table import SAMPLE_ROWS, Table, TypedCells, compute_block_row_count
from fisher_cli.messages.errors import DataError
from fisher_cli.names import normalize_text
from fisher_cli.options import ReadOptions
from fisher_cli.records import Record, replace
from fisher_cli.stats.arrays import Indices, Mask, Matrix

type Series = pd.Series
_COLUMN_TYPE_BY_DTYPE_KIND: dict[str, Literal["number", "datetime", "duration", "bool"]] = {
    "f": "number",
    "i": "number",
    "u": "number",
    "M": "datetime",
    "m": "duration",
    "b": "bool",
}


def prepend_index_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with its index as the first columns, unless that only numbers the rows."""
    has_values = any(frame.index.names) or frame.index.dtype.kind not in "iu"
    is_in_columns = set(frame.index.names) <= set(frame.columns)
    return frame.reset_index().set_axis(frame.index) if has_values and not is_in_columns else frame


def append_index_columns(frame: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return `frame` with the index levels that could identify groups, and those levels' names."""
    columns = {}
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        is_row_number = name is None and values.dtype.kind in "iu" and values.is_unique
        name = UNNAMED_INDEX if name is None else normalize_text(str(name))
        if not is_row_number and values.dtype.kind in "iuO" and name not in frame.columns:
            columns[name] = values.array
    if not columns or frame.columns.nlevels > 1:
        return frame, ()
    index_frame = pd.DataFrame(columns, index=frame.index)
    return pd.concat([frame, index_frame], axis=1), tuple(columns)


def create_frame_header(
    frame: pd.DataFrame, source: str, trusted_columns: Sequence[str] = ()
) -> Header:
    """Return the names and declared types of `frame`. Duplicate `trusted_columns` are renamed."""
    schema = dict(enumerate(map(cache(describe_dtype), frame.dtypes)))
    names = (normalize_text(str(name)) for name in frame.columns)
    return Header.from_names(source, names, trusted_columns, schema)


def describe_dtype(dtype: Any) -> ColumnSchema:
    """Return the column type that a pandas `dtype` declares. `object` declares none."""
    if is_categorical_dtype(dtype):
        return ColumnSchema("category")
    if isinstance(dtype, pd.PeriodDtype):
        return ColumnSchema("date")
    is_text = isinstance(dtype, pd.StringDtype) or dtype.kind == "U"
    return ColumnSchema("text" if is_text else _COLUMN_TYPE_BY_DTYPE_KIND.get(dtype.kind))


def is_categorical_dtype(dtype: object) -> bool:
    """Return whether `dtype` is a pandas categorical or an Arrow dictionary."""
    return not isinstance(dtype, np.dtype) and str(dtype).startswith(("category", "dictionary<"))


def try_view_as_array(frame: pd.DataFrame) -> Any:
    """Return `frame` as an array, which is faster to slice, unless that needs a copy."""
    first_rows = frame.iloc[:2]
    is_view = np.may_share_memory(first_rows.to_numpy(), first_rows.iloc[:, 0].to_numpy())
    return frame.to_numpy() if is_view else frame


def format_index_values(values: Any) -> list[str]:
    """Return the CSV text of each of `values`, a pandas index with no missing values."""
    if hasattr(values, "categories"):
        values = values.astype(values.categories.dtype)
    if values.dtype.kind == "f":  # iterating an index would widen float32, adding digits
        values = values.to_numpy(getattr(values.dtype, "numpy_dtype", None))
    return list(map(format_cell_value, values))


class SeriesColumn(Column, Record):
    """A pandas Series as a column. `declared_type` distinguishes dates from datetimes."""

    values: Series
    declared_type: ColumnType | None = None

    @property
    @override
    def kind(self) -> ColumnKind:
        dtype = self.values.dtype
        if dtype == np.object_:
            return "untyped"
        column_type = _COLUMN_TYPE_BY_DTYPE_KIND.get(dtype.kind)
        if column_type == "datetime":
            return "date"
        return column_type or "text"

    @override
    def to_categorical(self) -> Categorical:
        try:
            codes, index = self.values.factorize()
        except TypeError, NotImplementedError:
            # Unhashable values, such as lists, are compared as text, as they are in Parquet.
            codes, index = self.values.astype(object).map(str, na_action="ignore").factorize()
        levels = format_index_values(index)
        is_missing = codes < 0
        if is_missing.any():
            return Categorical.from_codes(np.where(is_missing, len(levels), codes), [*levels, ""])
        return Categorical.from_codes(codes, levels)

    @override
    def to_numpy(self) -> NDArray[Any] | None:
        is_numpy_number = self.kind == "number" and isinstance(self.values.dtype, np.dtype)
        return self.values.to_numpy() if is_numpy_number else None

    @override
    def to_pandas(self) -> Any:
        return self.values.array

    @override
    def to_arrow(self) -> Any:
        if self.kind in ("untyped", "text"):
            return super().to_arrow()
        is_date_only = self.kind == "date" and self.declared_type == "date"
        return pa.array(self.values).cast(pa.date32()) if is_date_only else pa.array(self.values)


class DataFrameTable(Table, TypedCells):
    """Rows of a DataFrame. They need no parsing, so they are a table, a block and cells at once."""

    size = line_count = 0

    def __init__(self, frame: pd.DataFrame, header: Header, number_format: NumberFormat) -> None:
        self.frame = frame
        self.header = header
        self.number_format = number_format
        self.n_rows = len(frame)

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        options: ReadOptions,
        source: str = "the DataFrame",
        schema: Schema | None = None,
    ) -> Self:
        """Wrap `frame` without copying it. `schema` overrides the types that its dtypes imply."""
        if frame.columns.empty:
            raise DataError("no-columns", f"There are no columns in {source}.")
        header = create_frame_header(frame, source, options.trusted_columns)
        header = replace(header, schema={**header.schema, **(schema or {})})
        number_format = NumberFormat.from_options(
            options, detected_decimal=None, is_comma_delimited=False
        )
        return cls(frame, header, number_format)

    @override
    def read_sample(self) -> DataFrameTable:
        return self.slice_rows(0, SAMPLE_ROWS)

    @override
    def iter_blocks(self, extra_columns: int = 0) -> Iterator[DataFrameTable]:
        block_row_count = compute_block_row_count(
            len(self.header.names) + extra_columns, in_memory=True
        )
        return (
            self.slice_rows(start, start + block_row_count)
            for start in range(0, len(self), block_row_count)
        )

    @override
    def to_picklable(self, with_sample: bool) -> tuple[Table, int]:
        table = self.slice_rows(0, SAMPLE_ROWS if with_sample else 0)
        return table, table.frame.size * 8

    def parse_cells(self, numbers: Collection[int], texts: Collection[int]) -> DataFrameTable:
        """Return this table, whose cells need no parsing."""
        return self

    @override
    def __len__(self) -> int:
        return len(self.frame)

    @override
    def get_row(self, row: int) -> list[str]:
        values = self.frame.iloc[row].array
        missing_mask = pd.isna(values).tolist()
        return [
            "" if is_missing else normalize_text(format_cell_value(value))
            for value, is_missing in zip(values.tolist(), missing_mask, strict=True)
        ]

    @override
    def get_columns(self, columns: Sequence[int]) -> list[Column]:
        return [
            SeriesColumn(self.frame.iloc[:, j], self.header.get_schema(j).type) for j in columns
        ]

    @override
    def _read_numbers(self, columns: Indices) -> Matrix:
        subframe = self._select_columns(columns)
        kinds = self._dtype_kinds[columns]
        is_numeric = np.isin(kinds, list("fiub"))
        sentinels = self.number_format.numeric_sentinels
        if is_numeric.all() and not sentinels:
            return self._mask_out_of_range(subframe.to_numpy(float))
        values = np.empty(subframe.shape, order="F")
        values[:, is_numeric] = subframe.iloc[:, is_numeric].to_numpy(float)
        for k in np.flatnonzero(~is_numeric).tolist():
            if kinds[k] == "m":
                values[:, k] = subframe.iloc[:, k].dt.total_seconds().to_numpy(float)
            else:
                values[:, k] = self._parse_text_as_numbers(self.get_text(columns[k]))
        if sentinels:
            dtype_names = [str(dtype).lower() for dtype in subframe.dtypes]
            is_float32 = np.isin(dtype_names, ["float32", "float[pyarrow]"])
            values[:, is_float32] = self._mask_float32_sentinels(
                values[:, is_float32].astype(np.float32)
            )
        return self._mask_out_of_range(values)

    def _select_columns(self, columns: Indices) -> pd.DataFrame:
        """Return the ascending `columns`. Consecutive ones are sliced, which avoids a copy."""
        if not len(columns):
            return self.frame.iloc[:, 0:0]
        if columns[-1] - columns[0] < len(columns):
            return self.frame.iloc[:, columns[0] : columns[-1] + 1]
        return self.frame.iloc[:, columns]

    @cached_property
    def _dtype_kinds(self) -> NDArray[np.str_]:
        return np.array([dtype.kind for dtype in self.frame.dtypes], str)

    @override
    def get_locations(self, rows: Indices) -> list[Location]:
        return [Location(self.header.source, str(name)) for name in self.frame.index[rows]]

    @override
    def may_have_decimal_points(self, columns: Indices) -> Mask:
        return ~np.isin(self._dtype_kinds[columns], list("fium"))

    def slice_rows(self, start: int, stop: int) -> DataFrameTable:
        """Return a view of the rows from `start` up to `stop`, with the same header."""
        table = type(self)(self.frame.iloc[start:stop], self.header, self.number_format)
        table._dtype_kinds = self._dtype_kinds
        return table
