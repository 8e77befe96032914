"""Whether a fault was a module's, by what showed before it left a port, and after."""

from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

import polars as pl

from flapcast.enums import Cause, ModuleVerdict, Repair
from flapcast.findings import Facts, Finding, Template
from flapcast.links.history import History
from flapcast.links.removals import episodes_in
from flapcast.links.repairs import AROUND_REPAIR
from flapcast.links.topology import name_of
from flapcast.models.past_states import past_states
from flapcast.policy.condition import LASTING_OUTAGE
from flapcast.policy.modules.records import (
    AROUND_THE_MODULE,
    LAST_DAY,
    LAST_MOMENT,
    REPEATED,
    own_laser,
)
from flapcast.settings import Settings
from flapcast.storage.sorting import overlaps
from flapcast.tables.facts import REMOVAL_DAYS
from flapcast.tables.schema import TIME, midnight

_SPAN, _DAY = timedelta(REMOVAL_DAYS), timedelta(days=1)
_READINGS_AFTER, _FINAL = timedelta(days=7), timedelta(days=3)
_LEAST_DAYS, _LEAST_DAYS_READ, _LEAST_DAYS_ELSEWHERE = 2, 3, 7
_BY_CHANCE = 0.05
_MAY_BE_SEATING = ("dip", "dropouts")

MODULE, CANNOT_TELL, NOT_MODULE, NO_FAULT_FOUND = ModuleVerdict

col = pl.col


class Because(Template):
    OWN_LASER = "Its own laser shows the fault, which no connector or fiber can cause."
    FOLLOWED = "The fault followed the module: it showed again in {next_place}."
    SYMPTOM_LEFT = (
        "The fault left with the module: with {successor} in its place and no other work done, "
        "it did not show in {after_days:#day}."
    )
    FLAPS_LEFT = (
        "The flaps left with the module: {last_episodes:#episode} before, and none in "
        "{after_days:#day} with {successor} in its place. Its readings showed no fault."
    )
    CAME_BACK = (
        "Its link stayed down until {successor} took its place, and has worked for "
        "{after_days:#day} since."
    )
    FAR_LASER = "The fault was in the laser at the other end."
    STAYED = "The fault stayed with the port: it still showed with {successor} in its place."
    FLAPS_STAYED = (
        "The flaps stayed with the port: {after_episodes:#episode} in {after_days:#day} with "
        "{successor} in its place."
    )
    WORKS_ELSEWHERE = "The module then worked in {next_place}, with no fault in {next_days:#day}."
    LOST_LIGHT = (
        "Light was lost between the two modules, as by a dirty connector or a bad fiber, which "
        "any swap may cure too. Nothing points to the module: clean it, and test it elsewhere."
    )
    SEATING = (
        "The link was unsteady, as with a loose module or connector, and no reseat was tried "
        "first. Test the module in another port."
    )
    FAR_END = "The fault showed at the other end, and may have passed by itself."
    NEXT_LASER_TOO = (
        "Its laser showed the fault, but so does that of {successor} in its place. The port may "
        "be muting a lane, or starving the module of power."
    )
    STILL_FITTED = "The module is still in its port. Only a swap can show whose fault this is."
    NO_SUCCESSOR = "No other module has been read in its port since, so nothing compares with it."
    TOO_SOON = "The link was read for under {least} days before further work, or the data's end."
    OTHER_WORK = "Other work was done on the link at the same time, and may be what cured it."
    NOT_CURED = "Its symptom went with it, but the link is still not sound."
    FLAPS_HAD_STOPPED = "Its flaps had stopped before it was pulled, and it showed no symptom."
    FEW_FLAPS = "It had {last_episodes:#episode} of flaps and no symptom, which chance can explain."
    SHUT_OR_DEAD = (
        "Its link was dark when it left, and nothing tells a shut port from a dead module."
    )
    LAST_HOURS = "Whole days show no fault, but a lane went dark or the BER rose in its last hours."
    UNREAD = "Too little of its light or BER was read in its last days there."
    HEALTHY = "Its readings showed no fault, and no flap is known from its last {days} days."


class Blame(NamedTuple):
    verdict: ModuleVerdict
    why: Finding
    facts: Facts
    """The placement, with the states `before`, `after` and at its `next` place."""

    @property
    def says_nothing(self) -> bool:
        return self.why.kind == Because.UNREAD


def blame(
    history: History, modules: pl.DataFrame, placements: pl.Series, settings: Settings
) -> list[Blame]:
    """For these `placements` of the `modules` that `with_removals` gives."""
    cases = _cases(history, modules, modules.filter(col("placement").is_in(placements.implode())))
    moments = {
        "before": cases.select("link_id", "side", **LAST_MOMENT),
        "after": cases.select("link_id", "side", day="after_day"),
        "next": cases.select(link_id="next_link_id", side="next_side", day="next_day"),
    }
    states = past_states(history, pl.concat(moments.values(), how="diagonal"), settings).to_struct()
    for number, name in enumerate(moments):
        cases = cases.with_columns(states.slice(number * len(cases), len(cases)).alias(name))
    cases = cases.with_columns(
        own_laser=own_laser(col("before").struct["symptoms"]),
        own_laser_after=own_laser(col("after").struct["symptoms"]),
    )
    return [_blame(case) for case in cases.iter_rows(named=True)]


def _blame(case: Facts) -> Blame:
    verdict, why = next(_rules(case))
    return Blame(verdict, why(**case, least=_LEAST_DAYS, days=REMOVAL_DAYS), case)


def _rules(case: Facts) -> Iterator[tuple[ModuleVerdict, Because]]:
    """The first that holds stands."""
    before = case["before"]
    if case["own_laser"] and case["successor"] and case["own_laser_after"]:
        yield CANNOT_TELL, Because.NEXT_LASER_TOO
    if case["own_laser"]:
        yield MODULE, Because.OWN_LASER
    if before["cause"] == Cause.LASER_AGING:
        yield NOT_MODULE, Because.FAR_LASER
    if not (before["symptom"] or before["down"] or case["last_episodes"]):
        yield from _without_symptom(before)
    lost_light = before["cause"] in AROUND_THE_MODULE
    compared = case["successor"] and case["after"]["read"]
    if compared and _shows(before, case["after"]):
        yield NOT_MODULE, Because.STAYED
    yield from _elsewhere(case, lost_light)
    if lost_light:
        yield CANNOT_TELL, Because.LOST_LIGHT
    if not case["removed_ts"]:
        yield CANNOT_TELL, Because.STILL_FITTED
    if not case["successor"]:
        yield CANNOT_TELL, Because.NO_SUCCESSOR
    if not before["symptom"] and case["after_episodes"] >= REPEATED:
        yield NOT_MODULE, Because.FLAPS_STAYED
    if not compared or case["after_days"] < _LEAST_DAYS:
        yield CANNOT_TELL, Because.TOO_SOON
    yield from _by_cure(case)


def _without_symptom(before: Facts) -> Iterator[tuple[ModuleVerdict, Because]]:
    if before["late_trouble"]:
        yield CANNOT_TELL, Because.LAST_HOURS
    if not before["read"] or before["days_read"] < _LEAST_DAYS_READ:
        yield CANNOT_TELL, Because.UNREAD
    yield NO_FAULT_FOUND, Because.HEALTHY


def _elsewhere(case: Facts, lost_light: bool) -> Iterator[tuple[ModuleVerdict, Because]]:
    """A module can carry dirt to its next port, and that port may have had a fault already."""
    before, there = case["before"], case["next"]
    if not there["read"]:
        return
    flapped = min(case["last_episodes"], case["next_episodes"]) >= REPEATED
    cured = case["after_episodes"] < REPEATED and not case["next_flapped_before"]
    if (_shows(before, there) or flapped) and cured and not lost_light:
        yield MODULE, Because.FOLLOWED
    sound = not (there["symptom"] or there["down"] or case["next_episodes"])
    if sound and case["next_days"] >= _LEAST_DAYS_ELSEWHERE:
        yield NOT_MODULE, Because.WORKS_ELSEWHERE


def _by_cure(case: Facts) -> Iterator[tuple[ModuleVerdict, Because]]:
    before, after = case["before"], case["after"]
    if after["down"] or case["after_episodes"] >= REPEATED:
        yield CANNOT_TELL, Because.NOT_CURED
    if case["other_work"]:
        yield CANNOT_TELL, Because.OTHER_WORK
    if before["symptom"] in _MAY_BE_SEATING and not case["reseated"]:
        yield CANNOT_TELL, Because.SEATING
    if before["symptom"] and not before["at_own_end"]:
        yield CANNOT_TELL, Because.FAR_END
    if before["symptom"]:
        yield MODULE, Because.SYMPTOM_LEFT
    if case["broken"]:
        yield MODULE, Because.CAME_BACK
    if before["down"]:
        yield CANNOT_TELL, Because.SHUT_OR_DEAD
    if not case["final_episodes"]:
        yield CANNOT_TELL, Because.FLAPS_HAD_STOPPED
    # At one rate throughout, this is the chance that every episode came before the swap.
    share_before = case["before_days"] / (case["before_days"] + case["after_days"])
    if not case["after_episodes"] and share_before ** case["last_episodes"] <= _BY_CHANCE:
        yield MODULE, Because.FLAPS_LEFT
    yield CANNOT_TELL, Because.FEW_FLAPS


def _shows(before: Facts, later: Facts) -> bool:
    """Whether the blamed symptom shows at the same end later. Modules differ in harmless BER."""
    if before["symptom"] == "ber" and not later["ber_matters"]:
        return False
    blamed = before["symptom"], before["at_own_end"]
    return any((each["name"], each["at_own_end"]) == blamed for each in later["symptoms"])


def _cases(history: History, modules: pl.DataFrame, cases: pl.DataFrame) -> pl.DataFrame:
    """What counts of the time after a removal: whole days, up to the link's next repair."""
    now = pl.lit(midnight(history.as_of))
    ended = pl.coalesce("removed_ts", now)
    cases = cases.with_columns(
        start=pl.max_horizontal("first_ts", ended - _SPAN),
        end=ended,
        after_ts=col("removed_ts").dt.truncate("1d") + _DAY,
    )
    cases = cases.with_columns(last_episodes=episodes_in(cases, history.flaps))
    ts, repair = col("ts"), col("repair")
    own_swap = (repair == Repair.REPLACE_MODULE) & (col("side_right") == col("side"))
    work = (
        cases.join(history.repairs, on="link_id")
        .group_by("placement")
        .agg(
            worked_on_ts=ts.filter(ts >= col("after_ts")).min(),
            repaired_ts=ts.filter(ts < col("end"), ~own_swap).max(),
            other_work=(ts.is_between(col("last_ts") - _DAY, "after_ts") & ~own_swap).any(),
            reseated=(ts.is_between("start", "last_ts") & (repair == Repair.RESEAT)).any(),
        )
    )
    until = pl.min_horizontal(col("after_ts") + _SPAN, "worked_on_ts", now)
    next_places = modules.select(
        next_placement="placement",
        next_link_id="link_id",
        next_side="side",
        next_place=name_of("device", "port"),
        next_ts=col("first_ts").dt.truncate("1d") + _DAY,
        next_day=pl.min_horizontal(LAST_DAY, (col("first_ts") + _SPAN).dt.date()),
    )
    cases = (
        cases.join(work, on="placement", how="left", maintain_order="left")
        .join(next_places, on="next_placement", how="left", maintain_order="left")
        .with_columns(until=until, next_until=col("next_day").cast(TIME))
        .with_columns(
            before_days=(col("end") - col("start")) / _DAY,
            after_days=(col("until") - col("after_ts")).dt.total_days(),
            next_days=(col("next_until") - col("next_ts")).dt.total_days(),
        )
    )

    def episodes(link_id: str, start: pl.Expr, end: pl.Expr) -> pl.Series:
        return episodes_in(cases.select(link_id=link_id, start=start, end=end), history.flaps)

    read_until = pl.min_horizontal("until", col("after_ts") + _READINGS_AFTER).dt.date()
    arrived = col("next_ts") - _DAY
    lasting = history.flaps.filter(
        col("duration_s") >= LASTING_OUTAGE.total_seconds(), planned=False
    )
    at_swap = cases.select("link_id", start=col("end") - AROUND_REPAIR, end="end")
    return cases.with_columns(
        broken=overlaps(
            at_swap, lasting.select("link_id", start="down_ts", end="up_ts"), "link_id"
        ),
        after_day=pl.when(col("after_days") > 0).then(read_until),
        next_day=pl.when(col("next_days") > 0).then("next_day"),
        final_episodes=episodes(
            "link_id", pl.max_horizontal("repaired_ts", col("end") - _FINAL), col("end")
        ),
        after_episodes=episodes("link_id", col("after_ts"), col("until")),
        next_episodes=episodes("next_link_id", col("next_ts"), col("next_until")),
        next_flapped_before=episodes("next_link_id", arrived - _SPAN, arrived) >= REPEATED,
    )
