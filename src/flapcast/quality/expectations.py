"""What must hold of each day's measures, and what to say when it does not."""

from dataclasses import dataclass

from flapcast.ingest.summaries import READINGS
from flapcast.settings.pipeline import QualitySettings

_CHECK_UNIT = "Check the unit; `flapcast forget FILE` takes a wrong file out."
_CHECK_COLLECTOR = "Check the collector, and ingest what is missing."

_PLAUSIBLE_MEDIANS = {
    "rx_power_dbm": (-30, 10),
    "tx_power_dbm": (-30, 10),
    "bias_ma": (0.5, 600),
    "temperature_c": (-10, 90),
    "pre_fec_ber": (0, 0.05),
}


@dataclass(frozen=True)
class Expectation:
    name: str
    measure: str
    low: float | None
    high: float | None
    complaint: str
    """A template, given the value `seen`, `low` and `high`."""

    def explain(self, seen: float) -> str:
        return self.complaint.format(seen=seen, low=self.low, high=self.high)


def expectations(settings: QualitySettings) -> list[Expectation]:
    return [
        Expectation(
            "reject_share",
            "reject_share",
            None,
            settings.max_reject_share,
            "{seen:.0%} of the rows were rejected; expected at most {high:.0%}. "
            '`flapcast sql "FROM rejects"` says why.',
        ),
        Expectation(
            "coverage",
            "coverage",
            settings.min_coverage,
            None,
            "{seen:.0%} of the trailing week's ports reported; expected at least {low:.0%}. "
            + _CHECK_COLLECTOR,
        ),
        *(
            Expectation(
                f"{name}_null_share",
                f"{name}_null_rise",
                None,
                settings.max_null_rise,
                f"{name} is null in {{seen:.0%}} more of the series than in the trailing week; "
                f"expected at most {{high:.0%}}. {_CHECK_COLLECTOR}",
            )
            for name in READINGS
        ),
        *(
            Expectation(
                f"{name}_unit",
                f"{name}_mw_share",
                None,
                0.25,
                f"{name} looks like mW on {{seen:.0%}} of the lanes; expected dBm. {_CHECK_UNIT}",
            )
            for name in ("rx_power_dbm", "tx_power_dbm")
        ),
        *(
            Expectation(
                f"{name}_range",
                f"{name}_median",
                low,
                high,
                f"the median {name} is {{seen:.3g}}; expected {low} to {high}. {_CHECK_UNIT}",
            )
            for name, (low, high) in _PLAUSIBLE_MEDIANS.items()
        ),
    ]
