"""A removed module's last state and why it went, and a warning if it is put to work again."""

from datetime import date, timedelta

import polars as pl

from flapcast.enums import Cause, RemovalReason, WarningKind
from flapcast.executor import Executor
from flapcast.links.collectors.warning import SHOWN_FOR, warn
from flapcast.links.history import History
from flapcast.links.loading import observed_days
from flapcast.links.removals import with_removals
from flapcast.links.repairs import AROUND_REPAIR
from flapcast.links.topology import name_of
from flapcast.models.past_states import STATE, past_states
from flapcast.settings import Settings
from flapcast.storage.atomic import replacing
from flapcast.storage.workspace import Workspace
from flapcast.tables.facts import REMOVAL_DAYS
from flapcast.tables.rollups import COUNTERS_DAILY, OPTICS_DAILY
from flapcast.tables.schema import TEXT, midnight

AROUND_THE_MODULE = (Cause.CONTAMINATION, Cause.FIBER)
REPEATED = 2
"""Episodes of flaps. Healthy links have single ones."""
LAST_DAY = pl.col("last_ts").dt.date() + timedelta(days=1)
"""The day after a placement's last whole one: the `as_of` of its last state."""
LAST_MOMENT = {"day": LAST_DAY, "until_ts": pl.col("removed_ts") - AROUND_REPAIR}

_IN_THE_RECEIVER = (Cause.BER_DRIFT, Cause.INTERMITTENT)
_CACHE_KEY = ["link_id", "side", "day", "until_ts", "digest", "repairs"]

col = pl.col


def module_records(
    workspace: Workspace, history: History, executor: Executor = map
) -> pl.DataFrame:
    """The `module_history` table, with the columns of `with_removals`."""
    modules = with_removals(history)
    removed = modules.drop_nulls("removed_ts").with_columns(**LAST_MOMENT)
    states = removed.hstack(_cached_states(workspace, history, removed, executor))
    episodes = pl.when(col("last_episodes") > 0).then(
        pl.format(
            f"{{}} episode{{}} of flaps in its last {REMOVAL_DAYS} days",
            "last_episodes",
            pl.when(col("last_episodes") > 1).then(pl.lit("s")).otherwise(pl.lit("")),
        )
    )
    reasons = pl.concat_list(
        col("reasons").fill_null([]), episodes, pl.when("down").then(pl.lit("its link was down"))
    )
    last = states.select(
        "placement",
        col("cause", "bias_rise_pct", "days_to_eol", "days_to_limit").name.prefix("last_"),
        last_reasons=reasons.list.join("; ").replace("", None),
        removal_reason=_reason(),
        suspect=_suspect(),
    )
    return modules.join(last, on="placement", how="left", maintain_order="left")


def own_laser(symptoms: pl.Expr) -> pl.Expr:
    """Whether any of a state's symptoms is in the laser at its own end."""
    cause, own = (pl.element().struct[name] for name in ("cause", "at_own_end"))
    return symptoms.list.eval((cause == Cause.LASER_AGING) & own).list.any()


def reuse_warnings(records: pl.DataFrame, as_of: date) -> pl.DataFrame:
    """While it is in use; where the fault was not plainly its own, only for the first weeks."""
    pulled = (
        records.filter("suspect")
        .drop_nulls("next_placement")
        .sort("removed_ts")
        .unique("serial", keep="last")
        .select(
            "serial",
            "removed_ts",
            "removal_reason",
            "last_reasons",
            origin=name_of("device", "port"),
        )
    )
    in_use = records.filter("fitted", col("removed_ts").is_null()).select(
        "serial", "device", "port", "first_ts"
    )
    lasts = (col("removal_reason") == RemovalReason.MODULE_FAULT) | (
        col("first_ts") >= midnight(as_of) - SHOWN_FOR
    )
    return warn(
        in_use.join(pulled, on="serial")
        .with_columns(as_of=as_of)
        .filter(name_of("device", "port") != col("origin"), lasts),
        WarningKind.FAULTY_MODULE_REUSED,
        "Its module, {}, was pulled from {} on {} for a fault: {}. `flapcast rma` tells whether "
        "that fault was the module's.",
        "serial",
        "origin",
        col("removed_ts").dt.date(),
        "last_reasons",
    ).sort("device", "port")


def _suspect() -> pl.Expr:
    """A module that went for a dirty connector, or after one stray flap, is as good as any."""
    elsewhere = col("cause").is_in([*AROUND_THE_MODULE, Cause.LASER_AGING, Cause.OVERHEATING])
    troubled = col("at_own_end") | col("down") | (col("last_episodes") >= REPEATED)
    return own_laser(col("symptoms")) | (troubled & ~elsewhere.fill_null(False))


def _reason() -> pl.Expr:
    rules = {
        RemovalReason.MODULE_FAULT: own_laser(col("symptoms"))
        | (col("cause").is_in(_IN_THE_RECEIVER) & col("at_own_end")),
        RemovalReason.LINK_FAULT: col("symptom").is_not_null()
        | col("down")
        | (col("last_episodes") > 0),
        RemovalReason.NO_FAULT: col("read") & ~col("late_trouble"),
        RemovalReason.UNKNOWN: pl.lit(True),
    }
    return pl.coalesce(pl.when(holds).then(pl.lit(reason)) for reason, holds in rules.items())


def _cached_states(
    workspace: Workspace, history: History, removed: pl.DataFrame, executor: Executor
) -> pl.DataFrame:
    """A night works out only the new removals, and those whose earlier days have changed."""
    settings, cache = workspace.settings, workspace.cache / "removed_modules.parquet"
    moments = _with_cache_key(workspace, history, removed, settings)
    known = pl.DataFrame(schema={**moments.schema, **STATE})
    if cache.exists() and (stored := pl.read_parquet(cache, glob=False)).schema == known.schema:
        known = stored.join(moments, on=_CACHE_KEY, how="semi")
    if len(new := moments.unique().join(known, on=_CACHE_KEY, how="anti")):
        known = pl.concat([known, new.hstack(past_states(history, new, settings, executor))])
        with replacing(cache) as draft:
            known.write_parquet(draft)
    return moments.join(known, on=_CACHE_KEY, how="left", maintain_order="left").drop(_CACHE_KEY)


def _with_cache_key(
    workspace: Workspace, history: History, removed: pl.DataFrame, settings: Settings
) -> pl.DataFrame:
    salt = settings.model_dump_json(include={"laser", "profiles"})
    days = [day for day in observed_days(workspace.lake) if day < history.as_of]
    digests = workspace.lake.digests([OPTICS_DAILY, COUNTERS_DAILY], days, salt)
    repairs = history.repairs.group_by("link_id").agg(repaired=col("ts").dt.date())
    earlier = col("repaired").list.eval(pl.element().cast(int)) - col("day").cast(int)
    return removed.join(repairs, on="link_id", how="left", maintain_order="left").select(
        "link_id",
        "side",
        "day",
        "until_ts",
        digest=pl.coalesce(
            day.replace_strict(digests, default=None, return_dtype=TEXT)
            for day in (col("day"), col("last_ts").dt.date())
        ),
        repairs=earlier.list.eval(pl.element() < 0).list.sum().fill_null(0),
    )
