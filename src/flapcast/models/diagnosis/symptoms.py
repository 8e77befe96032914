"""Each symptom, declared once: how it is measured, the cause that it shows, and its wording.

To add a cause, list it in `Cause` and declare its symptom here, with a `@reading_features()`
function beside it if nothing measures it yet. A symptom takes the name of its function. For `x`,
the feature `x_side` gives the suspect end, and `x_lanes` with `x_lane` the lanes; see
`series.at_worst` and `series.affected_lanes`. The `ber_*` features are in decades.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from flapcast.enums import Cause
from flapcast.findings import Facts
from flapcast.models.features.light import LEAST_DIP_DB
from flapcast.text import ber_text, counted

col = pl.col
Wording = Callable[[Facts], str]


@dataclass(frozen=True, eq=False)
class Symptom:
    name: str
    size: pl.Expr
    """In units of the least that counts: the symptom shows from 1."""
    cause: pl.Expr
    watch: pl.Expr | bool
    """When it puts the link on watch, even while the risk of a flap is low."""
    out_of_limits: pl.Expr | bool
    """When it calls for a repair, even while the risk of a flap is low."""
    describe: Wording

    @property
    def shows(self) -> pl.Expr:
        return self.size >= 1


SYMPTOMS: dict[str, Symptom] = {}
"""Of several that show, one in the light is blamed, else the first; see `causes._main_symptom`."""


def symptom(
    size: pl.Expr,
    cause: Cause | pl.Expr,
    watch: pl.Expr | bool = False,
    out_of_limits: pl.Expr | bool = False,
) -> Callable[[Wording], Wording]:
    """Declare a symptom, on the function that words it. True is for whenever it shows."""

    def declare(describe: Wording) -> Wording:
        name, blamed = describe.__name__, cause if isinstance(cause, pl.Expr) else pl.lit(cause)
        watched, beyond = (size >= 1 if when is True else when for when in (watch, out_of_limits))
        SYMPTOMS[name] = Symptom(name, size.fill_null(0), blamed, watched, beyond, describe)
        return describe

    return declare


@symptom(
    size=pl.max_horizontal(
        col("tx_fall_db") / 1.2, pl.when("aging").then(1 + col("wear_pct") / 12)
    ),
    cause=Cause.LASER_AGING,
    watch=col("days_to_eol") <= 90,
)
def laser(link: Facts) -> str:
    signs = []
    if link["wear_pct"] >= 1:
        signs.append(f"bias rose {link['wear_pct']:.1f}% at equal temperature")
    if (link["tx_fall_db"] or 0) >= 0.5:
        signs.append(f"Tx fell {link['tx_fall_db']:.1f} dB")
    words = f"{lanes_of(link, 'laser')} {' and '.join(signs)}{_within(link['wear_days'])}"
    if link["laser_lanes"].bit_count() > 1:
        words += ", together as from one laser"
    if (days := link["days_to_eol"]) is None:
        return words
    return f"{words}, {f'about {_days(days)} from' if days >= 1 else 'at'} end of life"


@symptom(
    size=col("loss_db") / pl.max_horizontal(0.8, 4 * col("loss_noise_db")).clip(0, 1.5),
    cause=pl.when(col("loss_back_db") >= 0.5 * col("loss_db"))
    .then(pl.lit(Cause.FIBER))
    .otherwise(pl.lit(Cause.CONTAMINATION)),
    watch=col("loss_db") >= 2,
)
def loss(link: Facts) -> str:
    words = f"{lanes_of(link, 'loss')} Rx fell {link['loss_rx_fall_db']:.1f} dB"
    words += _within(link["loss_days"])
    if (far := link["loss_far_fall_db"]) is None:
        return f"{words}, and the far Tx is not reported"
    words += f" while the far Tx {'held' if far < 0.5 else f'fell {far:.1f} dB'}"
    if (link["loss_back_db"] or 0) >= 0.5:
        words += f", and the other direction lost {link['loss_back_db']:.1f} dB"
    return words


@symptom(size=col("dark") * ~col("down"), cause=Cause.FIBER, out_of_limits=True)
def dark(link: Facts) -> str:
    return f"{lanes_of(link, 'dark')} had light and now has none"


@symptom(size=col("dip_db") / LEAST_DIP_DB, cause=Cause.INTERMITTENT)
def dip(link: Facts) -> str:
    return f"{lanes_of(link, 'dip')} Rx dips and recovers, by up to {link['deepest_dip_db']:.1f} dB"


# Far under its limit, a healthy BER wanders by up to a decade.
BER_MATTERS = col("ber_over") > -3
_CLEAR_DRIFT = col("ber_drifting") & ((col("ber_rise") >= 1) | BER_MATTERS)
_CLEAR_RISE = 1.5
BER_MAY_BE_WANDER = (col("ber_rise") < _CLEAR_RISE) & (col("ber_over") < -1)
"""A smaller rise counts because the BER is high, but a healthy link's may do as much."""


@symptom(
    size=pl.max_horizontal(
        pl.when(_CLEAR_DRIFT).then(1 + col("ber_rise") / 2),
        col("ber_rise") / _CLEAR_RISE,
        pl.when(col("ber_over") > -1.5).then(col("ber_rise") / 0.7),
        pl.when(col("ber_over") > -0.5).then(1),
    ),
    cause=pl.when(col("ber_rise") >= 0.25).then(pl.lit(Cause.BER_DRIFT)),
    watch=_CLEAR_DRIFT & (col("days_to_limit") <= 60),
    out_of_limits=col("ber_over") >= 0,
)
def ber(link: Facts) -> str:
    limit = f"its limit of {ber_text(link['ber_limit'])}"
    if link["ber_now"] is None:
        return f"BER is near {limit}"
    now, rise, days = 10 ** link["ber_now"], link["ber_rise"], link["days_to_limit"]
    span = f"from {ber_text(now / 10**rise)} to {ber_text(now)}"
    if rise < 0.25:
        change = f"stands at {ber_text(now)}"
    elif link["ber_stepped"]:
        change = f"stepped {span}"
    else:
        change = f"rose {span}{_within(link['ber_rise_days'])}"
    outlook = f"about {_days(days)} from" if days and days >= 1 else "against"
    return f"{lanes_of(link, 'ber')} BER {change}, {outlook} {limit}"


@symptom(size=col("snr_fall_db") / 1.5, cause=Cause.BER_DRIFT)
def snr(link: Facts) -> str:
    return f"{end_of(link, 'snr')} lane {link['snr_lane']} SNR fell {link['snr_fall_db']:.1f} dB"


@symptom(size=col("burstiness") / 0.8, cause=Cause.INTERMITTENT)
def burst(link: Facts) -> str:
    signs = []
    if link["errors_7d"]:
        errors = counted(int(link["errors_7d"]), "error")
        signs.append(f"{errors} got past FEC on {int(link['error_days'])} of the last 7 days")
    if (link["tail_surge"] or 0) >= 2:
        bins = link["tail_lately"]
        signs.append(f"the FEC histogram runs {bins:.0f} bins past what its BER explains")
    if (link["retries_surge"] or 0) >= 1:
        signs.append(f"retries are {math.exp(link['retries_surge']):,.0f} times the usual")
    if (link["spikes_surge"] or 0) >= 0.5 or not signs:
        signs.append(f"BER peaks at {10 ** (link['spikes_lately'] or 0):,.0f} times its level")
    return f"{end_of(link, 'burst')} has error bursts: {', and '.join(signs)}"


def any_shows() -> pl.Expr:
    """Whether some symptom shows, other than a harmless BER such as a new module may bring."""
    others = (each.shows for name, each in SYMPTOMS.items() if name != "ber")
    return pl.any_horizontal(SYMPTOMS["ber"].shows & BER_MATTERS, *others)


def end_of(link: Facts, name: str) -> str:
    side = "az"[link[f"{name}_side"]]
    return f"{link[f'{side}_device']}:{link[f'{side}_port']}"


def lanes_of(link: Facts, name: str) -> str:
    bits = link[f"{name}_lanes"] if link[f"{name}_lane"] else 0
    lanes = [str(lane + 1) for lane in range(bits.bit_length()) if bits >> lane & 1]
    named = f" lane{'s' * (len(lanes) > 1)} {', '.join(lanes)}" if lanes else ""
    return end_of(link, name) + named


def _days(days: float) -> str:
    return counted(max(round(days), 1), "day")


def _within(days: float | None) -> str:
    return "" if days is None else f" in {_days(days)}"
