"""Settings of the readers."""

from pydantic import Field

from flapcast.settings.section import Section


class SourceSettings(Section):
    """How input files are read."""

    path_pattern: str | None = Field(None, examples=["{device}/{port}/{ts}.json"])
    """What files do not say, taken from the end of their paths."""
