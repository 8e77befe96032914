"""A signal's course as a small line, to fit in a table's row."""

from datetime import timedelta

from markupsafe import Markup

from flapcast.publish.other_signals import OtherSignal
from flapcast.publish.story import Story

_HEIGHT = 50


def draw_course(signal: OtherSignal, story: Story) -> Markup:
    """Days without a reading are gaps, and a reading between two gaps is a dot."""
    low, high = min(signal.values.values()), max(signal.values.values())
    span, path = max(high - low, signal.span), ""
    for day, value in signal.values.items():
        y = _HEIGHT * (0.5 - (value - (low + high) / 2) / span)
        point = f"{(day - story.since).days} {y:z.0f}"
        path += f" {point}" if day - timedelta(1) in signal.values else f"M{point}l0 0L{point}"
    svg = Markup('<svg viewBox="0 0 {} {}" preserveAspectRatio="none"><path d="{}"/></svg>')
    return svg.format((story.until - story.since).days, _HEIGHT, path)
