"""From the evidence to a cause, and the end and lane to send a technician to."""

import polars as pl

_NEIGHBOURING_PORTS = 2
_SHARED_LINKS = 3

col = pl.col

# Each symptom in units of the least that counts as one.
SYMPTOMS = {
    "laser": pl.max_horizontal(
        col("tx_fall_db") / 1.2, pl.when("aging").then(1 + col("wear_pct") / 12)
    ),
    "loss": col("loss_db") / pl.max_horizontal(0.8, 4 * col("loss_noise_db")).clip(0, 1.5),
    "dip": col("dip_db") / 0.4,
    "ber": pl.max_horizontal(
        pl.when("ber_drifting").then(1 + col("ber_rise") / 2),
        col("ber_rise") / 1.5,
        pl.when(col("ber_over") > -1.5).then(col("ber_rise") / 0.7),
        pl.when(col("ber_over") > -0.5).then(1),
    ),
    "snr": col("snr_fall_db") / 1.5,
    "burst": col("burstiness") / 0.8,
}

_FAINT_LOSS = (col("loss_side") == col("ber_side")) & (
    col("loss_db") > pl.max_horizontal(0.4, 8 * col("loss_noise_db"))
)
_WAS_UNSTEADY = col("dip_earlier_db") >= 0.5


def shows(symptom: str) -> pl.Expr:
    return _size(symptom) >= 1


def diagnose(links: pl.DataFrame) -> pl.DataFrame:
    """Add `symptom`, `cause` and `suspect_*` to links with their features and ends."""
    # Lost light raises the BER and a high BER brings bursts, so each is blamed only in its turn.
    of_light = pl.max_horizontal(_size(name) for name in ("laser", "loss", "dip"))
    symptom = pl.coalesce(
        *(
            pl.when(shows(n), _size(n) == of_light).then(pl.lit(n))
            for n in ("laser", "loss", "dip")
        ),
        pl.when(shows("ber"), _FAINT_LOSS).then(pl.lit("loss")),
        pl.when(~col("ber_drifting"), _WAS_UNSTEADY).then(pl.lit("dip")),
        pl.when(shows("burst"), ~col("ber_drifting"), col("ber_over").fill_null(-9) < -2.5).then(
            pl.lit("burst")
        ),
        *(pl.when(shows(name)).then(pl.lit(name)) for name in ("ber", "snr", "burst")),
        pl.when(col("ber_over") > -2, col("ber_rise") >= 0.5).then(pl.lit("ber")),
    )
    both_ways = col("loss_back_db") >= 0.5 * col("loss_db")
    causes = {
        "laser": pl.lit("laser_aging"),
        "loss": pl.when(both_ways).then(pl.lit("fiber")).otherwise(pl.lit("contamination")),
        "dip": pl.lit("intermittent"),
        "ber": pl.when(col("ber_rise") >= 0.25).then(pl.lit("ber_drift")),
        "snr": pl.lit("ber_drift"),
        "burst": pl.lit("intermittent"),
    }
    lanes = {
        name: pl.when(col(f"{name}_lanes").bitwise_count_ones() == 1).then(f"{name}_lane")
        for name in ("laser", "loss", "dip", "ber")
    }
    side = _by_symptom({name: col(f"{name}_side") for name in SYMPTOMS})
    return _with_shared(
        links.with_columns(symptom=symptom).with_columns(
            cause=_by_symptom(causes).fill_null("unknown"),
            suspect_device=at_end(side, "device"),
            suspect_port=at_end(side, "port"),
            suspect_lane=_by_symptom(lanes).replace(0, None),
        )
    )


def at_end(side: pl.Expr, what: str) -> pl.Expr:
    return pl.when(side == 1).then(f"z_{what}").otherwise(f"a_{what}")


def _size(symptom: str) -> pl.Expr:
    return SYMPTOMS[symptom].fill_null(0)


def _by_symptom(choices: dict[str, pl.Expr]) -> pl.Expr:
    return pl.coalesce(pl.when(col("symptom") == name).then(of) for name, of in choices.items())


def _with_shared(links: pl.DataFrame) -> pl.DataFrame:
    """Neighbouring ports that sicken together, with their light intact, share a component."""
    by_flaps = col("symptom").is_null() & (col("week_episodes") > 0)
    began = pl.when(by_flaps).then("days_since_flap").otherwise("ber_rise_days")
    leeway_days = pl.when(by_flaps).then(0.5).otherwise(3 + 0.4 * began)
    ends = pl.concat(
        links.filter(by_flaps | (col("cause") == "ber_drift")).select(
            "link",
            by_flaps=by_flaps,
            began=began,
            leeway_days=leeway_days,
            device=f"{side}_device",
            port=f"{side}_port",
            suspected=col(f"{side}_device") == col("suspect_device"),
        )
        for side in "az"
    ).drop_nulls("device")
    numbers = col("port").str.extract_all(r"[0-9]{1,9}").cast(pl.List(pl.Int64))
    apart = (
        (col("device") != col("device").shift())
        | (col("by_flaps") != col("by_flaps").shift())
        | (col("place").diff() > _NEIGHBOURING_PORTS)
        | (col("began").diff().abs() > col("leeway_days"))
    )
    groups = (
        ends.with_columns(place=_place(numbers))
        .sort("device", "by_flaps", "place", "port")
        .with_columns(group=apart.fill_null(True).cum_sum())
        .with_columns(sharing=pl.len().over("group"), votes=col("suspected").sum().over("group"))
        .filter(col("sharing") >= _SHARED_LINKS)
        .sort("sharing", "votes", "device", descending=[True, True, False])
        .unique("link", keep="first")
        .select("link", "sharing", "device", "port")
    )
    shared = col("sharing").is_not_null()
    return links.join(groups, on="link", how="left", maintain_order="left").with_columns(
        cause=pl.when(shared).then(pl.lit("shared")).otherwise("cause"),
        suspect_device=pl.coalesce("device", "suspect_device"),
        suspect_port=pl.coalesce("port", "suspect_port"),
        suspect_lane=pl.when(~shared).then("suspect_lane"),
    )


def _place(numbers: pl.Expr) -> pl.Expr:
    """A port's place on its panel: the last number, but for the `/1` that ends a whole cage."""
    last, before = (numbers.list.get(index, null_on_oob=True) for index in (-1, -2))
    return pl.when(last == 1, before > 0).then(before).otherwise(last)
