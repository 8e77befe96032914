"""From a link's symptoms to its cause, and the end and lane to send a technician to."""

from collections.abc import Mapping
from math import inf

import polars as pl

from flapcast.enums import Cause
from flapcast.models.diagnosis.level_symptoms import IN_THE_LIGHT
from flapcast.models.diagnosis.shared_cause import with_shared_causes
from flapcast.models.diagnosis.symptoms import SYMPTOMS
from flapcast.models.diagnosis.unusual import unusual
from flapcast.models.features.light import DIP_MEMORY_DAYS

col = pl.col


def with_down_and_out_of_limits(links: pl.DataFrame) -> pl.DataFrame:
    """A link is down by its readings too, where no log says so."""
    shut = col("off_side").is_not_null() | (col("all_dark") & col("quarantined"))
    beyond = pl.any_horizontal(symptom.out_of_limits for symptom in SYMPTOMS.values())
    return links.with_columns(down=col("down") | (shut & col("observed"))).with_columns(
        out_of_limits=beyond.fill_null(False) & col("observed")
    )


def diagnose(links: pl.DataFrame, ends: pl.DataFrame) -> pl.DataFrame:
    """Add `symptom`, `cause` and `suspect_*` to links with their features."""
    return with_shared_causes(with_own_causes(links), ends)


def with_own_causes(links: pl.DataFrame) -> pl.DataFrame:
    """As `diagnose`, without a look at the links' neighbours."""
    causes = {name: symptom.cause for name, symptom in SYMPTOMS.items()}
    sides = {name: col(f"{name}_side") for name in SYMPTOMS if f"{name}_side" in links}
    lanes = {
        name: pl.when(col(f"{name}_lanes").bitwise_count_ones() == 1).then(f"{name}_lane")
        for name in SYMPTOMS
        if f"{name}_lanes" in links
    }
    # From this ratio on, most of such a link's flaps are owed to its cohort.
    in_cohort = col("symptom").is_null() & (col("cohort_times") >= 2) & col("observed")
    at_z = pl.when(in_cohort).then("cohort_side").otherwise(_by_symptom(sides)) == 1
    return links.with_columns(symptom=_main_symptom()).with_columns(
        cause=pl.coalesce(
            _by_symptom(causes),
            pl.when(in_cohort).then(pl.lit(Cause.COHORT)),
            pl.lit(Cause.UNKNOWN),
        ),
        suspect_device=pl.when(at_z).then("z_device").otherwise("a_device"),
        suspect_port=pl.when(at_z).then("z_port").otherwise("a_port"),
        suspect_lane=_by_symptom(lanes).replace(0, None),
    )


def _main_symptom() -> pl.Expr:
    """Lost light raises the BER and a high BER causes bursts, so they are checked in that order."""
    levels = (each.__name__ for each in IN_THE_LIGHT)
    light = [SYMPTOMS[name] for name in ("laser", "loss", "dip", "dark", *levels)]
    worst_of_light = pl.max_horizontal(each.size for each in light)
    steady = ~col("ber_drifting")
    cured = col("days_since_repair") < col("days_since_flap").fill_null(inf).clip(
        0, DIP_MEMORY_DAYS
    )
    cured = cured.fill_null(False)
    faint_loss = col("loss_db") > pl.max_horizontal(0.4, 8 * col("loss_noise_db"))
    odd, odd_flaps = SYMPTOMS[unusual.__name__].shows, col("unusual_flaps")
    # A familiar symptom that adds next to nothing to the risk may be a monitor that drifts.
    outweighs = odd & (odd_flaps >= 8 * (col("light_flaps") + col("error_flaps")))
    in_limits = ~col("out_of_limits")
    # Heat and a poor supply bring errors, so they are blamed unless the errors weigh far more.
    heat_or_power = (
        odd & (col("unusual_cause") != Cause.ANOMALY) & (3 * odd_flaps >= col("error_flaps"))
    )
    rules = [
        ("unusual", outweighs & in_limits),
        # The worst symptom in the light, then faint ones that explain a BER, then any that shows.
        *((each.name, each.shows & (each.size == worst_of_light)) for each in light),
        ("loss", SYMPTOMS["ber"].shows & faint_loss & (col("loss_side") == col("ber_side"))),
        ("unusual", heat_or_power),
        ("dip", steady & (col("dip_earlier_db") >= 0.5) & ~cured),
        ("burst", SYMPTOMS["burst"].shows & steady & (col("ber_over").fill_null(-9) < -2.5)),
        *((name, each.shows) for name, each in SYMPTOMS.items()),
        ("ber", (col("ber_over") > -2) & (col("ber_rise") >= 0.5)),
    ]
    return pl.coalesce(pl.when(holds).then(pl.lit(name)) for name, holds in rules)


def _by_symptom(choices: Mapping[str, pl.Expr]) -> pl.Expr:
    return pl.coalesce(pl.when(col("symptom") == name).then(of) for name, of in choices.items())
