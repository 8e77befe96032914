"""Where features are declared. A new one is a decorated function."""

from collections.abc import Callable
from typing import TypeVar

from flapcast.models.features.forecasts import Forecasts
from flapcast.models.features.series import Columns

Features = TypeVar("Features", bound=Callable[..., object])
FromReadings = Callable[[Forecasts], Columns]

MODEL_INPUTS: dict[str, int] = {}
"""Which way each may push the risk. Physics knows that, and a few dozen failures do not."""
READING_FEATURES: list[FromReadings] = []


def model_inputs(
    raise_risk: str = "", lower_risk: str = "", either: str = ""
) -> Callable[[Features], Features]:
    """Name, with spaces between, the function's columns that the risk model learns from."""
    for names, direction in ((raise_risk, 1), (lower_risk, -1), (either, 0)):
        MODEL_INPUTS.update(dict.fromkeys(names.split(), direction))
    return lambda features: features


def reading_features(**inputs: str) -> Callable[[FromReadings], FromReadings]:
    """Declare a function from a batch's forecasts to one value a link. Takes `model_inputs` too."""

    def declare(features: FromReadings) -> FromReadings:
        READING_FEATURES.append(features)
        return model_inputs(**inputs)(features)

    return declare
