"""The settings in flapcast.toml. The file is optional, and an unknown key is an error."""

from pydantic import Field

from flapcast.settings.acceptance import AcceptSettings
from flapcast.settings.jobs import JobSettings
from flapcast.settings.models import LaserSettings, ModelSettings, ProfileSettings
from flapcast.settings.monitoring import MonitoringSettings
from flapcast.settings.pipeline import ClusterSettings, LakeSettings, QualitySettings
from flapcast.settings.policy import PolicySettings
from flapcast.settings.pull import PullSources
from flapcast.settings.scripts import ScriptSettings
from flapcast.settings.section import Section
from flapcast.settings.sources import SignalSettings, SourceSettings
from flapcast.settings.switches import SwitchSettings
from flapcast.settings.tickets import TicketSettings


class Settings(Section):
    sources: SourceSettings = SourceSettings()
    pull: PullSources = Field(default_factory=dict)
    signals: SignalSettings = SignalSettings()
    quality: QualitySettings = QualitySettings()
    laser: LaserSettings = LaserSettings()
    model: ModelSettings = ModelSettings()
    profiles: dict[str, ProfileSettings] = Field(default_factory=dict)
    jobs: JobSettings = JobSettings()
    policy: PolicySettings = PolicySettings()
    accept: AcceptSettings = AcceptSettings()
    tickets: TicketSettings = TicketSettings()
    switches: SwitchSettings = SwitchSettings()
    scripts: ScriptSettings = ScriptSettings()
    monitoring: MonitoringSettings = MonitoringSettings()
    lake: LakeSettings = LakeSettings()
    cluster: ClusterSettings = ClusterSettings()
