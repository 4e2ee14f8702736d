"""Drawing a model's decision regions, their boundaries, its threshold and its direction."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fisher_cli.messages.formatting import abbreviate_all
from fisher_cli.reporting.plots.canvas import (
    FOREGROUND_COLOR,
    GRAY,
    MAX_DRAWN_CLASSES,
    RED,
    get_color,
    get_font_size,
)
from fisher_cli.reporting.plots.legend import LegendEntry
from fisher_cli.reporting.plots.plane import Plane
from fisher_cli.stats.arrays import Vector

_GRID_SIZE = 300
_GRID_SCALE = 1.15  # relative to the limits, which an equal aspect ratio can extend slightly


def list_region_entries(plane: Plane) -> list[LegendEntry]:
    """Return the legend's entry for the boundaries on `plane`, unless they cannot be drawn."""
    can_draw = len(plane.model.classes) <= MAX_DRAWN_CLASSES and plane.has_regions
    return [_build_legend_entry(plane)] if can_draw else []


def draw_regions(axes: Axes, plane: Plane) -> None:
    """Shade and outline each class's region within the limits of `axes`."""
    if not list_region_entries(plane):
        return
    (left, bottom), (right, top) = axes.viewLim.expanded(_GRID_SCALE, _GRID_SCALE).get_points()
    x, y = np.meshgrid(np.linspace(left, right, _GRID_SIZE), np.linspace(bottom, top, _GRID_SIZE))
    grid = np.column_stack([x.ravel(), y.ravel()])
    values = plane.decision_function(grid).reshape(-1, _GRID_SIZE, _GRID_SIZE)
    second_highest, highest = np.sort(values, axis=0)[-2:]
    line_color, line_width = _get_boundary_style(plane)
    for k, class_values in enumerate(values):
        margin = class_values - np.where(class_values == highest, second_highest, highest)
        if margin.max() > 0:
            levels = [0, margin.max()]
            axes.contourf(x, y, margin, levels, colors=[get_color(k)], alpha=0.1, zorder=0)
        if margin.min() < 0 < margin.max():
            axes.contour(x, y, margin, [0], colors=[line_color], linewidths=line_width, zorder=3)


def draw_thresholds(panels: list[Axes], line: Plane) -> list[LegendEntry]:
    """Draw a horizontal line wherever the decision changes, on `panels` whose y axis is `line`."""
    low, high = panels[0].get_ylim()
    thresholds = []
    if (threshold := line.threshold) is not None:
        # A model with no skill predicts by its priors, and its threshold is far beyond the rows.
        if abs(threshold - (low + high) / 2) > 2 * (high - low):
            suffix = ", far above" if threshold > high else ", far below"
            return [_build_legend_entry(line, suffix)]
        thresholds = [threshold]
    elif line.is_exact and len(line.model.classes) <= MAX_DRAWN_CLASSES:
        grid = np.linspace(low, high, _GRID_SIZE**2)
        predicted = line.decision_function(grid[:, None]).argmax(axis=0)
        thresholds = grid[1:][np.diff(predicted) != 0].tolist()
    line_color, line_width = _get_boundary_style(line)
    for axes in panels:
        for threshold in thresholds:
            axes.axhline(threshold, color=line_color, linewidth=line_width)
    return [_build_legend_entry(line)] if thresholds else []


def draw_direction(axes: Axes, start: Vector, w: Vector) -> None:
    """Draw a labelled arrow from `start` in the direction `w`, unless that is zero."""
    if not w.any():
        return
    spans = np.ptp([axes.get_xlim(), axes.get_ylim()], axis=1)
    tip = start + 0.14 * w / np.linalg.norm(w / spans)
    style = {
        "arrowstyle": "-|>",
        "mutation_scale": 1.8 * get_font_size(),
        "color": FOREGROUND_COLOR,
        "linewidth": get_font_size() / 5,
        "shrinkA": 0,
    }
    axes.annotate("", xy=tuple(tip), xytext=tuple(start), arrowprops=style, zorder=5)
    bbox = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "alpha": 0.85, "linewidth": 0}
    displacement = (tip - start) / spans
    x, y = start + spans * (0.6 * displacement + 0.35 * displacement[::-1] * [-1, 1])
    axes.text(x, y, "w", weight="bold", size="large", ha="center", va="center", bbox=bbox)


def _get_boundary_style(plane: Plane) -> tuple[str, float]:
    """Return the colour and the line width of a decision boundary."""
    return (RED, 0.16 * get_font_size()) if len(plane.model.classes) == 2 else (GRAY, 0.6)


def _build_legend_entry(plane: Plane, suffix: str = "") -> LegendEntry:
    """Return the boundary's entry, with its threshold as drawn and its cut-off as specified."""
    classifier = plane.model.classifier
    text = "boundary" if plane.is_exact else "boundary by these axes alone"
    if (threshold := plane.threshold) is not None:
        value = f"w·x = {threshold:.4g}" if plane.is_projection_scale else f"LD1 = {threshold:z.2f}"
        text = f"threshold, {value}" if np.isfinite(threshold) else "threshold"
    if classifier.cutoff:
        class_index, probability = classifier.cutoff
        name = abbreviate_all(plane.model.classes, 12)[class_index]
        text += f", where P({name}) = {probability:.3g}"
    line_color, line_width = _get_boundary_style(plane)
    return Line2D([], [], color=line_color, linewidth=line_width), text + suffix
