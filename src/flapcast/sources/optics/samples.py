"""One port's readings at one time, gathered field by field and turned into rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from flapcast.sources.optics.quantities import POWERS, is_missing, measurement, parse_count
from flapcast.sources.reader import Item, Record, Unread
from flapcast.tables.inputs import COUNTERS, CUMULATIVE, FEC_BINS, MODULE, NO_LIGHT_DBM, OPTICS

NO_DIAGNOSTICS = "its ports are empty, or hold copper cables or modules without diagnostics"
COPPER = (
    r"(?i)copper|passive|twinax|rj-?45|(base-?(tx?|c[rux])|(\b|\d)(cu|cr|dac|pcc|a[ce]c))(\b|\d)"
)
COUNTS = {column.name for column in CUMULATIVE}

_ALL_ONES_V = 6.5535
_COPPER = re.compile(COPPER)
_TEXT_COLUMNS = {column.name for column in MODULE} | {"profile"}
_PORT_COLUMNS = COUNTS | {"pre_fec_ber", "ber_window_s", "profile", "uptime_s"}
_LANE_COLUMNS = {*POWERS, "bias_ma", "snr_db"}


@dataclass
class Sample:
    device: str | None
    port: str | None
    ts: datetime | None = None
    line: int | None = None
    floor_dbm: float = NO_LIGHT_DBM
    """What this source reports when there is no light."""
    copper: bool = False
    module: dict[str, Any] = field(default_factory=dict)
    lanes: dict[int, dict[str, Any]] = field(default_factory=dict)
    counters: dict[str, Any] = field(default_factory=dict)
    unread: list[Unread] = field(default_factory=list)

    def set(self, column: str, raw: Any, lane: int | None = None, unit: str = "") -> None:
        """Parse a value as the source wrote it, under the source's own lane number."""
        if is_missing(raw):
            return
        try:
            value = self._parse(column, raw, unit)
        except ValueError as error:
            text = f"{self.port or ''} {column}: {raw}".strip()
            self.unread.append(Unread(self.line, text, f"expected {error} for {column}"))
            return
        if value is None:
            return
        if lane is not None:
            self.lanes.setdefault(lane, {})[column] = value
        else:
            (self.counters if column in _PORT_COLUMNS else self.module)[column] = value

    def set_transitions(self, raw: Any) -> None:
        """Set a count of state changes. A port starts down, so every second one is a link down."""
        self.set("link_downs", raw)
        if "link_downs" in self.counters:
            self.counters["link_downs"] //= 2

    def set_media_type(self, description: Any) -> None:
        self.copper = self.copper or bool(_COPPER.search(str(description)))

    def to_items(self, first_lane: int = 1) -> Iterator[Item]:
        yield from self.unread
        key = {"device": self.device or None, "port": self.port or None, "ts": self.ts}
        if self.module.get("voltage_v") == _ALL_ONES_V:
            reason = "the module's memory reads all ones; reseat or replace it"
            yield Unread(self.line, f"{self.port or ''} {_ALL_ONES_V} V".strip(), reason)
        elif self._has_optics():
            for values in self._lane_values(0 if 0 in self.lanes else first_lane):
                yield Record(OPTICS, self.line, key | values)
        if counters := self._counter_values():
            yield Record(COUNTERS, self.line, key | counters)

    def _parse(self, column: str, raw: Any, unit: str) -> Any:
        if column in _TEXT_COLUMNS:
            return str(raw).strip()
        if column in COUNTS:
            return parse_count(raw)
        value = measurement(column, raw, unit)
        if column in POWERS and value == self.floor_dbm:
            return NO_LIGHT_DBM
        return None if column == "snr_db" and not value else value

    def _has_optics(self) -> bool:
        """Copper reports placeholders that look like 0 dBm or no light; only a laser draws bias."""
        if any(values.get("bias_ma") for values in (self.module, *self.lanes.values())):
            return True
        unpowered = self.module.get("voltage_v") == 0 and not self.module.get("temperature_c")
        return bool(self.module or any(self.lanes.values())) and not self.copper and not unpowered

    def _lane_values(self, first_lane: int) -> Iterator[dict[str, Any]]:
        if not self.lanes:
            yield self.module | {"lane": 1}
            return
        # Beside lanes, a power without a lane is their total, or a placeholder.
        by_lane = {column for values in self.lanes.values() for column in values}
        dropped = _LANE_COLUMNS if by_lane & _LANE_COLUMNS else set()
        shared = {column: value for column, value in self.module.items() if column not in dropped}
        for lane, values in sorted(self.lanes.items()):
            row = shared | values | {"lane": lane + 1 - first_lane}
            if "pre_fec_ber" in values and "ber_window_s" in self.counters:
                row["ber_window_s"] = self.counters["ber_window_s"]
            yield row

    def _counter_values(self) -> dict[str, Any]:
        values = dict(self.counters)
        # A working link fills bin 0 within a microsecond: all zeros means that it was not measured.
        unmeasured = [] if any(values.get(name) for name in FEC_BINS) else list(FEC_BINS)
        if "pre_fec_ber" not in values:
            unmeasured.append("ber_window_s")
        for name in unmeasured:
            values.pop(name, None)
        return values if values.keys() - {"profile", "uptime_s"} else {}


class Samples(dict[tuple[str | None, str | None, datetime | None], Sample]):
    """The samples of a source that scatters one port's fields over many lines."""

    def __init__(self, floor_dbm: float = NO_LIGHT_DBM) -> None:
        self._floor_dbm = floor_dbm

    def get_or_add(
        self, device: str | None, port: str | None, ts: datetime | None, line: int | None = None
    ) -> Sample:
        if (device, port, ts) not in self:
            self[device, port, ts] = Sample(device, port, ts, line, self._floor_dbm)
        return self[device, port, ts]

    def to_items(self) -> Iterator[Item]:
        """A port's lanes count from 0 if any of its samples has a lane 0."""
        from_zero = {(sample.device, sample.port) for sample in self.values() if 0 in sample.lanes}
        for sample in self.values():
            yield from sample.to_items(0 if (sample.device, sample.port) in from_zero else 1)
