"""Reading numeric columns, and summarising their separators, unit symbols and invalid values."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from fisher_cli.data.batch import Categorical
from fisher_cli.data.locations import Location
from fisher_cli.data.number_format import (
    NumberFormat,
    detect_decimal_separator,
    is_ambiguous,
    split_unit,
)
from fisher_cli.io.csv.patterns import DigitPatterns
from fisher_cli.io.table import UNPARSED, Cells
from fisher_cli.options import NumberSeparators
from fisher_cli.records import Record, field
from fisher_cli.schema.text_summary import TextSummary
from fisher_cli.stats.arrays import Indices, Mask, Matrix, Vector

type LocatedText = tuple[Location, str]
_PROBE_ROW_COUNT = 16
UNGROUPED_INTEGER_STYLE = "987"  # integers, some with three or more digits
AMBIGUOUS_SEPARATOR_STYLE = "1.250"  # read as fractions, though all could be thousands


class NumberStyle(NamedTuple):
    """How a column writes its numbers. A model saves it as text, to validate new rows."""

    digits: str = ""  # `UNGROUPED_INTEGER_STYLE`, `AMBIGUOUS_SEPARATOR_STYLE` or neither
    symbol: str = ""  # from `split_unit`

    @classmethod
    def from_saved(cls, saved_styles: Mapping[str, str], column: str) -> Self:
        """Return the style of `column`. `saved_styles` has results of `to_text`, by column."""
        text = saved_styles.get(column, "")
        digits, _, symbol = text.partition(" ")
        has_digits = digits in (UNGROUPED_INTEGER_STYLE, AMBIGUOUS_SEPARATOR_STYLE)
        return cls(digits, symbol) if has_digits else cls(symbol=text)

    def to_text(self) -> str:
        """Return the parts that are not empty, as in `987`, `%` or `987 g`."""
        return f"{self.digits} {self.symbol}".strip()


def format_exact_number(value: float) -> str:
    """Return the shortest text that parses as `value`, without `.0` after an integer."""
    return repr(float(value)).removesuffix(".0")


def get_row_location(cells: Cells, row: int | np.intp) -> Location:
    """Return the location in the input of the single `row` of `cells`."""
    return cells.get_locations(np.array([row]))[0]


class IrregularColumn(Record):
    """A mergeable summary of a numeric column that has values other than plain numbers."""

    number_format: NumberFormat
    invalid_values: TextSummary  # the fields that are not numbers
    # For each symbol from `split_unit`: the number of cells with it, and the first of them.
    unit_symbols: Mapping[str, tuple[int, LocatedText]]
    has_decimals: bool  # whether any number has the decimal separator of `number_format`
    unitless_example: LocatedText | None = None  # the first number with no such symbol

    def __add__(self, other: IrregularColumn) -> IrregularColumn:
        unit_symbols = dict(other.unit_symbols)
        for symbol, (count, example) in self.unit_symbols.items():
            other_count = unit_symbols[symbol][0] if symbol in unit_symbols else 0
            unit_symbols[symbol] = count + other_count, example
        return IrregularColumn(
            number_format=self.number_format if self.invalid_values.counts else other.number_format,
            invalid_values=self.invalid_values + other.invalid_values,
            unit_symbols=unit_symbols,
            has_decimals=self.has_decimals or other.has_decimals,
            unitless_example=self.unitless_example or other.unitless_example,
        )


class NumberFormatSummary(Record):
    """A mergeable summary of how numbers are written. Indices count only the numeric columns."""

    separators: NumberSeparators
    has_fractions: Mask  # columns with a value that can only be a fraction, such as 0.25 or 1.25
    has_ungrouped_integers: Mask  # columns with three digits and no separator, such as 987
    # The first value such as 1.250 in each column that has one.
    ambiguous_examples: Mapping[int, LocatedText] = field(default_factory=dict)
    irregular_columns: Mapping[int, IrregularColumn] = field(default_factory=dict)

    def __add__(self, other: NumberFormatSummary) -> NumberFormatSummary:
        irregular_columns = {**other.irregular_columns, **self.irregular_columns}
        for j in self.irregular_columns.keys() & other.irregular_columns.keys():
            irregular_columns[j] = self.irregular_columns[j] + other.irregular_columns[j]
        return NumberFormatSummary(
            separators=self.separators + other.separators,
            has_fractions=self.has_fractions | other.has_fractions,
            has_ungrouped_integers=self.has_ungrouped_integers | other.has_ungrouped_integers,
            ambiguous_examples={**other.ambiguous_examples, **self.ambiguous_examples},
            irregular_columns=irregular_columns,
        )

    def find_unresolved_columns(
        self, ungrouped_indices: Collection[int] = ()
    ) -> dict[int, LocatedText]:
        """Return an example for each column with values like both `1.250` and `987`.

        The columns `ungrouped_indices` had a value like `987` in the training rows.
        """
        return {
            j: self.ambiguous_examples[j]
            for j in sorted(self.ambiguous_examples)
            if (self.has_ungrouped_integers[j] or j in ungrouped_indices)
            and not self.has_fractions[j]
        }

    def infer_styles(self, is_integer: Mask) -> dict[int, str]:
        """Return the style of each column that has one, as the text of a `NumberStyle`."""
        ungrouped_indices = np.flatnonzero(self.has_ungrouped_integers & is_integer).tolist()
        styles = dict.fromkeys(ungrouped_indices, UNGROUPED_INTEGER_STYLE)
        for j in self.ambiguous_examples:
            if not self.has_fractions[j]:
                styles[j] = AMBIGUOUS_SEPARATOR_STYLE
        for j, column in self.irregular_columns.items():
            if column.unit_symbols:
                styles[j] = NumberStyle(styles.get(j, ""), min(column.unit_symbols)).to_text()
        return dict(sorted(styles.items()))


def read_numbers(cells: Cells, columns: Indices) -> tuple[Matrix, NumberFormatSummary]:
    """Return the values of `columns`, with NaN if missing or invalid, and how they are written."""
    x = cells.get_numbers(columns)
    number_format = cells.number_format
    separators = _get_separators(number_format)
    has_fractions, has_ungrouped_integers = np.zeros((2, len(columns)), bool)
    ambiguous_examples: dict[int, LocatedText] = {}
    irregular_columns: dict[int, IrregularColumn] = {}

    def record_separators(j: int, texts: Iterable[tuple[int, str]]) -> None:
        """Record what `texts`, pairs of a row index and a field, show about the column `j`."""
        for row, text in texts:
            if detect_decimal_separator(text) == ".":
                has_fractions[j] = True
                return
            digits = text.lstrip("+-−")
            has_ungrouped_integers[j] |= len(digits) >= 3 and digits.isdigit()
            if (
                j not in ambiguous_examples
                and is_ambiguous(text)
                and "." in text
                and not number_format.is_typed
            ):
                ambiguous_examples[j] = get_row_location(cells, row), text

    is_unresolved = cells.may_have_decimal_points(columns) & _is_point_assumed(number_format)
    if cells.has_unparsed_values:
        x = np.array(x)
        for j in np.flatnonzero((x == UNPARSED).any(axis=0)).tolist():
            patterns = cells.get_digit_patterns(columns[j])
            x[:, j], irregular, first_rows = _read_irregular_column(cells, columns[j], patterns)
            irregular_columns[j] = irregular
            separators += _get_separators(irregular.number_format)
            is_unresolved[j] = False
            if _is_point_assumed(irregular.number_format):
                texts = ((row, split_unit(text)[0]) for text, row in first_rows.items())
                record_separators(j, sorted(texts))
    if len(x) and is_unresolved.any():
        get_row = cache(cells.get_row)
        is_fraction = _are_unambiguous_fractions(x[:_PROBE_ROW_COUNT])
        has_fractions |= is_unresolved & is_fraction.any(axis=0)
        for j in np.flatnonzero(is_unresolved & ~has_fractions).tolist():
            has_fractions[j] = detect_decimal_separator(get_row(0)[columns[j]]) == "."
        for j, rows in _find_informative_rows(x, np.flatnonzero(is_unresolved & ~has_fractions)):
            texts = ((row, get_row(row)[columns[j]]) for row in sorted(rows) if row >= 0)
            record_separators(j, texts)
    return x, NumberFormatSummary(
        separators=separators,
        has_fractions=has_fractions,
        has_ungrouped_integers=has_ungrouped_integers,
        ambiguous_examples=ambiguous_examples,
        irregular_columns=irregular_columns,
    )


def _is_point_assumed(number_format: NumberFormat) -> bool:
    return number_format.decimal == "." and not number_format.is_decimal_resolved


def _get_separators(number_format: NumberFormat) -> NumberSeparators:
    """Return the separators of `number_format`, with None for the default decimal point."""
    is_known = (
        number_format.is_decimal_explicit or number_format.thousands or number_format.decimal == ","
    )
    return NumberSeparators(number_format.decimal if is_known else None, number_format.thousands)


def _read_irregular_column(
    cells: Cells, column: int, patterns: DigitPatterns | None
) -> tuple[Vector, IrregularColumn, dict[str, int]]:
    """Read a `column` that has different separators, unit symbols or invalid values.

    Return its values, its summary, and the first row of each distinct text. With `patterns`, only
    one text is analysed for each pattern of digits.
    """
    text = patterns.text if patterns else cells.get_text(column)
    first_rows = patterns.first_row_indices if patterns else text.find_first_rows()
    name = cells.header.names[column]
    if name in first_rows:
        cells.check_not_header(first_rows[name])
    is_missing = cells.number_format.is_missing
    parts = [(level, "") if is_missing(level) else split_unit(level) for level in text.levels]
    numerals = [numeral for numeral, _ in parts]
    number_format = cells.number_format.with_inferred_separators(numerals)
    parsed_levels = [number_format.parse_number(numeral) for numeral in numerals]
    invalid_levels = tuple(
        level for level, value in zip(text.levels, parsed_levels, strict=True) if value is None
    )
    level_values = np.array(parsed_levels, float)
    values: Vector | None
    if patterns is None:
        values = level_values[text.codes]
    elif any(map(str.isdigit, "".join(invalid_levels))):
        values = None  # a message must quote the actual digits of an invalid value
    else:
        values = patterns.parse_values(numerals, number_format)
    if values is None:
        return _read_irregular_column(cells, column, None)
    values[np.isin(values, [UNPARSED, *number_format.numeric_sentinels])] = np.nan
    level_values[np.isin(level_values, number_format.numeric_sentinels)] = np.nan

    unit_symbols: dict[str, tuple[int, LocatedText]] = {}  # with the key '' for no symbol
    if any(symbol for _, symbol in parts):
        for level, (_, symbol), value in zip(
            text.levels, parts, level_values.tolist(), strict=True
        ):
            if value != value:  # NaN
                continue
            if symbol not in unit_symbols:
                unit_symbols[symbol] = 0, (get_row_location(cells, first_rows[level]), level)
            count, example = unit_symbols[symbol]
            unit_symbols[symbol] = count + text.counts[level], example
    unitless_example = unit_symbols.pop("")[1] if "" in unit_symbols else None
    invalid_values = TextSummary()
    if invalid_levels:
        invalid_text = Categorical(text.get_codes_for(invalid_levels), invalid_levels)
        invalid_values = TextSummary.from_categorical(invalid_text, cells)
    irregular = IrregularColumn(
        number_format=number_format,
        invalid_values=invalid_values,
        unit_symbols=unit_symbols,
        has_decimals=number_format.decimal in map(detect_decimal_separator, numerals),
        unitless_example=unitless_example,
    )
    return values, irregular, first_rows


def _are_unambiguous_fractions(x: Matrix) -> Mask:
    """Return which values are fractions whose point cannot be a thousands separator."""
    magnitudes = abs(x)
    has_over_three_decimals = abs(magnitudes * 1000 - np.rint(magnitudes * 1000)) > 1e-6
    is_unambiguous: Mask = (magnitudes < 1) | (magnitudes >= 1000) | has_over_three_decimals
    return is_unambiguous & (np.floor(magnitudes) < magnitudes)


def _find_informative_rows(x: Matrix, columns: Indices) -> Iterable[tuple[int, list[int]]]:
    """Return each of `columns` with four rows whose text best shows its separators, or -1."""
    if not len(columns):
        return ()
    magnitudes = abs(x[:, columns])
    is_fraction = np.floor(magnitudes) < magnitudes
    rows = np.full((4, len(columns)), -1)
    rows[3] = _find_first_true(~is_fraction & (magnitudes >= 100))
    has_fractions = is_fraction.any(axis=0)
    if has_fractions.any():
        magnitudes = magnitudes[:, has_fractions]
        is_fraction = is_fraction[:, has_fractions]
        has_two_decimals = is_fraction & (abs(magnitudes * 100 - np.rint(magnitudes * 100)) < 1e-6)
        masks = (_are_unambiguous_fractions(magnitudes), has_two_decimals, is_fraction)
        rows[:3, has_fractions] = [_find_first_true(mask) for mask in masks]
    return zip(columns.tolist(), rows.T.tolist(), strict=True)


def _find_first_true(mask: Mask) -> Indices:
    return np.where(mask.any(axis=0), mask.argmax(axis=0), -1)
