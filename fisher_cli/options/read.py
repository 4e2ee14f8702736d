"""The options for reading tables, and the part of them that models and moments files save."""

import codecs
from collections.abc import Mapping, Sequence
from typing import Any, Literal, override

lazy import pandas as pd

from fisher_cli.messages.errors import UsageError
from fisher_cli.messages.text import Option
from fisher_cli.options.class_values import ClassNames
from fisher_cli.options.columns import COLUMNS_PANEL
from fisher_cli.options.declaration import OptionGroup, declare_option
from fisher_cli.options.values import (
    CellValues,
    Choice,
    FilePath,
    Integer,
    Name,
    Names,
    String,
    Switch,
    is_dataframe,
    reject_type,
    reject_value,
)
from fisher_cli.records import Record, field

WHITESPACE_DELIMITER = "space"  # any run of spaces or tabs

type Source = str | pd.DataFrame  # the path of a table, or the table itself

_MAX_MISSING_PROPORTION = 0.25  # of rows that can be dropped if `missing` is not given
_TABLES_PANEL = "Workbooks and other tables"
_VALIDATION_PANEL = "Missing values and validation"


class NumberSeparators(Record, eq=True):
    """The separators of numbers in earlier rows, which decide what `1.250` means in later rows."""

    decimal: str | None = None  # None if it was the default point
    thousands: str | None = None

    def __add__(self, other: NumberSeparators) -> NumberSeparators:
        """Return the separators of both, or none if their decimal separators differ."""
        if self.decimal and other.decimal and self.decimal != other.decimal:
            return NumberSeparators()
        return NumberSeparators(self.decimal or other.decimal, self.thousands or other.thousands)


class SavedReadOptions(Record, eq=True):
    """How the training rows were read. Models and moments save it, to read later rows alike.

    Columns are identified by their exact names.
    """

    separators: NumberSeparators = field(default_factory=NumberSeparators)
    trust: tuple[str, ...] = ()
    ignore_case: bool = False
    number_styles: Mapping[str, str] = field(default_factory=dict)  # from `infer_styles`
    imputes: bool = False  # whether `missing` was "fill"
    column_na: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def __add__(self, other: SavedReadOptions) -> SavedReadOptions:
        return SavedReadOptions(
            separators=self.separators + other.separators,
            trust=tuple(sorted({*self.trust, *other.trust})),
            ignore_case=self.ignore_case or other.ignore_case,
            number_styles={**other.number_styles, **self.number_styles},
            imputes=self.imputes or other.imputes,
            column_na={**other.column_na, **self.column_na},
        )


class _Delimiter(String):
    @override
    def parse(self, name: str, text: str) -> str:
        return "\t" if text in ("tab", "\\t") else text


class _TableOrPath(FilePath):
    python_type = "TableOrPath"

    @override
    def convert(self, name: str, value: Any) -> Any:
        return value if is_dataframe(value) else super().convert(name, value)


class _ColumnSentinels(Names):
    """Strings of the form `COLUMNS=TEXT`. Python callers can give a dict of sentinels by column."""

    python_type = "SentinelsByColumn"
    metavar = "COLUMNS=TEXT"

    @override
    def convert(self, name: str, value: Any) -> tuple[str, ...]:
        if isinstance(value, int | float):
            reject_type(name, "a dict {column: missing value}", value)
        if not isinstance(value, Mapping):
            return super().convert(name, value)
        return tuple(
            f"{column}={sentinel}"
            for column, sentinels in value.items()
            for sentinel in CellValues().convert(name, sentinels)
        )

    @override
    def validate(self, name: str, value: Any) -> None:
        for text in value:
            if "=" not in text[1:]:
                reject_value(name, "columns and a missing value, as in COLUMNS=TEXT", text)


def _is_separator(text: str) -> bool:
    return len(text) == 1 and not text.isalnum()


def _is_delimiter(text: str) -> bool:
    if text == WHITESPACE_DELIMITER:
        return True
    return _is_separator(text) and text.isascii() and text not in '"\r\n\0.+-'


def _is_text_encoding(name: str) -> bool:
    try:
        "".encode(codecs.lookup(name).name)
    except LookupError, ValueError:
        return False
    return True


class ReadOptions(OptionGroup, panel="Reading text"):
    """How an input is parsed into fields. A None is inferred from the start of the file."""

    delimiter: str | None = declare_option(
        _Delimiter(
            "one character such as ';', or 'tab', or 'space' for aligned text", _is_delimiter
        ),
        "The field delimiter: a character, tab or space. Default: inferred.",
        metavar="CHAR",
        short_flag="-d",
    )
    decimal: str | None = declare_option(
        String("'.' or ','", lambda text: text in (".", ",")),
        "The decimal separator: . or ,",
        metavar="CHAR",
    )
    thousands: str | None = declare_option(
        String("one separator character, such as ','", _is_separator),
        "The thousands separator, as in 1,234.",
        metavar="CHAR",
    )
    encoding: str | None = declare_option(
        String("a known text encoding", _is_text_encoding),
        "The text encoding, such as cp1252. Default: UTF-8 or UTF-16.",
        metavar="NAME",
        short_flag="-e",
    )
    header: bool | None = declare_option(
        Switch(is_negatable=True),
        "Whether the first row is a header. If not, columns are named 1, 2, ...",
        short_flag="-H",
    )
    skip_rows: int = declare_option(Integer(0), "Skip this many lines at the start.", default=0)
    skip_after_header: int = declare_option(
        Integer(0), "Skip this many rows after the header.", default=0
    )
    sheet: str | None = declare_option(
        Name("str | int"),
        "The sheet of a workbook, or the data frame of an R file.",
        metavar="NAME|N",
        panel=_TABLES_PANEL,
    )
    transpose: bool = declare_option(
        Switch(),
        "Samples are columns, and the first column has the feature names.",
        panel=_TABLES_PANEL,
    )
    join: Source | None = declare_option(
        _TableOrPath(),
        "Add the columns of this table, joined on a key column.",
        panel=_TABLES_PANEL,
    )
    join_sheet: str | None = declare_option(
        Name("str | int"),
        t"The sheet of the {Option('join')} workbook.",
        metavar="NAME|N",
        panel=_TABLES_PANEL,
    )
    on: str | None = declare_option(
        Name("str"),
        t"The key column for {Option('join')}. Default: inferred.",
        python_help='The key column for `join`, as "LEFT" or "LEFT=RIGHT". Default: inferred.',
        metavar="LEFT[=RIGHT]",
        panel=_TABLES_PANEL,
    )
    na: Sequence[str] = declare_option(
        CellValues(),
        "Read this text as a missing value. Repeatable.",
        python_help="Strings or numbers to read as missing values.",
        panel=_VALIDATION_PANEL,
    )
    column_na: Sequence[str] = declare_option(
        _ColumnSentinels(),
        t"Like {Option('na')}, but only in these columns.",
        python_help="Like `na`, for single columns: {column: value or list of values}.",
        panel=_VALIDATION_PANEL,
    )
    classes: Sequence[str] = declare_option(
        ClassNames(), "Read only the rows of these classes.", panel=COLUMNS_PANEL
    )
    exclude_classes: Sequence[str] = declare_option(
        ClassNames(), "Skip the rows of these classes.", panel=COLUMNS_PANEL
    )
    missing: Literal["fill", "skip", "error"] | None = declare_option(
        Choice("fill", "skip", "error"),
        "Rows with missing values: impute them (fill), drop them (skip) or stop (error).",
        panel=_VALIDATION_PANEL,
    )
    quotes: bool | None = declare_option(
        Switch(is_negatable=True), "Whether quotes enclose fields. If not, they are literal text."
    )
    ignore_case: bool = declare_option(
        Switch(), "Merge variants such as Yes and yes, or 1 and 1.0.", panel=_VALIDATION_PANEL
    )
    trust: Sequence[str] = declare_option(
        Names(), "Use these columns even if they fail validation.", panel=_VALIDATION_PANEL
    )

    saved: SavedReadOptions = field(default_factory=SavedReadOptions)  # of a model or a first pass
    is_for_model: bool = False  # whether the rows are read for a fitted model
    absent: Sequence[str] = ()  # the columns of that model which an input may lack
    sheet_option: str = "sheet"  # the option that gave `sheet`
    # By column: a model's levels or classes, or None for a numeric feature. They decide whether a
    # column with value labels is read and written as its labels or as its codes.
    known_levels: Mapping[str, Sequence[str] | None] = field(default_factory=dict)

    @override
    def _validate_combinations(self) -> None:
        if self.thousands is not None and self.thousands == self.decimal:
            raise UsageError(
                "conflicting-options", t"{Option('thousands')} and {Option('decimal')} must differ."
            )
        if self.skip_after_header and self.header is False:
            raise UsageError(
                "conflicting-options",
                t"{Option('skip_after_header')} cannot be combined with {Option('header', False)}. "
                t"Use {Option('skip_rows')}.",
            )
        for name in ("on", "join_sheet"):
            if self.join is None and getattr(self, name) is not None:
                raise UsageError("missing-option", t"{Option(name)} needs {Option('join')}.")

    @property
    def trusted_columns(self) -> tuple[str, ...]:
        """The columns that are trusted now, or were when the model was fitted."""
        return (*self.trust, *self.saved.trust)

    @property
    def has_cell_filter(self) -> bool:
        """Whether rows are selected by class, or any column has its own sentinels."""
        return bool(self.classes or self.exclude_classes or self.column_na or self.saved.column_na)

    @property
    def rejects_missing_values(self) -> bool:
        """Whether a missing value is an error."""
        return self.missing == "error"

    @property
    def imputes_missing_values(self) -> bool:
        """Whether a row is used although some of its features are missing."""
        return self.missing == "fill" or (
            self.missing is None and (self.saved.imputes or bool(self.absent))
        )

    def exceeds_missing_limit(self, lost_proportion: float) -> bool:
        """Return whether dropping `lost_proportion` of the rows for missing values is an error."""
        return self.rejects_missing_values or (
            self.missing is None
            and not self.imputes_missing_values
            and lost_proportion > _MAX_MISSING_PROPORTION
        )


class ModelReadOptions(ReadOptions):
    """How an input is parsed by a command that can apply a fitted model."""

    absent: Sequence[str] = declare_option(
        Names(),
        t"Impute these columns of the model if an input lacks them. Implies "
        t"{Option('missing', 'fill')}.",
        panel=_VALIDATION_PANEL,
    )

    @override
    def _validate_combinations(self) -> None:
        super()._validate_combinations()
        if self.absent and self.missing in ("skip", "error"):
            raise UsageError(
                "conflicting-options",
                t"{Option('absent')} imputes missing values, so it cannot be combined with "
                t"{Option('missing', self.missing)}.",
            )
