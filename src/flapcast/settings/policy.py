"""Settings of the advice."""

from typing import Literal

from pydantic import Field

from flapcast.settings.section import Section

Topology = Literal["auto", "rails", "multi_plane", "switched_pod", "torus", "ring"]


class PolicySettings(Section):
    """What is advised, and the guards on it."""

    max_new_quarantines: int = Field(20, ge=0)
    """New quarantines a night."""
    max_new_tickets: int = Field(30, ge=0)
    """New tickets a night."""
    min_capacity: float = Field(0.75, ge=0, le=1)
    """The share of a switch's fabric links that must stay in service."""
    max_gpus_out_pct: float = Field(2, ge=0, le=100)
    """The percentage of the fleet's GPUs that all standing quarantines may take out. Until you
    set it, a fleet too small for that may still spare one host."""
    breaker_pct: float | None = Field(None, gt=0, le=100, examples=[10])
    """The breaker trips when this percentage of the links turns bad at once. By default 25 in a
    fleet of up to 400 links, falling to 5 at 2,000."""

    half_life_days: float = Field(5, ge=0.1, le=365)
    """The days in which a flap's penalty halves. A lone flap adds 1."""
    dampen_penalty: float = Field(1, gt=0)
    """Above this penalty a link is dampened, until it has fallen to half of it."""
    quarantine_penalty: float = Field(3, gt=0)
    """The penalty that makes a link a heavy offender."""
    min_risk: float = Field(0.5, ge=0, le=1)
    """The 7-day risk below which a forecast alone takes no link out."""
    flap_cost_gpu_hours: float = Field(512, ge=0)
    """What one flap costs where no jobs are known: by default, half an hour on 1,024 GPUs."""
    repair_hours: float = Field(48, ge=0)
    """How long a quarantined link is expected to stay out."""
    ticket_risk: float = Field(0.1, ge=0, le=1)
    """The 7-day risk from which a fault in the readings gets a ticket."""
    lead_days: float = Field(14, ge=0)
    """A BER limit or a laser's end of life that is this near gets a ticket."""

    hold_days: float = Field(7, gt=0, le=365)
    """The quiet days after which a link that nobody repaired counts as recovered."""
    verify_hours: float = Field(12, ge=0, le=8760)
    """The quiet hours after a repair before a link is released."""
    resolve_days: float = Field(3, ge=0, le=365)
    """The quiet days after a repair before its ticket resolves."""
    probation_days: float = Field(14, ge=0, le=365)
    """For this long a released link goes back on one flap, and an ended ticket has no successor."""

    topology: Topology = "auto"
    """auto, rails, multi_plane, switched_pod, torus or ring."""
    pod_topologies: dict[str, Topology] = Field(default_factory=dict, examples=[{"tpu1": "torus"}])
    """The pods whose topology differs from that."""
    gpus_per_host: int = Field(8, ge=1)
    """Assumed where the inventory gives no `gpus`."""
    job_service_level: float = Field(0.75, ge=0, le=1)
    """A job whose GPUs would keep less than this share of their paths should migrate first."""
    fixed_optics: tuple[str, ...] = Field(("cpo*",), examples=[["cpo*", "leaf-9*"]])
    """Patterns of the profiles, part numbers or devices whose optics are not field-replaceable."""

    def spare_gpus(self, fleet_gpus: float, one_host_gpus: float) -> float:
        """How many GPUs may be out of service at once."""
        share = fleet_gpus * self.max_gpus_out_pct / 100
        return share if "max_gpus_out_pct" in self.model_fields_set else max(share, one_host_gpus)
