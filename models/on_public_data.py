"""Laser aging and flap history, on real measurements that others published."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score
from workspaces import night, workspace_of

START = datetime(2024, 3, 30, tzinfo=UTC)
SERVERS, TRACE_DAYS = 400, 348
SEEN_HOURS, END_OF_LIFE_PCT = 2000, 10


def lasers(public: Path, scratch: Path) -> pl.DataFrame:
    """The five lasers nearest their end after 2,000 hours, and when they really reached it."""
    readings = pl.read_csv(public / "gaas-laser/gaaslaser.csv").with_columns(
        port=pl.col("unit").cast(int).cast(str)
    )
    optics = readings.filter(pl.col("hours") <= SEEN_HOURS).select(
        "port",
        ts=START + pl.duration(hours="hours"),
        device=pl.lit("oven"),
        bias_ma=50 * (1 + pl.col("increase") / 100),
        temperature_c=80.0,
    )
    root = scratch / "lasers"
    root.mkdir()
    (root / "flapcast.toml").write_text(f"[laser]\nend_of_life_pct = {END_OF_LIFE_PCT}\n")
    scores = night(workspace_of(root, optics=optics))
    as_of_h = (scores["risk"]["as_of"][0] - START.date()).days * 24
    failed = {
        port: np.interp(END_OF_LIFE_PCT, unit["increase"], unit["hours"], right=np.nan)
        for (port,), unit in readings.group_by("port")
    }
    hours = (pl.col("^days_to_eol.*$") * 24 + as_of_h).round().name.replace("days_to_eol", "eol_h")
    return (
        scores["laser_forecast"]
        .join(scores["risk"], on="link_id")
        .sort("rank")
        .head(5)
        .select("rank", "port", hours, failed_h=pl.col("port").replace_strict(failed))
        .with_columns(pl.col("failed_h").round().fill_nan(None))
    )


def cluster(public: Path, scratch: Path) -> pl.DataFrame:
    """Each server is a port and each fault an outage. Servers that are down are not scored."""
    trace = pl.read_json(public / "infinitehbd/fault_trace.json")
    events = trace.select(
        ts=START + pl.duration(seconds=pl.col("event_time") * 86_400),
        device="node_id",
        port=pl.lit("eth0"),
        state=pl.col("event_type").replace({"fault_start": "down", "fault_end": "up"}),
    )
    servers = events["device"].unique().sort().to_list()
    servers += [f"faultless{number}" for number in range(SERVERS - len(servers))]
    links = pl.DataFrame({"a_device": servers, "a_port": "eth0", "z_port": "swp1"}).with_columns(
        z_device="to-" + pl.col("a_device")
    )
    workspace = workspace_of(scratch / "cluster", events=events, links=links)
    falls, weeks = events.filter(state="down"), []
    for day in range(30, TRACE_DAYS - 6, 7):
        now = START + timedelta(days=day)
        risk = night(workspace, now.date())["risk"].filter(pl.col("status") != "down")
        week = falls.filter(pl.col("ts").is_between(now, now + timedelta(days=7), closed="left"))
        failed = risk["a_device"].is_in(week["device"].implode())
        if failed.any():
            auc = roc_auc_score(failed, risk["p_flap_7d"])
            weeks.append((auc, risk["p_flap_7d"].sum(), failed.sum(), risk["basis"][0]))
    return pl.DataFrame(weeks, ["auc", "predicted", "observed", "basis"], orient="row").select(
        pl.len().alias("weeks"),
        (pl.col("basis") == "trained").sum().alias("trained"),
        pl.col("auc").mean().round(3).alias("mean_auc"),
        pl.col("predicted", "observed").sum().round(),
    )
