"""The panels of a figure of rows: a plane, each row's first score, and a histogram of those."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from fisher_cli.messages.formatting import abbreviate_all
from fisher_cli.options import PlotOptions
from fisher_cli.records import Record, field
from fisher_cli.reporting.plots import decisions
from fisher_cli.reporting.plots.canvas import (
    FOREGROUND_COLOR,
    MAX_DRAWN_CLASSES,
    get_color,
    get_font_size,
    get_marker,
)
from fisher_cli.reporting.plots.ellipses import (
    compute_sample_ellipses,
    compute_training_ellipses,
    draw_ellipses,
)
from fisher_cli.reporting.plots.legend import LegendEntry
from fisher_cli.reporting.plots.plane import Plane
from fisher_cli.reporting.plots.points import Points
from fisher_cli.reporting.plots.unknowns import draw_unknowns
from fisher_cli.sampling.reservoir import SampledRows
from fisher_cli.stats.arrays import Matrix, Vector


class PanelRenderer(Record):
    """Draws `points` in each panel, and collects the legend's entries.

    Attributes
    ----------
    shows_training_ellipses : whether to outline the model's training classes.
    shows_sample_ellipses : whether to outline the classes of `points`.
    unknowns : the rows with no label, which have no missing values.
    legend_handles : the artist of each entry so far, by its label.
    """

    points: Points
    options: PlotOptions
    shows_training_ellipses: bool
    shows_sample_ellipses: bool
    unknowns: SampledRows | None = None
    legend_handles: dict[str, Artist] = field(default_factory=dict)

    def draw_plane(self, axes: Axes, plane: Plane) -> Matrix:
        """Draw the points and the class means on `plane`. `finish_plane` adds the regions.

        Return the positions of the points, followed by those of the `unknowns`.
        """
        xy = self.points.project_onto(plane)
        means = plane.means
        self.points.draw_scatter(axes, xy)
        self._draw_ellipses(axes, plane, xy)
        self._draw_means(axes, means)
        if self.unknowns is not None:
            xy = self._add_unknowns(axes, xy, plane.project_rows(self.unknowns.x))
        axes.update_datalim(means)
        axes.autoscale_view()
        limits = np.array([axes.get_xlim(), axes.get_ylim()])
        spans = np.ptp(limits, axis=1)
        if plane.is_feature_space and 0.5 < spans[0] / spans[1] < 2:
            # On similar scales, an equal aspect ratio shows w perpendicular to the boundary.
            limits = limits.mean(axis=1, keepdims=True) + spans.max() * np.array([-0.5, 0.5])
            axes.set_aspect("equal")
        xlabel, ylabel = abbreviate_all(plane.names, 40)
        axes.set(xlim=limits[0], ylim=limits[1], xlabel=xlabel, ylabel=ylabel)
        if not self.options.no_regions:
            self._add_legend_entries(decisions.list_region_entries(plane))
        return xy

    def finish_plane(self, figure: Figure, axes: Axes, plane: Plane) -> None:
        """Set equal scales and draw the regions, once the title and the legend have their space."""
        if plane.has_equal_units:
            _equalize_scales(figure, axes)
        if not self.options.no_regions:
            decisions.draw_regions(axes, plane)
        if plane.is_feature_space and (rule := plane.model.classifier.linear_rule):
            decisions.draw_direction(axes, plane.means.mean(axis=0), rule.w)

    def _add_unknowns(self, axes: Axes, xy: Matrix, unknown_xy: Matrix) -> Matrix:
        self.legend_handles["unknown"] = draw_unknowns(axes, unknown_xy)
        return np.vstack([xy, unknown_xy])

    def draw_first_axis(
        self, scatter_axes: Axes | None, histogram_axes: Axes, line: Plane
    ) -> Matrix:
        """Draw the scores on `line` against row number, and as a histogram with the same y axis.

        Return the points' positions in `scatter_axes`.
        """
        scores = self.points.project_onto(line)
        xy = np.column_stack([self.points.rows.row_numbers, scores])
        self._draw_histogram(histogram_axes, scores[:, 0])
        self._draw_ellipses(histogram_axes, line, scores)
        histogram_axes.set_xlim(0, histogram_axes.dataLim.x1 + 0.1)
        panels = [histogram_axes]
        if scatter_axes is not None:
            panels.insert(0, scatter_axes)
            self.points.draw_scatter(scatter_axes, xy)
            scatter_axes.set(xlabel="row", ylabel=line.names[0])
            scatter_axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5], integer=True))
            if self.points.held_out_count == len(scores):  # their order may not be the input's
                scatter_axes.set(xlabel="held-out rows", xticks=[])
            if self.unknowns is not None:  # after the last row
                positions = xy[:, 0].max() * (1.02 + np.linspace(0, 0.1, len(self.unknowns.x)))
                unknown_xy = np.column_stack([positions, line.project_rows(self.unknowns.x)])
                xy = self._add_unknowns(scatter_axes, xy, unknown_xy)
        if not self.options.no_regions:
            self._add_legend_entries(decisions.draw_thresholds(panels, line))
        return xy

    def _draw_histogram(self, axes: Axes, scores: Vector) -> None:
        """Draw each class's histogram scaled to its own maximum, so that a rare class shows."""
        codes = self.points.codes
        bins = np.histogram_bin_edges(scores, int(np.clip(np.sqrt(len(scores)) * 1.5, 12, 50)))
        if not np.ptp(scores):  # NumPy's bins would span one unit, whatever the scale
            bins = np.repeat(scores[:1], 2)
        line_width = get_font_size() / 10
        for k in np.unique(codes)[:MAX_DRAWN_CLASSES].tolist():
            counts, _ = np.histogram(scores[codes == k], bins)
            for is_filled, alpha in [(True, 0.35), (False, 1)]:
                patch = axes.stairs(counts / counts.max(), bins, orientation="horizontal")
                patch.set(color=get_color(k), fill=is_filled, alpha=alpha, linewidth=line_width)
        axes.set(xlabel="rows, scaled\nby class", xticks=[])

    def _draw_ellipses(self, axes: Axes, plane: Plane, coordinates: Matrix) -> None:
        if self.shows_training_ellipses and len(plane.model.classes) <= MAX_DRAWN_CLASSES:
            draw_ellipses(axes, compute_training_ellipses(plane), linestyle="--")
            handle = Line2D([], [], color=FOREGROUND_COLOR, linestyle="--")
            self.legend_handles["95% of a training class"] = handle
        if self.shows_sample_ellipses:
            points = self.points
            ellipses = compute_sample_ellipses(coordinates, points.codes, points.rows.weights)
            draw_ellipses(axes, ellipses, linestyle="-")
            self.legend_handles["95% of a class"] = Line2D([], [], color=FOREGROUND_COLOR)

    def _draw_means(self, axes: Axes, means: Matrix) -> None:
        """Draw `means` with their classes' markers or, if there are too many, as crosses."""
        label = "training mean" if self.shows_training_ellipses else "class mean"
        if len(means) > MAX_DRAWN_CLASSES:
            (handle,) = axes.plot(
                *means.T, "+", color=FOREGROUND_COLOR, markersize=get_font_size() / 2
            )
        else:
            for k, (x, y) in enumerate(means):
                axes.add_line(_create_mean_marker(x, y, k))
            handle = _create_mean_marker(0, 0, class_index=0)
        self.legend_handles[label] = handle

    def _add_legend_entries(self, entries: list[LegendEntry]) -> None:
        """Add boundary `entries`, except those whose label is a prefix of an earlier panel's."""
        for handle, label in entries:
            if not any(existing.startswith(label) for existing in self.legend_handles):
                self.legend_handles[label] = handle


def _equalize_scales(figure: Figure, axes: Axes) -> None:
    """Extend the limits of `axes`, so that it fills its space with one scale in both directions."""
    limits = np.array([axes.get_xlim(), axes.get_ylim()])
    layout_engine = figure.get_layout_engine()
    assert layout_engine is not None
    layout_engine.execute(figure)
    size = axes.get_position().size * figure.get_size_inches()
    spans = size * (np.ptp(limits, axis=1) / size).max()
    xlim, ylim = limits.mean(axis=1, keepdims=True) + np.outer(spans, [-0.5, 0.5])
    axes.set(xlim=xlim, ylim=ylim)
    axes.set_aspect("equal", adjustable="datalim")  # new tick labels can still change the layout


def _create_mean_marker(x: float, y: float, class_index: int) -> Line2D:
    """Return the class's marker, unfilled so that the points under it stay visible."""
    return Line2D(
        [x],
        [y],
        linestyle="",
        marker=get_marker(class_index),
        fillstyle="none",
        color=FOREGROUND_COLOR,
        markersize=1.2 * get_font_size(),
        markeredgewidth=get_font_size() / 8,
        zorder=4,
    )
