"""The format of a CSV file, as detected from its preview, and a chunk of its bytes."""

from bisect import bisect_right

from msgspec.structs import astuple

from fisher_cli.data.locations import LineNumbering, LineOffset, Location
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.io.csv.number_cache import NumberCache
from fisher_cli.io.csv.records import Records, count_lines, find_last_record_end
from fisher_cli.io.header import Header
from fisher_cli.messages.errors import DataError, LineError
from fisher_cli.messages.text import Option, Text
from fisher_cli.records import MutableRecord, Record, field, replace


class Dialect(Record, eq=True):
    """The separators and the quoting rule with which CSV is read or written."""

    delimiter: str = ","
    decimal: str = "."
    newline: str = "\n"
    quotes: bool | None = None  # the option of that name; None if the user did not give it

    @property
    def quoting(self) -> bool:
        """Whether quotes enclose fields, which is the default."""
        return self.quotes is not False

    def split_records(self, data: bytes) -> Records:
        """Tokenise the complete records of `data` in this dialect."""
        return Records.from_bytes(data, self.delimiter, self.quoting)

    def find_last_record_end(self, data: bytes) -> int:
        """Return the length in bytes of the complete records at the start of `data`."""
        return find_last_record_end(data, self.delimiter, self.quoting)


class ParserHints(MutableRecord):
    """State from earlier blocks that selects the fastest parser. It never changes a result.

    Attributes
    ----------
    formatted_columns : the indices of the numeric columns that pandas could not parse.
    has_formatted_numbers : the same for the columns of a `GridCells`, which are parsed together.
    has_irregular_lines : whether some line was blank, or only part of a row.
    cache : the values of short fields that were already parsed.
    """

    formatted_columns: frozenset[int] = frozenset()
    has_formatted_numbers: bool = False
    has_irregular_lines: bool = False
    cache: NumberCache | None = None

    def __reduce__(self) -> tuple[type[ParserHints], tuple[object, ...]]:
        """Omit `cache` from the pickle."""
        return ParserHints, astuple(replace(self, cache=None))


class CsvFormat(Record):
    """Everything that is needed to parse any chunk of a CSV file, and to locate its lines.

    Attributes
    ----------
    raw_names : the header's fields as bytes, or None if the file has no header.
    has_row_names : whether the header has no field for the first column.
    max_field_bytes : the longest field of each column in the preview. It is empty unless each line
        of the preview is exactly one row.
    has_bom : whether the file starts with a byte-order mark.
    first_line : the line number of the first row.
    appended_files : the first line number and the name of each small file that is read as further
        rows of this one.
    line_offset : set if line numbers are relative to the start of a partition.
    is_aligned : whether the CSV was converted from whitespace-aligned text.
    """

    header: Header
    dialect: Dialect
    number_format: NumberFormat
    raw_names: tuple[bytes, ...] | None = None
    has_row_names: bool = False
    max_field_bytes: tuple[int, ...] = ()
    has_bom: bool = False
    first_line: int = 1
    appended_files: tuple[tuple[int, str], ...] = ()
    line_offset: LineOffset | None = None
    numbering: LineNumbering = field(default_factory=LineNumbering)
    is_aligned: bool = False
    hints: ParserHints = field(default_factory=ParserHints)

    def get_location(self, line: int) -> Location:
        """Map the line number `line` of the CSV to a location in the user's files."""
        if file_count := bisect_right(self.appended_files, line, key=lambda file: file[0]):
            start_line, source = self.appended_files[file_count - 1]
            return Location(source, line - start_line + self.first_line)
        return self.numbering.get_location(self.header.source, line, self.line_offset)

    def create_error(
        self, line: int, code: str, problem: Text, error_type: type[LineError] = LineError
    ) -> DataError:
        """Return an error whose text is the location of `line`, followed by `problem`."""
        return self.get_location(line).create_error(code, problem, error_type)


class Chunk(Record):
    """The bytes of consecutive complete records."""

    csv_format: CsvFormat
    data: bytes
    first_line: int  # the line number at the start of `data`
    line_count: int
    is_small: bool = False  # whether parsing in Python takes less time than importing pandas

    def create_error(
        self, offset: int, code: str, problem: Text, error_type: type[LineError] = LineError
    ) -> DataError:
        """Return an error that is located at the line of `data[offset]`."""
        line = self.first_line + count_lines(self.data[:offset])
        return self.csv_format.create_error(line, code, problem, error_type)

    def check_encoding(self) -> None:
        """Raise a `DataError` unless `data` is UTF-8 without NUL bytes."""
        if issue := find_encoding_issue(self.data):
            raise self.create_error(issue.offset, issue.code, issue.problem)


class SyntaxIssue(Record):
    """The `offset` of invalid CSV in some bytes, with the `code` and `problem` of its error."""

    offset: int
    code: str
    problem: Text


def find_encoding_issue(data: bytes) -> SyntaxIssue | None:
    """Return the first NUL byte in `data`, or else its first invalid UTF-8 sequence, if any."""
    if (offset := data.find(b"\0")) >= 0:
        problem = t" has a NUL byte, which is not text. {_explain_nul_bytes(data)}"
        return SyntaxIssue(offset, "nul-byte", problem)
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError as error:
        problem = (
            t" is not UTF-8. Save it as UTF-8, or give its encoding with {Option('encoding')}.\n"
            t"On Windows that depends on the language: cp1252 for Western European, cp1250 for "
            t"Central European, cp1251 for Cyrillic, cp932 for Japanese, gbk for Chinese."
        )
        return SyntaxIssue(error.start, "invalid-encoding", problem)
    return None


def _explain_nul_bytes(data: bytes) -> Text:
    """Return the likely cause of NULs. In UTF-16 they are alternate bytes, never long runs."""
    sample = data[:4096]
    nul_counts = {"utf-16-le": sample[1::2].count(0), "utf-16-be": sample[::2].count(0)}
    likely_encoding, other_encoding = sorted(nul_counts, key=lambda name: -nul_counts[name])
    threshold = max(10 * nul_counts[other_encoding], len(sample) / 40)
    if nul_counts[likely_encoding] > threshold and b"\0\0\0" not in sample:
        return t"It looks like UTF-16: give {Option('encoding', likely_encoding)}."
    return "It is damaged, or is a binary file that must first be saved as CSV."
