"""Writing rows as a workbook of one sheet. A value that Excel would alter is written as text."""

import math
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from fisher_cli import limits
from fisher_cli.cell_text import FullPrecisionFloat
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.column import Column, ColumnKind, TextColumn
from fisher_cli.io.storage.outputs import Output
from fisher_cli.io.storage.streams import translate_os_errors
from fisher_cli.io.writers import ChunkWriter, OutputFile
from fisher_cli.messages.errors import LimitError
from fisher_cli.messages.formatting import quote_text

_FORMAT_HINT = "Write .csv or .parquet instead."
_SPOOL_ERROR_MESSAGE = "Cannot create the workbook in a temporary directory (see TMPDIR)"
_NUMERIC_IDENTIFIER = re.compile(r"-?0\d.*|\+.*|\d+[eE]\d+")  # as 007, +4420 and 2310009E13
_DATE = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d{1,3}0{0,3})?)?", re.ASCII)
_TIME = re.compile(r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,3}0{0,6})?", re.ASCII)
_MIN_DATE = datetime(1900, 3, 1)  # programs disagree on earlier days
_MAX_DIGITS = 15  # the precision that Excel displays

type Cell = float | bool | datetime | time | timedelta | str


class EncodedChunk(NamedTuple):
    """The cells of one block, by column."""

    names: Sequence[str]
    columns: list[NDArray[Any]]  # each has the dtype float, or holds `Cell` objects


def check_size(row_count: int, column_count: int) -> None:
    """Raise a `LimitError` unless a sheet can hold a header and a table of this shape."""
    if row_count >= limits.MAX_SHEET_ROWS:
        raise LimitError(
            "too-many-rows",
            f"A sheet holds {limits.MAX_SHEET_ROWS - 1:,} rows under its header, and there are "
            f"more. {_FORMAT_HINT}",
        )
    if column_count > limits.MAX_SHEET_COLUMNS:
        raise LimitError(
            "too-many-columns",
            f"A sheet holds {limits.MAX_SHEET_COLUMNS:,} columns, and there are "
            f"{column_count:,}. {_FORMAT_HINT}",
        )


def encode_chunk(names: Sequence[str], columns: Sequence[Column], source: str) -> EncodedChunk:
    """Convert `columns` to cells. Raise a `LimitError` if any text is too long for a cell."""
    chunk = EncodedChunk(names, list(map(_convert_column, columns)))
    for name, cells in zip(names, chunk.columns, strict=True):
        if _is_too_long(name) or (cells.dtype == object and any(map(_is_too_long, cells))):
            raise LimitError(
                "cell-too-long",
                f"{source}: column {quote_text(name)} has text that is too long for a sheet, whose "
                f"cells hold {limits.MAX_CELL_CHARACTERS:,} characters. {_FORMAT_HINT}",
            )
    return chunk


def _is_too_long(cell: Cell) -> bool:
    return isinstance(cell, str) and len(cell.encode("utf-16-le")) > 2 * limits.MAX_CELL_CHARACTERS


def _convert_column(column: Column) -> NDArray[Any]:
    """Return the cell of each row of `column`."""
    numbers = column.to_numpy()
    if numbers is not None and numbers.dtype == float and not np.isinf(numbers).any():
        return numbers
    text = column.to_categorical()
    level_cells = _convert_levels(text.levels, column)
    return np.asarray(np.array([*level_cells, ""], object)[text.codes])


def _convert_levels(levels: Sequence[str], column: Column) -> Sequence[Cell]:
    """Return the cell for each of `levels`, which are the distinct values of `column`."""
    if (text_values := column.text_values) is not None:
        return [level if level in text_values else _restore_cell(level) for level in levels]
    kind = column.kind
    if kind == "untyped" and {"TRUE", "FALSE", ""}.issuperset(levels):
        kind = "bool"  # the spelling of booleans that were read from a sheet
    number_format = column.number_format if isinstance(column, TextColumn) else NumberFormat()
    cells = [_parse_cell(level, kind, number_format) for level in levels]
    if kind == "untyped" and _are_identifiers(levels, cells, number_format):
        return levels
    return cells


def _restore_cell(text: str) -> Cell:
    """Return the boolean, number or date that the workbook reader formatted as `text`."""
    if text in ("TRUE", "FALSE"):
        return text == "TRUE"
    if NumberFormat().is_plain_number(text):
        return float(text)
    return _parse_cell(text, "date", NumberFormat())


def _parse_cell(text: str, kind: ColumnKind, number_format: NumberFormat) -> Cell:
    """Return `text` as a cell of the column's `kind`, or unchanged if that would lose data."""
    if kind == "bool" and text:
        return text.upper() == "TRUE"
    if kind == "duration" and text:
        seconds = float(text)  # a sheet keeps milliseconds, and shows no negative duration
        return timedelta(seconds=seconds) if 0 <= seconds == round(seconds, 3) else seconds
    if kind == "date" and _TIME.fullmatch(text):
        return time.fromisoformat(text)
    if kind in ("date", "untyped") and _DATE.fullmatch(text):
        with suppress(ValueError):
            timestamp = datetime.fromisoformat(text)
            return timestamp if timestamp >= _MIN_DATE else text
    if (
        kind in ("number", "untyped")
        and number_format.is_plain_number(text)
        and not _NUMERIC_IDENTIFIER.fullmatch(text)
    ):
        literal = number_format.to_python_literal(text)
        number = float(literal)
        digits = literal.lstrip("-")
        is_exact = len(digits) <= _MAX_DIGITS if digits.isdigit() else _is_lossless(number, literal)
        return number if is_exact else text
    return text


def _is_lossless(number: float, text: str) -> bool:
    """Return whether `number` equals `text` when rounded to as many digits as `text` has."""
    digit_count = len(Decimal(text).as_tuple().digits)
    return math.isfinite(number) and Decimal(f"{number:.{digit_count}g}") == Decimal(text)


def _are_identifiers(
    texts: Sequence[str], cells: Sequence[Cell], number_format: NumberFormat
) -> bool:
    """Return whether a numeral in `texts` stayed text in `cells`, or two collide (1.1, 1.10)."""
    numerals = [
        cell for text, cell in zip(texts, cells, strict=True) if number_format.is_plain_number(text)
    ]
    return any(isinstance(cell, str) for cell in numerals) or len(set(numerals)) < len(numerals)


@contextmanager
def open_writer(output: Output) -> Iterator[ChunkWriter]:
    """Yield a function that spools a chunk to a temporary file, then write the sheet to `output`.

    Writing a sheet is slow, so spooling lets any error be raised before that starts.
    """
    chunk_count = 0
    row_count = 0

    def add_chunk(chunk: EncodedChunk) -> None:
        nonlocal chunk_count, row_count
        chunk_count += 1
        row_count += len(chunk.columns[0])
        check_size(row_count, len(chunk.columns))
        with translate_os_errors(_SPOOL_ERROR_MESSAGE):
            pickle.dump(chunk, spool, pickle.HIGHEST_PROTOCOL)

    with tempfile.TemporaryFile() as spool:
        yield add_chunk
        with translate_os_errors(_SPOOL_ERROR_MESSAGE), tempfile.TemporaryDirectory() as directory:
            spool.seek(0)
            with OutputFile(output) as file:
                _write_sheet((pickle.load(spool) for _ in range(chunk_count)), file, directory)


def _write_sheet(
    chunks: Iterable[EncodedChunk], file: OutputFile, temporary_directory: str
) -> None:
    workbook = Workbook(
        file, {"constant_memory": True, "tmpdir": temporary_directory, "use_zip64": True}
    )
    workbook.set_properties({"created": datetime(2000, 1, 1)})  # for reproducible bytes
    sheet = workbook.add_worksheet()
    date_format = workbook.add_format({"num_format": "yyyy-mm-dd"})
    datetime_format = workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
    time_format = workbook.add_format({"num_format": "hh:mm:ss"})
    duration_format = workbook.add_format({"num_format": "[h]:mm:ss"})

    def write_row(row: int, cells: Iterable[Cell]) -> None:
        for j, cell in enumerate(cells):
            if isinstance(cell, float):
                if cell == cell:  # NaN leaves the cell empty
                    sheet.write_number(row, j, FullPrecisionFloat(cell))
            elif isinstance(cell, bool):
                sheet.write_boolean(row, j, cell)
            elif isinstance(cell, datetime):
                sheet.set_column(j, j, 19)  # a date shows as ### in a narrow column
                sheet.write_datetime(
                    row, j, cell, date_format if cell.time() == time() else datetime_format
                )
            elif isinstance(cell, time):
                sheet.write_datetime(row, j, cell, time_format)
            elif isinstance(cell, timedelta):
                sheet.write_number(
                    row, j, FullPrecisionFloat(cell / timedelta(days=1)), duration_format
                )
            elif cell:
                sheet.write_string(row, j, cell)

    row = 0
    for chunk_index, (names, columns) in enumerate(chunks):
        if chunk_index == 0:
            write_row(0, names)
        for cells in zip(*(column.tolist() for column in columns), strict=True):
            row += 1
            write_row(row, cells)
    try:
        workbook.close()
    except FileCreateError as error:
        raise error.args[0] from None  # the wrapped OSError
