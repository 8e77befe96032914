"""From the outages that may have ended a run to one row per link, with its loss and reasons."""

import polars as pl

from flapcast.enums import OutageLength, Reach
from flapcast.policy.jobs.intervals import seconds
from flapcast.policy.jobs.losses import gpu_hours_lost
from flapcast.settings.jobs import JobSettings
from flapcast.tables.jobs import INTERRUPTIONS
from flapcast.text import DURATION_UNITS

_LEAST_PROBABILITY = 0.05
_REACHES = {
    Reach.OWN: "it is a link of {}, one of the job's hosts",
    Reach.PATH: "it is an uplink of {}, which the job's traffic leaves by routes unknown",
    Reach.CROSS_RAIL: "it is an uplink of {}, which only the job's traffic between rails leaves",
    Reach.ONE_NODE: "it is a link of {}, the only host of the job, which may need it for storage",
}

col = pl.col


def suspect_links(
    suspects: pl.DataFrame, runs: pl.DataFrame, settings: JobSettings
) -> pl.DataFrame:
    """Each run's links, likeliest first, with `reasons` as a list. Planned outages are apart."""
    link = ("run", "link_id", "planned_reason")
    of_runs = runs.select("run", "job_id", "cluster", "state", "gpus", "gpus_recorded")
    stall_s = col("delay_s").clip(0)
    loss = gpu_hours_lost(seconds("end_ts", "start_ts") - stall_s, stall_s, settings)
    return (
        suspects.sort("probability", "down_ts", descending=[True, False])
        .with_columns(col("probability").sum().over(link))
        .unique(link, keep="first")
        # Many links that fell at once share the blame, so each of them is small.
        .filter(col("probability") >= _LEAST_PROBABILITY * col("probability").max().over("run"))
        .filter(col("probability").sum().over("run") >= _LEAST_PROBABILITY)
        .join(of_runs, on="run")
        .with_columns(gpu_hours_lost=col("probability") * loss, reasons=_reasons(settings))
        .sort("run", -col("probability"), "link_id")
    )


def as_interruptions(links: pl.DataFrame) -> pl.DataFrame:
    """A planned outage can explain a run's end, but is no link's failure."""
    unplanned = links.filter(col("planned_reason").is_null())
    rows = INTERRUPTIONS.conform(unplanned.with_columns(col("reasons").list.join("; ")))
    return rows.sort(INTERRUPTIONS.key)


def _reasons(settings: JobSettings) -> pl.Expr:
    device = col("device")
    texts = (
        _length(settings),
        _timing(settings),
        pl.coalesce(pl.when(reach=r).then(pl.format(text, device)) for r, text in _REACHES.items()),
        pl.when("named")
        .then(pl.format("the job's log has failed transfers at {}", device))
        .when(~col("named"))
        .then(pl.format("the job's log names another adapter of {}", device)),
        _with_count("fell_too", "{} that may use the link ended badly too"),
        _with_count("went_on", "{} that may use the link did not fail then"),
        _with_count(
            "failed_at_once", "{} failed then with no outage, which suggests another cause"
        ),
        pl.format(
            "such a job otherwise fails about once in {}", _duration(1 / col("failure_rate"))
        ),
        pl.when(col("state").is_null()).then(pl.lit("how the job ended is not recorded")),
        pl.when(~col("gpus_recorded")).then(
            pl.lit("its GPUs are not recorded, and are taken from the inventory")
        ),
    )
    return pl.concat_list(texts).list.drop_nulls()


def _length(settings: JobSettings) -> pl.Expr:
    lasted, limit = (
        _duration(col("duration_s")),
        f"the {settings.survives_s:g} s that a job survives",
    )
    return (
        pl.when(length=OutageLength.DOWN_AT_START)
        .then(pl.lit("the link was already down when the job began"))
        .when("still_down")
        .then(pl.lit("the link went down, and has not come back"))
        .when(length=OutageLength.LONG)
        .then(pl.format(f"the link was down for {{}}, over {limit}", lasted))
        .when(col("duration_s").is_not_null())
        .then(pl.format(f"the link was down for only {{}}, within {limit}", lasted))
        .otherwise(pl.lit("the link fell, and nothing says for how long"))
    )


def _timing(settings: JobSettings) -> pl.Expr:
    delay = _duration(col("delay_s").clip(0))
    since, until = (col(name).dt.strftime("%F %R") for name in ("since_ts", "down_ts"))
    return (
        pl.when(source="counter")
        .then(pl.format("a counter shows only that it fell between {} and {} UTC", since, until))
        .when(col("at_stall") > 0)
        .then(pl.format("the job's log shows that it stalled then, and it ended {} later", delay))
        .when(col("delay_s") >= 60 * settings.watchdog_minutes)
        .then(pl.format("the job ended {} later, as when a watchdog fires", delay))
        .otherwise(pl.format("the job ended {} later", delay))
    )


def _with_count(name: str, text: str) -> pl.Expr:
    count = col(name).cast(pl.Int64)
    jobs = pl.format(
        "{} other job{}", count, pl.when(count > 1).then(pl.lit("s")).otherwise(pl.lit(""))
    )
    return pl.when(count > 0).then(pl.format(text, jobs))


def _duration(length_s: pl.Expr) -> pl.Expr:
    def spelled(unit: str, size_s: int) -> pl.Expr:
        return pl.format(f"{{}} {unit}", (length_s / size_s).round().cast(pl.Int64))

    larger = (
        pl.when(length_s >= 2 * size_s).then(spelled(unit, size_s))
        for unit, size_s in DURATION_UNITS
    )
    return pl.coalesce(*larger, spelled("s", 1))
