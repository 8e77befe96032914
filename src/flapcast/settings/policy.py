"""Settings of the advice and its tickets."""

from typing import Literal, Self

from pydantic import Field, HttpUrl, model_validator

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
    """What one flap costs: by default, half an hour of a job on 1,024 GPUs."""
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


class _Server(Section):
    url: HttpUrl

    @model_validator(mode="after")
    def _no_password(self) -> Self:
        if self.url.username or self.url.password:
            raise ValueError("url may hold no user or password; secrets come from the environment")
        return self


class JiraSettings(_Server):
    """Jira Cloud. Its API token comes from FLAPCAST_JIRA_TOKEN."""

    url: HttpUrl = Field(examples=["https://example.atlassian.net"])
    """Your site."""
    user: str = Field(examples=["flapcast@example.com"])
    """The account that the token belongs to."""
    project: str = Field(pattern=r"^\w+$", examples=["NET"])
    """The project's key."""
    issue_type: str = "Task"
    """The type of new issues."""


class ServiceNowSettings(_Server):
    """ServiceNow. Its password comes from FLAPCAST_SERVICENOW_PASSWORD."""

    url: HttpUrl = Field(examples=["https://example.service-now.com"])
    """Your instance."""
    user: str = Field(examples=["flapcast"])
    """The account that files the incidents."""
    assignment_group: str | None = Field(None, examples=["Data center operations"])
    """Who gets new incidents."""
    close_code: str = "Solution provided"
    """One of your instance's resolution codes."""


class GiteaSettings(_Server):
    """Gitea. Its access token comes from FLAPCAST_GITEA_TOKEN."""

    url: HttpUrl = Field(examples=["https://git.example.com"])
    """Your server."""
    repository: str = Field(pattern=r"^[\w.-]+/[\w.-]+$", examples=["network/repairs"])
    """The owner and name of the repository that holds the issues."""


class WebhookSettings(_Server):
    """A Standard Webhook. Its signing secret comes from FLAPCAST_WEBHOOK_SECRET."""

    url: HttpUrl = Field(examples=["https://hooks.example.com/flapcast"])
    """Where each change of a ticket is posted."""


class TicketSettings(Section):
    """Where tickets go besides tickets.json: to at most one tracker, and to a webhook."""

    timeout_s: float = Field(20, gt=0, le=600)
    """How long one request may take, from connecting to the end of the reply."""
    total_timeout_s: float = Field(900, gt=0, le=86_400)
    """How long each sink may take in one night. What is not sent by then waits for the next."""
    jira: JiraSettings | None = None
    servicenow: ServiceNowSettings | None = None
    gitea: GiteaSettings | None = None
    webhook: WebhookSettings | None = None

    @model_validator(mode="after")
    def _one_tracker(self) -> Self:
        if sum(map(bool, (self.jira, self.servicenow, self.gitea))) > 1:
            raise ValueError("tickets go to one tracker; keep one of jira, servicenow and gitea")
        return self
