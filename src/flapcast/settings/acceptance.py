"""Settings of `flapcast accept`."""

from pydantic import Field

from flapcast.settings.section import Section


class AcceptSettings(Section):
    """What a link of a new pod must meet to pass."""

    min_hours: float = Field(12, ge=0, le=8760)
    """How long each end must have been sampled since the link's last repair."""
    max_flaps: int = Field(0, ge=0)
    """Unplanned flaps."""
    ber_margin: float = Field(10, ge=1)
    """Each day's pre-FEC BER must be this many times under the link's limit."""
    max_uncorrectable_per_day: float = Field(5, ge=0)
    """Errors that get past FEC. A 400G Ethernet link at its BER limit has about five a day."""
    max_loss_db: float | None = Field(None, gt=0, le=60, examples=[4])
    """From Tx to the far Rx, each way. By default the profile's budget and 4 dB for the error of
    the two monitors, which is 7 dB for DR4."""
    max_lane_spread_db: float = Field(3, gt=0, le=60)
    """How far a lane's Tx or Rx may lie under its module's best."""
    alarm_margin_db: float = Field(2, ge=0, le=20)
    """How far Tx and Rx must stay above the module's own low alarm. Where it gives none, they must
    meet the profile's levels."""
    max_temperature_c: float | None = Field(None, gt=0, le=150, examples=[65])
    """No sample may reach this. By default the module's own alarm, else its profile's limit."""
