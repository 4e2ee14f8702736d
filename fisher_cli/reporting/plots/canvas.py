"""The style, fonts, colours and file formats that all figures share."""

import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from math import inf
from typing import Any, override

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.textpath import text_to_path
from PIL import Image

from fisher_cli.messages.formatting import to_printable
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.options import FigureSize, PlotOptions
from fisher_cli.reporting.plots import suppress_matplotlib_warnings

# Okabe and Ito's colours except vermilion, which resembles the threshold's red; then Tol's muted.
_COLORS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#332288"),
    *("#999933", "#882255", "#44AA99", "#777777", "#DDCC77"),
)
_MARKERS = "o^sDvPX*<>pd"  # distinguish the classes in greyscale
RED = "#D00000"
FOREGROUND_COLOR = "#222222"
GRAY = "#777777"
MAX_DRAWN_CLASSES = 30  # with more, regions and outlines would be unreadable
COMPACT_WIDTH = 4.4  # in inches; at this width, text is readable on a phone
DEFAULT_OPTIONS = PlotOptions()

_STYLE: dict[Any, Any] = {
    # Every setting, so that none comes from a matplotlibrc. The backend would not be restored.
    **{key: mpl.rcParamsDefault[key] for key in mpl.rcParamsDefault if key != "backend"},
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "figure.titlesize": "large",
    "figure.constrained_layout.use": True,
    "legend.frameon": False,
    "legend.columnspacing": 0.9,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.4,
    "legend.labelspacing": 0.45,
    "pdf.fonttype": 42,  # TrueType, since journals reject Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "fisher",
}
# In points, below each width in inches: 7 suits one column of a journal, and 8 suits two.
_FONT_SIZE_BY_WIDTH_LIMIT = {3: 6, 5: 7, 8: 8}
_COMPACT_FONT_SIZE = 9
_REPRODUCIBLE_METADATA = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


class StyledFigure(Figure):
    """A figure that is drawn and saved in its own style, whatever matplotlib's settings are."""

    style: dict[Any, Any]
    resolution: int

    @override
    def draw(self, renderer: RendererBase) -> None:
        with _apply_style(self.style):
            super().draw(renderer)

    @override
    def savefig(self, fname: Any, **options: Any) -> None:
        with _apply_style(self.style):
            options.setdefault("dpi", self.resolution)
            super().savefig(fname, **options)

    def to_bytes(self, file_format: str, metadata: dict[str, str] | None = None) -> bytes:
        """Return the file's content in `file_format`: png, svg, pdf or tiff."""
        buffer = io.BytesIO()
        dpi = self.resolution
        if file_format in ("png", "tiff"):  # round to the nearest pixel; matplotlib truncates
            width, height = ((self.get_size_inches() * dpi).round() + 1e-6) / dpi
            self.set_size_inches(width, height)
        metadata_or_default = metadata or _REPRODUCIBLE_METADATA.get(file_format)
        self.savefig(buffer, format=file_format, metadata=metadata_or_default)
        if file_format == "tiff":  # journals require LZW compression and no alpha channel
            image = Image.open(buffer).convert("RGB")
            buffer = io.BytesIO()
            image.save(buffer, "tiff", compression="tiff_lzw", dpi=(dpi, dpi))
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        """Return a PNG for a notebook, which by itself displays only pyplot's figures."""
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=100)
        return buffer.getvalue()


def create_figure(
    draw: Callable[[Figure], None],
    texts: Iterable[str],
    default_size: FigureSize,
    options: PlotOptions,
) -> StyledFigure:
    """Return a figure that `draw` has drawn on, with fonts that cover the user's `texts`.

    It has `default_size` unless `options` give one.
    """
    inches = options.size_inches or default_size
    options.validate_pixel_count(inches)
    style = _STYLE | _compute_size_params(options)
    with _apply_style(style):
        mpl.rcParams["font.family"] = style["font.family"] = _find_font_families(texts)
        figure = StyledFigure(inches)
        figure.style = style
        figure.resolution = options.resolution
        draw(figure)
        return figure


@contextmanager
def _apply_style(style: dict[Any, Any]) -> Iterator[None]:
    with suppress_matplotlib_warnings(), warnings.catch_warnings(), mpl.rc_context(style):
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")
        yield


def format_label(text: str, width: int = 40) -> str:
    """Return the user's `text` with control characters escaped, cut to `width` characters."""
    return to_printable(text, width)


def get_color(index: int) -> str:
    """Return the colour of the class or series `index`. The palette repeats."""
    return _COLORS[index % len(_COLORS)]


def get_marker(index: int) -> str:
    """Return the marker shape of the class `index`. The shapes repeat."""
    return _MARKERS[index % len(_MARKERS)]


def get_font_size() -> float:
    """Return the current font size in points, which also scales markers and lines."""
    return float(mpl.rcParams["font.size"])


def measure_text_width(text: str) -> float:
    """Return the width of `text` in the figure's fonts, in ems."""
    font = font_manager.FontProperties(size=1)
    return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0])


def _compute_size_params(options: PlotOptions) -> dict[Any, float]:
    """Return the font, line and marker sizes that suit the printed size that `options` give."""
    inches = options.size_inches
    width = min(inches[0], 2 * inches[1]) if inches else inf
    size = next((size for limit, size in _FONT_SIZE_BY_WIDTH_LIMIT.items() if width < limit), 10)
    if options.is_compact:
        size = _COMPACT_FONT_SIZE
    return {"font.size": size, "lines.linewidth": size / 8, "lines.markersize": 0.6 * size}


def _find_font_families(texts: Iterable[str]) -> list[str]:
    """Return the default font, and system fonts for the characters of `texts` that it lacks."""
    families = ["DejaVu Sans"]
    non_ascii = "".join(text for text in texts if not text.isascii())
    missing_codes = {ord(char) for char in non_ascii if char.isprintable()}
    missing_codes -= FT2Font(font_manager.findfont(families[0])).get_charmap().keys()
    # matplotlib's own list of fonts is a cache, which lacks any that were installed since.
    paths = font_manager.findSystemFonts() if missing_codes else []
    for path in sorted(paths, key=lambda p: ("Sans" not in p, "Regular" not in p, p)):
        with suppress(OSError, RuntimeError):
            font = FT2Font(path)
            covered = {code for code in missing_codes if font.get_char_index(code)}
            if font.scalable and covered:
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                missing_codes -= covered
    if missing_codes:
        examples = "".join(map(chr, sorted(missing_codes)[:5]))
        emit_warning(
            "missing-glyphs",
            f"No installed font has {examples}, so the plot shows boxes. Try a Noto font.",
        )
    return families
