"""Parsing the text of a field as a number. Every reader follows this definition."""

import math
import re
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fisher_cli import limits
from fisher_cli.messages.text import Option, Text
from fisher_cli.names import normalize_text
from fisher_cli.options import ReadOptions
from fisher_cli.records import Record, replace
from fisher_cli.stats.arrays import Matrix, sum_squares

SPREADSHEET_ERROR_VALUES = ("#N/A", "#DIV/0!", "#VALUE!", "#NULL!", "#REF!", "#NAME?", "#NUM!")
MISSING_VALUE_TOKENS = frozenset(
    {"", "na", "n/a", "nan", "null", "none", "?", "-", "."}
    | set(map(str.lower, SPREADSHEET_ERROR_VALUES))
)
_OPPOSITE_SEPARATORS = {",": ".", ".": ","}
_CURRENCY = r"R\$|[$€£¥₹]|USD|EUR|GBP|CHF"
# A number as a spreadsheet may format it, with a currency, a percent sign, brackets or grouping.
_FORMATTED_NUMBER_PATTERN = re.compile(
    rf"[-+−(<>]*\s?(?:{_CURRENCY})?\s?[-+−]?"
    r"[.,]?\d(?:\d|[.,'\u2019 \xa0\u202f]\d)*+\.?(?:[eE][-+]?\d+)?"
    rf"\s?(?:%|{_CURRENCY})?[-)]?|[-+]?inf(?:inity)?",
    re.IGNORECASE,
)
_NUMBER_WITH_SIGN_PATTERN = re.compile(
    rf"([-+−]?)(?:({_CURRENCY})\s?(.*\d)|(.*\d)\s?(%|{_CURRENCY}))"
)
# Units of measurement. Those that are more often part of a code, such as A, M or T, are omitted.
_UNIT_SYMBOL = (
    r"[nµμumck]?m[23²³]?|[pnµμumk]?g|[nµμumd]?[lL]|[nµμm]?s|[nµμum]?mol|[nµμum]M|[kMG]?Hz|[hkM]?Pa"
    r"|mm ?Hg|m?bar|psi|[mk][VAW]|kWh|k?cal|kJ|m?IU|pp[mb]|[br]pm|mph|dB|ha|ft|in\.?|mi|oz|[dhy]"
    r"|°\s?[CF]?|[℃℉‰]"
)
_UNIT_WORD = "second|sec|minute|min|hour|hr|day|week|month|year|yr|lb|mile|gram"
# Compiled on first use, since that takes 4 ms and most jobs have no such values.
_NUMBER_WITH_UNIT = (
    rf"(.*\d)\s*(?:({_UNIT_WORD})s?|(inch)(?:es)?"
    rf"|([^\W\d_]{{0,6}}/(?:{_UNIT_SYMBOL}|{_UNIT_WORD})[2²]?|{_UNIT_SYMBOL}))"
)
_GROUPED_DIGITS_PATTERN = re.compile(
    r"[-+−]?[1-9]\d{0,2}(?:,\d\d(?=,))*([.,'\u2019 \xa0\u202f])"
    r"\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?"
)
_SINGLE_SEPARATOR_PATTERN = re.compile(r"[-+−]?\d*([.,])\d+(?:[eE][-+]?\d+)?", re.ASCII)
_AMBIGUOUS_SEPARATOR_PATTERN = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)


def is_within_magnitude_limit(values: Matrix) -> bool:
    """Return whether all `values` are within `limits.MAX_MAGNITUDE`. NaN is ignored."""
    if sum_squares(values) <= limits.MAX_MAGNITUDE**2:
        return True
    minimum = np.fmin.reduce(values, axis=None, initial=0)
    maximum = np.fmax.reduce(values, axis=None, initial=0)
    return bool(minimum >= -limits.MAX_MAGNITUDE and maximum <= limits.MAX_MAGNITUDE)


def is_ambiguous(text: str) -> bool:
    """Return whether the separator in `text` could be decimal or thousands, as in `1.250`."""
    return _AMBIGUOUS_SEPARATOR_PATTERN.fullmatch(text) is not None


def detect_decimal_separator(text: str) -> str | None:
    """Return the only separator in the number `text`, if it can only be a decimal separator."""
    match = _SINGLE_SEPARATOR_PATTERN.fullmatch(text)
    return match[1] if match and not is_ambiguous(text) else None


def split_unit(text: str) -> tuple[str, str]:
    """Split `text` into a number and its unit symbol, which is '' if it has none.

    The symbol is a currency, a percent sign, or a unit of measurement in the singular.
    """
    if match := _NUMBER_WITH_SIGN_PATTERN.fullmatch(text):
        sign, prefix, number_after_prefix, number_before_suffix, suffix = match.groups()
        return sign + (number_after_prefix or number_before_suffix), prefix or suffix
    if not text[:1].isalpha() and (match := re.fullmatch(_NUMBER_WITH_UNIT, text)):
        number, unit = filter(None, match.groups())
        return number, unit
    return text, ""


def is_measurement_unit(symbol: str) -> bool:
    """Return whether `symbol`, from `split_unit`, is a unit such as `mm`, and not a sign."""
    return bool(symbol) and not re.fullmatch(f"%|{_CURRENCY}", symbol)


def is_measurement(text: str) -> bool:
    """Return whether `text` is a number in any format with a unit of measurement."""
    number, symbol = split_unit(text)
    return is_measurement_unit(symbol) and bool(_FORMATTED_NUMBER_PATTERN.fullmatch(number))


class ParseFailure(NamedTuple):
    """The reason that a field is not a number."""

    reason: Text  # follows the field's value in a message
    suggested_option: Option | None = (
        None  # the `decimal` or `thousands` that would probably parse it
    )


class NumberFormat(Record, eq=True):
    """The separators and missing-value sentinels with which numbers are parsed.

    Attributes
    ----------
    decimal : the decimal separator.
    thousands : the thousands separator, if there is one.
    na : the user's sentinels for a missing value.
    is_decimal_explicit : whether an option set the decimal separator.
    is_decimal_resolved : whether an option, a model or other values determine what `1.250` means.
    candidate_decimals : the decimal separators that a column may still use, since the preview
        had none.
    is_typed : whether the text was formatted from typed numbers, so that `1.250` is a fraction.
    """

    decimal: str = "."
    thousands: str | None = None
    na: tuple[str, ...] = ()
    is_decimal_explicit: bool = False
    is_decimal_resolved: bool = False
    candidate_decimals: str = ""
    is_typed: bool = False

    @classmethod
    def from_options(
        cls, options: ReadOptions, detected_decimal: str | None, is_comma_delimited: bool
    ) -> Self:
        """Take the separators from `options`, else `detected_decimal`, else the saved ones."""
        saved = options.saved.separators
        explicit_decimal = options.decimal or _OPPOSITE_SEPARATORS.get(options.thousands or "")
        # A decimal comma is unlikely in a file whose delimiter is a comma.
        expected_decimal = None if is_comma_delimited and not saved.thousands else saved.decimal
        decimal = explicit_decimal or detected_decimal or expected_decimal or "."
        matches_saved = decimal == saved.decimal
        candidate_decimals = ""
        if not (explicit_decimal or detected_decimal):
            candidate_decimals = "." if is_comma_delimited else ".,"
        return cls(
            decimal=decimal,
            thousands=options.thousands or (saved.thousands if matches_saved else None),
            na=tuple(map(normalize_text, options.na)),
            is_decimal_explicit=bool(explicit_decimal),
            is_decimal_resolved=bool(explicit_decimal) or matches_saved,
            candidate_decimals=candidate_decimals,
        )

    def with_inferred_separators(self, texts: Collection[str]) -> NumberFormat:
        """Return this format with any separators that one column's `texts` show unambiguously."""
        groupings = set(filter(None, map(_detect_grouping_separators, texts)))
        decimals = set(filter(None, map(detect_decimal_separator, texts)))
        decimals |= {decimal for _, decimal in groupings if decimal}
        thousands = {separator for separator, _ in groupings}
        if len(thousands) > 1 or len(decimals) > 1:
            return self
        decimal = min(decimals, default=self.decimal)
        if thousands and (decimal == self.decimal or not self.is_decimal_explicit):
            return replace(
                self, decimal=decimal, thousands=min(thousands), is_decimal_resolved=bool(decimals)
            )
        if decimal != self.decimal and decimal in self.candidate_decimals:
            return replace(self, decimal=decimal, thousands=None, is_decimal_resolved=True)
        return self

    def parse_number(self, text: str) -> float | None:
        """Return the value of trimmed `text`: NaN if it is missing, None if it is not a number."""
        if self._pattern.fullmatch(text) and text not in self.na:
            value = float(text.translate(self._translation_table))
            return value if abs(value) <= limits.MAX_MAGNITUDE else None
        return math.nan if self.is_missing(text) else None

    def to_python_literal(self, text: str) -> str:
        """Convert the plain number `text` to the syntax that `float` accepts."""
        return text.translate(self._translation_table)

    def is_missing(self, text: str) -> bool:
        """Return whether `text` is a missing value in a numeric column."""
        return text.lower() in MISSING_VALUE_TOKENS or text in self.na

    def is_plain_number(self, text: str) -> bool:
        """Return whether `text` is a number with this format's separators and no unit."""
        return self._pattern.fullmatch(text) is not None

    def match_plain_numbers(self, texts: Iterable[str]) -> list[bool]:
        """Return `is_plain_number` for each of `texts`, without a Python call for each."""
        return list(map(bool, map(self._pattern.fullmatch, texts)))

    def is_number_like(self, text: str) -> bool:
        """Return whether `text` is a number in any format, with any currency or percent sign."""
        return bool(self._pattern.fullmatch(text) or _FORMATTED_NUMBER_PATTERN.fullmatch(text))

    @cached_property
    def numeric_sentinels(self) -> list[float]:
        """The numeric values in `na`, so that `-999` also matches `-999.0` and `-999,0`."""
        in_this_format = [text for text in self.na if self.is_plain_number(text)]
        in_other_format = [
            text
            for text in self.na
            if detect_decimal_separator(text) and text not in in_this_format
        ]
        return [
            *(float(self.to_python_literal(text)) for text in in_this_format),
            *(float(text.replace(",", ".").replace("−", "-")) for text in in_other_format),
        ]

    def explain_parse_failure(self, text: str) -> ParseFailure:
        """Return the reason that `text` is not a number in this format."""
        number, _ = split_unit(text)
        if is_ambiguous(number):
            separator = number[-4]
            decimal_option = Option("decimal", separator)
            thousands_option = Option("thousands", separator)
            return ParseFailure(
                t"could be a fraction or thousands. Give {decimal_option} for a decimal "
                t"separator, or {thousands_option} for a thousands separator.",
                thousands_option,
            )
        if self.is_plain_number(number) or number.lower().lstrip("+-") in ("inf", "infinity"):
            return ParseFailure(f"is infinite or beyond {limits.MAX_MAGNITUDE:g}.")
        other_decimal = _OPPOSITE_SEPARATORS[self.decimal]
        if NumberFormat(other_decimal).is_plain_number(number):
            decimal_option = Option("decimal", other_decimal)
            return ParseFailure(
                t'has a decimal separator other than "{self.decimal}". Correct it, or give '
                t"{decimal_option} if all values have that separator.",
                decimal_option,
            )
        if _detect_grouping_separators(number):
            return ParseFailure("has different separators from the rest of its column.")
        return ParseFailure("is not a number.")

    @cached_property
    def _thousands_separators(self) -> str:
        """The characters that separate thousands. A space includes the non-breaking ones."""
        return " \xa0\u202f" if self.thousands == " " else self.thousands or ""

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        decimal = re.escape(self.decimal)
        integer_part = r"\d+"
        if self.thousands:
            thousands = f"[{re.escape(self._thousands_separators)}]"
            integer_part = rf"(?:[1-9]\d{{0,2}}(?:{thousands}\d{{2,3}})*{thousands}\d{{3}}|\d+)"
        pattern = rf"[-+−]?(?:{integer_part}(?:{decimal}\d*)?|{decimal}\d+)(?:[eE][-+]?\d+)?"
        return re.compile(pattern, re.ASCII)

    @cached_property
    def _translation_table(self) -> dict[int, int | None]:
        return str.maketrans(self.decimal + "−", ".-", self._thousands_separators)


def _detect_grouping_separators(text: str) -> tuple[str, str | None] | None:
    """Return the thousands and decimal separators of `text`, if its grouping is unambiguous."""
    match = _GROUPED_DIGITS_PATTERN.fullmatch(text)
    if not match or is_ambiguous(text):
        return None
    thousands = " " if match[1].isspace() else match[1]
    return thousands, match[2] or _OPPOSITE_SEPARATORS.get(thousands)
