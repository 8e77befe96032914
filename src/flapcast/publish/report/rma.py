"""Pages of evidence for a vendor. Each writer gives the row that the command prints."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from flapcast.physics.reliability import FIT_HOURS
from flapcast.policy.modules.evidence import ModuleEvidence
from flapcast.policy.modules.failure_rates import CONFIDENCE, PartEvidence
from flapcast.publish.report.module_charts import draw_module
from flapcast.publish.report.rendering import write_page
from flapcast.queries.results import Row
from flapcast.text import counted, for_file_name

_NAMES = {"tx_dbm": "Tx", "bias_ma": "Bias", "rx_dbm": "Rx", "ber": "Pre-FEC BER"}
_FIRST_DAYS = 3
_HOURS_A_YEAR = 8766

col = pl.col


def write_module_page(module: ModuleEvidence, folder: Path, simulated: bool) -> Row:
    serial = module.module["serial"]
    page = folder / f"{for_file_name(serial)}.html"
    own = module.readings.filter("own")
    write_page(
        "rma_module.html",
        page,
        evidence=module,
        comparisons=list(_new_and_last(own, module.peers)),
        heat=_heat(own),
        charts=draw_module(module),
        lanes=own["lane"].unique().sort(nulls_last=True),
        flaps=module.flaps.filter("own").reverse().to_dicts(),
        simulated=simulated,
    )
    verdict, why, _ = module.verdict
    return {"serial": serial, "verdict": verdict, "reasons": str(why), "page": str(page)}


def write_part_page(part: PartEvidence, folder: Path, simulated: bool) -> Row:
    page = folder / f"part-{for_file_name(part.part_number)}.html"
    comparison = _comparison(part)
    write_page(
        "rma_part.html",
        page,
        part=part,
        comparison=comparison,
        yearly=_HOURS_A_YEAR / FIT_HOURS,
        confidence=CONFIDENCE,
        simulated=simulated,
    )
    rate = map(round, part.own.rate) if part.own.rate else (None,) * 3
    return {
        "part_number": part.part_number,
        "modules": part.own.modules,
        "failures": part.own.failures,
        **dict(zip(("fit", "fit_low", "fit_high"), rate, strict=True)),
        "reasons": comparison,
        "page": str(page),
    }


def _comparison(part: PartEvidence) -> str:
    if not part.others.hours:
        return "No other part has been in service to compare it with."
    if not (ratio := part.ratio):
        return "No module of any part is known to have failed."
    if not part.others.failures:
        figures = f"{counted(part.own.failures, 'failure')}, against none"
    else:
        figures = f"{ratio.times:.1f} times their rate, from {ratio.low:.1f} to {ratio.high:.1f}"
    if ratio.low > 1 or ratio.high < 1:
        return (
            f"It fails {'more' if ratio.low > 1 else 'less'} often than the other parts: {figures}."
        )
    return f"Chance can explain how it differs from the other parts: {figures}."


def _new_and_last(own: pl.DataFrame, peers: pl.DataFrame) -> Iterator[Row]:
    """By signal and lane. A breakout module's lanes are named with their ports."""
    last_day = own.filter(col("day") == col("day").max())
    by = ["signal", "lane", "port"] if last_day["port"].n_unique() > 1 else ["signal", "lane"]
    value = col("value")
    rows = (
        own.filter(col("signal").is_in(list(_NAMES)))
        .group_by(by)
        .agg(new=value.head(_FIRST_DAYS).median(), last=value.last())
        .join(peers, on="signal", how="left")
        .sort(col("signal").cast(pl.Enum(list(_NAMES))), *by[:0:-1])
    )
    for row in rows.iter_rows(named=True):
        lane = f"lane {row['lane']}" if row["lane"] else "whole port"
        yield row | {"name": _NAMES[row["signal"]], "place": f"{row.get('port', '')} {lane}"}


def _heat(own: pl.DataFrame) -> Row:
    mean, peak = (
        col("value").filter(col("signal") == name) for name in ("temperature_c", "peak_c")
    )
    return own.select(mean=mean.mean(), peak=peak.max()).row(0, named=True)
