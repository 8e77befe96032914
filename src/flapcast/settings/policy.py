"""Settings of the advice and its tickets."""

from pydantic import Field

from flapcast.settings.section import Section


class PolicySettings(Section):
    """What is advised, and the guards on it."""

    max_new_quarantines: int = Field(20, ge=0)
    """New quarantines a night."""
    max_new_tickets: int = Field(30, ge=0)
    """New tickets a night."""
    min_capacity: float = Field(0.75, ge=0, le=1)
    """The share of a switch's fabric links that must stay in service."""
    max_gpus_out_pct: float = Field(2, ge=0, le=100)
    """The percentage of the fleet's GPUs that all standing quarantines may take out."""


class TicketSettings(Section):
    """Where tickets go."""
