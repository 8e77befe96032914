"""BER drift, on simulated hourly series of 40 days."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter
from workspaces import night, workspace_of

SERIES, HOURS = 400, 40 * 24
STEPPING_SHARE = 0.25
NOISES = {
    # Level and standard deviation of log10 BER, its hourly autocorrelation, and the profile.
    "coherent, as measured in production": (-3.3, 0.06, 0.79, "coherent"),
    "wandering by the hour": (-6.5, 0.15, 0.9, "rs544"),
    "wandering by the day": (-9, 0.15, 0.97, "rs544"),
    "wandering by the week": (-9, 0.2, 0.99, "rs544"),
    "very noisy": (-9, 0.3, 0.9, "rs544"),
}


def drift(seed: int, scratch: Path) -> pl.DataFrame:
    """Steady series, a quarter of which step up, and ramps of one decade that end last night."""
    rng = np.random.default_rng(seed)
    counters = pl.concat(_series(rng, name, ramp) for name in NOISES for ramp in (False, True))
    forecast = night(workspace_of(scratch / "drift", counters=counters))["ber_forecast"]
    ramp, drifting = pl.col("port").str.starts_with("ramp"), pl.col("drifting")
    return (
        forecast.group_by(noise="device")
        .agg(
            steady_called_drifting=drifting.filter(~ramp).mean(),
            ramps_found=drifting.filter(ramp).mean(),
        )
        .sort("ramps_found", "noise", descending=True)
    )


def _series(rng: np.random.Generator, noise: str, ramp: bool) -> pl.DataFrame:
    level, deviation, memory, profile = NOISES[noise]
    shocks = rng.normal(0, deviation * np.sqrt(1 - memory**2), (SERIES, 2 * HOURS))
    log_ber = level + lfilter([1], [1, -memory], shocks)[:, HOURS:]
    days = (np.arange(HOURS) - HOURS) / 24
    if ramp:
        log_ber += (1 + days / rng.uniform(7, 14, (SERIES, 1))).clip(0)
    else:
        steps = rng.uniform(0.4, 1.3, (SERIES, 1)) * (rng.random((SERIES, 1)) < STEPPING_SHARE)
        log_ber += steps * (days > rng.uniform(-25, 0, (SERIES, 1)))
    series, hour = np.indices(log_ber.shape).reshape(2, -1)
    return pl.DataFrame({"series": series, "hour": hour, "log_ber": log_ber.ravel()}).select(
        ts=datetime(2026, 1, 1, tzinfo=UTC) + pl.duration(hours="hour"),
        device=pl.lit(noise),
        port=pl.format("{}{}", pl.lit("ramp" if ramp else "steady"), "series"),
        pre_fec_ber=10 ** pl.col("log_ber"),
        profile=pl.lit(profile),
    )
