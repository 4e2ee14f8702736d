"""A column of a sheet: the text of its cells, with their original type."""

from collections.abc import Callable, Collection
from datetime import date, datetime, timedelta
from typing import Any, override

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa

from fisher_cli.data.batch import Categorical
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.column import Column, ColumnKind
from fisher_cli.io.schema import ColumnSchema
from fisher_cli.records import Record
from fisher_cli.stats.arrays import Vector
lazy from fisher_cli.io.arrow_arrays import create_number_array


class _Conversion(Record):
    """The parser of a cell's text, and the names of the resulting Arrow and pandas types."""

    parse: Callable[[str], Any]
    arrow_type: str
    pandas_dtype: Any


def _parse_duration(seconds: str) -> timedelta:
    return timedelta(seconds=float(seconds))


_CONVERSIONS_BY_TYPE: dict[str | None, _Conversion] = {
    "date": _Conversion(date.fromisoformat, "date32", "datetime64[s]"),
    "datetime": _Conversion(datetime.fromisoformat, "timestamp[us]", "datetime64[us]"),
    "duration": _Conversion(_parse_duration, "duration[us]", "timedelta64[us]"),
    "bool": _Conversion("TRUE".__eq__, "bool", "boolean"),
}


class SheetColumn(Column, Record):
    """The CSV text `values` of a sheet's column, which `schema` converts back to typed values."""

    values: Categorical
    schema: ColumnSchema
    number_format: NumberFormat

    @property
    @override
    def kind(self) -> ColumnKind:
        declared_type = self.schema.type
        if declared_type is None or declared_type == "category":
            return "untyped"
        return "date" if declared_type == "datetime" else declared_type

    @property
    @override
    def text_values(self) -> Collection[str] | None:
        return self.schema.text_values

    @override
    def to_categorical(self) -> Categorical:
        decimal = self.number_format.decimal
        if decimal == "." or self.kind not in ("number", "duration", "untyped"):
            return self.values
        typed_levels = set(self.values.levels).difference(self.text_values or ())
        return self.values.rename_levels(
            {level: level.replace(decimal, ".") for level in typed_levels}
        )

    @override
    def to_numpy(self) -> Vector | None:
        if self.kind != "number":
            return None
        text = self.to_categorical()
        numbers: Vector = np.array([float(level or "nan") for level in text.levels], float)
        return numbers[text.codes]

    @override
    def to_arrow(self) -> Any:
        if (numbers := self.to_numpy()) is not None:
            return create_number_array(numbers, np.isnan(numbers))
        if (conversion := _CONVERSIONS_BY_TYPE.get(self.schema.type)) is None:
            return super().to_arrow()
        return pa.array(self._parse_rows(conversion), pa.type_for_alias(conversion.arrow_type))

    @override
    def to_pandas(self) -> Any:
        if (conversion := _CONVERSIONS_BY_TYPE.get(self.schema.type)) is None:
            return super().to_pandas()
        return pd.array(self._parse_rows(conversion), dtype=conversion.pandas_dtype)

    def _parse_rows(self, conversion: _Conversion) -> list[Any]:
        parse = conversion.parse
        return [parse(text) if text else None for text in self.to_categorical().to_strings()]
