"""The figure of a spectrum: class means and weights, as lines over ordered columns."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fisher_cli.data.batch import find_indices
from fisher_cli.messages.errors import check_usage
from fisher_cli.messages.formatting import abbreviate_all
from fisher_cli.messages.text import Option
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.spectral_axis import SpectralAxis
from fisher_cli.options import PlotOptions
from fisher_cli.options.preprocessing import format_steps
from fisher_cli.records import Record
from fisher_cli.reporting.plots.canvas import (
    COMPACT_WIDTH,
    DEFAULT_OPTIONS,
    FOREGROUND_COLOR,
    GRAY,
    StyledFigure,
    create_figure,
    format_label,
    get_color,
    get_marker,
)
from fisher_cli.reporting.plots.legend import add_legend, add_title
from fisher_cli.reporting.plots.points import Points
from fisher_cli.sampling.reservoir import SampledRows
from fisher_cli.stats import inference
from fisher_cli.stats.arrays import Matrix, Vector

_MAX_CLASSES = 11
_MAX_AXES = 3
_TICKS_PER_INCH = 0.9
# A line breaks where its step is over this multiple of the median step.
_MAX_RELATIVE_STEP = 10


def has_spectral_columns(model: FittedModel, names: Sequence[str]) -> bool:
    """Return whether the numeric columns `names` are wavelengths, or `model` filters along them."""
    axis = SpectralAxis.from_names(names)
    return model.encoder.has_filter or (axis is not None and axis.has_wavelengths)


def validate_spectrum(model: FittedModel) -> None:
    """Raise a `UsageError` if `model` has no numeric feature to draw."""
    check_usage(
        model.encoder.is_numeric.any(),
        "too-few-columns",
        t"{Option('spectrum', True)} draws numeric columns, and the model has none.",
    )


def plot_spectrum(
    model: FittedModel,
    rows: SampledRows | None = None,
    *,
    is_predicted: bool = False,
    options: PlotOptions = DEFAULT_OPTIONS,
) -> StyledFigure:
    """Return a figure of the class means and the feature weights over the numeric columns.

    The means are those of `rows`, as they were read, or else the model's. `is_predicted` says that
    the labels of `rows` are predictions.
    """
    encoder = model.encoder
    feature_names = [name for name, level in encoder.feature_keys if level is None]
    x_axis = _XAxis.from_names(encoder.numeric_names if rows is None else rows.numeric_names)
    legend_title = [format_label("predicted" if is_predicted else model.label, 30)]
    classes = model.classes
    steps = format_steps(encoder.preprocessing)
    preprocessed_label = f"class mean after\n{steps}" if steps else "class mean"
    mean_panels: dict[str, tuple[Sequence[str], Matrix]] = {}
    if rows is not None:
        points = Points.from_rows(rows, model.classes)
        classes = points.classes
        legend_title.append(points.size_description)
        mean_panels["class mean"] = rows.numeric_names, _compute_class_means(points, rows.numbers)
        if encoder.row_steps:
            means = _compute_class_means(points, encoder.preprocess_numbers(rows.numbers))
            mean_panels[preprocessed_label] = rows.numeric_names, means
    else:
        means = model.classifier.means[:, encoder.is_numeric]
        mean_panels[preprocessed_label] = feature_names, means
    if len(classes) > _MAX_CLASSES:
        legend_title.append(f"the first {_MAX_CLASSES} classes")
    weight_panels = _compute_weight_series(model, feature_names)
    default_title = f"What separates the classes of {format_label(model.label)}"
    title = default_title if options.title is None else options.title
    panel_count = len(mean_panels) + len(weight_panels)
    is_sparse = model.diagnostics.selection is not None

    def draw(figure: Figure) -> None:
        panels = iter(figure.subplots(panel_count, sharex=True))
        for (label, (names, means)), axes in zip(mean_panels.items(), panels, strict=False):
            is_line = rows is not None or not is_sparse
            _draw_class_means(axes, x_axis.get_positions(names), means, is_line=is_line)
            axes.set(ylabel=label)
        for (label, weights), axes in zip(weight_panels.items(), panels, strict=True):
            _draw_weights(axes, x_axis.get_positions(feature_names), weights, is_line=not is_sparse)
            axes.set(ylabel=label)
        x_axis.format_axis(figure.axes[-1])
        figure.align_ylabels()
        add_title(figure, title)
        add_legend(figure, legend_title, classes[:_MAX_CLASSES], position=options.legend)

    inches = 10.5, 1.4 + 2 * panel_count
    if options.is_compact:
        inches = COMPACT_WIDTH + 0.6, 1.4 + 1.4 * panel_count
    return create_figure(draw, [title, model.label, *classes, *x_axis.names], inches, options)


class _XAxis(Record):
    """The x position of each column: the number in its name, or else its index."""

    names: Sequence[str]
    positions: Vector
    axis: SpectralAxis | None

    @classmethod
    def from_names(cls, names: Sequence[str]) -> Self:
        axis = SpectralAxis.from_names(names)
        if axis is not None and axis.is_complete:
            return cls(names, axis.positions, axis)
        return cls(names, np.arange(len(names), dtype=float), None)

    def get_positions(self, names: Sequence[str]) -> Vector:
        return self.positions[find_indices(names, self.names)]

    def format_axis(self, axes: Axes) -> None:
        if self.axis is None:
            tick_count = max(round(_TICKS_PER_INCH * axes.figure.bbox.width / axes.figure.dpi), 2)
            ticks = MaxNLocator(tick_count, integer=True).tick_values(0, len(self.names) - 1)
            indices = [int(tick) for tick in ticks if 0 <= tick < len(self.names)]
            labels = abbreviate_all([self.names[index] for index in indices], 16)
            axes.set_xticks(indices, labels, rotation=30, ha="right")
            axes.set(xlabel="column, in the input's order")
        elif self.axis.has_wavelengths:
            axes.set(xlabel="wavelength or band, from the column's name")
        else:
            axes.locator_params("x", integer=self.axis.resolution == 1)
            axes.set(xlabel="the number in the column's name")


def _compute_class_means(points: Points, values: Matrix) -> Matrix:
    """Return the weighted means of the observed `values` by class; NaN for a class with none."""
    class_weights = (points.codes == np.arange(len(points.classes))[:, None]) * points.rows.weights
    totals = class_weights @ ~np.isnan(values)
    return np.asarray(class_weights @ np.nan_to_num(values) / np.where(totals > 0, totals, np.nan))


def _compute_weight_series(model: FittedModel, feature_names: Sequence[str]) -> dict[str, Vector]:
    """Return the values of each lower panel for the numeric `feature_names`, by its axis label."""
    if model.kernel:
        columns = find_indices(feature_names, model.encoder.column_names)
        return {"rise in log loss\nwhen shuffled": model.kernel.importance[columns]}
    weights = inference.compute_standardized_coefficients(model.classifier, model.diagnostics)
    return {
        f"standardised\nweight on LD{number}": values[model.encoder.is_numeric]
        for number, values in enumerate(weights[:_MAX_AXES], 1)
    }


def _draw_class_means(axes: Axes, positions: Vector, means: Matrix, *, is_line: bool) -> None:
    for k, mean in enumerate(means[:_MAX_CLASSES]):
        if np.isnan(mean).all():  # the rows lack this class
            continue
        axes.plot(
            *_build_line_data(positions, mean),
            color=get_color(k),
            marker=get_marker(k),
            linestyle="-" if is_line else "",
            markevery=(k % 5 * 0.02, 0.1)
            if is_line and len(mean) > 1
            else 1,  # staggered, so as not to overlap
        )


def _draw_weights(axes: Axes, positions: Vector, weights: Vector, *, is_line: bool) -> None:
    """Draw a line, or else stems, since the columns between selected ones have no weight."""
    axes.axhline(0, color=GRAY, linewidth=0.6)
    if is_line:
        axes.plot(*_build_line_data(positions, weights), color=FOREGROUND_COLOR)
    else:
        axes.vlines(positions, 0, weights, color=FOREGROUND_COLOR)


def _build_line_data(positions: Vector, values: Vector) -> Matrix:
    """Return the x and y of a line, with NaN to break it where a range of `positions` is absent."""
    order = np.argsort(positions)
    steps = np.diff(positions[order])
    max_step = _MAX_RELATIVE_STEP * np.median(steps) if len(steps) else 0
    breaks = np.flatnonzero(steps > max_step) + 1
    return np.insert(np.array([positions[order], values[order]]), breaks, np.nan, axis=1)
