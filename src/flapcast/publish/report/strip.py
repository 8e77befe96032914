"""A plotting area without Matplotlib's Axes, whose ticks and spines cost ten times the drawing."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.text import Text
from matplotlib.transforms import Bbox, BboxTransform, IdentityTransform
from numpy.typing import ArrayLike

from flapcast.publish.report.svg import COLOURS


@dataclass(frozen=True)
class Strip:
    figure: Figure
    box: Bbox
    """Its place in the figure, in points."""
    limits: Bbox
    """The values that it spans. Those beyond are drawn at its edge."""

    def line(self, x: ArrayLike, y: ArrayLike, colour: str, **style: Any) -> None:
        line = Line2D(*self._points(x, y).T, color=COLOURS[colour], **style)
        line.set_transform(IdentityTransform())
        self.figure.artists.append(line)

    def area(
        self, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str, alpha: float
    ) -> None:
        outline = np.vstack([self._points(x, low), self._points(x, high)[::-1]])
        self.figure.artists.append(Polygon(outline, facecolor=COLOURS[colour], alpha=alpha))

    def levels(self, heights: Iterable[float], colour: str) -> None:
        ends = [(x, y) for y in heights for x in (*self.limits.intervalx, math.nan)]
        self.line(*np.reshape(ends, (-1, 2)).T, colour, linewidth=1)

    def posts(self, tops: dict[int, float], colour: str, **style: Any) -> None:
        ends = [(x, y) for x, top in tops.items() for y in (self.limits.y0, top, math.nan)]
        self.line(*np.reshape(ends, (-1, 2)).T, colour, solid_capstyle="butt", **style)

    def title(self, left: str, right: str = "") -> None:
        self._text(self.box.x0, self.box.y1 + 7, left, "ink", "left")
        self._text(self.box.x1, self.box.y1 + 7, right, "alarm", "right")

    def grid(self, labels: dict[float, str]) -> None:
        self.levels([self.limits.y0, *labels], "rule")
        for (_, y), label in zip(self._points(0, list(labels)), labels.values(), strict=True):
            self._text(self.box.x0 - 5, y - 4, label, "muted", "right")

    def label_x(self, labels: dict[int, str]) -> None:
        for (x, _), label in zip(self._points(list(labels), 0), labels.values(), strict=True):
            self._text(x, self.box.y0 - 15, label, "muted", "center")

    def _text(self, x: float, y: float, words: str, colour: str, align: str) -> None:
        if words:
            text = Text(x, y, words, color=COLOURS[colour], ha=align, figure=self.figure)
            self.figure.artists.append(text)

    def _points(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        values = np.column_stack(np.broadcast_arrays(x, y)).clip(self.limits.min, self.limits.max)
        return BboxTransform(self.limits, self.box).transform(values)
