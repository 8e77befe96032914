"""A simulated fleet's samples as two exporters on each device would give them to Prometheus."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl

from flapcast.simulate.jobs.workload import HOST_GPUS
from flapcast.tables.inputs import COUNTERS, MODULE, OPTICS, READINGS, SIGNALS

_NODE_EXPORTER, _OPTICS_EXPORTER = 9100, 9458
_OF_MODULE = ("temperature_c", "voltage_v")
_INFO_LABELS = {"firmware": "firmware_version"}


def write_openmetrics(tables: Mapping[str, pl.DataFrame], path: Path) -> None:
    """Optics, counters and signals. Each series comes in the order of time."""
    line = pl.format(
        "{} {} {}", "series", pl.col("value").cast(pl.Float64), pl.col("ts").dt.epoch("s")
    )
    with path.open("wb") as file:
        for samples in _samples(tables):
            lines = samples.drop_nulls("value").sort("ts", maintain_order=True).select(line)
            lines.write_csv(file, include_header=False, quote_style="never")
        file.write(b"# EOF\n")


def _samples(tables: Mapping[str, pl.DataFrame]) -> Iterator[pl.DataFrame]:
    optics, counters = tables[OPTICS.name], tables[COUNTERS.name]
    modules = optics.unique(["device", "port", "ts"], keep="first", maintain_order=True)
    for name in _numbers(optics):
        if name in _OF_MODULE:
            yield _metric(modules, f"module_{name}", name, interface="port")
        else:
            yield _metric(optics, _metric_name("lane", name), name, interface="port", lane="lane")
    info = {_INFO_LABELS.get(c.name, c.name): c.name for c in MODULE if c.name in optics}
    known = modules.drop_nulls("serial")
    yield _metric(known, "module_info", pl.lit(1), _OPTICS_EXPORTER, interface="port", **info)
    for name in _numbers(counters):
        if name == "link_downs":
            downs = "node_network_carrier_down_changes_total"
            yield _metric(counters, downs, name, _NODE_EXPORTER, device="port")
        elif name == "uptime_s":
            devices = counters.drop_nulls(name).unique(["device", "ts"], keep="first")
            booted = pl.col("ts").dt.epoch("s") - pl.col(name)
            yield _metric(devices, "node_boot_time_seconds", booted, _NODE_EXPORTER)
        else:
            yield _metric(counters, _metric_name("port", name), name, interface="port")
    for (name,), rows in tables.get(SIGNALS.name, SIGNALS.frame()).group_by("name"):
        yield _metric(rows, str(name), "value", interface="port")


def _numbers(rows: pl.DataFrame) -> list[str]:
    return [c.name for c in rows if c.dtype.is_numeric() and c.name != "lane" and c.count()]


def _metric_name(prefix: str, column: str) -> str:
    """A further column keeps its name, as it does when it becomes a signal."""
    return f"{prefix}_{column}" if column in READINGS else column


def _metric(
    rows: pl.DataFrame,
    name: str,
    value: str | pl.Expr,
    tcp_port: int = _OPTICS_EXPORTER,
    **labels: str,
) -> pl.DataFrame:
    pairs = [pl.format(f'instance="{{}}:{tcp_port}"', "device")]
    pairs += (pl.format(f'{label}="{{}}"', column) for label, column in labels.items())
    listed = pl.concat_str(pairs, separator=",", ignore_nulls=True)
    return rows.select("ts", series=pl.lit(name + "{") + listed + "}", value=value)


def write_sacct(jobs: pl.DataFrame, path: Path) -> None:
    """As `sacct -a -D -X -P` prints them in UTC."""
    start, end = (pl.col(ts).dt.strftime("%Y-%m-%dT%H:%M:%S") for ts in ("start_ts", "end_ts"))
    gpus, state = pl.col("gpus"), pl.col("state")
    hosts = (gpus + HOST_GPUS - 1) // HOST_GPUS
    jobs.select(
        Cluster=pl.lit("simulated"),
        JobID="job_id",
        JobIDRaw="job_id",
        JobName="name",
        User="user",
        Account="account",
        State=state.replace("CANCELLED", "CANCELLED by 1001"),
        ExitCode=state.replace_strict({"FAILED": "1:0", "OUT_OF_MEMORY": "0:125"}, default="0:0"),
        Submit=start,
        Start=start,
        End=end.fill_null("Unknown"),
        NodeList="nodes",
        AllocTRES=pl.format(
            "cpu={},gres/gpu={},mem={}G,node={}", gpus * 12, gpus, gpus * 200, hosts
        ),
    ).write_csv(path, separator="|", quote_style="never")
