"""Links in quarantine, read every two hours, and repaired on 20 March at different hours."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from flapcast.ingest.files import ingest
from flapcast.pipeline import stages
from flapcast.publish.results import result_tables
from flapcast.storage.workspace import Workspace

REPAIR_DAY = datetime(2025, 3, 20, tzinfo=UTC)
HOURS = np.arange(-19 * 24 + 1, 8 * 24, 2)
DIRT = 5.0 * (HOURS > -6 * 24)
DIPS = 4.0 * (HOURS % 72 == 13)
CURED_AT = {f"cured at {hour}": hour for hour in (0, 6, 14, 22)}

# The light lost at the Z end, in dB, and the repair with its hour.
LINKS = {
    **{name: (DIRT * (hour > HOURS), "clean", hour) for name, hour in CURED_AT.items()},
    "in vain": (DIRT, "clean", 14),
    "faint": (0.3 * DIRT, "clean", 14),
    "unlogged": (DIRT * (HOURS < 14), None, 14),
    "shut": (DIRT, "clean", 14),
    "loose": (DIPS, "reseat", 14),
    "reseated": (DIPS * (HOURS < 14), "reseat", 14),
}


def at(hours):
    return REPAIR_DAY + timedelta(hours=float(hours))


def optics(link, side, rng):
    shut = (HOURS > -24) & (link == "shut")
    rx = -1 - LINKS[link][0] * (side == "z") + rng.normal(0, 0.03, len(HOURS))
    tx = 1 + rng.normal(0, 0.03, len(HOURS))
    light = {
        "rx_power_dbm": np.where(shut & (side == "z"), -40, rx),
        "tx_power_dbm": np.where(shut & (side == "a"), -40, tx),
    }
    return pl.DataFrame({"ts": [at(hour) for hour in HOURS], "device": link, "port": side, **light})


@pytest.fixture(scope="module")
def advice_on(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("files"), np.random.default_rng(0)
    actions = [(at(-24), link, "z", "quarantine") for link in LINKS]
    actions += [(at(hour), link, "z", work) for link, (_, work, hour) in LINKS.items() if work]
    events = [(at(-24), "shut", "a", "admin_down")]
    events += [(at(13.9), "unlogged", "z", "down"), (at(14), "unlogged", "z", "up")]
    for name, rows, columns in (
        (
            "links",
            [(link, link, "a", link, "z") for link in LINKS],
            "link_id a_device a_port z_device z_port",
        ),
        ("actions", actions, "ts device port action"),
        ("events", events, "ts device port state"),
    ):
        pl.DataFrame(rows, columns.split(), orient="row").write_csv(folder / f"{name}.csv")
    pl.concat(optics(link, side, rng) for link in LINKS for side in "az").write_csv(
        folder / "o.csv"
    )
    workspace = Workspace(tmp_path_factory.mktemp("workspace"))
    ingest(workspace, [folder])

    def advice(day):
        as_of = date(2025, 3, day)
        history = stages.load_history(workspace, as_of)
        scores = stages.score(
            workspace, history, stages.Trained(as_of, workspace.models, None), map
        )
        jobs = stages.assess_jobs(workspace, history)
        results = history, scores, stages.recommend(workspace, history, scores, jobs)
        tables = result_tables(*(each.value for each in results), {})
        rows = tables["recommendations"].join(tables["risk"]["link_id", "cause"], on="link_id")
        return rows.rows_by_key("link_id", named=True, unique=True)

    return {day: advice(day) for day in (21, 22, 23, 28)}


@pytest.mark.parametrize("link", CURED_AT)
def test_a_cured_link_gets_no_second_repair_and_is_released(advice_on, link):
    assert advice_on[21][link]["repair"] is None
    assert advice_on[21 if CURED_AT[link] < 10 else 22][link]["action"] == "release"


def test_a_failed_repair_keeps_its_cause_and_moves_up_one_step(advice_on):
    assert advice_on[21]["in vain"]["repair"] is None
    row = advice_on[22]["in vain"]
    assert (row["action"], row["cause"], row["repair"]) == (
        "quarantine",
        "contamination",
        "replace_fiber",
    )


def test_a_faint_fault_that_outlasts_its_repair_is_not_released(advice_on):
    row = advice_on[28]["faint"]
    assert (row["action"], row["cause"]) == ("quarantine", "contamination")


def test_a_cleaning_that_nobody_logged_shows_in_the_light(advice_on):
    assert advice_on[22]["unlogged"]["action"] == "release"


def test_a_shut_port_is_to_be_enabled(advice_on):
    row = advice_on[28]["shut"]
    assert (row["action"], row["repair"]) == ("quarantine", None)
    assert "enable it" in row["reasons"]


def test_a_link_that_dipped_now_and_then_is_watched_for_longer(advice_on):
    for link in ("loose", "reseated"):
        assert "too little has been read" in advice_on[23][link]["reasons"]
    assert advice_on[28]["reseated"]["action"] == "release"
    assert (advice_on[28]["loose"]["action"], advice_on[28]["loose"]["cause"]) == (
        "quarantine",
        "intermittent",
    )
