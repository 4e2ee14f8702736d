"""The markers of rows with no label, which are drawn over the classes and belong to none."""

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fisher_cli.reporting.plots.canvas import get_font_size
from fisher_cli.stats.arrays import Matrix

_MAX_LARGE_MARKERS = 50


def draw_unknowns(axes: Axes, xy: Matrix) -> Line2D:
    """Draw black stars at `xy`, and return their artist."""
    scale = 1.5 if len(xy) <= _MAX_LARGE_MARKERS else 0.7
    (line,) = axes.plot(
        *xy.T,
        linestyle="",
        marker="*",
        color="black",
        markeredgecolor="white",
        markersize=scale * get_font_size(),
        markeredgewidth=scale * get_font_size() / 20,
        zorder=5.5,
    )
    return line
