"""Validating the steps of `--preprocess` against the columns, and against each block's rows."""

import numpy as np

from fisher_cli.data.batch import Batch
from fisher_cli.io.table import Cells
from fisher_cli.messages.errors import DataError, check_usage
from fisher_cli.messages.formatting import format_names, pluralize, select_plural_form
from fisher_cli.messages.text import Option
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.row_steps import ROW_STEPS, find_domain_violation
from fisher_cli.model.spectral_axis import SpectralAxis
from fisher_cli.options import ReadOptions
from fisher_cli.options.preprocessing import format_steps
from fisher_cli.schema.numbers import get_row_location
from fisher_cli.stats.arrays import Indices


def validate_row_steps(encoder: FeatureEncoder, options: ReadOptions) -> None:
    """Raise an error if the row steps of `encoder` cannot apply to rows read with `options`."""
    check_usage(
        not options.imputes_missing_values,
        "conflicting-options",
        t"{Option('missing', 'fill')} cannot be combined with {encoder.row_steps_option}, since "
        t"one missing value leaves every feature of its row undefined. Give "
        t"{Option('missing', 'skip')}.",
    )
    column_count = len(encoder.numeric_names)
    for step in encoder.row_steps:
        if column_count < (min_count := step.min_column_count):
            raise DataError(
                "too-few-columns",
                t"{Option('preprocess', str(step))} needs {min_count:,} numeric features, and the "
                t"input has {pluralize(column_count, 'numeric feature')}.",
            )


def check_row_step_domains(
    encoder: FeatureEncoder, batch: Batch, cells: Cells, numeric_indices: Indices
) -> None:
    """Raise a `DataError` if a step is undefined for a row of `batch`, which `cells` locates."""
    x = (encoder.apply_transforms(batch) if encoder.transforms else batch).numbers
    if (violation := find_domain_violation(x, encoder.row_steps)) is None:
        return
    step_index, row, column = violation
    step = encoder.row_steps[step_index]
    context = t"{Option('preprocess', str(step))}"
    if step_index or encoder.transforms:
        earlier_steps = format_steps(encoder.row_steps[:step_index]) or "its transform"
        context = t"{context}, after {earlier_steps}"
    problem = t"{ROW_STEPS[step.name].domain_error} ({context})."
    if column is not None:
        cells.raise_cell_error(row, int(numeric_indices[column]), "outside-domain", problem)
    raise DataError("outside-domain", t"{get_row_location(cells, np.intp(row))}: the row {problem}")


def warn_about_axis(encoder: FeatureEncoder) -> None:
    """Warn if the names of the numeric columns contradict what the row steps assume of them."""
    if (axis := SpectralAxis.from_names(encoder.numeric_names)) is None:
        return
    if axis.other_names:
        subject = select_plural_form(axis.other_names, "{} is", "{} are")
        emit_warning(
            "columns-off-axis",
            t"{subject} not named like the other numeric columns, but "
            t"{encoder.row_steps_option} combines them all. To leave a column out, give "
            t"{Option('exclude')}.",
        )
    if not (filters := [step for step in encoder.row_steps if step.window]):
        return
    option = Option("preprocess", format_steps(filters))
    if pair := axis.find_unsorted_pair():
        emit_warning(
            "unsorted-axis",
            t"{option} filters the columns in the input's order, but their names are not sorted, "
            t"as at {format_names(pair)}. Sort the columns first.",
        )
    elif pair := axis.find_uneven_pair():
        emit_warning(
            "uneven-axis",
            t"{option} treats the columns as evenly spaced, but their names show an uneven axis, "
            t"most of all between {format_names(pair)}.",
        )
