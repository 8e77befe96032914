"""The report's links and stories, packed into the page for its scripts to unpack on demand."""

import base64
import gzip
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import msgspec
import polars as pl

from flapcast.enums import Action, Cause, Status
from flapcast.executor import Executor
from flapcast.links.topology import name_of
from flapcast.physics.profiles import Profile, find_profile, load_profiles
from flapcast.publish import wording
from flapcast.publish.other_signals import most_moved
from flapcast.publish.report.alarms import alarm_levels, worst_alarms
from flapcast.publish.report.link_charts import Json, chart_data
from flapcast.publish.report.rendering import render
from flapcast.publish.story import StoryRows, read_stories
from flapcast.queries.results import Results
from flapcast.settings import Settings
from flapcast.text import natural_order

STORY_LINKS = 7500
SIGNAL_LINKS = 500
"""The stories that also have supply voltage and the user's own signals."""

_STORY_DAYS = 42
_STORIES_A_PACK, _PACKS_A_JOB = 50, 5

col = pl.col
_ADVICE = {
    "quarantine": col("action") == Action.QUARANTINE,
    "repair": col("to_do") & col("repair").is_not_null() & col("priority").is_not_null(),
    "release": col("action") == Action.RELEASE,
    "dampen": col("action") == Action.DAMPEN,
    "watch": (col("action") == Action.WATCH) & ~col("to_do"),
    "held": col("held_by").is_not_null(),
}
"""What the filter by advice offers. A link may match several."""


def filter_choices(links: pl.DataFrame) -> dict[str, dict[str, str]]:
    """Each filter's values, with their labels."""
    causes = set(links["cause"])
    places = {"pod": links["pod"], "rack": pl.concat([links["rack"], links["z_rack"]])}
    return {
        "status": {status: wording.words(status) for status in Status},
        "cause": {cause: cause.label for cause in Cause if cause in causes},
        "advice": {advice: advice for advice in _ADVICE} | {"held": "held back"},
        **{
            kind: {name: name for name in sorted(names.drop_nulls().unique(), key=natural_order)}
            for kind, names in places.items()
        },
    }


def packed_links(links: pl.DataFrame) -> str:
    """By column, and in the order of the ids, which packs best. `place` ranks them, worst first.

    `story` numbers a link's story, in packs of `storiesAPack`.
    """
    percents = {share: wording.percent(share) for share in links["p_flap_7d"].unique()}
    repairs = {repair: wording.words(repair) for repair in links["repair"].drop_nulls().unique()}
    notes = (
        pl.when(_ADVICE["repair"]).then(col("repair").replace(repairs)),
        pl.format("{} held by {}", "action", "held_by"),
        pl.when(_ADVICE["repair"] & _ADVICE["dampen"]).then(pl.lit("dampen until then")),
    )
    columns = links.select(
        "status",
        "quarantined",
        "cause",
        "pod",
        "step",
        id="link_id",
        a=name_of("a_device", "a_port"),
        z=name_of("z_device", "z_port"),
        aRack="rack",
        zRack="z_rack",
        aSerial="a_serial",
        zSerial="z_serial",
        cable="cable_label",
        risk=col("p_flap_7d").round(4),
        percent=col("p_flap_7d").replace_strict(percents, return_dtype=pl.String),
        flaps="flaps_30d",
        evidence=col("evidence").list.first(),
        advice=_joined(" ", *(pl.when(holds).then(pl.lit(n)) for n, holds in _ADVICE.items())),
        adviceNote=_joined("; ", *notes),
        ticket=_joined(" ", col("ticket_key"), col("external_id")),
        story=pl.when(_has_story()).then(_has_story().cum_sum() - 1),
        place=pl.row_index(),
    ).sort("id")
    return _packed(columns.to_dict(as_series=False) | {"storiesAPack": _STORIES_A_PACK})


class _StoryJob(NamedTuple):
    rows: StoryRows
    first: int
    """The number of its first story."""
    profiles: dict[str | None, Profile]
    settings: Settings


def packed_stories(
    results: Results, links: pl.DataFrame, settings: Settings, executor: Executor
) -> list[str]:
    told, known = links.filter(_has_story()), load_profiles(settings)
    profiles = {name: find_profile(known, name) for name in told["profile"].unique()}
    size = _STORIES_A_PACK * _PACKS_A_JOB
    rows = read_stories(results, told.to_dicts(), _STORY_DAYS, most_with_signals=SIGNAL_LINKS)
    jobs = [_StoryJob(of, n * size, profiles, settings) for n, of in enumerate(rows.split(size))]
    del rows  # The jobs hold a copy.
    return [pack for packs in executor(_packs, jobs) for pack in packs]


def _packs(job: _StoryJob) -> list[str]:
    views, packs = _story_views(job), []
    while pack := list(islice(views, _STORIES_A_PACK)):
        packs.append(_packed(list(zip(*pack, strict=True))))  # Like beside like packs better.
    return packs


def _has_story() -> pl.Expr:
    noted = (col("status") != Status.OK) | col("action").is_not_null()
    return noted & (pl.row_index() < STORY_LINKS)


def _story_views(job: _StoryJob) -> Iterator[tuple[str, Json | None]]:
    for number, story in enumerate(job.rows.stories(), job.first):
        levels = alarm_levels(story, job.profiles[story.link["profile"]], job.settings)
        charts = chart_data(story, levels)
        html = render(
            "story.html",
            story=story,
            alarms=worst_alarms(story, levels),
            has_charts=bool(charts),
            signals=most_moved(story.other_signals) if number < SIGNAL_LINKS else None,
        )
        yield html, charts


def _joined(separator: str, *texts: pl.Expr) -> pl.Expr:
    return pl.concat_str(texts, separator=separator, ignore_nulls=True)


def _packed(data: object) -> str:
    return base64.b64encode(gzip.compress(msgspec.json.encode(data), 7, mtime=0)).decode()
