"""A column as the input stores it, which can be written losslessly in any output format."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import chain, groupby
from typing import Any, Literal, override

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd
lazy import pyarrow as pa

from fisher_cli.cell_text import format_cell_value
from fisher_cli.data.batch import Categorical
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.csv.format import Dialect
from fisher_cli.io.csv.write import ByteRanges, encode_stored_numbers, encode_text_fields
from fisher_cli.records import Record, field
from fisher_cli.stats.arrays import Indices, Vector
lazy from fisher_cli.io.arrow_arrays import create_number_array, create_text_array

# A CSV field is `untyped`: its type can only be inferred from its text.
type ColumnKind = Literal["number", "date", "duration", "bool", "text", "untyped"]


class Column(ABC):
    """The values of one column of a block, convertible to the type that each writer needs."""

    @property
    def text_values(self) -> Collection[str] | None:
        """For a sheet's column of mixed types, the values that are stored as text."""
        return None

    @property
    @abstractmethod
    def kind(self) -> ColumnKind:
        """The type in which the input stores the values."""

    @abstractmethod
    def to_categorical(self) -> Categorical:
        """Return the full, untrimmed text of each value. A missing value is the level ''."""

    def to_numpy(self) -> NDArray[Any] | None:
        """Return the numbers with NaN for missing values, or None if no array is lossless."""
        return None

    def to_pandas(self) -> Any:
        """Return an array that can be a column of a DataFrame."""
        if (numbers := self.to_numpy()) is not None:
            return numbers
        text = self.to_categorical()
        levels = pd.array([level or None for level in text.levels], dtype="str")
        return levels.take(text.codes, allow_fill=True)

    def to_arrow(self) -> Any:
        """Return an Arrow array, whose type is the same in every block."""
        return create_text_array(self.to_categorical())


class TextColumn(Column, Record):
    """A column of text, in which any numbers are written in `number_format`."""

    values: Categorical
    number_format: NumberFormat = field(default_factory=NumberFormat)
    is_text: bool = False  # whether a value such as `1.10` is known to be text

    @property
    @override
    def kind(self) -> ColumnKind:
        return "text" if self.is_text else "untyped"

    @override
    def to_categorical(self) -> Categorical:
        return self.values


class NumberColumn(Column, Record):
    """A column of floats, with NaN for missing values."""

    values: Vector

    @property
    @override
    def kind(self) -> ColumnKind:
        return "number"

    @override
    def to_categorical(self) -> Categorical:
        # Only NaN differs from itself.
        texts = (
            "" if value != value else format_cell_value(value) for value in self.values.tolist()
        )
        return Categorical.from_codes(None, texts)

    @override
    def to_numpy(self) -> Vector:
        return self.values

    @override
    def to_arrow(self) -> Any:
        return create_number_array(self.values, np.isnan(self.values))


class CountColumn(NumberColumn):
    """A column of integers, which are held as floats so that NaN can be a missing value."""

    @override
    def to_pandas(self) -> Any:
        return pd.Series(self.values).astype("Int64").array

    @override
    def to_arrow(self) -> Any:
        integers = np.nan_to_num(self.values).astype(np.int64)
        return create_number_array(integers, np.isnan(self.values))


class StackedColumn(Column, Record):
    """The concatenation of `parts`, followed by one missing value."""

    parts: list[Column]

    @property
    @override
    def kind(self) -> ColumnKind:
        return self.parts[0].kind

    @property
    @override
    def text_values(self) -> Collection[str] | None:
        return self.parts[0].text_values

    @override
    def to_categorical(self) -> Categorical:
        return self._categorical

    @override
    def to_arrow(self) -> Any:
        return self._arrow_array

    @cached_property
    def _categorical(self) -> Categorical:
        return concatenate_with_blank_row(part.to_categorical() for part in self.parts)

    @cached_property
    def _arrow_array(self) -> Any:
        arrays = [part.to_arrow() for part in self.parts]
        return pa.concat_arrays([*arrays, pa.nulls(1, arrays[0].type)])


class RowSubsetColumn(Column, Record):
    """The rows `row_indices` of `source_column`."""

    source_column: Column
    row_indices: Indices

    @property
    @override
    def kind(self) -> ColumnKind:
        return self.source_column.kind

    @property
    @override
    def text_values(self) -> Collection[str] | None:
        return self.source_column.text_values

    @override
    def to_categorical(self) -> Categorical:
        return take_categorical_rows(self.source_column.to_categorical(), self.row_indices)

    @override
    def to_numpy(self) -> NDArray[Any] | None:
        values = self.source_column.to_numpy()
        return None if values is None else values[self.row_indices]

    @override
    def to_arrow(self) -> Any:
        return self.source_column.to_arrow().take(create_number_array(self.row_indices))

    @override
    def to_pandas(self) -> Any:
        return self.source_column.to_pandas().take(self.row_indices)


def concatenate_with_blank_row(parts: Iterable[Categorical]) -> Categorical:
    """Concatenate `parts`, and append one empty field."""
    parts = [*parts, Categorical.from_codes(None, [""])]
    offsets = np.cumsum([0, *(len(part.levels) for part in parts)])
    codes = [part.codes + offset for part, offset in zip(parts, offsets, strict=False)]
    levels = chain.from_iterable(part.levels for part in parts)
    return Categorical.from_codes(np.concatenate(codes), levels)


def take_categorical_rows(text: Categorical, rows: Indices) -> Categorical:
    """Return the given `rows` of `text`, with only the levels that occur in them."""
    observed_codes, codes = np.unique(text.codes[rows], return_inverse=True)
    return Categorical(codes, tuple(map(text.levels.__getitem__, observed_codes.tolist())))


def encode_csv_fields(columns: Iterable[Column], dialect: Dialect) -> Iterator[ByteRanges]:
    """Yield `columns` as CSV fields. Adjacent numeric columns of one dtype are encoded together."""
    pairs = ((column, column.to_numpy()) for column in columns)
    for dtype, group in groupby(pairs, lambda pair: "" if pair[1] is None else pair[1].dtype.str):
        group_columns, arrays = zip(*group, strict=True)
        numbers = np.array(arrays).T if dtype else None
        if numbers is not None and not np.isinf(numbers).any():
            yield encode_stored_numbers(numbers, dialect)
        else:
            for column in group_columns:
                yield encode_text_fields(column.to_categorical(), dialect)
