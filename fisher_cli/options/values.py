"""The general value types of options: switches, numbers, strings, names and paths."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn, cast, override

lazy import numpy as np

from fisher_cli.messages.errors import ArgumentError, UsageError
from fisher_cli.messages.formatting import quote_text
from fisher_cli.messages.text import Option
lazy from fisher_cli.cell_text import format_cell_value


class ValueType(ABC):
    """The values that an option accepts. In each method, `name` is the option's, for errors.

    Attributes
    ----------
    python_type : the annotation of the keyword, in terms of `python_types.py`.
    default, metavar : used unless the declaration has its own.
    choices : the words that the shell completes.
    is_repeatable : whether the flag can be repeated. If so, `parse` returns a tuple, and the
        tuples are concatenated.
    """

    python_type: str
    default: object = None
    metavar: str | None = None
    choices: Sequence[str] = ()
    is_repeatable = False

    def parse(self, name: str, text: str) -> Any:
        """Return the value for the command-line `text`."""
        return text

    @abstractmethod
    def convert(self, name: str, value: Any) -> Any:
        """Return the value for a Python caller's `value`, or raise an `ArgumentError`."""

    def validate(self, name: str, value: Any) -> None:  # noqa: B027
        """Raise a `UsageError` if the parsed or converted `value` violates a constraint."""


def reject_value(name: str, expected: str, value: object, advice: str = "") -> NoReturn:
    """Raise a `UsageError`, since option `name` has `value` instead of what is `expected`."""
    actual = _describe_value(value)
    if isinstance(value, float) and "integer" not in expected:  # the user may have typed one
        actual = actual.removesuffix(".0")
    suffix = f" {advice}" if advice else ""
    raise UsageError(
        "invalid-option-value", t"{Option(name)} expects {expected}, not {actual}.{suffix}"
    )


def reject_type(name: str, expected: str, value: object) -> NoReturn:
    """Raise an `ArgumentError`, since keyword `name` has a `value` of the wrong type."""
    raise ArgumentError(
        "invalid-option-value", t"{Option(name)} expects {expected}, not {_describe_value(value)}."
    )


def _describe_value(value: object) -> str:
    if isinstance(value, str):
        return quote_text(value)
    if value is None or isinstance(value, int | float | bytes | np.generic):
        return repr(value)
    return f"this {type(value).__name__}"


def to_builtin(value: Any) -> Any:
    """Return a numpy scalar as the equivalent built-in, and any other `value` unchanged."""
    if isinstance(value, np.floating):
        return float(str(value))  # 0.1 in float32 stays 0.1
    return value.item() if isinstance(value, np.generic) else value


def is_collection(value: object) -> bool:
    """Return whether `value` is an iterable other than a string."""
    return isinstance(value, Iterable) and not isinstance(value, str)


def is_pair(value: object) -> bool:
    """Return whether `value` is a tuple or list of two items."""
    return isinstance(value, tuple | list) and len(value) == 2


def is_dataframe(value: object) -> bool:
    """Return whether `value` is a pandas DataFrame, without importing pandas."""
    return hasattr(value, "iloc") and hasattr(value, "columns")


def _join_alternatives(alternatives: Sequence[str]) -> str:
    *first_alternatives, last = alternatives
    return f"{', '.join(first_alternatives)} or {last}" if first_alternatives else last


def _format_literal_type(words: Sequence[str]) -> str:
    return f"Literal[{', '.join(f'"{word}"' for word in words)}]"


class Switch(ValueType):
    """A flag without a value. If `is_negatable`, it has a `--no-` form and defaults to None."""

    python_type = "bool"

    def __init__(self, *, is_negatable: bool = False) -> None:
        self.is_negatable = is_negatable
        self.default = None if is_negatable else False

    @override
    def convert(self, name: str, value: Any) -> bool:
        value = to_builtin(value)
        if not isinstance(value, bool):
            reject_type(name, "True or False", value)
        return value


class Integer(ValueType):
    """An integer from `minimum` to `maximum`, inclusive."""

    python_type = "int"
    metavar = "N"

    def __init__(self, minimum: int = 1, maximum: float = math.inf) -> None:
        self._minimum = minimum
        self._maximum = maximum

    @override
    def parse(self, name: str, text: str) -> int:
        try:
            return int(text)
        except ValueError:
            reject_value(name, self._describe(), text)

    @override
    def convert(self, name: str, value: Any) -> int:
        value = to_builtin(value)
        if type(value) is not int:
            reject_type(name, self._describe(), value)
        return value

    @override
    def validate(self, name: str, value: Any) -> None:
        if not (isinstance(value, int) and self._minimum <= value <= self._maximum):
            reject_value(name, self._describe(), value)

    def _describe(self) -> str:
        if self._maximum == math.inf:
            return f"an integer of {self._minimum} or more"
        return f"an integer from {self._minimum} to {self._maximum:,}"


class Number(ValueType):
    """A finite number from `minimum` to `maximum`, or one of the words `choices`."""

    def __init__(
        self,
        minimum: float = -math.inf,
        maximum: float = math.inf,
        *,
        excludes_minimum: bool = False,
        excludes_maximum: bool = False,
        choices: Sequence[str] = (),
    ) -> None:
        self._minimum = minimum
        self._maximum = maximum
        self._excludes_minimum = excludes_minimum
        self._excludes_maximum = excludes_maximum
        self.choices = choices
        self.python_type = f"{_format_literal_type(choices)} | float" if choices else "float"

    @override
    def parse(self, name: str, text: str) -> float | str:
        if text in self.choices:
            return text
        try:
            return float(text)
        except ValueError:
            reject_value(name, self._describe(), text)

    @override
    def convert(self, name: str, value: Any) -> float | str:
        value = to_builtin(value)
        if isinstance(value, str) and self.choices:
            return self.parse(name, value)
        if not isinstance(value, int | float):
            reject_type(name, self._describe(), value)
        return value

    @override
    def validate(self, name: str, value: Any) -> None:
        if not (self._is_in_range(value) or value in self.choices):
            reject_value(name, self._describe(), value)

    def _is_in_range(self, value: object) -> bool:
        return (
            isinstance(value, int | float)
            and math.isfinite(value)
            and self._minimum <= value <= self._maximum
            and not (self._excludes_minimum and value == self._minimum)
            and not (self._excludes_maximum and value == self._maximum)
        )

    def _describe(self) -> str:
        minimum, maximum = map(self._format_bound, (self._minimum, self._maximum))
        if self._minimum == -math.inf and self._maximum == math.inf:
            description = "a number"
        elif self._excludes_minimum or self._excludes_maximum:
            lower = "above" if self._excludes_minimum else "at least"
            upper = "below" if self._excludes_maximum else "at most"
            description = f"a number {lower} {minimum} and {upper} {maximum}"
        else:
            description = f"a number from {minimum} to {maximum}"
        return _join_alternatives([*map(repr, self.choices), description])

    @staticmethod
    def _format_bound(bound: float) -> str:
        mantissa, _, exponent = f"{bound:g}".partition("e")
        return f"{mantissa}e{int(exponent)}" if exponent else mantissa


class Candidates(ValueType):
    """One value of `item_type`, or a tuple of candidates for a search. The flag uses commas.

    `validate` takes one candidate, since `FitOptions` holds one at a time.
    """

    def __init__(self, item_type: ValueType) -> None:
        self._item_type = item_type
        self.choices = item_type.choices
        self.python_type = f"OneOrMany[{item_type.python_type}]"

    @override
    def parse(self, name: str, text: str) -> tuple[Any, ...]:
        return tuple(self._item_type.parse(name, part.strip()) for part in text.split(","))

    @override
    def convert(self, name: str, value: Any) -> Any:
        if isinstance(value, str):
            return self.parse(name, value)
        if not is_collection(value):
            return self._item_type.convert(name, value)
        return tuple(
            None if item is None else self._item_type.convert(name, item) for item in value
        )

    @override
    def validate(self, name: str, value: Any) -> None:
        self._item_type.validate(name, value)


class String(ValueType):
    """A string that satisfies `is_valid`. `description` says which strings do."""

    python_type = "str"
    metavar: str | None = "TEXT"

    def __init__(
        self, description: str = "a string", is_valid: Callable[[str], object] | None = None
    ) -> None:
        self._description = description
        self._is_valid = is_valid

    @override
    def convert(self, name: str, value: Any) -> Any:
        value = to_builtin(value)
        if not isinstance(value, str):
            reject_type(name, self._description, value)
        return self.parse(name, value)

    @override
    def validate(self, name: str, value: Any) -> None:
        if self._is_valid is not None and not self._is_valid(value):
            reject_value(name, self._description, value)


class Choice(String):
    """One of the words `choices`."""

    def __init__(self, *choices: str) -> None:
        super().__init__(_join_alternatives([*map(repr, choices)]), choices.__contains__)
        self.choices = choices
        self.metavar = "|".join(choices)
        self.python_type = _format_literal_type(choices)


class Name(ValueType):
    """The name of a column or a sheet. Python callers can give any label of a DataFrame."""

    metavar: str | None = "COLUMN"

    def __init__(self, python_type: str = "Hashable") -> None:
        self.python_type = python_type

    @override
    def convert(self, name: str, value: Any) -> str:
        if is_collection(value) and not isinstance(value, tuple):  # a MultiIndex has tuples
            reject_type(name, "a name", value)
        return self._format_item(value)

    def _format_item(self, item: object) -> str:
        return str(item)


class Names(ValueType):
    """Names or patterns of columns. They are split at commas when the header is known."""

    python_type = "Names"
    default = ()
    metavar = "COLUMNS"
    is_repeatable = True

    @override
    def parse(self, name: str, text: str) -> tuple[str, ...]:
        return (text,)

    @override
    def convert(self, name: str, value: Any) -> tuple[str, ...]:
        return tuple(map(self._format_item, value if is_collection(value) else [value]))

    def _format_item(self, item: object) -> str:
        return str(item)


class CellValues(Names):
    """Values of cells, as their CSV text."""

    python_type = "OneOrMany[str | float]"
    metavar = "TEXT"

    @override
    def _format_item(self, item: object) -> str:
        return format_cell_value(item)


class FilePath(ValueType):
    """The path of a file or a directory."""

    python_type = "Path"
    metavar = "FILE"

    @override
    def convert(self, name: str, value: Any) -> Any:
        return convert_path(name, value)

    @override
    def validate(self, name: str, value: Any) -> None:
        if isinstance(value, str) and not value:
            reject_value(name, "a path", value, "The value is empty. Is a variable unset?")


def convert_path(name: str, value: object) -> str:
    """Return the path that the Python argument `name` has as its `value`, as a string."""
    if not (isinstance(value, str | os.PathLike) and value):
        reject_type(name, "a path", value)
    return os.fspath(cast(str, value))
