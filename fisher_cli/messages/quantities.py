"""Numbers in tables and sentences. Each keeps its value, so that the output chooses the digits."""

from typing import Literal

from fisher_cli.messages.formatting import format_count
from fisher_cli.records import Record

type Notation = Literal["general", "fixed", "percent", "p_value", "count", "exact"]

MIN_PRINTED_P_VALUE = 0.001
_MIN_REPRESENTABLE_P_VALUE = 1e-300
_MAX_POSITIONAL = 1e9  # a greater number has an exponent
_MAX_WITH_DECIMALS = 10_000


class Quantity(Record):
    """A number, and how a journal would print it.

    Attributes
    ----------
    value : None if it is undefined.
    notation : `general` has two decimals, or three significant digits below 1. `fixed` and
        `percent` have `precision` decimals. `p_value` has three, or is `< 0.001`. `count` is never
        rounded to significant digits, and `exact` never to fewer than `precision`.
    """

    value: float | None
    notation: Notation = "general"
    precision: int = 3

    def format_value(self, digits: int | None = None) -> str:
        """Return the value in its notation, or with `digits` significant digits if given."""
        value = self.value
        if value is None:
            return "–"
        match self.notation:
            case "count":
                return format_count(value) if value < 1e15 else format_number(value)
            case "exact":
                return f"{value:.{max(self.precision, digits or 0)}g}"
            case "percent" if digits:
                return f"{format_number(100 * value, digits)}%"
            case "percent":
                return format_percent(value, self.precision)
            case "p_value" if value < (limit := get_p_value_limit(digits)):
                return f"< {limit:g}"
            case _ if digits or abs(value) >= _MAX_POSITIONAL:
                return format_number(value, digits or 3)
            case "fixed" | "p_value":
                return f"{value:z,.{self.precision}f}"
            case _ if 1 <= abs(value) < _MAX_WITH_DECIMALS or not value:
                return f"{value:z,.2f}"
            case _:
                return format_number(value, 3)


def get_p_value_limit(digits: int | None) -> float:
    """Return the p-value below which only a bound is printed, given the option `digits`."""
    return _MIN_REPRESENTABLE_P_VALUE if digits else MIN_PRINTED_P_VALUE


def to_fixed(value: float | None, decimal_count: int = 3) -> Quantity:
    """Return a `value` that has no unit, such as a correlation."""
    return Quantity(value, "fixed", decimal_count)


def to_percent(proportion: float | None, decimal_count: int = 1) -> Quantity:
    """Return a `proportion` that is printed as a percentage."""
    return Quantity(proportion, "percent", decimal_count)


def to_p_value(probability: float | None) -> Quantity:
    """Return the `probability` of a test, or its q-value."""
    return Quantity(probability, "p_value")


def to_count(count: float) -> Quantity:
    """Return a `count` of rows or of degrees of freedom, which can be fractional."""
    return Quantity(count, "count")


def format_p_value(probability: float) -> str:
    """Return `p = 0.012` or `p < 0.001`, for a sentence."""
    text = to_p_value(probability).format_value()
    return f"p {text}" if probability < MIN_PRINTED_P_VALUE else f"p = {text}"


def format_number(value: float, digits: int = 4) -> str:
    """Return `value` with `digits` significant digits, or all its integer digits below 1e9."""
    text = f"{value:#.{digits}g}"
    if "e+" in text and abs(value) < _MAX_POSITIONAL:
        return f"{value:,.0f}"
    return text.replace(".e", "e").rstrip(".")


def format_percent(proportion: float, decimal_count: int = 1) -> str:
    """Return a percentage, with three decimals where it would round up to 100.0%."""
    text = f"{proportion:z.{decimal_count}%}"
    return f"{proportion:.3%}" if text == "100.0%" and proportion < 1 - 1e-9 else text
