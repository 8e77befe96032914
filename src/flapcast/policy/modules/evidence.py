"""All that is known of one module: its places, its readings, its flaps and its peers."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from difflib import get_close_matches

import polars as pl

from flapcast.enums import ModuleVerdict
from flapcast.errors import UsageError
from flapcast.findings import Facts
from flapcast.links.history import History
from flapcast.links.removals import hours_in_service, with_removals
from flapcast.policy.modules.blame import Blame, blame
from flapcast.settings import Settings
from flapcast.tables.facts import REMOVAL_DAYS
from flapcast.tables.inputs import NO_LIGHT_DBM
from flapcast.tables.schema import END_KEY

_LEAST_PEERS = 5

col = pl.col
_READINGS = {
    "tx_dbm": col("tx_mean_dbm").fill_null(
        pl.when(col("laser_off_samples") > 0).then(NO_LIGHT_DBM)
    ),
    "bias_ma": col("bias_mean_ma"),
    "rx_dbm": col("rx_mean_dbm").fill_null(pl.when(col("dark_samples") > 0).then(NO_LIGHT_DBM)),
    "ber": col("ber_mean"),
    "temperature_c": col("temperature_mean_c"),
    "peak_c": col("temperature_max_c"),
}


@dataclass(frozen=True)
class ModuleEvidence:
    as_of: date
    module: Facts
    """Its labels, and its `hours` in service."""
    places: list[Blame]
    """In order, each with its verdict."""
    readings: pl.DataFrame
    """`port`, `lane`, `day`, `signal` and `value`; `own` unless of the module that came after."""
    flaps: pl.DataFrame
    """The unplanned ones, with `own` likewise."""
    peers: pl.DataFrame
    """By `signal`, on its last day: how many `modules` of its part, `low`, `median` and `high`."""

    @property
    def verdict(self) -> Blame:
        return deciding(self.places)


def deciding(places: list[Blame]) -> Blame:
    """A module's verdict, of those for its places. One without readings says nothing."""
    order = list(ModuleVerdict)
    return min(reversed(places), key=lambda each: (each.says_nothing, order.index(each.verdict)))


def module_evidence(
    history: History, serials: Iterable[str], settings: Settings
) -> list[ModuleEvidence]:
    modules = with_removals(history)
    known = modules["serial"].unique().sort()
    wanted = list(dict.fromkeys(find_name(serial, known, "serial") for serial in serials))
    own = modules.filter(col("serial").is_in(wanted))
    places = blame(history, modules, own["placement"], settings)
    readings = _readings(history, own)
    found = []
    for serial in wanted:
        rows, read = own.filter(serial=serial), readings.filter(serial=serial)
        its_places = [each for each in places if each.facts["serial"] == serial]
        peers = _peers(history, rows.sort("last_ts").row(-1, named=True))
        module, flaps = hours_in_service(rows).row(0, named=True), _flaps(history, rows)
        found.append(ModuleEvidence(history.as_of, module, its_places, read, flaps, peers))
    return found


def find_name(typed: str, known: pl.Series, what: str) -> str:
    """As the data spells it."""
    name = typed.strip()
    alike = known.filter(known.str.to_lowercase() == name.lower())
    if len(alike):
        return name if name in alike else str(alike[0])
    if known.is_empty():
        raise UsageError(f"No optics row has given a {what} yet, so nothing is known of {name!r}.")
    start = known.filter(known.str.head(2) == name[:2].upper())
    close = get_close_matches(name.upper(), (start if len(start) else known).head(20_000), n=3)
    hint = f"Did you mean {' or '.join(map(repr, close))}?" if close else ""
    listed = '`flapcast sql "FROM module_history"` lists them.'
    raise UsageError(f"No module has the {what} {name!r}. {hint or listed}")


def _with_span(places: pl.DataFrame) -> pl.DataFrame:
    """The last places are followed on, to show what the next module met there."""
    last = col("last_ts").dt.date() == col("last_ts").dt.date().max().over("serial")
    after = pl.when(last, col("successor").is_not_null()).then(timedelta(REMOVAL_DAYS))
    ended = pl.coalesce("removed_ts", col("last_ts") + timedelta(days=1))
    return places.select(
        *END_KEY,
        "serial",
        "port",
        "swapped_in",
        start="first_ts",
        last="last_ts",
        ended=ended,
        until=ended + after,
    )


def _readings(history: History, places: pl.DataFrame) -> pl.DataFrame:
    """The day of a swap mixes two modules, and is left out."""
    spans, day = _with_span(places).lazy(), col("day")
    optics = history.optics.filter(~col("swapped").fill_null(False))
    daily = pl.concat(
        [
            optics.select(*END_KEY, "day", "lane", **_READINGS),
            history.counters.select(*END_KEY, "day", ber="ber_mean"),
        ],
        how="diagonal",
    )
    own = day.is_between(col("start").dt.date(), col("last").dt.date())
    later = day.is_between(col("ended").dt.date(), col("until").dt.date(), closed="right")
    return (
        daily.join(spans, on=END_KEY)
        .filter(own | later)
        .remove("swapped_in", col("lane").is_null(), day == col("start").dt.date())
        .with_columns(own=own)
        .collect(engine="streaming")
        .unpivot(
            list(_READINGS), index=["serial", "port", "lane", "day", "own"], variable_name="signal"
        )
        .drop_nulls("value")
        .sort("day", "port", "lane")
    )


def _flaps(history: History, places: pl.DataFrame) -> pl.DataFrame:
    return (
        history.flaps.filter(planned=False)
        .join(_with_span(places), on="link_id")
        .filter(col("down_ts").is_between("start", pl.coalesce("until", "ended")))
        .with_columns(own=col("down_ts") <= col("ended"))
        .sort("down_ts")
    )


def _peers(history: History, last_place: Facts) -> pl.DataFrame:
    others = history.optics.filter(
        col("day") == last_place["last_ts"].date(),
        col("part_number") == pl.lit(last_place["part_number"], pl.String),
        col("serial") != pl.lit(last_place["serial"]),
    )
    value = col("value")
    return (
        others.select("serial", **_READINGS)
        .collect()
        .unpivot(index="serial", variable_name="signal")
        .filter(value > NO_LIGHT_DBM)
        .group_by("signal")
        .agg(
            modules=col("serial").n_unique(),
            low=value.quantile(0.05),
            median=value.median(),
            high=value.quantile(0.95),
        )
        .filter(col("modules") >= _LEAST_PEERS)
    )
