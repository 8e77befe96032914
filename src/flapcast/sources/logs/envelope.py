"""What surrounds a message: its stamp and its host, as senders and collectors write them."""

import polars as pl

from flapcast.sources.stamps import MONTHS, ZONE_HOURS

_MONTH = "|".join(month.title() for month in MONTHS)
_NAME = r"[A-Za-z0-9](?:[\w.:-]*\w)?"
_CLOCK = r"\d\d?:\d\d:\d\d"
_DATE = rf"\d{{4}}[-/]\d\d[-/]\d\d[T ]|(?:\d{{4}} )?(?:{_MONTH}) +\d\d? +(?:\d{{4}} +)?"
# Both Python and Polars run this one.
STAMPED = rf"^[^,;\t\"]{{0,120}}?(?:{_DATE}){_CLOCK}(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?[ :\]]+\S+ +\S"

_ZONES = "|".join((*ZONE_HOURS, "CST", "IST", "BST"))
_ENVELOPE = (
    rf"^(?P<before>.*?)(?P<date>{_DATE})(?P<clock>{_CLOCK})"
    # OpenSM puts a space before its microseconds.
    r"(?:[.,](?P<fraction>\d+)| (?P<micros>\d{6}) \[)?"
    rf"(?P<zone>Z| ?[+-]\d\d:?\d\d| (?:{_ZONES})\b[ :]| [A-Z]{{2,4}}T:)?"
    r"(?: ?(?P<late_year>(?:19|20)\d\d)[ \]])?"
    rf"(?: *(?:<[\w.]+> )?(?P<host>{_NAME}) (?P<pci>[0-9a-f]{{4}}:[0-9a-f]{{2}}:)?)?"
)
# Cisco devices put their name before their own stamp: "521: leaf1: *Nov 14", "leaf1 LC/0/2/CPU0:".
_ORIGIN = (
    rf"(?:^|[> ])(?:\d+: )*(?P<name>{_NAME})(?:: (?:\d+: )?[*.]?| +(?:\w+/)+\w+: ?)"
    rf"(?:{_DATE}){_CLOCK}"
)
_ADDRESS = r"^[\d.]+$|:"


def with_envelope(lines: pl.DataFrame) -> pl.DataFrame:
    """Adds the first stamp's year, month, day, clock and zone, and `host`; null where absent."""
    parts = lines.select(pl.col("text").str.extract_groups(_ENVELOPE)).unnest("text")
    date, host = pl.col("date"), pl.col("host")
    # After the stamp of dmesg comes the driver, and UFM's severity is no host either.
    host = pl.when(pl.col("pci").is_null(), pl.col("micros").is_null()).then(host)
    numbers = {month.title(): f"{number:02}" for number, month in enumerate(MONTHS, 1)}
    parts = parts.select(
        year=pl.coalesce(date.str.extract(r"(\d{4})"), "late_year").cast(pl.Int32),
        month=pl.coalesce(
            date.str.extract(r"[-/](\d\d)[-/]"),
            date.str.extract(f"({_MONTH})").replace(numbers),
        ).cast(pl.Int8),
        day=date.str.extract(r"(?:[a-z] +|[-/]\d\d[-/])(\d\d?)").cast(pl.Int8),
        clock=pl.format(
            "{}.{}", "clock", pl.coalesce("fraction", "micros", pl.lit("0")).str.head(6)
        ).str.to_time("%H:%M:%S%.f", strict=False),
        zone=pl.col("zone").str.strip_chars(" :"),
        host=host,
    )
    return _with_origin(lines.hstack(parts))


def _with_origin(lines: pl.DataFrame) -> pl.DataFrame:
    """A collector that knows a sender only by its address still passes on the sender's name."""
    host = pl.col("host")
    unnamed = host.is_null() | host.str.contains(_ADDRESS)
    origin = pl.when(unnamed).then("text").str.extract(_ORIGIN)
    origin = pl.when(~origin.str.contains(r"^\d+$|:")).then(origin)
    return lines.with_columns(host=pl.coalesce(origin, host))
