"""The figure of `evaluate`: the confusion matrix and, for two classes, ROC and calibration."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fisher_cli.evaluation.results import Assessment
from fisher_cli.messages.formatting import abbreviate_all, format_count
from fisher_cli.messages.quantities import format_percent
from fisher_cli.model.scores import ClassificationScores
from fisher_cli.options import PlotOptions
from fisher_cli.reporting.plots.canvas import (
    COMPACT_WIDTH,
    DEFAULT_OPTIONS,
    FOREGROUND_COLOR,
    StyledFigure,
    create_figure,
    format_label,
    get_color,
    get_font_size,
)
from fisher_cli.reporting.plots.legend import LegendEntry, add_legend, add_title, wrap_label
from fisher_cli.stats.roc import RocCurve

type Panel = Literal["confusion", "roc", "calibration"]

_MAX_TICK_LABEL_CLASSES = 40
_MAX_ANNOTATED_CLASSES = 15
_MAX_COMPACT_CLASSES = 8
_MIN_COLORBAR_INCHES = 2.5
_MAX_LIGHT_CELL_PROPORTION = 0.55  # a darker cell needs white text
_MUTED_COLOR = "#999999"


def list_panels(assessment: Assessment) -> list[Panel]:
    """Return the panels that `assessment` has. The curves need an AUC."""
    if assessment.scores.auc is None or assessment.roc_curve is None:
        return ["confusion"]
    return ["confusion", "roc", "calibration"]


def plot_evaluation(
    assessment: Assessment, options: PlotOptions = DEFAULT_OPTIONS, panels: Sequence[Panel] = ()
) -> StyledFigure:
    """Return a figure of `panels`, or by default of all in `list_panels`."""
    scores = assessment.scores
    panels = panels or list_panels(assessment)
    title = (
        f"{assessment.method} for {format_label(assessment.label)}: "
        f"accuracy {format_percent(scores.accuracy)}"
    )
    size = (13.0, 4.6) if len(panels) > 1 else (8, 6.8)
    if options.is_compact:
        is_large = len(scores.classes) > _MAX_COMPACT_CLASSES
        size = (1.4 * COMPACT_WIDTH, 5.6) if is_large else (COMPACT_WIDTH, 3.6)

    def draw(figure: Figure) -> None:
        legend_entries: list[LegendEntry] = []
        all_axes = _create_axes(figure, len(panels))
        for panel, axes in zip(panels, all_axes, strict=False):
            if panel == "confusion":
                _draw_confusion_matrix(axes, scores)
            else:
                _draw_curve(axes, panel, assessment)
                legend_entries += zip(*axes.get_legend_handles_labels(), strict=True)
        if not options.is_compact:
            add_title(figure, title)
        if len(all_axes) > len(panels):
            all_axes[-1].set_axis_off()
            all_axes[-1].legend(*zip(*legend_entries, strict=True), loc="center").set_in_layout(
                False
            )
        elif legend_entries:
            add_legend(figure, [], [], legend_entries, "bottom")

    return create_figure(draw, [assessment.label, *scores.classes], size, options)


def _create_axes(figure: Figure, panel_count: int) -> list[Axes]:
    """Arrange square panels in the row, column or grid that makes them largest.

    The grid has a spare cell.
    """
    width, height = figure.get_size_inches()
    grids = [(1, panel_count), (panel_count, 1), (2, 2)]
    shape = max(grids, key=lambda grid: min(height / grid[0], width / grid[1]))
    return list(figure.subplots(*shape, squeeze=False).flat)


def _get_panel_inches(axes: Axes) -> float:
    """Return the shorter side of the grid cell of `axes`."""
    grid = axes.get_gridspec()
    assert grid is not None
    width, height = np.divide(axes.figure.bbox.size, axes.figure.dpi)
    return float(min(width / grid.ncols, 0.8 * height / grid.nrows))


def _draw_curve(axes: Axes, panel: Panel, assessment: Assessment) -> None:
    curve = assessment.roc_curve
    scores = assessment.scores
    assert curve is not None
    assert assessment.positive_class is not None
    positive_index = scores.classes.index(assessment.positive_class)
    name = abbreviate_all(scores.classes, 20)[positive_index]
    if panel == "roc":
        _draw_roc_curve(axes, assessment.ranking_curve or curve, scores, positive_index)
        labels = "false positive rate", f"true positive rate for {name}"
    else:
        _draw_calibration_curve(axes, curve)
        labels = f"predicted probability of {name}", "observed proportion"
    xlabel, ylabel = (wrap_label(label, _get_panel_inches(axes)) for label in labels)
    axes.set(xlabel=xlabel, ylabel=ylabel, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")


def _draw_confusion_matrix(axes: Axes, scores: ClassificationScores) -> None:
    inches = _get_panel_inches(axes)
    row_labels = abbreviate_all(scores.classes, int(np.clip(5 * inches, 10, 20)))
    column_labels = list(row_labels)
    counts = np.array(scores.confusion, float)
    if any(scores.unscored):
        column_labels.append("(none)")
        counts = np.column_stack([counts, scores.unscored])
    proportions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    image = axes.imshow(proportions, cmap="Blues", vmin=0, vmax=1)
    if inches > _MIN_COLORBAR_INCHES:
        axes.figure.colorbar(image, ax=axes, label="proportion of the true class", shrink=0.8)
    axes.set(xlabel="predicted class", ylabel="true class")
    cell_points = 0.7 * 72 * inches / len(column_labels)
    if len(row_labels) <= _MAX_TICK_LABEL_CLASSES:
        is_rotated = 0.65 * get_font_size() * max(map(len, column_labels)) > cell_points
        axes.set_xticks(
            range(len(column_labels)),
            column_labels,
            rotation=45 if is_rotated else 0,
            ha="right" if is_rotated else "center",
            rotation_mode="anchor",
        )
        axes.set_yticks(range(len(row_labels)), row_labels)
        axes.tick_params(labelsize=min(get_font_size(), 0.8 * cell_points))
    count_size = min(get_font_size(), 1.6 * cell_points / len(format_count(counts.max())))
    if len(row_labels) <= _MAX_ANNOTATED_CLASSES:
        for (row, column), count in np.ndenumerate(counts):
            color = FOREGROUND_COLOR if count else _MUTED_COLOR
            if proportions[row, column] > _MAX_LIGHT_CELL_PROPORTION:
                color = "white"
            axes.text(
                column,
                row,
                format_count(count),
                ha="center",
                va="center",
                color=color,
                size=count_size,
            )


def _draw_roc_curve(
    axes: Axes, curve: RocCurve, scores: ClassificationScores, positive_index: int
) -> None:
    """Draw `curve`, with a marker at the operating point of `scores`."""
    rates = curve.compute_rates()
    assert rates is not None
    axes.plot(*rates, color=get_color(0), label=f"ROC, AUC {scores.auc:.3f}")
    false_positive_rate, true_positive_rate = (
        scores.confusion[index][positive_index] / scores.per_class[scores.classes[index]].rows
        for index in (1 - positive_index, positive_index)
    )
    axes.plot(
        false_positive_rate,
        true_positive_rate,
        "o",
        color=get_color(1),
        markeredgecolor=FOREGROUND_COLOR,
        label="the model's cut-off",
    )
    axes.plot([0, 1], [0, 1], "--", color=_MUTED_COLOR, label="chance", zorder=0)


def _draw_calibration_curve(axes: Axes, curve: RocCurve) -> None:
    predicted, observed, weights = curve.compute_calibration_curve()
    color = get_color(2)
    axes.plot(predicted, observed, color=color)
    sizes = (0.15 + 1.5 * weights / weights.max()) * get_font_size() ** 2
    axes.scatter(predicted, observed, s=sizes, c=color, label="bins, sized by rows", clip_on=False)
    axes.plot([0, 1], [0, 1], ":", color=_MUTED_COLOR, label="perfect calibration", zorder=0)
