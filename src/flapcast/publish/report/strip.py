"""A plotting area that draws straight on Matplotlib's renderer.

A story has ten plots and a page hundreds, and an Axes for each takes several times as long.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_rgba
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Bbox, BboxTransform
from numpy.typing import ArrayLike

from flapcast.physics.fec import Floats
from flapcast.publish.report.svg import COLOURS


class Strip(Artist):
    def __init__(self, box: Bbox, limits: Bbox) -> None:
        """`box` is its place in the figure, in points. Values beyond `limits` go to its edge."""
        super().__init__()
        self.box, self.limits = box, limits
        self._to_points = BboxTransform(limits, box)
        self._areas: list[tuple[Path, str, float]] = []
        self._lines: list[tuple[Path, str, float, Sequence[float]]] = []
        self._labels: list[tuple[float, float, str, str, Literal["left", "center", "right"]]] = []

    def line(
        self,
        x: ArrayLike,
        y: ArrayLike,
        colour: str,
        width: float = 1,
        dashes: Sequence[float] = (),
    ) -> None:
        """NaN leaves a gap."""
        self._lines.append((Path(self._points(x, y)), colour, width, dashes))

    def area(
        self, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str, alpha: float
    ) -> None:
        outline = np.vstack([self._points(x, low), self._points(x, high)[::-1]])
        self._areas.append((Path(outline), colour, alpha))

    def diamonds(self, x: ArrayLike, y: ArrayLike, colour: str, size: float) -> None:
        corners = size * np.array([(1, 0), (0, 1), (-1, 0), (0, -1), (1, 0), (math.nan, 0)])
        outlines = self._points(x, y)[:, None] + corners
        self._lines.append((Path(outlines.reshape(-1, 2)), colour, 1.3, ()))

    def levels(self, heights: Iterable[float], colour: str) -> None:
        x, y = np.meshgrid([*self.limits.intervalx, math.nan], list(heights))
        self.line(x.ravel(), y.ravel(), colour)

    def posts(
        self, tops: dict[int, float], colour: str, width: float = 1, dashes: Sequence[float] = ()
    ) -> None:
        y = [end for top in tops.values() for end in (self.limits.y0, top, math.nan)]
        self.line(np.repeat(list(tops), 3), y, colour, width, dashes)

    def title(self, left: str, right: str = "") -> None:
        self._labels.append((self.box.x0, self.box.y1 + 7, left, "ink", "left"))
        if right:
            self._labels.append((self.box.x1, self.box.y1 + 7, right, "alarm", "right"))

    def grid(self, labels: dict[float, str]) -> None:
        self.levels([self.limits.y0, *labels], "rule")
        for (_, y), label in zip(self._points(0, list(labels)), labels.values(), strict=True):
            self._labels.append((self.box.x0 - 5, y - 4, label, "muted", "right"))

    def label_x(self, labels: dict[int, str]) -> None:
        for (x, _), label in zip(self._points(list(labels), 0), labels.values(), strict=True):
            self._labels.append((x, self.box.y0 - 15, label, "muted", "center"))

    def draw(self, renderer: RendererBase) -> None:
        pen, anchor = renderer.new_gc(), Text()
        pen.set_linewidth(0)
        for path, colour, alpha in self._areas:
            renderer.draw_path(pen, path, self.get_transform(), to_rgba(COLOURS[colour], alpha))
        for path, colour, width, dashes in self._lines:
            pen.set_foreground(COLOURS[colour])
            pen.set_linewidth(width)
            pen.set_dashes(0, dashes or None)
            renderer.draw_path(pen, path, self.get_transform())
        _, height = renderer.get_canvas_width_height()
        for x, y, words, colour, align in self._labels:
            pen.set_foreground(COLOURS[colour])
            anchor.set_position((x, y))
            anchor.set_horizontalalignment(align)
            # SVG counts from the top.
            font = anchor.get_fontproperties()
            renderer.draw_text(pen, x, height - y, words, font, 0, mtext=anchor)

    def _points(self, x: ArrayLike, y: ArrayLike) -> Floats:
        values = np.column_stack(np.broadcast_arrays(x, y)).clip(self.limits.min, self.limits.max)
        return self._to_points.transform(values)
