"""Stata data files: the values through pandas, which is faster, and metadata through pyreadstat.

The value labels are stored last, and neither library reports an error if they are truncated.
"""

import re
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
lazy from pandas.io.stata import StataReader

from fisher_cli.io.formats.file_reading import check_cell_count, read_all_bytes
from fisher_cli.io.formats.read_stat import (
    RAW_ENCODING,
    decode_columns,
    list_display_formats,
    read_file,
)
from fisher_cli.io.table import Table
from fisher_cli.messages.formatting import format_names
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.options import ReadOptions
from fisher_cli.stats.arrays import Vector
lazy from fisher_cli.io.formats.stored_columns import SECONDS_PER_DAY, TimeFormat, create_table

_EPOCH = "1960-01-01"
_TIME_FORMAT = re.compile(r"%-?(?:t(?P<unit>[cCdwmqhb])|d)(?P<details>.*)")
_CLOCK_DETAILS = re.compile(r"[Hh][HhMSsAaPpm:._]*")  # a time with no date
_MAX_DURATION_MILLISECONDS = 3e10  # just under a year. A larger value is a datetime
_MONTHS_PER_UNIT = {"m": 1, "q": 3, "h": 6}


def open_table(path: str, options: ReadOptions) -> Table:
    """Read the whole Stata file at `path`, with its value labels and dates."""
    data = read_all_bytes(path)
    has_tags = data.startswith(b"<stata_dta>")
    if has_tags and b"</stata_dta>" not in data[-64:]:
        raise EOFError("its end is missing")
    _, metadata = read_file("read_dta", data, RAW_ENCODING, metadata_only=True)
    check_cell_count(path, metadata["number_rows"], metadata["number_columns"])
    columns = dict(zip(metadata["column_names"], _read_values(data), strict=True))
    # Files before Stata 14 declare no encoding, so the default is UTF-8, as for CSV.
    frame, schema = decode_columns(columns, metadata, options, options.encoding or "utf-8")
    # An older file has no end tag, and may also refer to labels that were never defined.
    unlabelled = metadata["variable_to_label"].keys() - metadata["variable_value_labels"].keys()
    if unlabelled and len(frame) and not has_tags:
        emit_warning(
            "missing-value-labels",
            f"The value labels of {format_names(sorted(unlabelled))} are missing. "
            "The file may be truncated.",
        )
    time_formats = {}
    for j, display_format in enumerate(list_display_formats(metadata)):
        if match := _TIME_FORMAT.fullmatch(display_format):
            unit = match["unit"] or "d"
            time_formats[j] = _create_time_format(unit, match["details"], frame.iloc[:, j])
    return create_table(
        path, options=options, frame=frame, time_formats=time_formats, schema=schema
    )


def _create_time_format(unit: str, details: str, values: Any) -> TimeFormat:
    """Return the format of the series `values`, which Stata displays as `%t{unit}{details}`."""
    if unit in ("C", "b"):  # these count leap seconds, or the days of a business calendar
        return TimeFormat("date")
    if unit != "c":
        count_days = None if unit == "d" else partial(_count_days, unit)
        return TimeFormat("date", SECONDS_PER_DAY, _EPOCH, count_days)
    if _CLOCK_DETAILS.fullmatch(details) and not (values > _MAX_DURATION_MILLISECONDS).any():
        return TimeFormat("duration", 0.001)
    return TimeFormat("datetime", 0.001, _EPOCH)


def _read_values(data: bytes) -> list[Any]:
    """Return each column as stored: an array of numbers, or a list of text in `RAW_ENCODING`."""

    class RawReader(StataReader):
        def _set_encoding(self) -> None:  # pandas has no parameter for this
            self._encoding = RAW_ENCODING

    reader: Any
    with RawReader(BytesIO(data), convert_dates=False, convert_categoricals=False) as reader:
        columns = [column for _, column in reader.read().items()]
    return [
        column.to_numpy() if column.dtype.kind in "fiu" else column.tolist() for column in columns
    ]


def _count_days(unit: str, periods: Vector) -> Vector:
    """Return the days from the epoch to the start of `periods`. Every year has 52 weeks."""
    if unit == "w":
        months = 12 * (periods // 52)
        days = 7 * (periods % 52)
    else:
        months = _MONTHS_PER_UNIT[unit] * periods
        days = np.zeros(len(periods))
    starts = (np.datetime64(_EPOCH, "M") + months.astype("m8[M]")).astype("M8[D]")
    return np.asarray((starts - np.datetime64(_EPOCH)) / np.timedelta64(1, "D") + days)
