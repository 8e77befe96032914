"""Whether each link was watched at both ends, for long enough, and to the last."""

from collections.abc import Iterator
from datetime import timedelta

import polars as pl

from flapcast.findings import Finding, Template
from flapcast.links.collectors.silence import MISSED_SAMPLES
from flapcast.links.history import History
from flapcast.links.topology import name_of
from flapcast.settings.acceptance import AcceptSettings
from flapcast.tables.schema import END_KEY, TIME

_LEAST_PATIENCE = timedelta(hours=2)
"""Collectors deliver at different times."""
_LAG_OF_A_SOURCE = timedelta(days=1)
_WHOLE = ("optics", "counters")

col = pl.col


class Gap(Template):
    NO_SAMPLES = "no optics or counters of either end have been read{since}"
    SILENT = "{end} has given no {source:/}{since}"
    STOPPED = "{end} has given no {source:/} since {last_ts:%F %R} UTC"
    TOO_SHORT = "{end} was watched for {hours:.3g} of the {least:g} hours of min_hours{since}"


def find_gaps(
    whole: History, judged: History, settings: AcceptSettings
) -> Iterator[tuple[str, str, Finding]]:
    """Each `link_id` and `side` with too little data, and why. `judged` is a part of `whole`."""
    watched = _watched(judged)
    patience = pl.max_horizontal(col("interval") * MISSED_SAMPLES, _LEAST_PATIENCE)
    stopped = _newest(whole) - col("last_ts") > patience
    kind = pl.coalesce(
        pl.when(col("last_ts").is_null()).then(pl.lit(Gap.SILENT.name)),
        pl.when(stopped).then(pl.lit(Gap.STOPPED.name)),
        pl.when(col("hours") < settings.min_hours).then(pl.lit(Gap.TOO_SHORT.name)),
    )
    since = pl.coalesce(
        col("repaired_ts").dt.strftime(" since its repair on %F %R UTC"),
        pl.when(col("start_ts").is_not_null()).then(pl.lit(" in that time")),
        pl.lit(""),
    )
    links = judged.links.select("link_id", since=since)
    for link in links.join(watched, on="link_id", how="anti").iter_rows(named=True):
        yield link["link_id"], "a", Finding(Gap.NO_SAMPLES, link)
    gaps = (
        _expected(whole)
        .join(watched, on="link_id", how="semi")
        .join(watched, on=[*END_KEY, "source"], how="left")
        .with_columns(kind=kind)
        .drop_nulls("kind")
        .group_by(*END_KEY, "end", "kind")
        .agg(col("source"), col("last_ts").max(), col("hours").min())
        .join(links, on="link_id")
        .sort(*END_KEY, "kind")
    )
    for gap in gaps.iter_rows(named=True):
        gap["source"] = [name for name in _WHOLE if name in gap["source"]] or sorted(gap["source"])
        yield gap["link_id"], gap["side"], Gap[gap["kind"]](**gap, least=settings.min_hours)


def unread_ends(history: History) -> pl.DataFrame:
    """The ends of which no sample was ever read."""
    return history.ends.join(_reporting(history), on=END_KEY, how="anti")


def _sources(history: History) -> dict[str, pl.LazyFrame]:
    """The two tables, and the readings in them without which a link cannot be judged."""
    span = col(*END_KEY, "day", "first_ts", "last_ts", "samples")
    optics, counters = history.optics, history.counters.with_columns(lane=pl.lit(0, pl.Int32))
    has_rx = col("rx_mean_dbm").is_not_null() | (col("dark_samples") > 0)
    has_ber = col("ber_mean").is_not_null()
    ber = optics.filter(has_ber), counters.filter(has_ber | col("fec_corrected").is_not_null())
    return {
        "optics": optics.select(span, "lane"),
        "counters": counters.select(span, "lane"),
        "Rx power": optics.filter(has_rx).select(span, "lane"),
        "BER": pl.concat(rows.select(span, lane=pl.lit(0, pl.Int32)) for rows in ber),
    }


def _newest(history: History) -> pl.Expr:
    """How far each `source` should have come, by the whole workspace's samples."""
    newest = {
        name: rows.select(col("last_ts").max()).collect().item()
        for name, rows in _sources(history).items()
    }
    own = col("source").replace_strict(newest, return_dtype=TIME)
    of_any = pl.lit(max(filter(None, newest.values()), default=None), TIME)
    return pl.max_horizontal(own, of_any - _LAG_OF_A_SOURCE)


def _reporting(history: History) -> pl.DataFrame:
    return pl.concat(
        rows.select(*END_KEY, source=pl.lit(source)).unique().collect()
        for source, rows in _sources(history).items()
    )


def _expected(history: History) -> pl.DataFrame:
    """Each end's sources: its own, and those that most reporting ends of its device or kind give.

    So a fleet whose hosts are not collected is judged from its switches.
    """
    ends = history.ends.join(history.links["link_id", "role", "cable_type"], on="link_id")
    rows = ends.join(pl.DataFrame({"source": list(_sources(history))}), how="cross").join(
        _reporting(history).with_columns(gives=True), on=[*END_KEY, "source"], how="left"
    )
    rows = rows.with_columns(col("gives").fill_null(False))
    rows = rows.with_columns(vote=pl.when(col("gives").any().over(END_KEY)).then("gives"))
    usual = (col("vote").mean().over("source", *of) >= 0.5 for of in (["device"], ["role", "side"]))
    copper = col("cable_type").str.contains("(?i)^dac") & col("source").is_in(
        ["optics", "Rx power"]
    )
    expected = col("gives") | (pl.any_horizontal(usual) & ~copper.fill_null(False))
    return rows.filter(expected).select(*END_KEY, "source", end=name_of("device", "port"))


def _watched(history: History) -> pl.DataFrame:
    """By end and source, of its least watched lane. A gap counts for no more than one interval."""
    lane, steps = [*END_KEY, "source", "lane"], col("samples") - 1
    daily = pl.concat(
        rows.with_columns(source=pl.lit(name)) for name, rows in _sources(history).items()
    )
    by_day = ((col("last_ts") - col("first_ts")) / steps).filter(steps > 0)
    own = col("interval").fill_null(col("span") / steps.clip(1))
    of_peers = own.filter(steps > 0).median().over("source", "role", "side") * MISSED_SAMPLES
    return (
        daily.group_by(*lane, "day")
        .agg(col("first_ts").min(), col("last_ts", "samples").max())
        .group_by(lane)
        .agg(
            col("last_ts").max(),
            col("samples").sum(),
            span=col("last_ts").max() - col("first_ts").min(),
            interval=by_day.median(),
        )
        .collect()
        .join(history.links["link_id", "role"], on="link_id")
        .with_columns(interval=pl.min_horizontal(own, of_peers))
        .with_columns(hours=pl.min_horizontal("span", col("interval") * steps) / timedelta(hours=1))
        .group_by(*END_KEY, "source")
        .agg(col("last_ts", "hours").min(), col("interval").max())
    )
