"""Settings of the models."""

from pydantic import Field

from flapcast.settings.section import Section


class LaserSettings(Section):
    """The laser aging model."""

    end_of_life_pct: float = Field(20, gt=0)
    """The bias rise, at equal temperature, that counts as end of life."""


class ModelSettings(Section):
    """The risk model."""

    retrain_days: int = Field(7, ge=1)
    """Days between trainings."""
    watch_p: float = Field(0.05, gt=0, le=1)
    """The 7-day risk from which a link's status is watch."""
    at_risk_p: float = Field(0.3, gt=0, le=1)
    """The 7-day risk from which a link's status is at_risk."""
