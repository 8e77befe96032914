"""The evidence about a link, in an engineer's words."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from flapcast.models.diagnosis.causes import SYMPTOMS, shows
from flapcast.text import counted

Link = dict[str, Any]

_NOTABLE_COHORT_RATIO = 1.5
_RECENT_REPAIR_DAYS = 14


def explain(links: pl.DataFrame) -> pl.Series:
    """`reasons` for diagnosed links."""
    rows = links.with_columns(shows(name).alias(f"shows_{name}") for name in SYMPTOMS)
    reasons = ["; ".join(_reasons(row)) for row in rows.iter_rows(named=True)]
    return pl.Series(reasons, dtype=pl.String)


def _reasons(link: Link) -> Iterator[str]:
    if link["down"]:
        yield _down(link)
    if not link["observed"]:
        last = link["last_seen_ts"]
        yield f"no sample since {last:%Y-%m-%d}" if last else "nothing reports on this link"
    if link["sharing"]:
        yield f"{link['sharing']} links on {link['suspect_device']} worsened together"
    symptoms = sorted(SYMPTOMS, key=lambda name: name != link["symptom"])
    found = [
        _WORDS[name](link) for name in symptoms if link[f"shows_{name}"] or name == link["symptom"]
    ]
    if link["month_episodes"]:
        found.insert(min(1, len(found)), _flaps(link))
    if not found and link["observed"] and not link["down"]:
        found.append(_faint_signs(link))
    yield from found
    if (age := link["days_since_repair"]) is not None and age <= _RECENT_REPAIR_DAYS:
        yield f"repaired or reseated {_ago(age)}"
    if link["cohort_ratio"] >= _NOTABLE_COHORT_RATIO:
        yield f"links with such modules flap {link['cohort_ratio']:.1f} times as often as the fleet"


def _down(link: Link) -> str:
    whys = {"admin": ", by command", "module_removed": ", with a module pulled", None: ""}
    why = whys.get(link["planned_reason"], ", as planned")
    return f"down since {link['down_ts']:%Y-%m-%d %H:%M} UTC{why}"


def _flaps(link: Link) -> str:
    last = f"the last {_ago(link['days_since_flap'])}"
    if not link["week_episodes"]:
        return f"{counted(int(link['month_episodes']), 'episode')} of flaps in 30 days, {last}"
    flaps = counted(int(link["week_flaps"]), "unplanned flap")
    return f"{flaps} in {counted(int(link['week_episodes']), 'episode')} within 7 days, {last}"


def _laser(link: Link) -> str:
    signs = []
    if link["wear_pct"] >= 1:
        signs.append(f"bias rose {link['wear_pct']:.1f}% at equal temperature")
    if (link["tx_fall_db"] or 0) >= 0.5:
        signs.append(f"Tx fell {link['tx_fall_db']:.1f} dB")
    words = f"{_where(link, 'laser')} {' and '.join(signs)}{_within(link['wear_days'])}"
    if link["laser_lanes"].bit_count() > 1:
        words += ", together as from one laser"
    if (days := link["days_to_eol"]) is None:
        return words
    return f"{words}, {f'about {_days(days)} from' if days >= 1 else 'at'} end of life"


def _loss(link: Link) -> str:
    words = f"{_where(link, 'loss')} Rx fell {link['loss_rx_fall_db']:.1f} dB"
    words += _within(link["loss_days"])
    if (far := link["loss_far_fall_db"]) is None:
        return f"{words}, and the far Tx is not reported"
    words += f" while the far Tx {'held' if far < 0.5 else f'fell {far:.1f} dB'}"
    if (link["loss_back_db"] or 0) >= 0.5:
        words += f", and the other direction lost {link['loss_back_db']:.1f} dB"
    return words


def _dark(link: Link) -> str:
    return f"{_where(link, 'dark')} had light and now has none"


def _dip(link: Link) -> str:
    depth = link["deepest_dip_db"]
    return f"{_where(link, 'dip')} Rx dips and recovers, by up to {depth:.1f} dB"


def _ber(link: Link) -> str:
    if link["ber_now"] is None:
        return f"BER is near its limit of {_ratio(link['ber_limit'])}"
    now, rise = 10 ** link["ber_now"], link["ber_rise"]
    if rise < 0.25:
        change = f"stands at {_ratio(now)}"
    else:
        span = f"from {_ratio(now / 10**rise)} to {_ratio(now)}"
        stepped = link["ber_stepped"]
        change = f"stepped {span}" if stepped else f"rose {span}{_within(link['ber_rise_days'])}"
    days = link["days_to_limit"]
    outlook = f"about {_days(days)} from" if days and days >= 1 else "against"
    return f"{_where(link, 'ber')} BER {change}, {outlook} its limit of {_ratio(link['ber_limit'])}"


def _snr(link: Link) -> str:
    where = f"{_end(link, 'snr')} lane {link['snr_lane']}"
    return f"{where} SNR fell {link['snr_fall_db']:.1f} dB"


def _burst(link: Link) -> str:
    signs = []
    if link["errors_7d"]:
        errors = counted(int(link["errors_7d"]), "error")
        signs.append(f"{errors} got past FEC on {int(link['error_days'])} of the last 7 days")
    if (link["tail_surge"] or 0) >= 2:
        signs.append(
            f"the FEC histogram runs {link['tail_lately']:.0f} bins past what its BER explains"
        )
    if (link["retries_surge"] or 0) >= 1:
        signs.append(f"retries are {math.exp(link['retries_surge']):,.0f} times the usual")
    if (link["spikes_surge"] or 0) >= 0.5 or not signs:
        signs.append(f"BER peaks at {10 ** (link['spikes_lately'] or 0):,.0f} times its level")
    return f"{_end(link, 'burst')} has error bursts: {', and '.join(signs)}"


def _faint_signs(link: Link) -> str:
    levels = []
    if link["ber_now"] is not None:
        ber = 10 ** link["ber_now"]
        levels.append(f"BER {_ratio(ber)} against a limit of {_ratio(link['ber_limit'])}")
    if link["rx_dbm"] is not None:
        levels.append(f"lowest Rx {link['rx_dbm']:.1f} dBm")
    if link["days_since_flap"] is not None:
        levels.append(f"last flap {_ago(link['days_since_flap'])}")
    return f"no single sign stands out ({', '.join(levels) or 'no flap so far'})"


_WORDS: dict[str, Callable[[Link], str]] = {
    "laser": _laser,
    "loss": _loss,
    "dark": _dark,
    "dip": _dip,
    "ber": _ber,
    "snr": _snr,
    "burst": _burst,
}


def _end(link: Link, symptom: str) -> str:
    side = "az"[link[f"{symptom}_side"]]
    return f"{link[f'{side}_device']}:{link[f'{side}_port']}"


def _where(link: Link, symptom: str) -> str:
    bits = link[f"{symptom}_lanes"] if link[f"{symptom}_lane"] else 0
    lanes = [str(lane + 1) for lane in range(bits.bit_length()) if bits >> lane & 1]
    named = f" lane{'s' * (len(lanes) > 1)} {', '.join(lanes)}" if lanes else ""
    return _end(link, symptom) + named


def _ratio(ber: float) -> str:
    return f"{ber:.1e}".replace("e-0", "e-")


def _days(days: float) -> str:
    return counted(max(round(days), 1), "day")


def _within(days: float | None) -> str:
    return "" if days is None else f" in {_days(days)}"


def _ago(days: float) -> str:
    return "within a day" if days <= 1 else f"{_days(days)} ago"
