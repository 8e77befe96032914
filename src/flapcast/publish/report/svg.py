"""Matplotlib figures as inline SVG that takes its colours and type from the page.

No chart holds a user's text. Names stand in the page around it, where the template escapes them.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO

from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

_WIDTH_PT, _HEIGHT_PT = 380, 180
"""A phone's width, so that a chart is shown at about its own size on any screen."""

# Matplotlib wants real colours, so each variable of the style sheet is drawn in a stand-in.
_VARIABLES = ("ink", "muted", "rule", "accent", "alarm", *(f"lane{n}" for n in range(1, 9)))
COLOURS = {name: f"#0000{number:02x}" for number, name in enumerate(_VARIABLES, start=1)}

_DASHES = ((), (5, 2), (1.5, 1.5), (6, 1.5, 1.5, 1.5))
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "flapcast",
    "font.family": "DejaVu Sans",
    "font.size": 11,
    "text.color": COLOURS["ink"],
    "axes.edgecolor": COLOURS["rule"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.titley": 1.0,
    "axes.titlepad": 7,
    "axes.axisbelow": True,
    "grid.color": COLOURS["rule"],
    "xtick.color": COLOURS["muted"],
    "ytick.color": COLOURS["muted"],
    "ytick.left": False,
    "ytick.major.pad": 2,
    "lines.linewidth": 1.3,
    "figure.frameon": False,
    "axes.facecolor": "none",
}
# Half of the bytes: ids that nothing uses, fonts, turns by no angle, line breaks and long decimals.
_NEEDLESS = (
    r' id="[a-z.\d]+_\d+"',
    r"font-[^;]+; ",
    r' transform="rotate\(-?0 [^"]+"',
    r'\n(L | *(?=[<"]))',
    r"\d(?<=\.\d\d)\d\d+",
)


@contextmanager
def page_style() -> Iterator[None]:
    """Draw within this. It also sets aside the user's own matplotlibrc."""
    with style.context(_STYLE, after_reset=True):
        yield


def lane_style(lane: int | None) -> tuple[str, tuple[float, ...]]:
    """Lanes differ in dash as well as in colour."""
    return (f"lane{(lane - 1) % 8 + 1}", _DASHES[(lane - 1) % 4]) if lane else ("ink", ())


def new_chart() -> Axes:
    figure = Figure(figsize=(_WIDTH_PT / 72, _HEIGHT_PT / 72), dpi=72)
    axes = figure.add_axes((0.12, 0.13, 0.85, 0.75))
    axes.grid(axis="y")
    axes.yaxis.set_major_locator(MaxNLocator(4))
    return axes


def inline(axes: Axes) -> Markup:
    """An id is a digest of what it names, so charts that share one agree on its meaning."""
    text = StringIO()
    figure = axes.get_figure(root=True)
    assert figure
    figure.savefig(text, format="svg")
    svg = text.getvalue()
    body = svg[svg.index('<g id="figure_1"') :]
    for needless in _NEEDLESS:
        body = re.sub(needless, "", body)
    for variable, colour in COLOURS.items():
        body = body.replace(colour, f"var(--{variable})")
    return Markup(f'<svg viewBox="0 0 {_WIDTH_PT} {_HEIGHT_PT}">{body}')
