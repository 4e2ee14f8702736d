"""The steps of `--preprocess` that combine the numeric columns of each row.

To add one, add an entry to `ROW_STEPS`, and its name in `options/preprocessing.py`.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from fisher_cli.messages.text import Text
from fisher_cli.options.preprocessing import (
    FILTER_DERIVATIVES,
    PreprocessingStep,
    PreprocessingSteps,
)
from fisher_cli.records import Record
from fisher_cli.stats import preprocessing
from fisher_cli.stats.arrays import Mask, Matrix
from fisher_cli.stats.conditional import find_incomplete_rows


class RowStep(Record, kw_only=True):
    """The definition of a step.

    Attributes
    ----------
    apply : the function of complete rows, and of the step's window if it has one.
    description : the step as a report describes it.
    is_outside_domain : whether `apply` is undefined for each row, or for each value.
    domain_error : the text that follows such a row or value in the error message.
    """

    apply: Callable[..., Matrix]
    description: str
    is_outside_domain: Callable[[Matrix], Mask] | None = None
    domain_error: Text = ""


def _create_filter(name: str, description: str) -> RowStep:
    return RowStep(
        apply=lambda x, window: preprocessing.filter_rows(x, window, FILTER_DERIVATIVES[name]),
        description=f"Savitzky-Golay {description} (degree {preprocessing.SAVITZKY_GOLAY_DEGREE}, "
        "window {window})",
    )


ROW_STEPS: Mapping[str, RowStep] = {
    "snv": RowStep(
        apply=preprocessing.standardize_rows,
        description="the standard normal variate",
        is_outside_domain=preprocessing.find_constant_rows,
        domain_error="has one value in every numeric feature, so its standard deviation is 0",
    ),
    "sum": RowStep(
        apply=preprocessing.divide_by_row_totals,
        description="division by its total",
        is_outside_domain=preprocessing.find_nonpositive_totals,
        domain_error="has no positive total to divide by",
    ),
    "clr": RowStep(
        apply=preprocessing.compute_centered_log_ratios,
        description="the centred log-ratio",
        is_outside_domain=lambda x: x <= 0,
        domain_error="has no log. For counts with zeros, add a pseudocount first",
    ),
    "smooth": _create_filter("smooth", "smoothing"),
    "d1": _create_filter("d1", "first derivative"),
    "d2": _create_filter("d2", "second derivative"),
}


class DomainViolation(NamedTuple):
    """The first row for which a step is undefined. `column` is None if no one value is at fault."""

    step_index: int
    row: int
    column: int | None = None


def apply_row_steps(x: Matrix, steps: PreprocessingSteps) -> Matrix:
    """Return `x` after `steps`. A row with any missing value is missing in every column."""
    is_complete = ~find_incomplete_rows(x)
    if not is_complete.any():
        return np.full(x.shape, np.nan)
    if not is_complete.all():
        result = np.full(x.shape, np.nan)
        result[is_complete] = apply_row_steps(x[is_complete], steps)
        return result
    for step in steps:
        x = ROW_STEPS[step.name].apply(x, *filter(None, [step.window]))
    return x


def find_domain_violation(x: Matrix, steps: PreprocessingSteps) -> DomainViolation | None:
    """Return where the first of `steps` that is undefined for some row of `x` fails, if any."""
    applied_count = 0
    for index, step in enumerate(steps):
        if (is_outside_domain := ROW_STEPS[step.name].is_outside_domain) is None:
            continue
        if index:  # only a step with a domain needs the result of the steps before it
            x = apply_row_steps(x, steps[applied_count:index])
            applied_count = index
        if (is_invalid := is_outside_domain(x)).any():
            return DomainViolation(index, *np.argwhere(is_invalid)[0].tolist())
    return None


def describe_row_step(step: PreprocessingStep) -> str:
    """Return `step` as a noun phrase for a report."""
    return ROW_STEPS[step.name].description.format(window=step.window)
