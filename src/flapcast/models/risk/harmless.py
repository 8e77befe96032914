"""The symptoms that have proved harmless in a fleet, and so put no link on watch there."""

import polars as pl
from scipy.special import gammaincinv

from flapcast.models.diagnosis.symptoms import SYMPTOMS
from flapcast.models.features.series import Array

_CONFIDENCE = 0.95
_LEAST_LINKS, _LEAST_DAYS = 10, 21

col = pl.col


def harmless_symptoms(examples: pl.DataFrame, risk: Array, as_of: int, watch_p: float) -> list[str]:
    """Those after which links surely failed less often than `watch` stands for.

    A link is followed from when the symptom was its only reason to be watched, at a low `risk`.
    A repair or a quarantine counts as a failure, or a fault that is always caught in time would
    look harmless. A limit is a limit in any fleet, so only changes are judged.
    """
    harmless = []
    for name, symptom in SYMPTOMS.items():
        if isinstance(symptom.watch, bool):
            continue
        if not set(symptom.watch.meta.root_names()) <= set(examples.columns):
            continue
        trouble_in, followed = pl.min_horizontal("flap_in", "worked_on_in"), as_of - col("cutoff")
        links = (
            examples.lazy()
            .filter(symptom.watch, risk < watch_p)
            .unique("link", keep="first")
            .select(
                "weight", failed=trouble_in < followed, days=pl.min_horizontal(trouble_in, followed)
            )
            .collect()
        )
        if (links["days"] >= _LEAST_DAYS).sum() < _LEAST_LINKS:
            continue
        # Where the links are a sample, each stands for `weight` and is still one piece of evidence.
        weight = links["weight"].to_numpy() / links["weight"].to_numpy().max()
        failures, weeks = weight @ links["failed"].to_numpy(), weight @ links["days"].to_numpy() / 7
        if gammaincinv(failures + 1, _CONFIDENCE) / weeks < watch_p:
            harmless.append(name)
    return harmless
