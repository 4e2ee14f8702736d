"""The options of `plot`, some of which every figure has."""

import re
from collections.abc import Callable
from typing import Any, Literal, get_args, override

from fisher_cli.messages.errors import UsageError
from fisher_cli.messages.text import Option
from fisher_cli.options.declaration import OptionGroup, declare_option
from fisher_cli.options.values import Choice, Integer, Name, String, Switch, is_pair, reject_type

type FigureSize = tuple[float, float]  # the width and the height, in inches
type LegendPosition = Literal[
    "right", "top", "bottom", "upper-left", "upper-right", "lower-left", "lower-right", "none"
]

_UNITS_PER_INCH = {"in": 1.0, "cm": 2.54, "mm": 25.4}
_SIZE_REGEX = r"(\d*\.?\d+) *[x×] *(\d*\.?\d+) *(in|cm|mm)"
_AXES_REGEX = r"(?:ld)?([1-9]\d{0,5}), *(?:ld)?([1-9]\d{0,5})"
_MIN_SIDE_INCHES = 1.9
_MAX_SIDE_INCHES = 40
_MAX_PIXELS = 80_000_000


class _NumberPair(String):
    """A string with two numbers. A Python caller's pair is formatted with `template`."""

    def __init__(
        self, description: str, is_valid: Callable[[str], object], template: str, item_type: str
    ) -> None:
        super().__init__(description, is_valid)
        self._template = template
        self.python_type = f"tuple[{item_type}, {item_type}] | str"

    @override
    def convert(self, name: str, value: Any) -> str:
        if is_pair(value):
            return self._template.format(*value)
        if not isinstance(value, str):
            reject_type(name, "two numbers or a string", value)
        return str(value)


def _parse_axes(text: str) -> tuple[int, int] | None:
    """Return the 0-based indices of two different axes, or None if `text` is invalid."""
    match = re.fullmatch(_AXES_REGEX, text.strip().lower(), re.ASCII)
    if match is None or match[1] == match[2]:
        return None
    return int(match[1]) - 1, int(match[2]) - 1


def _parse_size(text: str) -> FigureSize | None:
    """Return the size in inches, or None if `text` is invalid or a side is out of range."""
    match = re.fullmatch(_SIZE_REGEX, text.strip().lower(), re.ASCII)
    if match is None:
        return None
    units_per_inch = _UNITS_PER_INCH[match[3]]
    size = float(match[1]) / units_per_inch, float(match[2]) / units_per_inch
    return size if min(size) >= _MIN_SIDE_INCHES and max(size) <= _MAX_SIDE_INCHES else None


SIZE_OPTION: Any = declare_option(
    _NumberPair(
        f"a width and a height from 5cm (2in) to {_MAX_SIDE_INCHES}in, with a unit, "
        "such as 3.5x3in, 12x9cm or 89x70mm",
        _parse_size,
        "{}x{}in",
        "float",
    ),
    "The figure size, such as 3.5x3in, 12x9cm or 89x70mm.",
    python_help='The figure size: (3.5, 3) in inches, or a string such as "89x70mm".',
    metavar="WxH",
)
DPI_OPTION: Any = declare_option(
    Integer(50, 2400), t"Dots per inch. Default: 200, or 300 if {Option('size')} is given."
)


class PlotOptions(OptionGroup):
    """The content and the size of a figure."""

    ellipses: bool = declare_option(Switch(), "Draw each class's 95% ellipse.")
    arrows: int | None = declare_option(
        Integer(1, 50), "Draw a biplot, with arrows for this many of the best separators."
    )
    point_labels: str | None = declare_option(Name(), "Label the points with this column.")
    axes: str | None = declare_option(
        _NumberPair("two different axes, such as 1,3", _parse_axes, "{},{}", "int"),
        "The axes to draw. Default: 1,2.",
        python_help="The axes to draw. Default: (1, 2).",
        metavar="A,B",
    )
    no_regions: bool = declare_option(Switch(), "Omit the decision regions and their boundaries.")
    spectrum: bool = declare_option(
        Switch(), "Draw the class means and the weights as lines over the numeric columns instead."
    )
    title: str | None = declare_option(String(), "The title, or '' for none.")
    legend: LegendPosition | None = declare_option(
        Choice(*get_args(LegendPosition.__value__)),
        "right, top, bottom, a corner such as upper-left, or none. Default: bottom if narrow.",
        metavar="POSITION",
    )
    size: str | None = SIZE_OPTION
    dpi: int | None = DPI_OPTION

    is_compact: bool = False  # whether the default size must suit a phone, as in a report
    uses_projection_scale: bool = False  # whether two classes are drawn on w·x, and not on LD1

    @override
    def _validate_combinations(self) -> None:
        for name in ("ellipses", "arrows", "point_labels", "axes", "no_regions"):
            if self.spectrum and getattr(self, name):
                self._reject_combination("spectrum", name)
        if inches := self.size_inches:
            self.validate_pixel_count(inches)

    @property
    def axis_pair(self) -> tuple[int, int]:
        """The 0-based indices of the two axes."""
        return _parse_axes(self.axes or "") or (0, 1)

    @property
    def size_inches(self) -> FigureSize | None:
        """The figure size, or None if the plot chooses its own."""
        return None if self.size is None else _parse_size(self.size)

    @property
    def resolution(self) -> int:
        """The dots per inch, with the default applied."""
        if self.dpi is not None:
            return self.dpi
        return 300 if self.size else 200

    def validate_pixel_count(self, inches: FigureSize) -> None:
        """Raise a `UsageError` if a figure of size `inches` would have too many pixels."""
        if inches[0] * inches[1] * self.resolution**2 > _MAX_PIXELS:
            raise UsageError(
                "too-many-pixels",
                t"The figure would have over {_MAX_PIXELS:,} pixels. "
                t"Lower {Option('dpi')} or {Option('size')}.",
            )
