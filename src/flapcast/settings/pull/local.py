"""Settings of the sources on this machine: files and commands."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from flapcast.settings.pull.clearing import clearing_words
from flapcast.settings.pull.common import Duration, PullSettings
from flapcast.settings.sources import zone_named

PLACEHOLDER = re.compile(r"\{(device|since|since_epoch)\}")


def _device_name(name: str) -> str:
    """It becomes an argument, which ssh hands to a shell, and part of a path."""
    if not re.fullmatch(r"\w[\w.:-]{0,200}", name):
        raise ValueError("a device's name starts with a letter or digit, and may hold . : - and _")
    return name


class LocalSettings(PullSettings):
    format: str | None = Field(None, examples=["syslog"])
    """The format, where it cannot be told from the content."""
    device: str | None = Field(None, examples=["leaf1"])
    """The device of rows that name none."""
    port: str | None = Field(None, examples=["Ethernet1"])
    """The port of rows that name none."""
    timezone: Annotated[str, AfterValidator(lambda name: zone_named(name).key)] | None = Field(
        None, examples=["America/Los_Angeles"]
    )
    """The zone of times that carry none, if not the one under [sources]."""


class FilesSettings(LocalSettings):
    """Files that stay where they are, such as growing and rotated logs."""

    kind: Literal["files"] = "files"
    """It may be left out where it is the source's name."""
    glob: str = Field(min_length=1, examples=["/var/log/network/**/*.log*"])
    """The files. ** stands for any folders. A relative pattern starts at the workspace."""


class ProgramSettings(PullSettings):
    timeout_s: float = Field(300, gt=0, le=86_400)
    """How long one command may take."""
    max_output_mb: float = Field(200, gt=0)
    """The most that one command may print."""
    ok_statuses: tuple[int, ...] | None = Field(None, min_length=1, examples=[[0, 1]])
    """The exit statuses of a run that worked. If unset 0, and for ibqueryerrors also 1."""


class CommandSettings(ProgramSettings, LocalSettings):
    """The output of a command of your own."""

    kind: Literal["command"] = "command"
    """It may be left out where it is the source's name."""
    args: tuple[str, ...] = Field(min_length=1, examples=[["ssh", "{device}", "show logging"]])
    """The program and its arguments. No shell reads them. {since} (local time) and {since_epoch}
    stand for the start of the period to fetch."""
    devices: tuple[Annotated[str, AfterValidator(_device_name)], ...] = Field(
        (), examples=[["leaf1", "leaf2"]]
    )
    """Run the command once for each, with its name in place of {device}."""
    parallel: int = Field(8, ge=1, le=64)
    """How many devices' commands run at once."""
    history: Duration = "7d"
    """How far back {since} lies at the first pull."""
    overlap: Duration = "1h"
    """How far {since} lies before the last run that worked, for what is recorded late."""

    @field_validator("args")
    @classmethod
    def _clears_no_counter(cls, args: tuple[str, ...]) -> tuple[str, ...]:
        if words := next(clearing_words(args), None):
            raise ValueError(
                f"`{words}` clears counters. That hides errors from every other tool that reads "
                "them, and Flapcast needs their running totals. Take it out"
            )
        return args

    @model_validator(mode="after")
    def _devices_fit_args(self) -> Self:
        if self.device and self.devices:
            raise ValueError("set device or devices, not both")
        has_placeholder = any("{device}" in arg for arg in self.args)
        if self.devices and not has_placeholder:
            raise ValueError("args needs {device}, or every device would get the same output")
        if has_placeholder and not self.devices:
            raise ValueError("args holds {device}, so list the names under devices")
        return self
