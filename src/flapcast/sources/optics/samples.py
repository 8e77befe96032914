"""All the samples of one command's output, and the steps from them to rows."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import Any

from flapcast.sources.optics.alarms import threshold_named
from flapcast.sources.optics.breakouts import share_lanes
from flapcast.sources.optics.padding import drop_padding
from flapcast.sources.optics.quantities import is_missing
from flapcast.sources.optics.sample import Lanes, Sample
from flapcast.sources.parsing.commands import CommandOutput
from flapcast.sources.reader import Item, Unused
from flapcast.tables.inputs import NO_LIGHT_DBM

_NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*(?![\d.,:/x_-])")

_Rivals = dict[tuple[int, str], list[Callable[[], None]]]


class Samples(dict[tuple[str | None, str | None, datetime | None], Sample]):
    def __init__(
        self, output: CommandOutput, lists: Lanes = Lanes.EITHER, floor_dbm: float = NO_LIGHT_DBM
    ) -> None:
        self.device = output.device
        self._source, self._lists, self._floor_dbm = output.source, lists, floor_dbm
        self._unused: set[str] = set()
        self._counts: defaultdict[tuple[object, ...], _Rivals] = defaultdict(dict)

    def of(
        self,
        port: str | None,
        ts: datetime | None = None,
        line: int | None = None,
        device: str | None = None,
    ) -> Sample:
        """A port's sample, made on first use. The device is the prompt's, unless given."""
        key = (device or self.device, port, ts)
        if key not in self:
            self[key] = Sample(*key, line, self._floor_dbm, self._lists)
        return self[key]

    def skip(self, name: str, raw: Any = 0) -> None:
        """Note a field that is not read, if it holds a number."""
        if name not in self._unused and _NUMBER.match(str(raw)):
            self._unused.add(name)

    def set_other(self, sample: Sample, name: str, raw: Any, power_unit: str = "") -> None:
        """A field that is no reading is an alarm threshold, or else is not used."""
        if threshold := threshold_named(name):
            sample.set_threshold(threshold, raw, power_unit if "power" in threshold[0] else "")
        else:
            self.skip(name, raw)

    def offer_count(
        self, sample: Sample, column: str, raw: Any, name: str, rank: int, unit: str = ""
    ) -> None:
        """Of a port's counters for one column only that of least rank is read: two never mix."""
        if not is_missing(raw):
            rivals = self._counts[sample.device, sample.port, column]
            rivals.setdefault((rank, name), []).append(partial(sample.set, column, raw, unit=unit))

    def to_items(self, first_lane: int = 1) -> Iterator[Item]:
        """A port's lanes count from 0 if any of its samples has a lane 0."""
        for rivals in self._counts.values():
            for set_count in rivals.pop(min(rivals)):
                set_count()
            self._unused.update(name for _, name in rivals)
        by_port = defaultdict(list)
        for sample in self.values():
            by_port[sample.device, sample.port].append(sample)
        for samples in by_port.values():
            if first_lane == 0 or any(0 in sample.lanes for sample in samples):
                for sample in samples:
                    sample.lanes = {lane + 1: values for lane, values in sample.lanes.items()}
        yield from share_lanes(self.values(), self._source)
        for samples in by_port.values():
            yield from drop_padding(samples)
        for sample in self.values():
            yield from sample.to_items()
        yield from map(Unused, self._unused)
