"""From the evidence to a cause, and the end and lane to send a technician to."""

from collections.abc import Mapping

import polars as pl

from flapcast.models.diagnosis.shared_cause import with_shared_causes

col = pl.col

# Each symptom in units of the least that counts as one.
SYMPTOMS = {
    "laser": pl.max_horizontal(
        col("tx_fall_db") / 1.2, pl.when("aging").then(1 + col("wear_pct") / 12)
    ),
    "loss": col("loss_db") / pl.max_horizontal(0.8, 4 * col("loss_noise_db")).clip(0, 1.5),
    "dark": col("dark") * ~col("in_outage"),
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


def shows(symptom: str) -> pl.Expr:
    return _size(symptom) >= 1


def diagnose(links: pl.DataFrame, ends: pl.DataFrame) -> pl.DataFrame:
    """Add `symptom`, `cause` and `suspect_*` to links with their features."""
    both_ways = col("loss_back_db") >= 0.5 * col("loss_db")
    causes = {
        "laser": pl.lit("laser_aging"),
        "loss": pl.when(both_ways).then(pl.lit("fiber")).otherwise(pl.lit("contamination")),
        "dark": pl.lit("fiber"),
        "dip": pl.lit("intermittent"),
        "ber": pl.when(col("ber_rise") >= 0.25).then(pl.lit("ber_drift")),
        "snr": pl.lit("ber_drift"),
        "burst": pl.lit("intermittent"),
    }
    lanes = {
        name: pl.when(col(f"{name}_lanes").bitwise_count_ones() == 1).then(f"{name}_lane")
        for name in ("laser", "loss", "dark", "dip", "ber")
    }
    at_z = _by_symptom({name: col(f"{name}_side") for name in SYMPTOMS}) == 1
    diagnosed = links.with_columns(symptom=_symptom()).with_columns(
        cause=_by_symptom(causes).fill_null("unknown"),
        suspect_device=pl.when(at_z).then("z_device").otherwise("a_device"),
        suspect_port=pl.when(at_z).then("z_port").otherwise("a_port"),
        suspect_lane=_by_symptom(lanes).replace(0, None),
    )
    return with_shared_causes(diagnosed, ends)


def _symptom() -> pl.Expr:
    """Lost light raises the BER and a high BER brings bursts, so each is blamed in its turn."""
    light = ("laser", "loss", "dip", "dark")
    worst_of_light = pl.max_horizontal(map(_size, light))
    steady = ~col("ber_drifting")
    faint_loss = col("loss_db") > pl.max_horizontal(0.4, 8 * col("loss_noise_db"))
    turns = [
        *((name, shows(name) & (_size(name) == worst_of_light)) for name in light),
        ("loss", shows("ber") & faint_loss & (col("loss_side") == col("ber_side"))),
        ("dip", steady & (col("dip_earlier_db") >= 0.5)),
        ("burst", shows("burst") & steady & (col("ber_over").fill_null(-9) < -2.5)),
        *((name, shows(name)) for name in ("ber", "snr", "burst")),
        ("ber", (col("ber_over") > -2) & (col("ber_rise") >= 0.5)),
    ]
    return pl.coalesce(pl.when(holds).then(pl.lit(name)) for name, holds in turns)


def _size(symptom: str) -> pl.Expr:
    return SYMPTOMS[symptom].fill_null(0)


def _by_symptom(choices: Mapping[str, pl.Expr]) -> pl.Expr:
    return pl.coalesce(pl.when(col("symptom") == name).then(of) for name, of in choices.items())
