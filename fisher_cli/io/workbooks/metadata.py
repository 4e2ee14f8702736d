"""The sheet metadata that calamine omits, read from the XML of an `.xlsx` or `.ods` file."""

import posixpath
import re
from collections import defaultdict
from io import BytesIO
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

lazy from xlsxwriter.utility import xl_cell_to_rowcol

from fisher_cli.records import MutableRecord, field

type CellPosition = tuple[int, int]  # the 0-based row index and column index

_XML_TRUE_VALUES = ("1", "true")
# The XML is parsed only if it contains these, since parsing takes longer than reading the values.
_XLSX_HIDDEN = re.compile(rb"hidden=.[1t]")
_XLSX_FORMULA_END = rb"(?:</(?:\w+:)?f>|<(?:\w+:)?f\b[^<>]*/>)"
_ODS_FEATURES = (b"-spanned=", b"table:visibility=", b"table:formula=")
_TABLE_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE_ATTRIBUTE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


class SheetMetadata(MutableRecord):
    """The properties of a sheet that affect how its values are read.

    Attributes
    ----------
    hidden_rows, hidden_columns : ranges of 0-based indices.
    uncalculated_cells : the formulas that have no saved result.
    possible_placeholders : the formulas whose saved result of 0 may be a placeholder, in columns
        that also have other results.
    merged_ranges : the top-left and bottom-right cells of each range, inclusive.
        `read_sheet_metadata` sets them only for `.ods`.
    """

    hidden_rows: list[range] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)
    uncalculated_cells: list[CellPosition] = field(default_factory=list)
    possible_placeholders: list[CellPosition] = field(default_factory=list)
    merged_ranges: list[tuple[CellPosition, CellPosition]] = field(default_factory=list)


def read_sheet_metadata(archive: ZipFile, sheet_name: str) -> SheetMetadata:
    """Return the metadata of the sheet `sheet_name` in an `.xlsx` or `.ods` `archive`."""
    if "content.xml" in archive.namelist():
        return _read_ods(archive.read("content.xml"), sheet_name)
    workbook = fromstring(archive.read("xl/workbook.xml"))
    sheets = workbook.iterfind(".//{*}sheet")
    sheet = next(element for element in sheets if element.get("name") == sheet_name)
    relation_id = next(value for name, value in sheet.items() if name.endswith("}id"))
    relations = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    relation = next(element for element in relations if element.get("Id") == relation_id)
    sheet_path = posixpath.normpath(posixpath.join("/xl", relation.get("Target", ""))).lstrip("/")
    members_by_lowercase_name = {name.lower(): name for name in archive.namelist()}
    member = members_by_lowercase_name[sheet_path.lower()]
    # XlsxWriter saves 0 as each formula's result, and requests a recalculation on load.
    is_stale = any(
        element.get("fullCalcOnLoad") in _XML_TRUE_VALUES
        for element in workbook.iterfind("{*}calcPr")
    )
    return _read_xlsx(archive.read(member), is_stale=is_stale)


def _read_xlsx(xml: bytes, is_stale: bool) -> SheetMetadata:
    metadata = SheetMetadata()
    has_formulas = b"</f>" in xml or b":f>" in xml
    result_pattern = rb"<(?:\w+:)?v>(?!0<)[^<]" if is_stale else rb"<(?:\w+:)?v>[^<]"
    no_result_pattern = _XLSX_FORMULA_END + rb"(?!%b)" % result_pattern
    may_lack_results = has_formulas and re.search(no_result_pattern, xml)
    if not (may_lack_results or _XLSX_HIDDEN.search(xml)):
        return metadata

    row_index = -1
    zero_cells_by_column = defaultdict[int, list[CellPosition]](list)
    calculated_columns = set[int]()
    for _, element in iterparse(BytesIO(xml)):
        tag = element.tag.rpartition("}")[2]
        if tag == "col" and element.get("hidden") in _XML_TRUE_VALUES:
            metadata.hidden_columns.append(
                range(int(element.attrib["min"]) - 1, int(element.attrib["max"]))
            )
        if tag != "row":
            continue
        row_index = int(element.get("r", row_index + 2)) - 1
        if element.get("hidden") in _XML_TRUE_VALUES:
            metadata.hidden_rows.append(range(row_index, row_index + 1))
        column_index = -1
        for cell in element if may_lack_results else ():
            if "r" in cell.attrib:
                _, column_index = xl_cell_to_rowcol(cell.attrib["r"])
            else:
                column_index += 1
            if cell.find("{*}f") is None or cell.find("{*}is") is not None:
                continue
            value = cell.findtext("{*}v")
            if value is None or (not value and cell.get("t") != "str"):
                metadata.uncalculated_cells.append((row_index, column_index))
            elif is_stale and value == "0":
                zero_cells_by_column[column_index].append((row_index, column_index))
            else:
                calculated_columns.add(column_index)
        element.clear()
    for column_index, cells in zero_cells_by_column.items():
        if column_index in calculated_columns:  # a script may have supplied the real results
            metadata.possible_placeholders += cells
        else:
            metadata.uncalculated_cells += cells
    return metadata


def _read_ods(xml: bytes, sheet_name: str) -> SheetMetadata:
    metadata = SheetMetadata()
    if not any(feature in xml for feature in _ODS_FEATURES):
        return metadata
    row_index = column_index = 0
    for _, element in iterparse(BytesIO(xml)):
        tag = element.tag.removeprefix(_TABLE_NAMESPACE)
        is_hidden = element.get(f"{_TABLE_NAMESPACE}visibility", "visible") != "visible"
        if tag == "table":  # `iterparse` yields a sheet after its rows and columns
            if element.get(f"{_TABLE_NAMESPACE}name") == sheet_name:
                break
            metadata = SheetMetadata()
            row_index = column_index = 0
        elif tag == "table-column":
            column_count = _get_count(element, "columns-repeated")
            if is_hidden:
                metadata.hidden_columns.append(range(column_index, column_index + column_count))
            column_index += column_count
        elif tag == "table-row":
            row_count = _get_count(element, "rows-repeated")
            if is_hidden:
                metadata.hidden_rows.append(range(row_index, row_index + row_count))
            _read_ods_row(element, row_index, metadata)
            row_index += row_count
            element.clear()
    return metadata


def _read_ods_row(element: Element, row_index: int, metadata: SheetMetadata) -> None:
    """Add the merged ranges and the uncalculated cells of the row `element` to `metadata`."""
    column_index = 0
    for cell in element:
        position = (row_index, column_index)
        height = _get_count(cell, "rows-spanned")
        width = _get_count(cell, "columns-spanned")
        if height * width > 1:
            bottom_right = (row_index + height - 1, column_index + width - 1)
            metadata.merged_ranges.append((position, bottom_right))
        has_result = _VALUE_TYPE_ATTRIBUTE in cell.attrib or len(cell)
        if f"{_TABLE_NAMESPACE}formula" in cell.attrib and not has_result:
            metadata.uncalculated_cells.append(position)
        column_index += _get_count(cell, "columns-repeated")


def _get_count(element: Element, name: str) -> int:
    return int(element.get(f"{_TABLE_NAMESPACE}number-{name}", 1))
