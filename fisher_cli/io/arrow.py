"""Arrow arrays as cells, without importing pandas, which takes longer than a small job."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any, Self, override

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import types
lazy import pandas as pd

from fisher_cli.cell_text import format_cell_value
from fisher_cli.data.batch import Categorical
from fisher_cli.data.locations import Location
from fisher_cli.io.arrow_arrays import create_number_array
from fisher_cli.io.column import Column, ColumnKind
from fisher_cli.io.schema import NUMBER_SCHEMA, ColumnSchema, ColumnType
from fisher_cli.io.table import Table, Tabular, TypedCells
from fisher_cli.names import normalize_text
from fisher_cli.records import Record
from fisher_cli.stats.arrays import Indices, Mask, Matrix

_FLOAT_TYPES = pa.float32(), pa.float64()
_ZERO_TIME_PATTERN = re.compile(r"( 00:00:00)?(\.0+)?$")


class ArrowColumn(Column, Record):
    """The Arrow `array` of column `column_index` of a table with the Arrow `schema`."""

    array: Any
    schema: Any
    column_index: int

    @cached_property
    def field(self) -> Any:
        """The Arrow field, which has the stored name and type."""
        return self.schema.field(int(self.column_index))

    @property
    @override
    def kind(self) -> ColumnKind:
        dtype = self.array.type
        if self._period_frequency:
            return "date"
        if is_number_type(dtype):
            return "number"
        if types.is_duration(dtype):
            return "duration"
        if types.is_temporal(dtype):
            return "date"
        return "bool" if types.is_boolean(dtype) else "text"

    @cached_property
    def _period_frequency(self) -> str | None:
        return get_period_frequency(self.field)

    @override
    def to_categorical(self) -> Categorical:
        if frequency := self._period_frequency:
            ordinals = getattr(self.array, "storage", self.array).to_pylist()
            periods = (
                "" if ordinal is None else str(pd.Period(ordinal=ordinal, freq=frequency))
                for ordinal in ordinals
            )
            return Categorical.from_codes(None, periods)
        try:
            array = self.array
            if not types.is_dictionary(array.type):
                array = array.dictionary_encode()
        except pa.ArrowNotImplementedError:  # as for lists
            return Categorical.from_codes(None, _format_array(self.array))
        values = array.dictionary
        indices = _to_numpy(array.indices)
        if array.null_count:
            indices = np.nan_to_num(indices, nan=len(values))
        codes = indices.astype(np.intp)
        # A file's dictionary may list far more values than these rows have.
        is_used = np.bincount(codes, minlength=len(values)) > 0
        if not is_used.all():
            codes = (is_used.cumsum() - 1)[codes]
            values = values.take(create_number_array(np.flatnonzero(is_used[: len(values)])))
        levels = _format_array(values)
        if array.null_count:
            levels.append("")
        return Categorical.from_codes(codes, levels)

    @override
    def to_numpy(self) -> NDArray[Any] | None:
        dtype = self.array.type
        is_exact = types.is_floating(dtype) or (
            types.is_integer(dtype) and not self.array.null_count
        )
        return _to_numpy(self.array) if is_exact and not self._period_frequency else None

    @override
    def to_arrow(self) -> Any:
        dtype = self.field.type  # text may have been read as a dictionary
        return self.array if self.array.type == dtype else self.array.cast(dtype)

    @override
    def to_pandas(self) -> Any:
        return self.to_arrow().to_pandas().array


def is_number_type(dtype: Any) -> bool:
    """Return whether the Arrow `dtype` is an integer, a float or a decimal."""
    return bool(types.is_integer(dtype) or types.is_floating(dtype) or types.is_decimal(dtype))


def get_element_float_type(list_type: Any) -> Any:
    """Return the Arrow type of the element columns of `list_type`. Only float32 is not widened."""
    is_float32 = getattr(list_type, "value_type", None) == pa.float32()
    return pa.float32() if is_float32 else pa.float64()


def get_period_frequency(field: Any) -> str | None:
    """Return the frequency of a pandas period, whether or not pandas has registered that type."""
    if isinstance(field.type, pa.BaseExtensionType):
        return getattr(field.type, "freq", None)
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") != b"pandas.period":
        return None
    return str(msgspec.json.decode(metadata[b"ARROW:extension:metadata"])["freq"])


def describe_field(field: Any) -> ColumnSchema:
    """Return the column type that the Arrow `field` declares, if any."""
    dtype = field.type
    if types.is_date(dtype) or get_period_frequency(field):
        return ColumnSchema("date")
    if is_number_type(dtype):
        return NUMBER_SCHEMA
    tests: dict[ColumnType, bool] = {
        "category": types.is_dictionary(dtype),
        "datetime": types.is_timestamp(dtype),
        "duration": types.is_duration(dtype),
        "bool": types.is_boolean(dtype),
        "text": dtype in (pa.string(), pa.large_string(), pa.string_view()),
    }
    return ColumnSchema(next((name for name, matches in tests.items() if matches), None))


def get_list_lengths(array: Any) -> Indices:
    """Return the length of each list of `array`, or -1 for a null."""
    if array.null_count == len(array):  # its type may then be `null`, which has no lengths
        return np.full(len(array), -1)
    return np.asarray(np.nan_to_num(_to_numpy(array.value_lengths()), nan=-1), np.intp)


def split_lists(array: Any, length: int) -> list[Any]:
    """Return an array of floats for each position of the lists `array`.

    A list of another `length` gives NaN.
    """
    values = array.flatten() if array.null_count < len(array) else pa.array([], pa.float64())
    if values.type not in _FLOAT_TYPES:
        values = values.cast(pa.float64(), safe=False)
    values = _to_numpy(values)
    dtype = np.dtype(f"f{get_element_float_type(array.type).byte_width}")
    matrix = np.full((length, len(array)), np.nan, dtype)
    lengths = get_list_lengths(array)
    is_valid = lengths == length
    if not is_valid.all():
        values = values[is_valid.repeat(lengths.clip(0))]
    matrix[:, is_valid] = values.reshape(-1, length).T
    return list(map(create_number_array, matrix))


class ArrowTabular(Tabular):
    """The Arrow `schema`, which a table shares with its cells."""

    schema: Any
    # For each column: Arrow's type ID if it is an integer, float32 or float64, and otherwise 0.
    type_ids: Indices

    def set_schema(self, schema: Any) -> None:
        """Store `schema`, and compute `type_ids` from it."""
        type_ids = (
            dtype.id if types.is_integer(dtype) or dtype in _FLOAT_TYPES else 0
            for dtype in schema.types
        )
        self.schema = schema
        self.type_ids = np.fromiter(type_ids, np.intp)


class ArrowCells(ArrowTabular, TypedCells):
    """A range of rows that is both a block and its cells. Subclasses supply the arrays."""

    size = line_count = 0

    def __init__(self, table: ArrowTabular, rows: range) -> None:
        self.header = table.header
        self.number_format = table.number_format
        self.schema = table.schema
        self.type_ids = table.type_ids
        self.row_range = rows

    @abstractmethod
    def get_arrays(self, columns: Sequence[int]) -> list[Any]:
        """Return the Arrow array of each of `columns`, decoding it if necessary."""

    def materialize(self) -> ArrowTable:
        """Return these rows with all columns decoded."""
        return ArrowTable(self, self.row_range, self.get_arrays(range(len(self.header.names))))

    def parse_cells(self, numbers: Collection[int], texts: Collection[int]) -> Self:
        """Decode the columns `numbers` and `texts` together, and return this block."""
        self.get_arrays(sorted({*numbers, *texts}))
        return self

    @override
    def __len__(self) -> int:
        return len(self.row_range)

    @override
    def get_columns(self, columns: Sequence[int]) -> list[Column]:
        return [
            ArrowColumn(array, self.schema, j)
            for array, j in zip(self.get_arrays(columns), columns, strict=True)
        ]

    @override
    def get_row(self, row: int) -> list[str]:
        arrays = self.get_arrays(range(len(self.header.names)))
        return [normalize_text(_format_array(array.slice(row, 1))[0]) for array in arrays]

    @override
    def _read_numbers(self, columns: Indices) -> Matrix:
        arrays = self.get_arrays(columns.tolist())
        type_ids = set(self.type_ids[columns].tolist())
        if len(type_ids) == 1 and 0 not in type_ids:
            values = self._mask_float32_sentinels(_to_matrix(arrays))
            return self._mask_out_of_range(values.astype(float, copy=False))
        values = np.empty((len(self), len(columns)), order="F")
        for k, array in enumerate(arrays):
            if types.is_decimal(array.type):  # a direct cast can miss the nearest float
                array = array.cast(pa.string()).cast(pa.float64())
            if types.is_floating(array.type) or types.is_integer(array.type):
                values[:, k] = self._mask_float32_sentinels(_to_numpy(array))
            else:
                values[:, k] = self._parse_text_as_numbers(self.get_text(columns[k]))
        return self._mask_out_of_range(values)

    @override
    def get_locations(self, rows: Indices) -> list[Location]:
        return [Location(self.header.source, str(self.row_range[row] + 1)) for row in rows.tolist()]

    @override
    def may_have_decimal_points(self, columns: Indices) -> Mask:
        is_text: Mask = self.type_ids[columns] == 0
        # Decimal and float16 columns also have the type ID 0, but are not parsed from text.
        candidates = self.get_columns(columns[is_text].tolist())
        is_text[is_text] = [column.kind != "number" for column in candidates]
        return is_text


class ArrowTable(ArrowCells, Table):
    """Rows that are all in memory, and can be pickled."""

    def __init__(self, table: ArrowTabular, rows: range, arrays: list[Any]) -> None:
        super().__init__(table, rows)
        self._arrays = arrays

    @override
    def get_arrays(self, columns: Sequence[int]) -> list[Any]:
        return [self._arrays[j] for j in columns]

    @override
    def read_sample(self) -> Self:
        return self

    @override
    def iter_blocks(self, extra_columns: int = 0) -> Iterator[Self]:
        yield self

    @override
    def to_picklable(self, with_sample: bool) -> tuple[Table, int]:
        rows = self.row_range if with_sample else range(0)
        table = ArrowTable(self, rows, [array[: len(rows)] for array in self._arrays])
        return table, len(rows) * len(self._arrays) * 8


def _to_numpy(array: Any) -> NDArray[Any]:
    """Return the integers or floats `array` in numpy, with NaN for nulls."""
    array = array.cast(pa.float32()) if types.is_float16(array.type) else array
    return _to_matrix([array]).ravel() if array.null_count else np.from_dlpack(array)


def _to_matrix(arrays: list[Any]) -> NDArray[Any]:
    """Return `arrays`, of one numeric type, as the columns of a matrix with NaN for nulls."""
    batch = pa.RecordBatch.from_arrays(arrays, [""] * len(arrays))
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False))


def _format_array(array: Any) -> list[str]:
    """Return each value of `array` as CSV text. A null is the empty string."""
    dtype = array.type
    if types.is_floating(dtype):  # numpy gives the shortest representation of a float32
        return ["" if value != value else format_cell_value(value) for value in _to_numpy(array)]
    if types.is_date(dtype) or types.is_timestamp(dtype) or types.is_time(dtype):
        # Python's datetime types hold neither nanoseconds nor years past 9999.
        return [
            _ZERO_TIME_PATTERN.sub("", text or "") for text in array.cast(pa.string()).to_pylist()
        ]
    return list(map(_format_scalar, array.to_pylist()))


def _format_scalar(value: object) -> str:
    if isinstance(value, list | dict):
        return msgspec.json.encode(_to_json_types(value)).decode()
    if isinstance(value, bytes):
        text = value.decode(errors="replace")  # some programs store text as bytes
        return f"0x{value.hex()}" if "\0" in text or "\ufffd" in text else text
    return "" if value is None else format_cell_value(value)


def _to_json_types(value: object) -> object:
    """Convert the nested `value`, so that bytes and durations are formatted as in a cell."""
    if isinstance(value, dict):
        return {key: _to_json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_to_json_types, value))
    return _format_scalar(value) if isinstance(value, bytes | timedelta) else value
