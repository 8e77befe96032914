"""What its profile's fixed alarm levels would say of a link, to set beside our verdict."""

from dataclasses import dataclass

from flapcast.physics.profiles import Profile
from flapcast.publish.series import LOWER_IS_WORSE, SIGNALS, Series
from flapcast.publish.story import Story
from flapcast.settings import Settings


@dataclass(frozen=True)
class Alarm:
    series: Series
    level: float

    @property
    def exceeded(self) -> bool:
        if self.series.signal in LOWER_IS_WORSE:
            return self.series.now <= self.level
        return self.series.now >= self.level


def alarm_levels(story: Story, profile: Profile, settings: Settings) -> dict[str, float]:
    limits = [row["ber_limit"] for row in story.ber_forecasts if row["ber_limit"]]
    return {
        "ber": min(limits, default=story.link["ber_limit"] or profile.ber_limit),
        "rx_dbm": profile.rx_low_dbm,
        "tx_dbm": profile.tx_low_dbm,
        "bias_rise_pct": settings.laser.end_of_life_pct,
        "temperature_c": profile.temperature_high_c,
    }


def worst_alarms(story: Story, levels: dict[str, float]) -> list[Alarm]:
    """For each signal, a lane beyond its level, else the lane that has worsened most."""
    return [
        max(alarms, key=lambda alarm: (alarm.exceeded, alarm.series.worsening))
        for signal in SIGNALS
        if (alarms := [Alarm(series, levels[signal]) for series in story.lanes(signal)])
    ]
