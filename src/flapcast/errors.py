"""Failures that the user can fix. Each says what was wrong and what to do about it."""

from flapcast.text import without_passwords

RECOVERY = "Restore it from a backup, or run `flapcast repair`."


class FlapcastError(Exception):
    """A failure with a message meant for the user."""

    exit_code = 1

    def __str__(self) -> str:
        return without_passwords(super().__str__())


class UsageError(FlapcastError):
    """A wrong argument, setting or workspace."""

    exit_code = 2


class RefusedError(FlapcastError):
    """A file that cannot be read. The message leaves out the file's name, which callers add."""

    exit_code = 3


class NoRowsError(RefusedError):
    """A file that was understood, and holds nothing that a table takes."""


class QualityError(FlapcastError):
    """The quality gate failed, so nothing was published."""

    exit_code = 3


class DamageError(FlapcastError):
    """A file of the workspace is lost, or cannot be read."""

    exit_code = 3


class SinkError(FlapcastError):
    """The night was published, but a ticket sink or a live source failed."""

    exit_code = 4


class NotAcceptedError(FlapcastError):
    """A link of a new pod failed, or was not watched for long enough."""

    exit_code = 5
