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
