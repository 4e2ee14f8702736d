"""The value of the option `preprocess`: a sequence of steps, such as `snv,d1:15`."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self, override

from fisher_cli.messages.errors import check_usage
from fisher_cli.messages.formatting import format_suggestion
from fisher_cli.messages.text import Option
from fisher_cli.options.values import ValueType, is_collection, reject_type, reject_value

# The only step that transforms each value alone. It is saved as a transform of each column.
ASINH = "asinh"
# The order of the derivative that each Savitzky-Golay filter estimates.
FILTER_DERIVATIVES = {"smooth": 0, "d1": 1, "d2": 2}
_STEP_NAMES = (ASINH, "snv", "sum", "clr", *FILTER_DERIVATIVES)
_DEFAULT_WINDOW = 11


class PreprocessingStep(NamedTuple):
    """A step's `name` and, for a filter, the number of columns in its `window`."""

    name: str
    window: int | None = None

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Parse `NAME` or `NAME:WINDOW`, or raise a `UsageError`."""
        name, colon, window = (part.strip() for part in text.lower().partition(":"))
        if name not in _STEP_NAMES:
            reject_value("preprocess", "a step", text, format_suggestion(name, _STEP_NAMES))
        if not colon:
            return cls(name, _DEFAULT_WINDOW if name in FILTER_DERIVATIVES else None)
        if name not in FILTER_DERIVATIVES:
            reject_value("preprocess", "a window only for smooth, d1 or d2", text)
        if not (window.isdecimal() and len(window) < 9 and int(window) % 2 and int(window) > 1):
            reject_value("preprocess", f"an odd window of 3 or more, as in {name}:15", text)
        return cls(name, int(window))

    @property
    def min_column_count(self) -> int:
        """The number of numeric columns that the step needs, if it combines them."""
        return self.window or 2

    def __str__(self) -> str:
        return self.name if self.window is None else f"{self.name}:{self.window}"


type PreprocessingSteps = tuple[PreprocessingStep, ...]


def parse_steps(text: str) -> PreprocessingSteps:
    """Parse a value of the option, or raise a `UsageError`."""
    return tuple(map(PreprocessingStep.from_text, text.split(",")))


def format_steps(steps: Sequence[PreprocessingStep]) -> str:
    """Return `steps` as the option's value, with every window stated."""
    return ",".join(map(str, steps))


class StepList(ValueType):
    """Steps separated by commas. A Python caller can also give a list of them."""

    python_type = "OneOrMany[str]"
    default = ()
    metavar = "STEP,..."
    is_repeatable = True

    @override
    def parse(self, name: str, text: str) -> PreprocessingSteps:
        return parse_steps(text)

    @override
    def convert(self, name: str, value: Any) -> PreprocessingSteps:
        texts = list(value) if is_collection(value) else [value]
        if not all(isinstance(text, str) for text in texts):
            reject_type(name, "steps such as 'snv,d1:15'", value)
        return tuple(step for text in texts for step in self.parse(name, text))

    @override
    def validate(self, name: str, value: Any) -> None:
        check_usage(
            all(step.name != ASINH for step in value[1:]),
            "invalid-option-value",
            t"{Option(name)}: {ASINH} transforms the input's values, so it must be the first step.",
        )
