"""Opening a sheet of an Excel or OpenDocument workbook as a CSV stream."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib import import_module
from itertools import chain
from threading import Thread

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)
lazy from xlsxwriter.utility import xl_col_to_name

from fisher_cli import limits
from fisher_cli.io.csv.format import Dialect
from fisher_cli.io.csv.in_memory import MemoryStream, build_generated_csv_options
from fisher_cli.io.format_registry import ZIP_SIGNATURE
from fisher_cli.io.header import create_formula_error
from fisher_cli.io.sheet_selection import select_sheet
from fisher_cli.io.signatures import check_file_type
from fisher_cli.io.storage.streams import Stream, concatenate_chunks, get_format_suffix
from fisher_cli.io.workbooks.conversion import choose_decimal_separator, convert_sheet_to_csv
from fisher_cli.io.workbooks.metadata import SheetMetadata, read_sheet_metadata
from fisher_cli.io.workbooks.rows import SheetRows
from fisher_cli.io.workbooks.schema import (
    describe_sheet,
    describe_transposed_sheet,
    format_cell_references,
)
from fisher_cli.messages.errors import DataError, FisherError, LimitError
from fisher_cli.messages.formatting import format_list, pluralize, quote_text, to_printable
from fisher_cli.messages.warnings import Message
from fisher_cli.options import ReadOptions

# The name of the OLE stream that holds the content of a password-protected `.xlsx`.
_ENCRYPTED_PACKAGE_NAME = "EncryptedPackage".encode("utf-16-le")
_PANDAS_PRELOAD_BYTES = 2**20
_MAX_LISTED_ITEMS = 5


def open_sheet(path: str, options: ReadOptions) -> tuple[Stream, ReadOptions]:
    """Return the sheet that `options` select as CSV with a schema, and the options to read it."""
    stream = Stream(path)
    with _translate_workbook_errors(stream.name):
        data = _read_workbook_bytes(stream)
        if len(data) > _PANDAS_PRELOAD_BYTES:
            # The CSV reader will need pandas, so import it while calamine releases the GIL.
            Thread(target=import_module, args=["pandas"]).start()
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheet = _load_chosen_sheet(workbook, options, stream.name)
        metadata = SheetMetadata()
        if data.startswith(ZIP_SIGNATURE):
            metadata = read_sheet_metadata(zipfile.ZipFile(io.BytesIO(data)), sheet.name)
    with suppress(MergedCellsNotSupported):  # raised for `.ods`
        metadata.merged_ranges = sheet.merged_cell_ranges
    source = stream.name
    if len(workbook.sheet_names) > 1:
        source += f", sheet {quote_text(sheet.name)}"
    if metadata.uncalculated_cells and options.transpose:
        raise create_formula_error(source, format_cell_references(metadata.uncalculated_cells))
    if sheet.start is None:
        raise DataError("empty-input", f"{source} is empty.")
    if sheet.height * sheet.width > limits.MAX_SHEET_CELLS:
        raise _create_cell_limit_error(source)

    rows = SheetRows(sheet, is_ods=get_format_suffix(path) == "ods")
    decimal = choose_decimal_separator(rows, options)
    csv_data = convert_sheet_to_csv(rows, metadata, options, decimal)
    csv_stream = MemoryStream(source, csv_data, Dialect(), unit="row", is_typed=decimal is None)
    csv_stream.warnings = list(_iter_warnings(rows, metadata, source))
    csv_stream.describe_columns = (
        partial(describe_transposed_sheet, rows)
        if options.transpose
        else partial(describe_sheet, rows, metadata.uncalculated_cells)
    )
    return csv_stream, build_generated_csv_options(options, decimal)


def _read_workbook_bytes(stream: Stream) -> bytes:
    """Return all bytes of `stream`, which must be an unencrypted workbook within the size limit."""
    data = stream.read(2**12)
    check_file_type(data, stream.name, get_format_suffix(stream.path))

    def check_size(size: int) -> None:
        if size > limits.MAX_WORKBOOK_BYTES:
            raise LimitError(
                "file-too-large",
                f"{stream.name} is over {limits.MAX_WORKBOOK_BYTES >> 20} MB once unzipped, "
                "the limit for a workbook. Save the sheet as CSV.",
            )

    check_size(stream.size)
    data = concatenate_chunks(chain([data], stream.iter_chunks()), check_size)
    if data.startswith(ZIP_SIGNATURE):
        check_size(sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()))
    elif _ENCRYPTED_PACKAGE_NAME in data:
        raise DataError(
            "encrypted-file", f"{stream.name} is encrypted. Save a copy with no password."
        )
    return data


@contextmanager
def _translate_workbook_errors(source: str) -> Iterator[None]:
    try:
        yield
    except FisherError, MemoryError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # a Rust panic in calamine is not an `Exception`
        if "Cell limit exceeded" in str(error):
            raise _create_cell_limit_error(source) from None
        reason = to_printable(str(error), 200).rstrip(".")
        raise DataError(
            "corrupt-file",
            f"Cannot read {source}: {reason}. It may be damaged, encrypted or not a workbook. "
            "Open it in a spreadsheet and save a copy with no password.",
        ) from None


def _create_cell_limit_error(source: str) -> LimitError:
    return LimitError(
        "too-many-cells",
        f"{source} spans over {limits.MAX_SHEET_CELLS:,} cells, the limit. Delete any stray cell "
        "far from the table, or save the sheet as CSV.",
    )


def _load_chosen_sheet(
    workbook: CalamineWorkbook, options: ReadOptions, source: str
) -> CalamineSheet:
    """Return the sheet that `options.sheet` names, or else the only visible one that has data."""
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]

    @cache
    def load_sheet(name: str) -> CalamineSheet:
        with suppress(MergedCellsNotSupported):  # raised for `.ods`
            return workbook.get_sheet_by_name(name, load_merged_cells=True)
        return workbook.get_sheet_by_name(name, load_merged_cells=False)

    def list_candidates() -> list[str]:
        visible = (sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible)
        return [name for name in visible if load_sheet(name).start is not None]

    names = [sheet.name for sheet in sheets]
    return load_sheet(select_sheet(names, list_candidates, options, source, "sheet"))


def _iter_warnings(rows: SheetRows, metadata: SheetMetadata, source: str) -> Iterator[Message]:
    """Yield warnings about hidden rows and columns that have data, and about placeholder zeros."""
    if metadata.hidden_rows or metadata.hidden_columns:
        used_rows, used_columns = _find_used_indices(rows)
        if indices := _intersect_ranges(metadata.hidden_rows, used_rows):
            yield _create_hidden_data_warning(source, "row", [str(i + 1) for i in indices])
        if indices := _intersect_ranges(metadata.hidden_columns, used_columns):
            yield _create_hidden_data_warning(source, "column", list(map(xl_col_to_name, indices)))
    if references := format_cell_references(metadata.possible_placeholders):
        yield Message(
            "possible-formula-placeholders",
            f"{source}: a script saved 0 as the result of the formulas in "
            f"{format_list(references, _MAX_LISTED_ITEMS)}. If it did not calculate them, "
            "recalculate the file in a spreadsheet and save it.",
        )


def _find_used_indices(rows: SheetRows) -> tuple[set[int], set[int]]:
    """Return the sheet's indices of the rows, and of the columns, that have a value."""
    used_rows = set[int]()
    used_columns = set[int]()
    for row_index, row in enumerate(rows):
        if columns := [j for j, cell in enumerate(row, rows.column_offset) if cell is not None]:
            used_rows.add(row_index)
            used_columns.update(columns)
    return used_rows, used_columns


def _intersect_ranges(ranges: list[range], indices: set[int]) -> list[int]:
    """Return the members of `ranges` that are in `indices`, without iterating past the largest."""
    stop = max(indices, default=0) + 1
    return [i for span in ranges for i in range(span.start, min(span.stop, stop)) if i in indices]


def _create_hidden_data_warning(source: str, noun: str, names: list[str]) -> Message:
    verb = "is" if len(names) == 1 else "are"
    return Message(
        "hidden-data",
        f"{source}: {pluralize(len(names), f'hidden {noun}')} "
        f"({format_list(names, _MAX_LISTED_ITEMS)}) {verb} read like the others. "
        "Hiding or filtering does not remove data.",
    )
