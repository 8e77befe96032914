"""The symptoms that need no history: readings that lie beyond the limits of `limits.py`."""

import polars as pl

from flapcast.enums import Cause
from flapcast.findings import Facts
from flapcast.links.repairs import DROPOUTS, DROPOUTS_WITHIN
from flapcast.models.diagnosis.symptoms import end_of, lanes_of, symptom

_TOO_HOT_C = 5  # Over the limit. Thermometers are good to 3 degrees.

col = pl.col
_CABLED = col("z_device").is_not_null()


def _size(name: str) -> pl.Expr:
    return 1 + col(f"{name}_over") / 2


def _on_the_path(name: str) -> pl.Expr:
    both = col(f"{name}_both")
    return pl.when(both).then(pl.lit(Cause.FIBER)).otherwise(pl.lit(Cause.CONTAMINATION))


@symptom(size=_size("dead_laser") + 20, cause=Cause.LASER_AGING, out_of_limits=True)
def dead_laser(link: Facts) -> str:
    return f"no light leaves {lanes_of(link, 'dead_laser')}, though its other lasers are on"


@symptom(size=_size("low_tx"), cause=Cause.LASER_AGING, out_of_limits=True)
def low_tx(link: Facts) -> str:
    return _against(link, "low_tx", "Tx is {:.1f} dBm, under its limit of {:.1f}")


@symptom(size=_size("weak_laser"), cause=Cause.LASER_AGING, out_of_limits=True)
def weak_laser(link: Facts) -> str:
    return _against(link, "weak_laser", "Tx is {:.1f} dB under its best lane")


@symptom(size=_size("high_bias").clip(1, 2), cause=Cause.LASER_AGING, out_of_limits=True)
def high_bias(link: Facts) -> str:
    return _against(link, "high_bias", "bias is {:.1f} mA, over the module's alarm of {:.1f}")


@symptom(size=_size("high_loss"), cause=_on_the_path("high_loss"), out_of_limits=True)
def high_loss(link: Facts) -> str:
    return _against(
        link, "high_loss", "Rx is {:.1f} dB under the far Tx, against a limit of {:.1f}"
    )


@symptom(
    size=pl.when(col("low_tx_side").ne_missing(1 - col("low_rx_side"))).then(_size("low_rx")),
    cause=_on_the_path("low_rx"),
    out_of_limits=True,
)
def low_rx(link: Facts) -> str:
    return _against(link, "low_rx", "Rx is {:.1f} dBm, under its limit of {:.1f}")


@symptom(size=_size("weak_lane"), cause=_on_the_path("weak_lane"), out_of_limits=True)
def weak_lane(link: Facts) -> str:
    return _against(link, "weak_lane", "Rx is {:.1f} dB under its best lane")


_NEVER_LIT = pl.when(~col("down")).then(_size("never_lit"))
_IN_USE = _CABLED | ~col("all_dark")


@symptom(
    size=_NEVER_LIT,
    cause=pl.when(_IN_USE).then(_on_the_path("never_lit")),
    watch=True,
    out_of_limits=(_NEVER_LIT >= 1) & _IN_USE,
)
def never_lit(link: Facts) -> str:
    spare = link["all_dark"] and not link["z_device"]
    words = f"no light has reached {lanes_of(link, 'never_lit')} since the first sample"
    return words + (", as a port without a cable would" if spare else "")


@symptom(
    size=_size("heat"),
    cause=Cause.OVERHEATING,
    watch=True,
    out_of_limits=col("heat_over") >= _TOO_HOT_C,
)
def heat(link: Facts) -> str:
    degrees, limit = link["heat_value"], link["heat_limit"]
    return f"{end_of(link, 'heat')} runs at {degrees:.0f} °C, against a limit of {limit:.0f}"


@symptom(size=col("dropouts") / DROPOUTS, cause=Cause.INTERMITTENT, out_of_limits=True)
def dropouts(link: Facts) -> str:
    times = f"{link['dropouts']:,} times within {DROPOUTS_WITHIN.days} days"
    return f"a module vanished and came back {times}, as a loose or faulty one does"


IN_THE_LIGHT = (dead_laser, low_tx, weak_laser, high_bias, high_loss, low_rx, weak_lane, never_lit)


def _against(link: Facts, name: str, words: str) -> str:
    return f"{lanes_of(link, name)} {words.format(link[f'{name}_value'], link[f'{name}_limit'])}"
