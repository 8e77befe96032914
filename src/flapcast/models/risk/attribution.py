"""What a model's risk comes from: for each link its most telling signal, and for the fleet."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from flapcast.models.features.peers import comparisons
from flapcast.models.features.series import Array, Columns
from flapcast.models.risk.hazards import ERRORS, LIGHT, is_familiar, unusual_columns, unusualness

if TYPE_CHECKING:
    from flapcast.models.risk.estimator import RiskClassifier
    from flapcast.models.risk.prior import Prior

_LEAST_SHARE = 0.01


def telling_signals(classifier: "Prior | RiskClassifier", features: pl.DataFrame) -> pl.DataFrame:
    """For each link, the `unusual` feature that adds most to its risk, of those beyond physics.

    `unusual_flaps` is what that signal adds in a week, beside `error_flaps` and `light_flaps`.
    """
    hazards = _by_feature(classifier, features)
    unfamiliar = {
        c: of.signal for c, of in comparisons(list(hazards)).items() if not is_familiar(of)
    }
    by_signal: dict[str, Array] = {}
    for column, signal in unfamiliar.items():
        by_signal[signal] = by_signal.get(signal, 0) + hazards[column]
    nothing = np.zeros(len(features))
    totals = np.stack([nothing, *(by_signal[signal] for signal in unfamiliar.values())])
    own = np.stack([nothing, *(hazards[column] for column in unfamiliar)])
    best = (totals + own).argmax(axis=0)
    return pl.DataFrame(
        {
            "unusual": pl.Series([None, *unfamiliar], dtype=pl.String).gather(best),
            "unusual_flaps": totals[best, np.arange(len(features))],
            "error_flaps": sum(hazards[name] for name in ERRORS),
            "light_flaps": sum(hazards[name] for name in LIGHT),
        }
    )


def what_matters(classifier: "RiskClassifier", examples: pl.DataFrame) -> dict[str, float]:
    """Each hazard's or signal's share of the flaps that the model expects, largest first."""
    hazards = _by_feature(classifier, examples)
    names = {column: of.label for column, of in comparisons(list(hazards)).items()}
    # A link can only fail once, however many reasons it has.
    weight = examples["weight"].to_numpy() / (1 + sum(hazards.values()))
    totals: Counter[str] = Counter()
    for name, flaps in hazards.items():
        totals.update({names.get(name, name): weight @ flaps})
    shares = {name: round(float(part / totals.total()), 3) for name, part in totals.most_common()}
    return {name: share for name, share in shares.items() if share >= _LEAST_SHARE}


def _by_feature(classifier: "Prior | RiskClassifier", features: pl.DataFrame) -> Columns:
    """The weekly hazards, with those of unusual signals given to the features that set them."""
    hazards = classifier.weekly_hazards(features)
    for name, columns in unusual_columns(features).items():
        flaps = hazards.pop(name)
        if not columns:
            continue
        worst = unusualness(features, columns).argmax(axis=1)
        for number in np.unique(worst[flaps > 0]):
            column = columns[number]
            hazards[column] = hazards.get(column, 0) + flaps * (worst == number)
    return hazards
