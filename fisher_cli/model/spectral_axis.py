"""The positions that column names such as `1100`, `X1100` or `850.5 nm` give on an axis."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from fisher_cli.records import Record
from fisher_cli.stats.arrays import Vector
from fisher_cli.stats.preprocessing import MIN_SPECTRUM_COLUMNS

_POSITION_PATTERN = re.compile(
    r"(|\D*?[^\d-]|\D+?-)((?<![^ _])-)?(\d+)(?:[.,](\d+))?(.*)", re.ASCII
)
_UNIT_PATTERN = re.compile(r" ?(nm|[uµ]m|cm-1|ppm|k?Hz)?")
# Steps may differ by this proportion of the median step, and still be even.
_STEP_TOLERANCE = 0.1


class SpectralAxis(Record):
    """The numbers in the most common form of name, among some columns.

    Attributes
    ----------
    names : the columns with a name of that form, in order.
    positions : of shape (len(names),), the number in each.
    other_names : the other columns.
    prefix, suffix : the text before and after the number.
    resolution : one unit in the last decimal place that any name has.
    """

    names: Sequence[str]
    positions: Vector
    other_names: Sequence[str]
    prefix: str
    suffix: str
    resolution: float

    @classmethod
    def from_names(cls, names: Sequence[str]) -> SpectralAxis | None:
        """Parse `names`. Return None unless most of them differ only in a number."""
        matches = list(filter(None, map(_POSITION_PATTERN.fullmatch, names)))
        forms = Counter((match[1], match[5]) for match in matches)
        if not forms or 2 * forms.most_common(1)[0][1] <= len(names):
            return None
        prefix, suffix = forms.most_common(1)[0][0]
        numbers = {
            match[0]: (f"{match[2] or ''}{match[3]}", match[4] or "")
            for match in matches
            if (match[1], match[5]) == (prefix, suffix)
        }
        return cls(
            names=list(numbers),
            positions=np.array([float(".".join(parts)) for parts in numbers.values()]),
            other_names=[name for name in names if name not in numbers],
            prefix=prefix,
            suffix=suffix,
            resolution=10.0 ** -max(len(decimals) for _, decimals in numbers.values()),
        )

    @property
    def is_complete(self) -> bool:
        """Whether every column has a position, and no two have the same."""
        return not self.other_names and len(set(self.positions.tolist())) == len(self.names)

    @property
    def has_wavelengths(self) -> bool:
        """Whether the names alone show a spectrum: many bare numbers, or numbers with a unit."""
        # The columns of a table with no header are 1, 2, ..., and their order may mean nothing.
        are_column_numbers = all(map(str.isdecimal, self.names)) and self.positions.min() <= 2
        is_bare = not self.prefix and _UNIT_PATTERN.fullmatch(self.suffix) is not None
        is_long = len(self.names) >= MIN_SPECTRUM_COLUMNS
        return self.is_complete and is_bare and is_long and not are_column_numbers

    def find_unsorted_pair(self) -> Sequence[str] | None:
        """Return the first two neighbours that oppose the axis's main direction, if any."""
        steps = np.diff(self.positions)
        direction = -1 if (steps < 0).sum() > (steps > 0).sum() else 1
        indices = np.flatnonzero(steps * direction <= 0).tolist()
        return self.names[indices[0] : indices[0] + 2] if indices else None

    def find_uneven_pair(self) -> Sequence[str] | None:
        """Return the two neighbours whose step differs most, unless rounding explains it."""
        steps = abs(np.diff(self.positions))
        if len(steps) < 2:
            return None
        median_step = np.median(steps)
        rounding_error = 1.01 * self.resolution if median_step > 1.01 * self.resolution else 0
        if np.ptp(steps) <= max(_STEP_TOLERANCE * median_step, rounding_error):
            return None
        index = int(abs(steps - median_step).argmax())
        return self.names[index : index + 2]
