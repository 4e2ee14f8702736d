"""Text labels beside points and arrows, positioned so that no two overlap."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D, Bbox

from fisher_cli.reporting.plots.canvas import FOREGROUND_COLOR, get_font_size, measure_text_width
from fisher_cli.stats.arrays import Matrix, Vector

_OFFSET_DIRECTIONS = np.array(
    [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)]
)
_PADDING_EMS = 0.45
_LABEL_HEIGHT_EMS = 1.1
_DENSITY_CELL_EMS = 3
_MAX_LABELS = 500
_COVERING_COST = 3  # of one point under a label, in rings of distance
_LEADER_LINE_STYLE = {"arrowstyle": "-", "linestyle": ":", "linewidth": 0.6, "shrinkA": 0}
_TEXT_STYLE: dict[str, Any] = {
    "ha": "center",
    "va": "center",
    "color": FOREGROUND_COLOR,
    "bbox": {"pad": 0, "facecolor": "none", "linewidth": 0},  # where a leader line ends
    "zorder": 6,
    "in_layout": False,
}
_EMPHASIS_STYLE: dict[str, Any] = {
    "weight": "bold",
    "color": "black",
    "bbox": {"pad": 0.8, "facecolor": "white", "alpha": 0.85, "linewidth": 0},
}
_BOLD_WIDTH_RATIO = 1.15
_UNKNOWN_RADIUS_EMS = 0.7


class _Placement(NamedTuple):
    """A candidate position of a label, in ems."""

    cost: int
    needs_leader_line: bool
    offset: Vector
    bbox: Bbox


class Annotator:
    """Adds labels to `axes`, whose points are at `xy`. Create it once the layout is final."""

    def __init__(self, figure: Figure, axes: Axes, xy: Matrix) -> None:
        figure.draw_without_rendering()
        self._axes = axes
        self._xy = xy
        self._font_size = max(0.8 * get_font_size(), 6)
        # Positions are computed in ems of the labels' font.
        self._data_to_ems = axes.transData + Affine2D().scale(72 / figure.dpi / self._font_size)
        self._obstacle_points = self._data_to_ems.transform(xy)  # labels avoid these if they can
        self._panel_bbox = Bbox(self._data_to_ems.transform(axes.viewLim.get_points())).padded(-0.3)
        self._label_bboxes: list[Bbox] = []

    def annotate_points(self, names: Sequence[str]) -> int:
        """Add the points' `names`, least crowded first, and return how many fit."""
        named_indices = np.flatnonzero([bool(name) for name in names])
        cells = self._data_to_ems.transform(self._xy) // _DENSITY_CELL_EMS
        cell_indices = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
        densities = np.bincount(cell_indices)[cell_indices[named_indices]]
        order = named_indices[np.argsort(densities, kind="stable")]
        return sum(
            self._try_add_label(self._xy[index], names[index], _OFFSET_DIRECTIONS, ring_count=1)
            for index in order[:_MAX_LABELS]
        )

    def annotate_unknowns(self, xy: Matrix, names: Sequence[str]) -> int:
        """Add the `names` of the unknown rows at `xy`, and return how many fit."""
        marker_size = np.full(2, _UNKNOWN_RADIUS_EMS)
        centers = self._data_to_ems.transform(xy[:_MAX_LABELS])
        self._label_bboxes += (Bbox([at - marker_size, at + marker_size]) for at in centers)
        return sum(
            self._try_add_label(point, name, _OFFSET_DIRECTIONS, ring_count=5, is_emphasized=True)
            for point, name in zip(xy[:_MAX_LABELS], names, strict=False)
            if name
        )

    def annotate_arrows(self, tips: Matrix, names: Sequence[str]) -> int:
        """Add each of `names` beyond its arrow's tip, or nearby, and return how many fit."""
        origin = self._data_to_ems.transform((0, 0))
        shafts = self._data_to_ems.transform(np.kron(np.linspace(0, 1, 200)[:, None], tips))
        self._obstacle_points = np.vstack([self._obstacle_points, shafts])
        label_count = 0
        for tip, name in zip(tips, names, strict=True):
            arrow = self._data_to_ems.transform(tip) - origin
            alignments = _OFFSET_DIRECTIONS @ arrow / np.hypot(*_OFFSET_DIRECTIONS.T)
            directions = _OFFSET_DIRECTIONS[np.argsort(-alignments)[:7]]
            label_count += self._try_add_label(tip, name, directions, ring_count=8)
        return label_count

    def _try_add_label(
        self,
        point: Vector,
        text: str,
        directions: Matrix,
        ring_count: int,
        *,
        is_emphasized: bool = False,
    ) -> bool:
        """Add `text` where it covers the fewest points, and return False if it fits nowhere.

        The candidates are `directions` at `ring_count` increasing distances from `point`.
        """
        anchor = self._data_to_ems.transform(point)
        width = measure_text_width(text) * (_BOLD_WIDTH_RATIO if is_emphasized else 1)
        half_size = np.array([width, _LABEL_HEIGHT_EMS]) / 2
        padding = _UNKNOWN_RADIUS_EMS + 0.1 if is_emphasized else _PADDING_EMS
        min_center = self._panel_bbox.min + half_size
        max_center = self._panel_bbox.max - half_size
        placements = []
        for ring, direction in product(range(ring_count), directions):
            center = anchor + direction * (half_size + padding + ring * _LABEL_HEIGHT_EMS)
            is_adjacent = not ring and (min_center <= center).all() and (center <= max_center).all()
            center = center.clip(min_center, max_center)
            bbox = Bbox([center - half_size, center + half_size])
            if not (bbox.contains(*anchor) or bbox.count_overlaps(self._label_bboxes)):
                covered_count = bbox.count_contains(self._obstacle_points)
                # An emphasised label is readable over points, so it stays near its own.
                cost = _COVERING_COST * covered_count + ring * (
                    len(self._xy) if is_emphasized else 1
                )
                placements.append(
                    _Placement(cost, not is_adjacent and ring_count > 1, center - anchor, bbox)
                )
        if not placements:
            return False
        best = min(placements, key=lambda placement: placement.cost)
        self._label_bboxes.append(best.bbox)
        self._axes.annotate(
            text,
            xy=tuple(point),
            xytext=tuple(best.offset * self._font_size),
            textcoords="offset points",
            arrowprops=_LEADER_LINE_STYLE if best.needs_leader_line else None,
            size=self._font_size,
            **(_TEXT_STYLE | (_EMPHASIS_STYLE if is_emphasized else {})),
        )
        return True
