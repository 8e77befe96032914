"""What counts as a failure, and as a quiet week."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from flapcast.links.loading import load_history
from flapcast.models.features.timeline import build_timeline, day_number
from flapcast.models.risk.examples import gather_examples, outcomes

END = day_number(date(2026, 3, 1))
CUTOFF = END - 10
DAYS = {
    "quiet": range(-20, 0),
    "flaps": range(-20, 0),
    "repaired": range(-20, 0),
    "quarantined later": range(-20, 0),
    "quarantined": range(-20, 0),
    "down": range(-20, 0),
    "falls silent": range(-20, -8),
    "silent": range(-20, -13),
    "weekly": range(-20, 0, 7),
}


@pytest.fixture(scope="module")
def weeks(stored, tmp_path_factory):
    """By port: whether it flapped in the week after the cut-off, and that week's weight."""

    def rows(what, *rows):
        return pl.DataFrame(rows, ["day", "port", what], orient="row").with_columns(
            device=pl.lit("d")
        )

    workspace = stored(
        optics=rows("rx_power_dbm", *((d + 0.5, port, 0.0) for port in DAYS for d in DAYS[port])),
        events=rows(
            "state",
            (-12.5, "down", "down"),
            *((-5.5, port, "down") for port in ("flaps", "repaired", "quarantined later")),
            *((-5.4, port, "up") for port in ("flaps", "repaired", "quarantined later", "down")),
        ),
        actions=rows(
            "action",
            (-6.9, "repaired", "clean"),
            (-8.9, "quarantined later", "quarantine"),
            (-15.0, "quarantined", "quarantine"),
        ),
    )
    history = load_history(workspace)
    timeline = build_timeline(history)
    links = timeline.links.with_columns(weight=1.0)
    scratch = tmp_path_factory.mktemp("scratch")
    examples = gather_examples(timeline, links, [CUTOFF], workspace.settings, scratch)
    flapped, weight = outcomes(examples, 7, END)
    assert not outcomes(examples, 30, END)[1].any()
    ports = links["a_port"].gather(examples["link"])
    return dict(zip(ports, zip(flapped, np.round(weight * 7), strict=True), strict=True))


def test_a_whole_week_counts_in_full(weeks):
    assert (weeks["quiet"], weeks["flaps"], weeks["weekly"]) == ((False, 7), (True, 7), (False, 7))


def test_only_the_days_before_a_repair_a_quarantine_or_silence_count(weeks):
    assert weeks["repaired"] == (False, 3)
    assert weeks["quarantined later"] == (False, 1)
    assert weeks["falls silent"] == (False, 2)


def test_a_link_out_of_service_or_unobserved_is_no_example(weeks):
    assert not weeks.keys() & {"quarantined", "down", "silent"}
