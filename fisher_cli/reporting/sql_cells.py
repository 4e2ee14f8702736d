"""SQL that parses a table's cells as `predict` does, and detects those that it cannot parse."""

import string
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from fisher_cli import limits
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import format_names
from fisher_cli.model.features import Column
from fisher_cli.model.transforms import TRANSFORMS
from fisher_cli.names import (
    ZERO_FRACTION,
    normalize_label,
    strip_zero_fraction,
    to_casefold_key,
    to_variant_key,
)
from fisher_cli.records import Record
from fisher_cli.reporting.sql_syntax import (
    build_lookup_expression,
    format_sql_number,
    quote_identifier,
    quote_sql_string,
)

_NUMBER_PADDING = " \t"  # which CAST skips in both databases
_LEVEL_PADDING = " \t\xa0\u202f\u3000"
# Text of digits, signs, points and exponents is not a number if it matches one of these.
# A minus comes first in its brackets, or DuckDB 1 reads it as a range.
_MALFORMED_NUMBER_GLOBS = ("*[.eE]*.*", "*[eE]*[eE]*", "*[-+eE]", "*[-+.0-9][-+]*")
_BOOLEAN_VALUES = {"true": 1.0, "t": 1.0, "yes": 1.0, "false": 0.0, "f": 0.0, "no": 0.0}
# In identifiers, both databases ignore the case of ASCII letters only.
_ASCII_LOWERCASE_TABLE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_ASCII_SWAPCASE_TABLE = str.maketrans(string.ascii_letters, string.ascii_letters.swapcase())


class CellExpressionBuilder(Record):
    """Builds the SQL that reads a column with the model's saved read options.

    Attributes
    ----------
    na : the sentinels for a missing value.
    thousands : the thousands separator, if any.
    ignore_case : whether a level also matches its variants in case.
    """

    na: tuple[str, ...]
    thousands: str | None
    ignore_case: bool

    def iter_invalid_conditions(self, column: Column) -> Iterator[str]:
        """Yield conditions, to test in order, under which a cell of `column` must not be used."""
        identifier = quote_identifier(column.name)
        yield from _build_missing_column_conditions(column)
        is_blob = f"TYPEOF({identifier}) IN ('blob', 'BLOB')"
        if column.levels is not None:
            yield is_blob
            return
        has_numeric_type = _build_numeric_type_condition(identifier)
        is_plain_number = self._build_plain_number_condition(identifier)
        yield f"{is_blob} OR NOT ({has_numeric_type}\n    OR {is_plain_number})"
        number = f"CAST({identifier} AS DOUBLE)"
        yield f"ABS({number}) > {format_sql_number(limits.MAX_MAGNITUDE)}"
        if self.numeric_sentinels:
            yield f"{number} IN ({', '.join(map(format_sql_number, self.numeric_sentinels))})"

    def build_value_expression(self, column: Column) -> str:
        """Return SQL for the transformed number or the level index; NULL for an unseen level."""
        identifier = quote_identifier(column.name)
        number = f"CAST({identifier} AS DOUBLE)"
        if column.levels is None:
            if column.transform is None:
                return number
            return TRANSFORMS[column.transform].sql_template.format(x=number)
        text_lookup = self._build_text_lookup(identifier, column.levels)
        indices_by_number = _map_numbers_to_level_indices(column.levels)
        if not any(map(NumberFormat().is_plain_number, column.levels)) and not indices_by_number:
            return text_lookup
        # A cell of a numeric or boolean type has lost its original text.
        results = {
            format_sql_number(value): index
            for value, index in indices_by_number.items()
            if value not in self.numeric_sentinels
        }
        number_lookup = build_lookup_expression(number, results)
        is_typed = (
            f"{_build_numeric_type_condition(identifier)} OR TYPEOF({identifier}) = 'BOOLEAN'"
        )
        return f"CASE WHEN {is_typed} THEN {number_lookup} ELSE {text_lookup} END"

    def _build_text_lookup(self, identifier: str, levels: Sequence[str]) -> str:
        """Return SQL for the index in `levels` that the cell's text matches."""
        text = _build_trim_expression(identifier, _LEVEL_PADDING)
        results = {
            quote_sql_string(variant): index
            for variant, index in _map_variants_to_level_indices(levels).items()
            if variant not in self.na
        }
        lookup = build_lookup_expression(f'{text} COLLATE "binary"', results)
        if self.ignore_case:
            return f"COALESCE({lookup}, {self._build_case_insensitive_lookup(text, levels)})"
        return lookup

    def _build_case_insensitive_lookup(self, text: str, levels: Sequence[str]) -> str:
        """Return SQL for the index of the one level with the same `to_variant_key` as `text`."""
        folded_text = text
        letters = {letter for level in levels for letter in level + level.upper() + level.lower()}
        for letter in sorted(letters):  # SQLite's LOWER changes only ASCII letters
            folded_letter = to_casefold_key(letter) or " "
            if not letter.isascii() and folded_letter != letter:
                arguments = f"{quote_sql_string(letter)}, {quote_sql_string(folded_letter)}"
                folded_text = f"REPLACE({folded_text}, {arguments})"
        keys = list(map(to_variant_key, levels))
        counts = Counter(keys)
        results = {quote_sql_string(key): k for k, key in enumerate(keys) if counts[key] == 1}
        text_key = f"RTRIM(LOWER({folded_text}), '.')"
        lookup = build_lookup_expression(f'{text_key} COLLATE "binary"', results)
        if not self.na:
            return lookup
        sentinels = ", ".join(map(quote_sql_string, self.na))
        return f'CASE WHEN {text} COLLATE "binary" NOT IN ({sentinels}) THEN {lookup} END'

    def _build_plain_number_condition(self, identifier: str) -> str:
        """Return SQL that tests for a plain number. CAST would also accept `5,1` and `1_000`."""
        text = _build_trim_expression(identifier, _NUMBER_PADDING)
        malformed_conditions = [f"{text} GLOB '{pattern}'" for pattern in _MALFORMED_NUMBER_GLOBS]
        if self.thousands == ".":
            malformed_conditions.append(
                f"INSTR(LTRIM({text}, '+-'), '.') BETWEEN 2 AND 4"
                f" AND ({text} || 'e') GLOB '*.[0-9][0-9][0-9][eE]*'"
            )
        return (
            f"LTRIM({text}, '0123456789.eE+-') = '' AND LTRIM({text}, '.+-') GLOB '[0-9]*'"
            f"\n    AND NOT ({' OR '.join(malformed_conditions)})"
        )

    @cached_property
    def numeric_sentinels(self) -> list[float]:
        """The values of the numeric sentinels in a table, under either decimal separator."""
        number_formats = [NumberFormat(na=self.na)]
        number_formats += [
            NumberFormat(decimal, self.thousands, self.na)
            for decimal in ".,"
            if decimal != self.thousands
        ]
        values = np.array(
            [value for number_format in number_formats for value in number_format.numeric_sentinels]
        )
        # A FLOAT column in DuckDB rounds them to single precision.
        with np.errstate(over="ignore"):
            values = np.union1d(values, values.astype(np.float32))
        return [float(value) for value in values if np.isfinite(value)]


def validate_column_names(names: Sequence[str]) -> None:
    """Raise a `DataError` if two of `names` differ only in ASCII case."""
    names_by_key: dict[str, str] = {}
    for name in names:
        first_name = names_by_key.setdefault(name.translate(_ASCII_LOWERCASE_TABLE), name)
        if first_name != name:
            raise DataError(
                "sql-ambiguous-columns",
                f"SQL cannot tell the columns {format_names([first_name, name])} apart, since it "
                "ignores case in names. Rename one, and fit again.",
            )


def _map_variants_to_level_indices(levels: Sequence[str]) -> dict[str, int]:
    """Map each text that `predict` reads as one of `levels` to that level's index."""
    indices = {level: index for index, level in enumerate(levels)}
    variants = {unicodedata.normalize("NFD", level): index for level, index in indices.items()}
    variants |= indices
    for level, index in indices.items():
        for variant in (level + ZERO_FRACTION, strip_zero_fraction(level)):
            if normalize_label(variant, indices) == level:
                variants[variant] = index
    return variants


def _map_numbers_to_level_indices(levels: Sequence[str]) -> dict[float, int]:
    """Map each number to the index of its level, unless it has two, such as `1` and `01`."""
    numbers = {
        index: _BOOLEAN_VALUES[level.lower()]
        for index, level in enumerate(levels)
        if level.lower() in _BOOLEAN_VALUES
    }
    if len(set(numbers.values())) < 2:
        numbers = {}  # in a column of F and M, F is not a boolean
    for index, level in enumerate(levels):
        if NumberFormat().is_plain_number(level):
            numbers[index] = float(level.replace("−", "-"))
    counts = Counter(numbers.values())
    # From 2**53 on, different integers round to the same float.
    return {
        number: index
        for index, number in numbers.items()
        if counts[number] == 1 and abs(number) < 2**53
    }


def _build_missing_column_conditions(column: Column) -> list[str]:
    """Return tests for an absent `column`, whose quoted name SQLite reads as a string literal.

    They are needed only if that string would be a valid number or level.
    """
    name = column.name
    is_number = NumberFormat().is_plain_number(name)
    if not (name in _map_variants_to_level_indices(column.levels) if column.levels else is_number):
        return []
    if (swapped_name := name.translate(_ASCII_SWAPCASE_TABLE)) != name:
        return [f"{quote_identifier(name)} <> {quote_identifier(swapped_name)}"]
    # SQLite fails on an unknown [name], which DuckDB reads as a list.
    if name.isidentifier() or is_number:
        return [f"[{name}] IS NULL"]
    return [f"CAST({quote_identifier(name)} AS VARCHAR) = {quote_sql_string(name)}"]


def _build_numeric_type_condition(identifier: str) -> str:
    """Return SQL that tests for one of SQLite's two numeric types, or one of DuckDB's."""
    type_name = f"TYPEOF({identifier})"
    return (
        f"{type_name} IN ('integer', 'real', 'INTEGER', 'UINTEGER', 'FLOAT', 'DOUBLE')"
        f" OR {type_name} LIKE '%INT' OR {type_name} LIKE 'DECIMAL%'"
    )


def _build_trim_expression(identifier: str, padding: str) -> str:
    return f"TRIM(CAST({identifier} AS VARCHAR), '{padding}')"
