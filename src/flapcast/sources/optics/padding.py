"""Lanes that a module lacks. Its memory has room for four or eight, and many tools print all."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from flapcast.sources.optics.quantities import OPTICAL
from flapcast.sources.optics.sample import Lanes, Sample
from flapcast.sources.reader import Unused
from flapcast.tables.inputs import NO_LIGHT_DBM

PADDING = Unused("lanes that the module lacks")
_USUAL_LANES = 4


def power_of_two(least: int) -> int:
    """Modules have 1, 2, 4 or 8 lanes, and are split into as many ports."""
    return 1 << (max(least, 1) - 1).bit_length()


def last_lane_in_use(samples: Iterable[Sample]) -> int:
    """0 if there is none. A dark lane may be in use, unless its laser is seen to be off too."""
    return max(
        (
            lane
            for sample in samples
            for lane, values in sample.lanes.items()
            if _has_signal(values) or not (sample.lane_count or _is_off(values))
        ),
        default=0,
    )


def module_width(samples: Sequence[Sample]) -> int:
    """The optical lanes of the module that these samples show."""
    stated = max(sample.lane_count or 0 for sample in samples)
    listed = max(max(sample.lanes, default=0) for sample in samples)
    if last := max(stated, last_lane_in_use(samples)):
        return min(power_of_two(last), listed)
    # All is dark. Only a tool that prints the module's memory may list more lanes than there are.
    return min(_USUAL_LANES, listed) if samples[0].lists is Lanes.MODULE else listed


def drop_padding(samples: Sequence[Sample]) -> Iterator[Unused]:
    """From one port's samples. A BER beyond the last optical lane is an electrical lane's."""
    width = module_width(samples)
    for sample in samples:
        for lane in [lane for lane in sample.lanes if lane > width]:
            if ber := sample.lanes.pop(lane).get("pre_fec_ber"):
                sample.lanes[lane] = {"pre_fec_ber": ber}
            yield PADDING


def _has_signal(values: dict[str, Any]) -> bool:
    return any(values.get(column, 0) not in (0, NO_LIGHT_DBM) for column in OPTICAL)


def _is_off(values: dict[str, Any]) -> bool:
    if "bias_ma" in values:
        return not values["bias_ma"]
    return values.get("tx_power_dbm") == NO_LIGHT_DBM or values.keys() == {"pre_fec_ber"}
