"""The pages' templates. They escape all that they are given."""

from functools import cache
from inspect import getmembers, isfunction
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from flapcast.publish import wording
from flapcast.publish.report.signal_charts import draw_course
from flapcast.publish.report.svg import lane_style
from flapcast.publish.series import SIGNALS
from flapcast.storage.atomic import replacing
from flapcast.text import cable_text, counted


def write_page(template: str, target: Path, **context: object) -> None:
    page = render(template, **context)
    with replacing(target) as draft:
        draft.write_text(page, encoding="utf-8")


def render(template: str, **context: object) -> str:
    return _templates().get_template(template).render(context)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= dict(getmembers(wording, isfunction)) | {
        "counted": counted,
        "course": draw_course,
        "day": "{0.day} {0:%b}".format,
        "number": "{:,.0f}".format,
    }
    templates.globals |= {
        "SIGNALS": SIGNALS,
        "cable_text": cable_text,
        "lane_style": lane_style,
    }
    return templates
