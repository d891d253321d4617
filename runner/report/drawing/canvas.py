"""A bare matplotlib figure, drawn on in points from its top left corner.

There are no Axes: they cost five times as much as everything else in a small plot, and their
layout knows nothing of the fonts in which a browser will set the text.
"""

import io
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.ft2font import LoadFlags
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike
lazy from matplotlib.figure import Figure

from runner.report.markup import one_line

# One column of a journal, or the width of a phone.
WIDTH = 320.0
# In points, this is about the size of a journal's body text.
FONT_SIZE, LINE_HEIGHT = 10.0, 13.0
INK, MUTED, RULE, FAINT = "#1f2933", "#52606d", "#9aa5b1", "#e4e7eb"

# It comes with matplotlib, and is wider than the fonts that browsers use in its place.
_FONT = "DejaVu Sans"
_OTHER_SCRIPTS = ("Noto Sans CJK JP", "Droid Sans Fallback", "Arial Unicode MS", "Microsoft YaHei")
_SETTINGS = {
    "svg.fonttype": "none",
    "svg.hashsalt": "posterity",
    "font.sans-serif": [_FONT, "Arial"],
    "pdf.fonttype": 42,
}
_METADATA: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "png": dict.fromkeys(["Software"]),
    "pdf": dict.fromkeys(["CreationDate", "Creator", "Producer"]),
}

# Journals ask for this many dots an inch.
_DPI = 300
# A character that the font lacks is taken to be this many ems wide, which no fallback exceeds.
_WIDEST_CHARACTER = 1.25
# No label shows more characters than this, so the rest need not be measured.
_MAX_CHARACTERS = 400

type Align = Literal["left", "center", "right"]


class _AnchoredText(Text):
    """An SVG viewer aligns text about its anchor, so measuring it here would be wasted."""

    def draw(self, renderer: RendererBase) -> None:
        context = renderer.new_gc()
        context.set_foreground(self.get_color())
        x, y = self.get_position()
        renderer.draw_text(context, x, y, self.get_text(), self.get_fontproperties(), 0, mtext=self)


class Canvas:
    """A figure of fixed width. Whoever paints on it sets `height` to where the painting ends."""

    def __init__(self, format: str, width: float) -> None:
        self.width, self.height = width, 0.0
        self._artists: list[Text | PathPatch] = []
        self._text = _AnchoredText if format == "svg" else Text
        if format == "svg":
            others = ["sans-serif"]
        else:
            others = sorted({font.name for font in fontManager.ttflist} & {*_OTHER_SCRIPTS})
        self._font = FontProperties(family=[_FONT, *others], size=FONT_SIZE)

    @classmethod
    def image(cls, paint: Callable[[Canvas], None], format: str, width: float | None) -> bytes:
        """Paint a new canvas and return its image, whose bytes no matplotlibrc can change."""
        with matplotlib.rc_context(), warnings.catch_warnings():
            now = dict(dict.items(matplotlib.rcParams))
            matplotlib.rcParams.update({k: v for k, v in _defaults().items() if now[k] != v})
            # An SVG keeps the text itself, for the browser's fonts to show.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            paint(canvas := cls(format, width or WIDTH))
            return canvas._svg() if format == "svg" else canvas._saved(format)

    def _svg(self) -> bytes:
        """Draw without a `Figure`, whose imports take a seventh of a second."""
        image, upright = io.StringIO(), Affine2D().translate(0, -self.height).scale(1, -1)
        renderer = RendererSVG(self.width, self.height, image, metadata=_METADATA["svg"])  # type: ignore[no-untyped-call]
        Rectangle((0, 0), self.width, self.height, facecolor="white", linewidth=0).draw(renderer)
        for artist in sorted(self._artists, key=lambda each: each.zorder):
            artist.set_transform(upright)
            artist.draw(renderer)
        renderer.finalize()  # type: ignore[no-untyped-call]
        return image.getvalue().encode()

    def _saved(self, format: str) -> bytes:
        figure, image = Figure((self.width / 72, self.height / 72)), io.BytesIO()
        to_inches = Affine2D().translate(0, -self.height).scale(1 / 72, -1 / 72)
        for artist in self._artists:
            artist.set_transform(to_inches + figure.dpi_scale_trans)
            figure.add_artist(artist)
        figure.savefig(image, format=format, dpi=_DPI, metadata=_METADATA[format])
        return image.getvalue()

    def text(
        self, x: float, y: float, text: str, align: Align = "left", colour: str = MUTED
    ) -> None:
        """Write one line of text, whose middle is at the height `y`."""
        self._artists.append(
            self._text(
                round(x, 1),
                round(y + 0.3 * FONT_SIZE, 1),
                text,
                color=colour,
                horizontalalignment=align,
                fontproperties=self._font,
                parse_math=False,
            )
        )

    def lines(
        self,
        lines: Sequence[ArrayLike],
        colour: str,
        width: float = 1.0,
        dashes: Sequence[float] = (),
    ) -> None:
        """Draw lines, each of which is an array of (x, y)."""
        style = (0, tuple(each / width for each in dashes)) if dashes else "solid"
        self._path(lines, fill=False, edgecolor=colour, linewidth=width, linestyle=style)

    def areas(self, outlines: Sequence[ArrayLike], colour: str, opacity: float = 1.0) -> None:
        """Fill outlines, each of which is an array of (x, y)."""
        self._path(outlines, facecolor=colour, alpha=opacity, linewidth=0)

    def dots(self, x: ArrayLike, y: ArrayLike, colour: str, size: float) -> None:
        """Draw dots as very short lines with round ends, which take few bytes."""
        centres = np.column_stack(np.broadcast_arrays(x, y))
        ends = np.stack([centres, centres + np.array([0.02, 0])], axis=1)
        self._path(list(ends), fill=False, edgecolor=colour, linewidth=size, capstyle="round")

    def _path(self, pieces: Sequence[ArrayLike], **look: Any) -> None:
        arrays = [np.asarray(each, dtype=float).reshape(-1, 2) for each in pieces]
        arrays = [each for each in arrays if len(each)]
        if not arrays:
            return
        points = np.concatenate(arrays).round(2)
        codes = np.full(len(points), Path.LINETO)
        codes[np.cumsum([0, *map(len, arrays[:-1])])] = Path.MOVETO
        self._artists.append(PathPatch(Path(points, codes), joinstyle="round", snap=False, **look))


@cache
def _defaults() -> dict[Any, Any]:
    defaults = dict(dict.items(matplotlib.rcParamsDefault)) | _SETTINGS | {"path.simplify": False}
    return {key: value for key, value in defaults.items() if key != "backend"}


@cache
def _advance(character: str) -> float:
    font = get_font(findfont(FontProperties(family=[_FONT])))
    if unicodedata.east_asian_width(character) in "WF" or not font.get_char_index(ord(character)):
        return _WIDEST_CHARACTER * FONT_SIZE
    font.set_size(FONT_SIZE, 72)
    return float(font.load_char(ord(character), LoadFlags.NO_HINTING).linearHoriAdvance / 65536)


def text_width(text: str) -> float:
    """Return the width of a line of text, in points."""
    return sum(map(_advance, text))


def wrapped(text: str, width: float, most: int = 2) -> list[str]:
    """Break text into lines, at spaces where it has them, and cut it short after `most` lines."""
    lines: list[str] = []
    rest = one_line(text[:_MAX_CHARACTERS]).strip()
    while text_width(rest) > width:
        last = len(lines) == most - 1
        room = width - last * text_width("…")
        fits = max(int(np.searchsorted(np.cumsum([_advance(c) for c in rest]), room)), 1)
        if last:
            return [*lines, rest[:fits].rstrip() + "…"]
        space = rest.rfind(" ", fits // 2, fits + 1)
        cut = space if space > 0 else fits
        lines.append(rest[:cut])
        rest = rest[cut:].lstrip()
    return [*lines, rest]
