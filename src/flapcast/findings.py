"""A reason as data: its kind and its facts. It becomes a sentence only where it is shown."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum
from string import Formatter
from typing import Any, Protocol

from flapcast.text import ber_text, counted, hours_or_days

Facts = Mapping[str, Any]


class Kind(Protocol):
    @property
    def name(self) -> str: ...

    def describe(self, facts: Facts) -> str: ...


@dataclass(frozen=True)
class Finding:
    kind: Kind
    facts: Facts

    def __str__(self) -> str:
        return self.kind.describe(self.facts)


def joined(findings: Iterable[Finding]) -> str:
    return "; ".join(map(str, findings))


class Template(Enum):
    """Kinds of finding whose values are format strings. Calling one with facts gives a Finding.

    `{n:#flap}` gives "3 flaps", `{days:ago}` "2 days ago" and `{x:ber}` "2.4e-4". A list is joined
    by its format, and a duration is spelled out.
    """

    def __call__(self, **facts: Any) -> Finding:
        return Finding(self, facts)

    def describe(self, facts: Facts) -> str:
        return _Formatter().vformat(self.value, (), facts)


class _Formatter(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec.startswith("#"):
            return counted(int(value), format_spec[1:])
        if format_spec == "ago":
            return "within a day" if value <= 1 else f"{counted(round(value), 'day')} ago"
        if format_spec == "ber":
            return ber_text(value)
        if isinstance(value, list):
            return format_spec.join(map(str, value))
        return hours_or_days(value) if isinstance(value, timedelta) else format(value, format_spec)
