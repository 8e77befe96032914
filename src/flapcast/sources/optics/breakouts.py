"""Ports that share a module. Many sources repeat all of its lanes under each of them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from flapcast.enums import WarningKind
from flapcast.sources.optics.padding import module_width, power_of_two
from flapcast.sources.optics.quantities import OPTICAL
from flapcast.sources.optics.sample import Lanes, Sample
from flapcast.sources.reader import FileWarning, Source
from flapcast.text import counted

# Junos's et-0/0/8:2, and Linux's swp8s2, sw1p8s2 and enp1s0np8s2.
_CHANNEL = re.compile(r"(?P<cage>[a-z]+-[\d/]+:|(?:sw\d*|\w+n)p\d+s)(?P<number>\d)")
# Each port's copy of the module is read at another moment, and faint light is noisy.
_DRIFT, _FAINT_DBM = 0.5, -25.0


def share_lanes(samples: Iterable[Sample], source: Source) -> Iterator[FileWarning]:
    """Leave each port of a shared module with its own lanes, numbered from 1."""
    numbered: defaultdict[tuple[object, ...], dict[int, Sample]] = defaultdict(dict)
    others = defaultdict(list)
    for sample in samples:
        if not sample.lanes or sample.lists is Lanes.OWN:
            continue
        channel = _CHANNEL.fullmatch(sample.port or source.port or "")
        if channel and sample.lists is Lanes.MODULE:
            numbered[channel["cage"], sample.device, sample.ts][int(channel["number"])] = sample
        elif module := sample.cage or sample.module.get("serial"):
            others[module, sample.device, sample.ts].append(sample)
    for (cage, *_), channels in numbered.items():
        yield from _share_by_number(str(cage), channels, source)
    for ports in others.values():
        if len(ports) > 1:
            yield from _share_in_order(sorted(ports, key=_numbers_in_name), source)


def _share_by_number(
    cage: str, channels: dict[int, Sample], source: Source
) -> Iterator[FileWarning]:
    ports = list(channels.values())
    is_junos = cage.endswith(":")  # which lists no lane that the module lacks
    width = max(max(port.lanes) for port in ports) if is_junos else module_width(ports)
    if width == 1 or any(min(port.lanes) > 1 for port in ports):
        _renumber(ports)
        return
    each = 1 if cage.startswith("xe-") else max(width // power_of_two(max(channels) + 1), 1)
    if each > 1 and len(ports) == 1:
        each = source.settings.breakout_lanes or 1
        if not source.settings.breakout_lanes:
            detail = (
                f"The file shows one breakout port of a module with {width} lanes, so the port is "
                "taken to have one of them: set breakout_lanes under [sources] to say how many."
            )
            yield _warning(ports[0], detail, source)
    for number, port in channels.items():
        port.keep_lanes(number * each, each)


def _share_in_order(ports: list[Sample], source: Source) -> Iterator[FileWarning]:
    numbers = [lane for port in ports for lane in port.lanes]
    if len(numbers) == len(set(numbers)):
        _renumber(ports)
    elif max(numbers) > 1 and all(_repeats(ports[0], port) for port in ports[1:]):
        each, left = divmod(max(module_width(ports), len(ports)), len(ports))
        for position, port in enumerate(ports):
            port.keep_lanes(position * each, 0 if left else each)
            if left:
                detail = (
                    f"{counted(len(ports), 'port')} list the same lanes and cannot have equal "
                    "shares, so their light is not read: collect from a source that names each "
                    "port's lanes."
                )
                yield _warning(port, detail, source)


def _repeats(first: Sample, other: Sample) -> bool:
    """The readings decide, since a serial alone may be a placeholder that many modules have."""
    drift = _DRIFT if first.lists is Lanes.MODULE else 0
    gaps = [
        abs(max(first.lanes[lane][column], _FAINT_DBM) - max(values[column], _FAINT_DBM))
        for lane, values in other.lanes.items()
        for column in OPTICAL
        if column in values and column in first.lanes.get(lane, ())
    ]
    return bool(gaps) and max(gaps) <= drift


def _renumber(ports: list[Sample]) -> None:
    for port in ports:
        if skipped := min(port.lanes) - 1:
            port.keep_lanes(skipped, max(port.lanes) - skipped)


def _numbers_in_name(sample: Sample) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", sample.port or "")]


def _warning(sample: Sample, detail: str, source: Source) -> FileWarning:
    port = sample.port or source.port
    return FileWarning(WarningKind.AMBIGUOUS_ROWS, sample.device, port, detail, sample.ts)
