"""The figure of `explain`: the strongest features, and their loadings on the axes."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fisher_cli.messages.formatting import abbreviate_all
from fisher_cli.model.fitted import FittedModel
from fisher_cli.options import PlotOptions
from fisher_cli.reporting.plots.canvas import (
    COMPACT_WIDTH,
    DEFAULT_OPTIONS,
    FOREGROUND_COLOR,
    StyledFigure,
    create_figure,
    format_label,
    get_color,
)
from fisher_cli.reporting.plots.legend import add_legend, add_title, wrap_label
from fisher_cli.reporting.plots.spectrum import (
    has_spectral_columns,
    plot_spectrum,
    validate_spectrum,
)
from fisher_cli.stats import inference
from fisher_cli.stats.arrays import Indices, Matrix, Vector

type Panel = Literal["strengths", "loadings"]

_AXIS_LABELS = {
    "strengths": "strength (standardised coefficient)",
    "loadings": "loading (within-class correlation with the axis)",
}
_MAX_FEATURES = 20
_MAX_COMPACT_FEATURES = 15
_MAX_AXES = 3
_BAR_HEIGHT = 0.65
_BAR_COLOR = "#666666"


def plot_features(model: FittedModel, options: PlotOptions = DEFAULT_OPTIONS) -> StyledFigure:
    """Return a figure of feature importance: lines if the columns are a spectrum, or else bars.

    With `options.spectrum`, the numeric columns count as a spectrum whatever their names.
    """
    encoder = model.encoder
    is_spectrum = not encoder.text_columns and has_spectral_columns(model, encoder.numeric_names)
    if options.spectrum or is_spectrum:
        validate_spectrum(model)
        return plot_spectrum(model, options=options)
    if model.kernel:
        return plot_permutation_importance(model, model.kernel.importance, options)
    return plot_strengths(model, options)


def plot_strengths(
    model: FittedModel, options: PlotOptions, panels: Sequence[Panel] = ("strengths", "loadings")
) -> StyledFigure:
    """Return a figure with a bar for each of the strongest features, in each of `panels`."""
    order, strengths = inference.rank_features(model.classifier, model.diagnostics)
    indices = order[: _count_features(options)]
    names = [
        name + (" (perfect)" if model.diagnostics.is_separating[j] else "")
        for j, name in zip(
            indices, _abbreviate(model.encoder.feature_names, indices, options), strict=True
        )
    ]
    loadings = model.diagnostics.structure[:_MAX_AXES, indices]
    proportions = inference.compute_explained_variance_ratio(model.classifier)
    title = f"What separates the classes of {format_label(model.label)}"
    if len(indices) < len(order):
        title += f": the strongest {len(indices)} of {len(order):,} features"
    size = 10.5, 2.2 + len(indices) * (0.22 + 0.06 * len(loadings))
    if options.is_compact:
        size = COMPACT_WIDTH, 1.1 + len(indices) * (0.17 + 0.03 * len(loadings))

    def draw(figure: Figure) -> None:
        (all_axes,) = figure.subplots(1, len(panels), sharey=True, squeeze=False)
        positions = np.arange(len(indices))
        label_inches = 0.65 * figure.get_figwidth() / len(panels)
        if not options.is_compact:
            add_title(figure, title)
        for panel, axes in zip(panels, all_axes, strict=True):
            if panel == "strengths":
                axes.barh(positions, strengths[indices], _BAR_HEIGHT, color=_BAR_COLOR)
            else:
                _draw_loadings(axes, loadings, proportions)
                if len(loadings) > 1:
                    entries = list(zip(*axes.get_legend_handles_labels(), strict=True))
                    add_legend(figure, [], [], entries)
            axes.set(xlabel=wrap_label(_AXIS_LABELS[panel], label_inches))
        all_axes[0].set_yticks(positions, names)
        all_axes[0].set_ylim(len(indices) - 0.4, -0.6)

    return create_figure(draw, [model.label, *names], size, options)


def _count_features(options: PlotOptions) -> int:
    """Return the number of bars whose names fit the height that `options` give."""
    if options.size_inches is None:
        return _MAX_COMPACT_FEATURES if options.is_compact else _MAX_FEATURES
    return int(np.clip((options.size_inches[1] - 1.1) / 0.14, 3, _MAX_FEATURES))


def _abbreviate(names: Sequence[str], indices: Indices, options: PlotOptions) -> list[str]:
    """Return `names` at `indices`, short enough for the width that `options` give."""
    inches = options.size_inches[0] if options.size_inches else COMPACT_WIDTH
    width = int(np.clip(6 * inches, 12, 40)) if options.size or options.is_compact else 40
    return abbreviate_all([names[j] for j in indices], width)


def _draw_loadings(axes: Axes, loadings: Matrix, proportions: Vector) -> None:
    """Draw a group of bars for each column of `loadings`, of shape (axes, features)."""
    positions = np.arange(loadings.shape[1])
    height = 0.8 / len(loadings)
    for index, values in enumerate(loadings):
        y = positions - 0.4 + (index + 0.5) * height
        label = f"LD{index + 1} ({proportions[index]:.1%}{'' if index else ' of the separation'})"
        axes.barh(y, values, height=height, color=get_color(index), label=label)
    axes.axvline(0, color=FOREGROUND_COLOR, linewidth=0.8)
    axes.set(xlim=(-1, 1), xticks=[-1, 0, 1])
    axes.set_xticks([-0.5, 0.5], minor=True)


def plot_permutation_importance(
    model: FittedModel, importance: Vector, options: PlotOptions
) -> StyledFigure:
    """Return a figure with a bar for each of the columns with the highest `importance`."""
    indices = np.argsort(-importance, kind="stable")[: _count_features(options)]
    names = _abbreviate(model.encoder.column_names, indices, options)
    title = f"What separates the classes of {format_label(model.label)}"
    if len(indices) < len(importance):
        title += f": {len(indices)} of {len(importance):,} columns"
    size = 7.5, 2 + 0.28 * len(indices)
    if options.is_compact:
        size = COMPACT_WIDTH, 1.1 + 0.2 * len(indices)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        positions = range(len(indices))
        axes.barh(positions, importance[indices], _BAR_HEIGHT, color=_BAR_COLOR, tick_label=names)
        axes.invert_yaxis()
        label = "rise in held-out log loss when the column is shuffled"
        axes.set(xlabel=wrap_label(label, 0.7 * figure.get_figwidth()))
        if not options.is_compact:
            add_title(figure, title)

    return create_figure(draw, [model.label, *names], size, options)
