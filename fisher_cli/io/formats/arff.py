"""Weka's ARFF, dense or sparse. A nominal attribute is text, whatever its values look like.

Each data line becomes one line of CSV, so the CSV reader's line numbers are those of the file.
The CSV reader splits the fields and parses the numbers, and the header gives the column types.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.csv.format import Chunk, CsvFormat, Dialect
from fisher_cli.io.csv.grid import GridCells
from fisher_cli.io.dataframe import DataFrameTable
from fisher_cli.io.formats.file_reading import EncodingError, check_cell_count, read_all_bytes
from fisher_cli.io.formats.java_dates import parse_java_dates
from fisher_cli.io.header import Header
from fisher_cli.io.schema import ColumnSchema
from fisher_cli.io.storage.streams import get_display_name
from fisher_cli.io.table import UNPARSED, Table, compute_block_row_count
from fisher_cli.messages.formatting import quote_text
from fisher_cli.options import ReadOptions
from fisher_cli.records import MutableRecord, field

_QUOTES = {"'", '"'}
_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_UNQUOTED = r"""[^\s,'"{}]++"""
_VALUE = rf"(?:{_UNQUOTED}|{_QUOTED})"
_SEPARATOR = r"(?:\s*+,\s*+| *+\t\s*+(?!%))"
_VALUE_LIST = rf"{_VALUE}?+(?:{_SEPARATOR}{_VALUE}?+)*+"
_SPARSE_ENTRY = rf"{_UNQUOTED}\s++{_VALUE}"
_COMMENT = r"\s*+(?:%.*)?"

_DATA_DECLARATION = re.compile(r"@data\b", re.IGNORECASE)
_ATTRIBUTE = re.compile(
    rf"""@attribute\s+(?P<name>{_QUOTED}|"[^"]*"|[^\s{{]++)\s*+"""
    rf"(?:(?P<type>\w+)\s*+(?P<format>{_VALUE})?.*|\{{\s*+(?P<levels>{_VALUE_LIST})\s*+\}}{_COMMENT})",
    re.IGNORECASE,
)
_ROW = re.compile(
    rf"(?:\{{\s*+(?P<sparse>(?:{_SPARSE_ENTRY}(?:{_SEPARATOR}{_SPARSE_ENTRY})*+)?)\s*+\}}"
    rf"|(?!\{{)(?P<dense>{_VALUE_LIST}))"
    rf"(?:[\s,]*+(?P<weight>\{{\s*+{_UNQUOTED}\s*+\}}))?{_COMMENT}"
)
_QUOTED_TOKEN = re.compile(f"({_QUOTED})")
_LEVEL_TOKEN = re.compile(rf"{_SEPARATOR}({_VALUE}?)")
_SPARSE_TOKENS = re.compile(rf"({_UNQUOTED})\s++({_VALUE})")
_NON_CSV_CHARACTER = re.compile(r"""[\s'"{}]""")
_REDUNDANT_QUOTES = re.compile(r".[\w.+-]+.")
_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|u([0-9a-fA-F]{4})|(.))")
_WEIGHT_AT_END = re.compile(r"[,\s]\{[^{}]*\}\s*(?:%.*)?$")
_WEIGHT_NAME = "instance_weight"
_DEFAULT_DATE_FORMAT = "yyyy-MM-dd'T'HH:mm:ss"
_CONTROL_CHARACTERS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}

type _Kind = Literal["numeric", "nominal", "string", "date"]
_KINDS: dict[str, _Kind] = {
    "numeric": "numeric",
    "real": "numeric",
    "integer": "numeric",
    "string": "string",
    "date": "date",
}


class _Attribute(MutableRecord):
    """The declaration of one column, and the levels that its values are encoded against."""

    kind: _Kind
    default_field: str = "0"  # the CSV field for a value that a sparse row omits
    # The code of each level. A string attribute gains levels as its rows are read.
    codes: dict[str, int] = field(default_factory=dict)
    date_format: str = ""  # for Java's SimpleDateFormat

    def encode_token(self, token: str) -> int:
        """Return the code of the value in `token`, or -1 if it is missing."""
        if (value := _decode_token(token)) is None:
            return -1
        if self.kind == "nominal" and value not in self.codes:
            raise ValueError("is not a declared value of this nominal attribute.")
        return self.codes.setdefault(value, len(self.codes))

    def decode_column(self, codes: NDArray[np.int32]) -> Any:
        """Return the values for `codes`: a categorical if nominal, and otherwise strings."""
        levels = pd.array(list(self.codes), dtype="str")
        if self.kind == "date":
            return parse_java_dates(levels, self.date_format).take(codes, allow_fill=True)
        if self.kind == "string":
            return levels.take(codes, allow_fill=True)
        values = pd.Categorical.from_codes(codes, pd.Index(levels))
        return values.remove_categories([""]) if "" in self.codes else values


def open_table(path: str, options: ReadOptions) -> Table:
    """Read the whole ARFF file at `path` into a typed table."""
    lines = _read_lines(path, options.encoding or "utf-8")
    source = get_display_name(path)
    header_line_count = _count_header_lines(lines)
    attributes = _parse_header(lines[:header_line_count])
    data_lines = lines[header_line_count:]
    row_count = len(data_lines) - data_lines.count("")
    check_cell_count(path, row_count, len(attributes))
    default_fields = [attribute.default_field for attribute in attributes.values()]
    schema = {}
    convert = partial(_convert_line, default_fields=default_fields)
    if any(map(_has_weight, data_lines)):
        weight_name = _WEIGHT_NAME
        while weight_name in attributes:
            weight_name += "_"
        schema[len(attributes)] = ColumnSchema("number", "weight")
        attributes[weight_name] = _Attribute("numeric")
        convert = partial(_convert_weighted_line, default_fields=default_fields)
    csv_format = CsvFormat(
        Header(source, tuple(attributes)),
        Dialect(quotes=True),
        NumberFormat(),
        first_line=header_line_count + 1,
    )
    frame = _build_frame(_iter_blocks(data_lines, csv_format, convert), attributes, row_count)
    for j, attribute in enumerate(attributes.values()):
        if attribute.kind == "date":
            has_time = re.search("[HhkKms]", re.sub("'.*?'", "", attribute.date_format))
            schema[j] = ColumnSchema("datetime" if has_time else "date")
    return DataFrameTable.from_frame(frame, options, source, schema)


def _count_header_lines(lines: Sequence[str]) -> int:
    """Return the number of `lines` up to and including the `@data` declaration."""
    for line_number, line in enumerate(lines, 1):
        if _DATA_DECLARATION.match(line):
            return line_number
    raise ValueError("it has no @data line. If it is CSV, name it .csv")


def _has_weight(line: str) -> bool:
    """Return whether the data line `line` ends with an instance weight, such as `{3}`."""
    match = "{" in line and _WEIGHT_AT_END.search(line) and _ROW.fullmatch(line)
    return bool(match and match["weight"])


def _convert_weighted_line(line: str, default_fields: list[str]) -> str:
    """Return `line` as CSV, with its instance weight, or else 1, as the last field."""
    match = _ROW.fullmatch(line)
    if not (match and match["weight"]):
        return line and f"{_convert_line(line, default_fields)},1"
    values = line[: match.start("weight")].rstrip().removesuffix(",").rstrip()
    return f"{_convert_line(values, default_fields)},{match['weight'].strip('{ }')}"


def _read_lines(path: str, encoding: str) -> list[str]:
    """Return the stripped lines of `path`. Comment lines become empty, to keep the numbering."""
    try:
        text = read_all_bytes(path).decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise EncodingError(encoding) from None
    lines = map(str.strip, text.replace("\r\n", "\n").replace("\r", "\n").split("\n"))
    return ["" if line.startswith("%") else line for line in lines]


def _parse_header(lines: Sequence[str]) -> dict[str, _Attribute]:
    """Return the attributes that `lines` declare, by name. Other declarations are ignored."""
    attributes: dict[str, _Attribute] = {}
    for line_number, line in enumerate(lines, 1):
        if not line.lower().startswith("@attribute"):
            continue
        if not (match := _ATTRIBUTE.fullmatch(line)):
            raise ValueError(f"line {line_number} is not a valid @attribute: {quote_text(line)}")
        # Escapes in a name are not decoded, because saved models store the name as it is written.
        name = match["name"].strip("'\"")
        context = f"line {line_number}: attribute {quote_text(name)}"
        if name in attributes:
            raise ValueError(f"{context} is declared twice")
        if match["type"] is None:
            tokens = _LEVEL_TOKEN.findall(f",{match['levels']}")
            levels = dict.fromkeys(
                level for level in map(_decode_token, tokens) if level is not None
            )
            codes = {level: code for code, level in enumerate(levels)}
            attributes[name] = _Attribute("nominal", _format_field(tokens[0]), codes)
        elif kind := _KINDS.get(match["type"].lower()):
            date_format = _decode_token(match["format"] or "") or _DEFAULT_DATE_FORMAT
            if date_format.startswith("%"):  # a comment, and not a format
                date_format = _DEFAULT_DATE_FORMAT
            attributes[name] = _Attribute(kind, date_format=date_format)
        else:
            raise ValueError(
                f"{context} has the unsupported type {quote_text(match['type'])}. "
                "Use numeric, string, date or a list of nominal values"
            )
    if not attributes:
        raise ValueError("it has no @attribute line before @data")
    return attributes


def _decode_token(token: str) -> str | None:
    """Return `token` without its quotes and escapes, or None if it is a missing value."""
    if token[:1] in _QUOTES:
        return _ESCAPE.sub(_decode_escape, token[1:-1]) if "\\" in token else token[1:-1]
    return None if token in ("?", "") else token


def _decode_escape(match: re.Match[str]) -> str:
    octal, hexadecimal, character = match.groups()
    if character:
        return _CONTROL_CHARACTERS.get(character, character)
    return chr(int(octal, 8) if octal else int(hexadecimal, 16))


def _format_field(token: str) -> str:
    """Return `token` as a CSV field. Any ARFF quotes that matter stay, for `_decode_token`."""
    if token[:1] not in _QUOTES:
        return token or "?"
    if _REDUNDANT_QUOTES.fullmatch(token):
        return token[1:-1]
    return '"' + token.replace('"', '""') + '"'


def _normalize_separators(text: str) -> str:
    """Replace each separator in `text`, which is outside quotes in a valid row, with a comma."""
    # The only printable whitespace is the space, and removing it is faster than a substitution.
    return text.replace(" ", "") if text.isprintable() else re.sub(_SEPARATOR, ",", text)


def _convert_line(line: str, default_fields: list[str]) -> str:
    """Return the data line `line` as CSV. A sparse row is expanded with `default_fields`."""
    if line.startswith(","):  # the CSV reader would skip a row of only empty fields
        line = f"?{line}"
    if not _NON_CSV_CHARACTER.search(line):
        return line
    if not (match := _ROW.fullmatch(line)):
        raise ValueError(
            f"is not a valid ARFF row: {quote_text(line)}\n"
            "Check its quotes and braces. A value that contains a space must be quoted."
        )
    if match["sparse"] is None:
        parts = _QUOTED_TOKEN.split(match["dense"])
        parts[::2] = map(_normalize_separators, parts[::2])
        parts[1::2] = map(_format_field, parts[1::2])
        return "".join(parts)
    fields = default_fields.copy()
    seen_indices = set()
    for index_text, token in _SPARSE_TOKENS.findall(match["sparse"]):
        if not index_text.isdecimal() or (index := int(index_text)) >= len(fields):
            expected = f"an integer from 0 to {len(fields) - 1}"
            raise ValueError(f"has the sparse index {quote_text(index_text)}. Expected {expected}.")
        if index in seen_indices:
            raise ValueError(f"repeats the sparse index {index}.")
        seen_indices.add(index)
        fields[index] = _format_field(token)
    return ",".join(fields)


def _iter_blocks(
    lines: Sequence[str], csv_format: CsvFormat, convert: Callable[[str], str]
) -> Iterator[GridCells]:
    """Convert the data lines `lines` to CSV, and yield the cells of each block that has rows."""
    block_row_count = compute_block_row_count(len(csv_format.header.names))
    for start in range(0, len(lines), block_row_count):
        first_line = csv_format.first_line + start
        records: list[str] = []
        for line_number, line in enumerate(lines[start : start + block_row_count], first_line):
            try:
                records.append(convert(line))
            except ValueError as error:
                raise csv_format.create_error(line_number, "invalid-row", f" {error}") from None
        if any(records):
            chunk = Chunk(csv_format, "\n".join([*records, ""]).encode(), first_line, len(records))
            chunk.check_encoding()
            yield GridCells(chunk)


def _build_frame(
    blocks: Iterator[GridCells], attributes: dict[str, _Attribute], row_count: int
) -> pd.DataFrame:
    """Convert up to `row_count` rows of `blocks` to the types in `attributes`, indexed from 1."""
    names = np.array(list(attributes), object)
    is_numeric = np.array([attribute.kind == "numeric" for attribute in attributes.values()])
    numeric_columns = np.flatnonzero(is_numeric)
    text_columns = np.flatnonzero(~is_numeric)
    text_attributes: list[_Attribute] = [attributes[name] for name in names[text_columns]]
    numbers = np.empty((row_count, len(numeric_columns)), order="F")
    codes = np.empty((len(text_columns), row_count), np.int32)
    stop = 0
    for cells in blocks:
        rows = slice(stop, stop + len(cells))
        stop = rows.stop
        numbers[rows] = cells.get_numbers(numeric_columns)
        for index in np.flatnonzero((numbers[rows] == UNPARSED).any(axis=0)).tolist():
            numbers[rows, index] = _map_tokens(cells, int(numeric_columns[index]), _parse_number)
        for index, column in enumerate(text_columns.tolist()):
            codes[index, rows] = _map_tokens(cells, column, text_attributes[index].encode_token)
    # The CSV reader drops a line that is only a DOS end-of-file character.
    numbers = numbers[:stop]
    codes = codes[:, :stop]
    texts = map(_Attribute.decode_column, text_attributes, codes, strict=True)
    parts = [
        pd.DataFrame(numbers, columns=names[numeric_columns], copy=False),
        pd.DataFrame(dict(zip(names[text_columns], texts, strict=True)), copy=False),
    ]
    return pd.concat(parts, axis=1)[list(attributes)].set_axis(pd.RangeIndex(1, stop + 1))


def _parse_number(token: str) -> float:
    """Parse `token` in a column that the CSV reader rejected, for example for an `Infinity`."""
    value = _decode_token(token) or ""
    try:
        return float(value)
    except ValueError:
        if NumberFormat().is_missing(value):
            return np.nan
        raise ValueError("is not a number.") from None


def _map_tokens(cells: GridCells, column: int, convert: Callable[[str], float]) -> NDArray[Any]:
    """Apply `convert` once to each distinct token in `column`, and return a value for each row."""
    tokens = cells.get_verbatim_text(column)
    values: list[float] = []
    for code, token in enumerate(tokens.levels):
        try:
            values.append(convert(token))
        except ValueError as error:
            name = cells.header.names[column]
            value = _decode_token(token) or ""
            first_row = int(np.argmax(tokens.codes == code))
            problem = f", column {quote_text(name)}: {quote_text(value)} {error}"
            raise cells.create_error(first_row, "invalid-value", problem) from None
    return np.array(values)[tokens.codes]
