"""SPSS data files."""

import re
import struct

from fisher_cli.io.formats.file_reading import check_cell_count, read_all_bytes
from fisher_cli.io.formats.read_stat import (
    RAW_ENCODING,
    decode_columns,
    list_display_formats,
    read_file,
)
from fisher_cli.io.schema import ColumnSchema
from fisher_cli.io.table import Table
from fisher_cli.options import ReadOptions
lazy from fisher_cli.io.formats.stored_columns import TimeFormat, create_table

_EPOCH = "1582-10-14"
_DATE_FORMATS = ("DATE", "ADATE", "EDATE", "JDATE", "SDATE", "QYR", "MOYR", "WKYR")
# The layout of the file header, from PSPP's description of the format.
_LAYOUT_OFFSET = 64
_WEIGHT_OFFSET = 76
_HEADER_BYTES = 176
_VARIABLE_RECORD_BYTES = 32
_VARIABLE_RECORD_TYPE = 2


def open_table(path: str, options: ReadOptions) -> Table:
    """Read the whole SPSS file at `path`, with its value labels, dates and weight variable."""
    data = read_all_bytes(path)
    # An explicit encoding overrides the declared one, so the text must keep its bytes.
    columns, metadata = read_file("read_sav", data, options.encoding and RAW_ENCODING)
    frame, schema = decode_columns(columns, metadata, options, options.encoding)
    check_cell_count(path, metadata["number_rows"] or len(frame), metadata["number_columns"])
    formats = enumerate(map(_parse_time_format, list_display_formats(metadata)))
    time_formats = {j: time_format for j, time_format in formats if time_format}
    if (numeric_index := _find_weight_index(data)) is not None:
        column = [j for j, dtype in enumerate(frame.dtypes) if dtype.kind == "f"][numeric_index]
        schema[column] = schema.get(column, ColumnSchema())._replace(type="number", role="weight")
    return create_table(
        path, options=options, frame=frame, time_formats=time_formats, schema=schema
    )


def _parse_time_format(display_format: str) -> TimeFormat | None:
    name = re.sub(r"[\d.]+$", "", display_format)
    if name in _DATE_FORMATS:
        return TimeFormat("date", 1, _EPOCH)
    if name in ("DATETIME", "YMDHMS"):
        return TimeFormat("datetime", 1, _EPOCH)
    return TimeFormat("duration", 1) if name in ("TIME", "DTIME", "MTIME") else None


def _find_weight_index(data: bytes) -> int | None:
    """Return the index of the WEIGHT BY variable among the numeric ones, if there is one."""
    byte_order = "<" if data[_LAYOUT_OFFSET] else ">"
    (record_count,) = struct.unpack_from(f"{byte_order}i", data, _WEIGHT_OFFSET)
    offset = _HEADER_BYTES
    numeric_count = 0
    width = None  # 0 for a numeric variable
    for _ in range(record_count):  # a string has a record for every 8 bytes
        record_type, width, has_label, missing_count = struct.unpack_from(
            f"{byte_order}4i", data, offset
        )
        if record_type != _VARIABLE_RECORD_TYPE:
            return None
        offset += _VARIABLE_RECORD_BYTES
        if has_label:
            (label_length,) = struct.unpack_from(f"{byte_order}i", data, offset)
            offset += 4 + (label_length + 3) // 4 * 4
        offset += 8 * abs(missing_count)
        numeric_count += width == 0
    return numeric_count - 1 if width == 0 else None
