"""The settings in flapcast.toml. The file is optional, and an unknown key is an error."""

from pydantic import Field

from flapcast.settings.models import LaserSettings, ModelSettings, ProfileSettings
from flapcast.settings.pipeline import ClusterSettings, LakeSettings, QualitySettings
from flapcast.settings.policy import PolicySettings, TicketSettings
from flapcast.settings.section import Section
from flapcast.settings.sources import SignalSettings, SourceSettings


class Settings(Section):
    sources: SourceSettings = SourceSettings()
    signals: SignalSettings = SignalSettings()
    quality: QualitySettings = QualitySettings()
    laser: LaserSettings = LaserSettings()
    model: ModelSettings = ModelSettings()
    profiles: dict[str, ProfileSettings] = Field(default_factory=dict)
    policy: PolicySettings = PolicySettings()
    tickets: TicketSettings = TicketSettings()
    lake: LakeSettings = LakeSettings()
    cluster: ClusterSettings = ClusterSettings()
