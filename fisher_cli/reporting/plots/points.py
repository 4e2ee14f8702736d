"""The rows that a figure shows, each with the index of its class."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from matplotlib.axes import Axes

from fisher_cli.data.batch import Categorical
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import pluralize
from fisher_cli.names import sort_classes
from fisher_cli.records import Record, replace
from fisher_cli.reporting.plots.canvas import get_color, get_font_size, get_marker
from fisher_cli.reporting.plots.plane import Plane
from fisher_cli.sampling.reservoir import SampledRows
from fisher_cli.stats.arrays import Indices, Matrix
from fisher_cli.stats.held_out import HeldOutScores


class Points(Record):
    """Sampled `rows`, ready to draw.

    Attributes
    ----------
    codes : each row's index in `classes`.
    held_out_count : the number of rows that are at their held-out scores. If it is positive,
        `rows.x` holds scores instead of features.
    """

    rows: SampledRows
    classes: tuple[str, ...]
    codes: Indices
    held_out_count: int = 0

    @classmethod
    def from_rows(cls, rows: SampledRows | None, known_classes: Sequence[str]) -> Self:
        """Code `rows` by `known_classes`, then any other labels. No label is the code -1."""
        if rows is None:
            raise DataError("no-rows", "There are no rows here to plot.")
        other_classes = sort_classes(set(rows.labels.levels).difference(known_classes))
        classes = (*known_classes, *other_classes)
        return cls(rows, classes, rows.labels.get_codes_for(classes))

    @classmethod
    def from_held_out(
        cls, held_out: HeldOutScores, classes: tuple[str, ...], total_row_count: int = 0
    ) -> Self:
        """Return a model's stored held-out rows, as a sample of `total_row_count` training rows."""
        row_count = len(held_out.labels)
        rows = SampledRows(
            x=held_out.scores,
            labels=Categorical(held_out.labels, classes),
            weights=held_out.weights,
            row_numbers=np.arange(row_count) + 1,
            is_random=np.ones(row_count, bool),
            total_row_count=max(row_count, total_row_count),
        )
        return replace(cls.from_rows(rows, classes), held_out_count=row_count)

    @property
    def size_description(self) -> str:
        """The row counts for the legend, such as `500 of 9,000 rows, each held out`."""
        point_count = len(self.codes)
        text = pluralize(self.rows.total_row_count, "row")
        if point_count != self.rows.total_row_count:
            text = f"{point_count:,} of {text}"
        if self.held_out_count:
            quantity = "each" if self.held_out_count == point_count else f"{self.held_out_count:,}"
            text += f", {quantity} held out"
        return text

    def project_onto(self, plane: Plane) -> Matrix:
        """Return the points' coordinates on `plane`."""
        if self.held_out_count:
            return plane.project_scores(self.rows.x)
        return plane.project_rows(self.rows.x)

    def draw_scatter(self, axes: Axes, xy: Matrix) -> None:
        """Draw the points at `xy`, the rarest class last so that the others do not cover it."""
        counts = np.bincount(self.codes)
        for k in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
            x, y = xy[self.codes == k].T
            is_dense = len(xy) > 1500 and len(x) > int(counts.max()) / 4
            size, alpha = _get_marker_style(len(xy), is_dense=is_dense)
            axes.scatter(
                x,
                y,
                s=size * (get_font_size() / 10) ** 2.5,
                c=get_color(k),
                marker=get_marker(k),
                alpha=alpha,
                linewidths=0,
                rasterized=is_dense,
            )


def _get_marker_style(point_count: int, *, is_dense: bool) -> tuple[float, float]:
    """Return a marker's area at a font size of 10 points, and its opacity."""
    if is_dense:
        return 6, 0.55
    return (26, 0.8) if point_count > 20 else (50, 1)
