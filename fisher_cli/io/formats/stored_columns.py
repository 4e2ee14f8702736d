"""Converting columns as statistical packages store them: text as bytes, and dates as numbers."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fisher_cli.io.schema import ColumnSchema, ColumnType
from fisher_cli.io.storage.streams import get_display_name
from fisher_cli.io.value_labels import LabelledTable
from fisher_cli.options import ReadOptions
from fisher_cli.stats.arrays import Vector

SECONDS_PER_DAY = 86_400
_MAX_SECONDS = 1e12  # over 30,000 years


class TimeFormat(NamedTuple):
    """How a column stores dates or durations as numbers.

    Attributes
    ----------
    type : the column type after conversion.
    unit_seconds : the length of one unit, or None if the values cannot be converted.
    epoch : the date that 0 represents, or None for a duration.
    count_units : converts stored periods of varying length, such as months, to units.
    time_zone : the zone in which to show times that are stored in UTC.
    """

    type: ColumnType
    unit_seconds: float | None = None
    epoch: str | None = None
    count_units: Callable[[Vector], Vector] | None = None
    time_zone: str | None = None

    def convert(self, values: Vector) -> NDArray[Any]:
        """Return the stored `values` as datetimes or timedeltas, or else unchanged."""
        units = values if self.count_units is None else self.count_units(values)
        if self.unit_seconds is None or (abs(units) > _MAX_SECONDS / self.unit_seconds).any():
            return values
        # Integer and fractional seconds are scaled separately: a double would round their sum.
        fractions, seconds = np.modf(units * self.unit_seconds)
        offsets = seconds.astype("m8[s]") + np.rint(fractions * 1e6).astype("m8[us]")
        return np.asarray(offsets if self.epoch is None else np.datetime64(self.epoch) + offsets)


def create_table(
    path: str,
    options: ReadOptions,
    frame: pd.DataFrame,
    time_formats: Mapping[int, TimeFormat],
    schema: Mapping[int, ColumnSchema],
) -> LabelledTable:
    """Return the stored values `frame` as a table, with the columns of `time_formats` converted."""
    schema = dict(schema)
    for j, time_format in time_formats.items():
        # A date stays numeric if the model has it as a numeric feature.
        is_numeric_feature = options.known_levels.get(frame.columns[j], ()) is None
        if frame.iloc[:, j].dtype.kind not in "fiu" or (is_numeric_feature and time_format.epoch):
            continue
        stored_values = frame.iloc[:, j].to_numpy(float, na_value=np.nan)
        missing_codes = schema[j].missing_codes if j in schema else ()
        stored_values = np.where(
            np.isin(stored_values, list(map(float, missing_codes))), np.nan, stored_values
        )
        values = time_format.convert(stored_values)
        frame.isetitem(j, values)
        has_times = values.dtype.kind == "M" and (values > values.astype("M8[D]")).any()
        if time_format.time_zone and values.dtype.kind == "M":
            with suppress(ZoneInfoNotFoundError):
                utc_times = frame.iloc[:, j].dt.tz_localize("UTC")
                frame.isetitem(j, utc_times.dt.tz_convert(ZoneInfo(time_format.time_zone)).array)
        schema[j] = ColumnSchema("datetime" if has_times else time_format.type)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    return LabelledTable.from_frame(frame, options, get_display_name(path), schema)


def decode_text_column(values: Any, decode: Callable[[Any], str]) -> Any:
    """Return `values` as a pandas string array, with one call of `decode` for each distinct value.

    An empty string becomes a missing value.
    """
    codes, levels = pd.factorize(np.asarray(values, object))
    texts = pd.array([decode(level) or None for level in levels], dtype="str")
    return texts.take(codes, allow_fill=True)
