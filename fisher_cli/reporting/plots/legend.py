"""The title, and the legend, which by default is beside a wide figure and below a narrow one."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from fisher_cli.messages.formatting import abbreviate_all, to_printable
from fisher_cli.messages.text import Option
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.options import LegendPosition
from fisher_cli.reporting.plots.canvas import (
    MAX_DRAWN_CLASSES,
    get_color,
    get_font_size,
    get_marker,
    measure_text_width,
)

type LegendEntry = tuple[Artist, str]

_MIN_CLASSES = 4
_SIDE_LEGEND_MIN_INCHES = 6
_SIDE_LEGEND_WRAP_WIDTH = 26
_TWO_COLUMN_MIN_EMS = 52
_CLASS_NAME_WIDTH = 30
_HANDLE_EMS = 2.7  # the width of an entry without its text
_LINE_HEIGHT_EMS = 1.45
_MAX_HEIGHT_PROPORTION = 0.25  # of a legend above or below the panels
_TITLE_SCALE = 1.2


def add_title(figure: Figure, title: str) -> None:
    """Add `title`, wrapped to the width of `figure`, unless it is empty."""
    if title:
        figure.suptitle(wrap_label(to_printable(title), figure.get_figwidth() / _TITLE_SCALE))


def wrap_label(text: str, inches: float) -> str:
    """Return `text` with line breaks that fit it into a width of about `inches`."""
    return _wrap_text(text, max(int(inches * 72 / (0.58 * get_font_size())), 8))


def add_legend(
    figure: Figure,
    title_lines: Sequence[str],
    classes: Sequence[str],
    extra_entries: Sequence[LegendEntry] = (),
    position: LegendPosition | None = None,
) -> None:
    """Add a legend at `position`, of as many `classes` as fit, followed by all `extra_entries`."""
    if position is None:
        position = "bottom" if figure.get_figwidth() < _SIDE_LEGEND_MIN_INCHES else "right"
    names = abbreviate_all(classes, _CLASS_NAME_WIDTH)
    if position in ("top", "bottom"):
        _add_horizontal_legend(
            figure, title_lines, names, extra_entries, is_above=position == "top"
        )
    elif position != "none":
        _add_vertical_legend(figure, title_lines, names, extra_entries, position)


def _add_vertical_legend(
    figure: Figure,
    title_lines: Sequence[str],
    names: Sequence[str],
    extra_entries: Sequence[LegendEntry],
    position: LegendPosition,
) -> None:
    """Add a legend to the right of the panels, or in a corner of the first."""
    title = "\n".join(_wrap_text(line, _SIDE_LEGEND_WRAP_WIDTH) for line in title_lines)
    extra_entries = [
        (handle, _wrap_text(text, _SIDE_LEGEND_WRAP_WIDTH)) for handle, text in extra_entries
    ]
    width_ems, height_ems = _get_size_in_ems(figure)
    free_lines = int(height_ems / _LINE_HEIGHT_EMS) - title.count("\n") - 4
    max_column_count = 2 if width_ems > _TWO_COLUMN_MIN_EMS else 1
    class_count = max(max_column_count * free_lines - len(extra_entries), _MIN_CLASSES)
    entries = [*_build_class_entries(names, min(class_count, MAX_DRAWN_CLASSES)), *extra_entries]
    settings: dict[str, Any] = {
        "title": title,
        "alignment": "left",
        "ncols": max_column_count if len(entries) > free_lines else 1,
    }
    if position == "right":
        _create_legend(figure, entries, loc="outside right center", **settings)
        return
    settings |= {"frameon": True, "framealpha": 0.85, "edgecolor": "none"}
    corner = position.replace("-", " ")
    legend = _create_legend(figure, entries, loc=corner, **settings)
    legend.set_bbox_to_anchor((0, 0, 1, 1), figure.axes[0].transAxes)
    legend.set_in_layout(False)


def _add_horizontal_legend(
    figure: Figure,
    title_lines: Sequence[str],
    names: Sequence[str],
    extra_entries: Sequence[LegendEntry],
    *,
    is_above: bool,
) -> None:
    """Add entries that flow like words. Aligned columns would leave most of each line empty."""
    width_ems, height_ems = _get_size_in_ems(figure)
    max_height_ems = _MAX_HEIGHT_PROPORTION * height_ems
    title_entries = [(Line2D([], [], linestyle=""), ", ".join(title_lines))] if title_lines else []
    class_counts = range(min(len(names), _MIN_CLASSES), min(len(names), MAX_DRAWN_CLASSES) + 1)
    for class_count in reversed(class_counts):
        entries = [*_build_class_entries(names, class_count), *extra_entries, *title_entries]
        entry_width = (width_ems - _HANDLE_EMS) * get_font_size() / 72
        rows = _break_into_rows(
            [(handle, wrap_label(text, entry_width)) for handle, text in entries], width_ems
        )
        heights = [_LINE_HEIGHT_EMS * max(text.count("\n") + 1 for _, text in row) for row in rows]
        if sum(heights) <= max_height_ems:
            break
    else:
        emit_warning(
            "legend-too-large",
            t"The legend leaves little room for the rows. Try a larger {Option('size')}.",
        )
    proportion = min((sum(heights) + 0.2) / height_ems, 0.6)
    top = proportion
    if is_above:
        title_lines_count = len(figure.get_suptitle().splitlines())
        top = 1 - (0.6 + title_lines_count * _TITLE_SCALE * 1.25) / height_ems
    for row, height in zip(rows, heights, strict=True):
        _create_legend(
            figure,
            row,
            loc="upper center",
            bbox_to_anchor=(0.5, top),
            ncols=len(row),
            borderpad=0,
            borderaxespad=0,
        )
        top -= height / height_ems
    figure.set_layout_engine(
        "constrained", rect=(0, 0 if is_above else proportion, 1, 1 - proportion)
    )


def _break_into_rows(entries: Sequence[LegendEntry], width_ems: float) -> list[list[LegendEntry]]:
    rows: list[list[LegendEntry]] = []
    used_ems = math.inf
    for handle, text in entries:
        entry_ems = _HANDLE_EMS + max(map(measure_text_width, text.splitlines()), default=0)
        if used_ems + entry_ems > width_ems - 0.5:
            rows.append([])
            used_ems = 0
        rows[-1].append((handle, text))
        used_ems += entry_ems
    return rows


def _create_legend(figure: Figure, entries: Sequence[LegendEntry], **settings: Any) -> Legend:
    legend = figure.legend([handle for handle, _ in entries], ["."] * len(entries), **settings)
    # Set afterwards, since matplotlib would hide a label that starts with an underscore.
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set_text(label)
    return legend


def _build_class_entries(names: Sequence[str], class_count: int) -> list[LegendEntry]:
    """Return entries for the first `class_count` classes, and one that counts the others."""
    entries: list[LegendEntry] = [
        (Line2D([], [], color=get_color(k), marker=get_marker(k), linestyle=""), name)
        for k, name in enumerate(names[:class_count])
    ]
    if len(names) > class_count:
        entries.append((Line2D([], [], linestyle=""), f"and {len(names) - class_count:,} more"))
    return entries


def _get_size_in_ems(figure: Figure) -> tuple[float, float]:
    width, height = figure.get_size_inches() * 72 / get_font_size()
    return width, height


def _wrap_text(text: str, width: int) -> str:
    return textwrap.fill(text, width, break_on_hyphens=False)
