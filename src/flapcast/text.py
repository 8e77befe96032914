"""Counts and durations in words, and users' text kept inert in spreadsheets and terminals."""

import re
from collections.abc import Iterable
from datetime import timedelta
from urllib.parse import quote

FORMULA_START = r"^[=+\-@\t\r]"
DURATION_UNITS = (("days", 86_400), ("h", 3600), ("min", 60))
"""A duration is given in the largest of these of which it has two, else in seconds."""

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def for_spreadsheet(text: str) -> str:
    return re.sub(FORMULA_START, r"'\g<0>", text)


def for_terminal(text: str) -> str:
    """Control characters are spelled out, so that a name cannot move the cursor."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def for_file_name(text: str) -> str:
    """Different texts give different names, and none leaves its folder."""
    return quote(text, safe="").replace(".", "%2E", text.startswith("."))


def without_passwords(text: str) -> str:
    """The user and password of each URL are left out."""
    return re.sub(r"(?<=://)\S+@", "", text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(names: Iterable[object], most: int = 5) -> str:
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most:,} more" if texts[most:] else ""
    return ", ".join(texts[:most]) + more


def natural_order(name: str) -> tuple[str, str]:
    """A key that sorts rack2 before rack10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


def hours_or_days(span: timedelta) -> str:
    hours = max(0, span // timedelta(hours=1))
    return counted(hours, "hour") if hours < 48 else counted(hours // 24, "day")


def ber_text(ber: float) -> str:
    return f"{ber:.1e}".replace("e-0", "e-")


def cable_text(label: str | None, kind: str | None, length_m: float | None) -> str:
    return "; ".join(filter(None, (label, kind, f"{length_m:g} m" if length_m else None)))


def one_line(text: str | None) -> str:
    return " ".join(for_terminal(text or "").split())
