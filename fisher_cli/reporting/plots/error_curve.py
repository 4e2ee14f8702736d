"""The figure of held-out error against the number of selected features."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

from fisher_cli.evaluation.results import ErrorCurve
from fisher_cli.options import PlotOptions
from fisher_cli.reporting.plots.canvas import (
    COMPACT_WIDTH,
    GRAY,
    RED,
    StyledFigure,
    create_figure,
    get_color,
)
from fisher_cli.reporting.plots.legend import add_legend

_MAX_LINEAR_COUNT = 30


def plot_error_curve(curve: ErrorCurve, options: PlotOptions) -> StyledFigure:
    """Return a figure of `curve`, with its standard errors, the baseline and the model's size."""
    counts = curve.feature_counts
    errors = np.array(curve.error_rates)
    standard_errors = np.sqrt(errors * (1 - errors) / curve.unit_count)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        color = get_color(0)
        axes.plot(counts, errors, marker="o", color=color, label="held-out error", clip_on=False)
        bounds = (errors - standard_errors).clip(0), errors + standard_errors
        axes.fill_between(counts, *bounds, color=color, alpha=0.2, lw=0, label="± 1 standard error")
        axes.axhline(curve.baseline_error_rate, color=GRAY, ls="--", label="the largest class")
        axes.axvline(
            curve.selected_count, color=RED, label=f"this model ({curve.selected_count:,})"
        )
        if max(counts) > _MAX_LINEAR_COUNT:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
            axes.xaxis.set_minor_formatter(NullFormatter())
        else:
            axes.locator_params("x", integer=True)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set(xlabel="number of features selected in each fold", ylabel="error rate", ylim=0)
        add_legend(figure, [], [], list(zip(*axes.get_legend_handles_labels(), strict=True)))

    return create_figure(draw, [], (COMPACT_WIDTH, 3.6), options)
