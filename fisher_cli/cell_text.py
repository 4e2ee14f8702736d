"""The CSV text of a Python value, by which cells, classes and option values are compared."""

from datetime import timedelta
from typing import override

lazy import numpy as np

from fisher_cli.names import strip_zero_fraction


def format_cell_value(value: object) -> str:
    """Return `value` as CSV text.

    1.0 becomes `1`, since one missing value converts a column of integers to floats.
    """
    if isinstance(value, timedelta):
        return format_cell_value(value.total_seconds())
    text = str(value)
    if isinstance(value, float | np.floating):
        return strip_zero_fraction(text)
    return text.removesuffix(" 00:00:00") if hasattr(value, "date") else text


class FullPrecisionFloat(float):
    """A float that formats with all 17 significant digits. XlsxWriter would write only 16."""

    @override
    def __format__(self, spec: str) -> str:
        return repr(self)
