"""The value types of options that name classes or metrics, most of them with a number."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, override

from fisher_cli.names import quote_class_name
from fisher_cli.options.values import (
    CellValues,
    Name,
    Number,
    ValueType,
    is_pair,
    reject_type,
    reject_value,
    to_builtin,
)
lazy from fisher_cli.cell_text import format_cell_value

type Priors = Literal["proportional", "equal"] | Mapping[str, float]

# A name can contain commas and equals signs, so a pair ends at "=number" before a comma or the end.
_PAIR_REGEX = r"(?s)(.+?)=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(?:,|\Z)"


class Cost(NamedTuple):
    """The cost of one kind of misclassification."""

    # Each possible (true, predicted) pair, since text such as `a:b:c` is ambiguous.
    candidate_pairs: Sequence[tuple[str, str]]
    value: float


def _parse_pairs(name: str, text: str, expected: str) -> list[tuple[str, float]]:
    """Return the keys and numbers of `text` such as `a=1,b=2`."""
    if not text or re.sub(_PAIR_REGEX, "", text):
        reject_value(name, expected, text)
    return [(key, float(number)) for key, number in re.findall(_PAIR_REGEX, text)]


def _convert_pairs(name: str, value: Any, expected: str) -> list[tuple[Any, float]]:
    """Return the keys and numbers of `value`, a dict or a Series."""
    if not hasattr(value, "items"):
        reject_type(name, expected, value)
    pairs = [(key, to_builtin(number)) for key, number in value.items()]
    for _, number in pairs:
        if not isinstance(number, int | float):
            reject_type(name, "a number for each key", number)
    return [(key, float(number)) for key, number in pairs]


def _convert_numbers_by_class(name: str, value: Any) -> dict[str, float]:
    pairs = _convert_pairs(name, value, "a dict or a string")
    return {format_cell_value(key): number for key, number in pairs}


class ClassName(Name):
    """The name of a class. Python callers can give the label in its own type."""

    metavar = "CLASS"

    @override
    def _format_item(self, item: object) -> str:
        return format_cell_value(item)


class ClassNames(CellValues):
    """Lists of classes, each a line of CSV. In a Python list, each item is one class."""

    python_type = "Names"
    metavar = "A,B"

    @override
    def convert(self, name: str, value: Any) -> tuple[str, ...]:
        classes = super().convert(name, value)
        return classes if isinstance(value, str) else tuple(map(quote_class_name, classes))

    @override
    def validate(self, name: str, value: Any) -> None:
        for text in value:
            if not text.strip(', "\t\r\n'):
                reject_value(name, "a class name", text, "Is a variable unset?")


class ClassAndNumber(ValueType):
    """A pair of a class and a number of `number_type`."""

    python_type = "ClassAndNumber"

    def __init__(self, number_type: Number) -> None:
        self._number_type = number_type

    @override
    def parse(self, name: str, text: str) -> tuple[str, float]:
        expected = "one CLASS=NUMBER, such as bad=0.9"
        pairs = _parse_pairs(name, text, expected)
        if len(pairs) > 1:
            reject_value(name, expected, text)
        return pairs[0]

    @override
    def convert(self, name: str, value: Any) -> tuple[str, float]:
        if isinstance(value, str):
            return self.parse(name, value)
        numbers = _convert_numbers_by_class(name, dict([value]) if is_pair(value) else value)
        if len(numbers) != 1:
            reject_type(name, "one class and its number", value)
        return numbers.popitem()

    @override
    def validate(self, name: str, value: Any) -> None:
        self._number_type.validate(name, value[1])


class ClassPriors(ValueType):
    """A rule that gives the priors, or the prior of each class."""

    python_type = "NumbersByClass"
    metavar = "PRIORS"
    choices = ("proportional", "equal")
    _prior_type = Number(0, 1, excludes_minimum=True)

    @override
    def parse(self, name: str, text: str) -> str | dict[str, float]:
        if text in self.choices:
            return text
        expected = "'proportional', 'equal' or a list such as a=0.2,b=0.8"
        return dict(_parse_pairs(name, text, expected))

    @override
    def convert(self, name: str, value: Any) -> str | dict[str, float]:
        if isinstance(value, str):
            return self.parse(name, value)
        return _convert_numbers_by_class(name, value)

    @override
    def validate(self, name: str, value: Any) -> None:
        if not isinstance(value, str):
            for prior in value.values():
                self._prior_type.validate(name, prior)


class Costs(ValueType):
    """The costs of misclassifications."""

    python_type = "NumbersByClass | Sequence[str]"
    default = ()
    metavar = "TRUE:PREDICTED=C"
    is_repeatable = True
    _cost_type = Number(0, 1e100, excludes_minimum=True)
    _description = "TRUE:PREDICTED=NUMBER, such as bad:good=5"

    @override
    def parse(self, name: str, text: str) -> tuple[Cost, ...]:
        pairs = _parse_pairs(name, text, self._description)
        if not all(":" in key for key, _ in pairs):
            reject_value(name, self._description, text)
        return self._create_costs(name, pairs)

    @override
    def convert(self, name: str, value: Any) -> tuple[Cost, ...]:
        if isinstance(value, str):
            return self.parse(name, value)
        if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
            return tuple(cost for text in value for cost in self.parse(name, text))
        return self._create_costs(name, _convert_pairs(name, value, "a dict or a string"))

    @override
    def validate(self, name: str, value: Any) -> None:
        for cost in value:
            self._cost_type.validate(name, cost.value)

    def _create_costs(self, name: str, pairs: Sequence[tuple[Any, float]]) -> tuple[Cost, ...]:
        return tuple(Cost(self._list_class_pairs(name, key), number) for key, number in pairs)

    def _list_class_pairs(self, name: str, key: Any) -> list[tuple[str, str]]:
        """Return each (true, predicted) that `key` can mean. A class name can contain a colon."""
        if is_pair(key):
            return [(format_cell_value(key[0]), format_cell_value(key[1]))]
        text = str(key)
        if ":" not in text:
            reject_value(name, "keys that are pairs (true, predicted)", key)
        colon_indices = (index for index, character in enumerate(text) if character == ":")
        return [(text[:index], text[index + 1 :]) for index in colon_indices]


class MetricLimits(ValueType):
    """Pairs of a metric and its minimum or maximum."""

    python_type = "Mapping[str, float]"
    default = ()
    metavar = "METRIC=X"
    is_repeatable = True

    def __init__(self, examples: str) -> None:
        self._examples = examples

    @override
    def parse(self, name: str, text: str) -> tuple[tuple[str, float], ...]:
        return tuple(_parse_pairs(name, text, f"METRIC=NUMBER, such as {self._examples}"))

    @override
    def convert(self, name: str, value: Any) -> tuple[tuple[str, float], ...]:
        if isinstance(value, tuple | list) and not value:
            return ()
        return tuple((str(key), number) for key, number in _convert_pairs(name, value, "a dict"))
