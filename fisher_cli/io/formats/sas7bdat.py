"""SAS data files: the values through pandas, and the names and formats through pyreadstat.

pyreadstat misreads padded rows, and pandas loses names and formats in files that haven wrote.
"""

import re
from functools import partial
from io import BytesIO
from typing import Any, cast

import pandas as pd
from pandas.io.sas.sas7bdat import SAS7BDATReader

from fisher_cli.io.formats.file_reading import check_cell_count, read_all_bytes
from fisher_cli.io.formats.read_stat import RAW_ENCODING, list_display_formats, read_file
from fisher_cli.io.formats.stored_columns import (
    SECONDS_PER_DAY,
    TimeFormat,
    create_table,
    decode_text_column,
)
from fisher_cli.io.table import Table
from fisher_cli.options import ReadOptions

_EPOCH = "1960-01-01"
# Each key matches a prefix of a format's name. The first match applies.
_TIME_FORMATS = {
    r"DATETIME|DATEAMPM|DT|MDYAMPM|NLDATM|EURDFDT|(?:B|E|IS)8601(?:D[TNXZ]|LX)": TimeFormat(
        "datetime", 1, _EPOCH
    ),
    r"TIME|HHMM|HOUR|MMSS|TOD|NLTIM|(?:B|E|IS)8601(?:T[MXZ]|LZ)": TimeFormat("duration", 1),
    r"DATE|DAY$|DDMMYY|DOWNAME|JUL(?:DAY|IAN)|MM(?:DD)?YY|MON(?:NAME|TH|YY)|QTRR?$|NENGO|MINGUO"
    r"|WEEK(?:DAT|DAY$|[UVW]$)|WORDDAT|YEAR$|YY(?:MM|MON|Q)|NLDATE|EURDF"
    r"|(?:B|E|IS)8601DA": TimeFormat("date", SECONDS_PER_DAY, _EPOCH),
}


def open_table(path: str, options: ReadOptions) -> Table:
    """Read the whole SAS file at `path`, and convert the columns that have date or time formats."""
    data = read_all_bytes(path)
    _, metadata = read_file("read_sas7bdat", data, RAW_ENCODING, metadata_only=True)
    # `read_sas` cannot leave dates as they are stored.
    reader = cast(Any, SAS7BDATReader)(BytesIO(data), convert_dates=False, encoding=None)
    check_cell_count(path, reader.row_count, reader.column_count)
    has_declared_encoding = not reader.inferred_encoding.startswith("unknown")
    encoding = options.encoding or (reader.inferred_encoding if has_declared_encoding else "utf-8")
    reader.column_names = [
        name.encode(RAW_ENCODING).decode(encoding) for name in metadata["column_names"]
    ]
    frame = reader.read() if reader.row_count else pd.DataFrame(columns=reader.column_names)
    if len(frame) < reader.row_count:
        raise EOFError("it has fewer rows than its header states")
    time_formats = {}
    for j, display_format in enumerate(list_display_formats(metadata)):
        if reader.columns[j].ctype == b"s":
            frame.isetitem(
                j, decode_text_column(frame.iloc[:, j], partial(bytes.decode, encoding=encoding))
            )
        elif time_format := _parse_time_format(display_format):
            time_formats[j] = time_format
    return create_table(path, options=options, frame=frame, time_formats=time_formats, schema={})


def _parse_time_format(display_format: str) -> TimeFormat | None:
    name = display_format.upper().rstrip("0123456789.")
    for pattern, time_format in _TIME_FORMATS.items():
        if re.match(pattern, name):
            return time_format
    return None
