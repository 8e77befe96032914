"""The ways in which a link fails its burn-in, the most telling first."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from flapcast.enums import Cause
from flapcast.findings import Facts, Finding, Template
from flapcast.models.diagnosis.evidence import why_down
from flapcast.models.diagnosis.level_symptoms import IN_THE_LIGHT, dropouts, heat
from flapcast.models.diagnosis.symptoms import SYMPTOMS, end_of
from flapcast.policy.restarts import TOO_OFTEN
from flapcast.settings.acceptance import AcceptSettings

_LEVELS = [SYMPTOMS[each.__name__] for each in (*IN_THE_LIGHT, heat, dropouts)]
_BRING_UP = (
    "Check that both ports are enabled, and that their modules and the cable are plugged in."
)


_CRASHES = (
    "Look at the device's crash logs, power and cooling. If it was planned work, load its window "
    "as a maintenance table."
)


class Failed(Template):
    MISCABLED = "miscabled: {end} goes to {seen_far}, where the plan has {planned_far}"
    UNPLANNED_NEIGHBOR = MISCABLED + " (or that is another name for it, which needs an alias)"
    BOTH_WAYS = "{finding}, and the other end is beyond its limit too"
    DARKNESS = (
        "{end} had no light on lane {darkness_lanes:, } in {darkness_value:#sample}, "
        "last on {darkness_ts:%F %R} UTC"
    )
    BER = "{end} BER was {ber_value:ber} over a day, where {most:ber} may pass"
    UNCORRECTABLE = "{end} had {errors_value:#uncorrectable error}, where {most:,.0f} may pass"
    RESTARTS = "{restarts_device} restarted {restarts_value:#time}, with no maintenance window"
    FLAPS = "{flaps:#unplanned flap}, the last on {flapped_ts:%F %R} UTC"


class Problem(NamedTuple):
    finding: Finding
    side: str
    remedy: Cause | str
    """The cause to repair, or a task in words."""


def with_level_checks(links: pl.DataFrame) -> pl.DataFrame:
    """For each level check that a link fails, its cause."""
    down = pl.col("down") | pl.col("off_side").is_not_null()
    return links.with_columns(down=down).with_columns(
        pl.when(each.shows).then(each.cause.fill_null(Cause.UNKNOWN)).alias(f"{each.name}_cause")
        for each in _LEVELS
    )


def miscabling(end: Facts, planned_far: str) -> Problem:
    kind = Failed.MISCABLED if end["names_far"] else Failed.UNPLANNED_NEIGHBOR
    name = f"{end['device']}:{end['port']}"
    finding = kind(end=name, seen_far=end["seen_far"], planned_far=planned_far)
    return Problem(finding, end["side"], f"Cable {name} to {planned_far}.")


def failures(link: Facts, miscabled: bool, settings: AcceptSettings) -> Iterator[Problem]:
    """Loss between two ports that are not cabled to each other means nothing."""
    if link["down"]:
        yield Problem(why_down(link), _side(link, "off"), _BRING_UP)
    failed = [each for each in _LEVELS if link[f"{each.name}_cause"]]
    for each in failed:
        if not (miscabled and each.name == "high_loss"):
            finding = Finding(each, link)
            if link.get(f"{each.name}_both"):
                finding = Failed.BOTH_WAYS(finding=finding)
            yield Problem(finding, _side(link, each.name), Cause(link[f"{each.name}_cause"]))
    explained = link["down"] or any(each.name in ("dead_laser", "never_lit") for each in failed)
    if link["darkness_value"] and not explained:
        yield _at(link, "darkness", Failed.DARKNESS, Cause.INTERMITTENT)
    if link["ber_value"] and link["ber_value"] > (
        most := link["ber_ber_limit"] / settings.ber_margin
    ):
        yield _at(link, "ber", Failed.BER, Cause.BER_DRIFT, most=most)
    most = settings.max_uncorrectable_per_day * max(link["errors_days"] or 0, 1)
    if (link["errors_value"] or 0) > round(most):
        yield _at(link, "errors", Failed.UNCORRECTABLE, Cause.INTERMITTENT, most=most)
    if (link["restarts_value"] or 0) >= TOO_OFTEN:
        yield Problem(Finding(Failed.RESTARTS, link), _side(link, "restarts"), _CRASHES)
    if (link["flaps"] or 0) > settings.max_flaps:
        yield Problem(Finding(Failed.FLAPS, link), "a", Cause.UNKNOWN)


def _at(link: Facts, name: str, kind: Failed, cause: Cause, **more: float) -> Problem:
    return Problem(kind(**link, **more, end=end_of(link, name)), _side(link, name), cause)


def _side(link: Facts, name: str) -> str:
    return "az"[link.get(f"{name}_side") or 0]
