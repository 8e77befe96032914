"""Removed modules: their records, `rma` and `spares`."""

import shutil
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from markupsafe import Markup

import flapcast
from flapcast.links.loading import load_history
from flapcast.models.spares import forecast_spares
from flapcast.policy.modules import records

START, SWAP, DAYS = datetime(2026, 1, 1, tzinfo=UTC), 30, 48
VERDICTS = {
    "laser": ("module", "Its own laser"),
    "errors": ("module", "The fault left with the module"),
    "flaps": ("module", "The flaps left with the module"),
    "follows": ("module", "The fault followed the module: it showed again in new:follows"),
    "dirt": ("not_module", "The module then worked in new:dirt"),
    "wiped": ("cannot_tell", "Light was lost between the two modules"),
    "muted": ("cannot_tell", "Its laser showed the fault, but so does"),
    "stray": ("cannot_tell", "It had 1 episode"),
    "cleaned": ("cannot_tell", "Other work was done"),
    "bend": ("not_module", "The fault stayed with the port"),
    "port": ("not_module", "The flaps stayed with the port"),
    "far": ("not_module", "The fault was in the laser at the other end"),
    "innocent": ("not_module", "The module then worked in new:innocent"),
    "sound": ("no_fault_found", "Its readings showed no fault"),
}
MOVED = ("laser", "follows", "dirt", "innocent")
FLAP_DAYS = {
    "flaps": range(22, 30),
    "innocent": range(22, 30),
    "cleaned": range(22, 30),
    "port": range(22, DAYS),
    "stray": [29],
}


def readings(case, device, day):
    """Each case's module leaves sw:CASE on day 30. Some go into new:CASE on day 33."""
    own, before = device == "sw", day < SWAP
    wear = np.clip(day - 8, 0, 22) / 22
    row = {"rx_power_dbm": -1, "tx_power_dbm": 1, "bias_ma": 50, "pre_fec_ber": 1e-10}
    if (case, device) in (("laser", "sw"), ("far", "host")) and (before or case == "far"):
        row["bias_ma"] += 8 * wear
    if own and (case == "bend" or (case in ("dirt", "wiped") and before)):
        row["rx_power_dbm"] -= 4 * wear
    if own and before and case in ("errors", "follows"):
        row["pre_fec_ber"] = 10 ** (-10 + 6 * wear)
    if (case, device) == ("follows", "new") and day >= 33:
        row["pre_fec_ber"] = 1e-4
    moved_in = device == "new" and day >= 33
    serial = case.upper() if (own and before) or moved_in else f"{device}-{case}"
    return row | {"serial": serial, "part_number": "A" if device in ("sw", "new") else "B"}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, night):
    root, rng = tmp_path_factory.mktemp("modules"), np.random.default_rng(0)
    links = [("sw", "host", case) for case in VERDICTS] + [("new", "peer", case) for case in MOVED]
    optics = pl.DataFrame(
        {"ts": START + timedelta(day, hours=hour), "device": device, "port": case, "lane": lane}
        | readings(case, device, day)
        for *devices, case in links
        for device in devices
        for day in range(DAYS)
        for hour in (6, 18)
        for lane in (1, 2)
    )
    muted = (pl.col("device") == "sw") & (pl.col("port") == "muted") & (pl.col("lane") == 2)
    optics.with_columns(
        pl.col("rx_power_dbm", "bias_ma") + rng.normal(0, 0.03, len(optics)),
        tx_power_dbm=pl.when(muted).then(-40).otherwise("tx_power_dbm"),
        temperature_c=45 + rng.normal(0, 0.2, len(optics)),
    ).write_parquet(root / "optics.parquet")
    pl.DataFrame(
        {
            "ts": START + timedelta(day, hours=n, seconds=s),
            "device": "sw",
            "port": case,
            "state": to,
        }
        for n, (case, days) in enumerate(FLAP_DAYS.items(), 7)
        for day in days
        for s, to in ((0, "down"), (9, "up"))
    ).write_csv(root / "events.csv")
    pl.DataFrame(
        {"a_device": a, "a_port": case, "z_device": z, "z_port": case} for a, z, case in links
    ).write_csv(root / "links.csv")
    (root / "actions.csv").write_text(
        "ts,device,port,action,note\n2026-01-31 03:00,sw,laser,replace_module,case 7\n"
        "2026-01-31 03:00,sw,cleaned,replace_fiber,"
    )
    return night(root / "workspace", *root.glob("*.*"))


@pytest.fixture
def run(cli, fleet):
    return lambda *arguments: cli(*arguments, "-w", fleet.root)


def record(fleet, serial):
    return flapcast.table(fleet.root, "module_history").filter(serial=serial).row(0, named=True)


def test_a_removed_module_keeps_its_last_forecast(fleet, night, tmp_path):
    """It is what the night before its removal would have said, though none was run."""
    kept = record(fleet, "LASER")
    then = night(tmp_path, *fleet.root.parent.glob("*.*"), as_of=date(2026, 1, 31))
    lasers = flapcast.table(then.root, "laser_forecast").filter(serial="LASER")
    assert kept["last_bias_rise_pct"] == pytest.approx(lasers["bias_rise_pct"].max(), abs=0.1)
    assert kept["last_days_to_eol"] == pytest.approx(lasers["days_to_eol"].min(), rel=0.05)
    assert (kept["removed_ts"], kept["removal_note"]) == (START + timedelta(30, hours=3), "case 7")
    assert record(then, "LASER")["removed_ts"] is None


@pytest.mark.parametrize(
    ("serial", "reason", "cause", "episodes"),
    [
        ("LASER", "module_fault", "laser_aging", 0),
        ("ERRORS", "module_fault", "ber_drift", 0),
        ("DIRT", "link_fault", "contamination", 0),
        ("FAR", "link_fault", "laser_aging", 0),
        ("FLAPS", "link_fault", None, 8),
        ("SOUND", "no_fault", None, 0),
        ("host-sound", None, None, None),
    ],
)
def test_the_reason_for_a_removal(fleet, serial, reason, cause, episodes):
    kept = record(fleet, serial)
    assert (kept["removal_reason"], kept["last_cause"], kept["last_episodes"]) == (
        reason,
        cause,
        episodes,
    )


def test_show_gives_a_pulled_module_its_own_record(run):
    text = run("show", "errors").out
    assert text.startswith("ERRORS  removed")
    assert "BER rose" in text
    assert "sw-errors" not in text
    [row] = run("show", "ERRORS", "-o", "json").rows
    assert (row["serial"], row["status"], row["cause"]) == ("ERRORS", "removed", "ber_drift")
    assert row.keys() >= run("show", "sw:errors", "-o", "json").rows[0].keys()
    assert (row["p_flap_7d"], row["signals"]) == (None, [])


def test_a_module_that_was_pulled_for_a_fault_is_warned_of_in_its_next_port(fleet, run):
    warned = flapcast.table(fleet.root, "data_warnings").filter(kind="faulty_module_reused")
    assert warned["device", "port"].rows() == [("new", c) for c in ("follows", "innocent", "laser")]
    assert warned["as_of"].null_count() == 0
    said = "Its module, LASER, was pulled from sw:laser on 2026-01-31 for a fault"
    [report] = fleet.data.glob("reports/*/report.html")
    for text in (run("show", "LASER").out, report.read_text()):
        assert said in text


def test_records_are_worked_out_once_and_again_after_a_late_file(
    fleet, tmp_path, monkeypatch, cli, write
):
    copy = type(fleet)(shutil.copytree(fleet.root, tmp_path / "copy"))
    worked_out, past_states = [], records.past_states

    def counting(history, moments, *rest):
        worked_out.append(len(moments))
        return past_states(history, moments, *rest)

    monkeypatch.setattr(records, "past_states", counting)
    cached = records.module_records(copy, load_history(copy))
    shutil.rmtree(copy.cache)
    assert records.module_records(copy, load_history(copy)).equals(cached)
    late = write("late.csv", "ts,device,port,lane,rx_power_dbm\n2026-02-02 12:00,sw,sound,1,-1")
    cli("ingest", late, "-w", copy.root)
    records.module_records(copy, load_history(copy))
    assert worked_out == [len(VERDICTS) + len(MOVED), len(MOVED)]


def test_rma_tells_whose_fault_it_was(run, tmp_path):
    rows = run("rma", *VERDICTS, "--to", tmp_path, "-o", "json").rows
    found = {
        row["serial"].lower(): (row["verdict"], row["reasons"][: len(VERDICTS[case][1])])
        for row, case in zip(rows, VERDICTS, strict=True)
    }
    assert found == VERDICTS


def test_a_module_s_page_holds_its_evidence(run, fleet):
    assert run("rma", "LASER").code == 0
    html = (fleet.reports("rma") / "LASER.html").read_text()
    text = Markup(html.partition("<body>")[2]).striptags()
    for words in (
        "sw:laser 2026-01-01 to 2026-01-31",
        "new:laser 2026-02-03 to 2026-02-17, and not seen to leave",
        f"At least {30 * 24 - 3 + 14 * 24 + 12:,} hours",
        "The technician noted: case 7",
        "45 °C on average",
        "Peers are the 17 other modules",
    ):
        assert words in text
    assert html.count("<article>") == 6
    assert "<script" not in html


def test_a_module_that_is_still_in_its_port_is_not_blamed_for_flaps(run):
    [row] = run("rma", "sw-port", "-o", "json").rows
    assert (row["verdict"], "still in its port" in row["reasons"]) == ("cannot_tell", True)


def test_a_part_s_rate_counts_only_proven_failures(run):
    [row] = run("rma", "--part", "a", "-o", "json").rows
    hours = 18 * (DAYS * 24 - 12)
    assert (row["modules"], row["failures"]) == (32, 4)
    assert [row[n] * hours / 1e9 for n in ("fit", "fit_low", "fit_high")] == pytest.approx(
        [4, 1.090, 10.24], rel=0.01
    )
    assert row["reasons"].startswith("Chance can explain")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["LASEE"], "Did you mean 'LASER'"),
        (["--part", "../Z"], "No module has the part number"),
        ([], "one or more serials, or else --part"),
    ],
)
def test_rma_refuses_what_it_does_not_know(run, arguments, said):
    outcome = run("rma", *arguments)
    assert (outcome.code, said in outcome.err) == (2, True)


def test_spares_count_new_modules_only(run):
    """Four modules only moved. The rest went on one day, but most of them for a fault."""
    parts = {row["part_number"]: row for row in run("spares", "-o", "json").rows}
    assert [(p["installed"], p["replaced"]) for p in parts.values()] == [(18, 14), (18, 0)]
    assert parts["A"]["low"] < parts["A"]["expected"] < parts["A"]["high"]
    assert parts["B"]["high"] >= parts["B"]["due"] == 1


def test_sound_modules_that_are_exchanged_in_bulk_are_no_trend(cli, write):
    rows = "".join(
        f"2026-03-{day:02},sw,e{n},1,{-1 - day / 100},{n}-{day > 5},A\n"
        for day in range(1, 11)
        for n in range(12)
    )
    cli("run", write("o.csv", "ts,device,port,lane,rx_power_dbm,serial,part_number\n" + rows))
    outcome = cli("spares", "-o", "json")
    assert (outcome.rows[0]["replaced"], outcome.rows[0]["expected"]) == (0, 0)
    assert "12 sound modules that were exchanged in bulk" in outcome.err
    assert "too few to tell" in outcome.err


def lit(days, serial="old", port="e1", off=lambda hour, lane: False):
    """Rows of two lanes, every four hours from hour 0 of March."""
    return "".join(
        f"{datetime(2026, 3, 1, tzinfo=UTC) + timedelta(hours=hour)},sw,{port},{lane},"
        f"{-1 - hour % 3 / 50},{-40 if off(hour, lane) else 1},{serial}\n"
        for hour in range(int(24 * days[0]), int(24 * days[1]), 4)
        for lane in (1, 2)
    )


def dies(at_hour):
    return lambda hour, lane: hour >= at_hour and lane == 1


@pytest.mark.parametrize(
    ("optics", "mark", "reason", "verdict"),
    [
        (lit((0, 8.5), off=dies(196)) + lit((8.5, 12), "new"), "", "module_fault", "module"),
        (lit((0, 8.5), off=dies(200)) + lit((8.5, 12), "new"), "", "unknown", "cannot_tell"),
        (lit((0, 8.5), off=dies(96)), "09 10:00,sw,e1,replace_module", "module_fault", "module"),
        (
            lit((0, 8), off=dies(96)) + lit((8, 12), "new"),
            "12,sw,e1,retire",
            "module_fault",
            "module",
        ),
        (lit((0, 1)) + lit((1, 12), "new"), "", "no_fault", "cannot_tell"),
        (
            lit((0, 4)) + lit((4, 5), "0000") + lit((5, 8), "OLD") + lit((8, 9)),
            "",
            None,
            "no_fault_found",
        ),
    ],
    ids=["dies that day", "one dark sample", "no successor", "retired", "one day", "dirty serials"],
)
def test_a_module_s_end_is_seen_however_it_comes(cli, write, optics, mark, reason, verdict):
    optics += lit((0, 12), "other", "e2")
    files = [write("o.csv", "ts,device,port,lane,rx_power_dbm,tx_power_dbm,serial\n" + optics)]
    files += [write("a.csv", f"ts,device,port,action\n2026-03-{mark}")] if mark else []
    assert cli("run", "--accept-quality", *files).code == 0
    assert cli("show", "old", "-o", "json").rows[0].get("removal_reason") == reason
    assert cli("rma", "old", "-o", "json").rows[0]["verdict"] == verdict


def test_a_link_that_stayed_down_until_the_swap_blames_its_module(cli, write):
    optics = lit((0, 8)) + lit((8, 14), "new")
    log = "ts,device,port,state\n2026-03-07 09:00,sw,e1,down\n2026-03-09 00:00,sw,e1,up"
    header = "ts,device,port,lane,rx_power_dbm,tx_power_dbm,serial\n"
    cli("ingest", write("o.csv", header + optics), write("e.csv", log))
    assert "stayed down until new took" in cli("rma", "old", "-o", "json").rows[0]["reasons"]


def test_without_serials_the_logged_replacements_count(cli, write):
    log = "ts,device,port,state\n2026-03-01,sw,e1,up\n2026-03-30,sw,e1,up"
    marks = "".join(f"2026-03-{day},sw,e1,replace_module\n" for day in (10, 20))
    cli("run", write("e.csv", log), write("a.csv", "ts,device,port,action\n" + marks))
    [row] = cli("spares", "-o", "json").rows
    assert (row["part_number"], row["replaced"]) == (None, 2)


def usage(**columns):
    usual = {"installed": 1000, "module_days": 90_000, "replaced": 90, "foreseen": 45, "due": 20}
    return pl.DataFrame(usual | columns)


def test_the_forecast_is_the_fleet_s_own_rate_unless_unusually_many_are_due():
    assert forecast_spares(usage(), 30)["expected"][0] == pytest.approx(30, rel=0.05)
    small = usage(installed=44, module_days=2200, replaced=11, foreseen=0, due=0)
    assert forecast_spares(small, 30)["expected"][0] == pytest.approx(6.6, abs=0.1)
    assert forecast_spares(usage(due=200), 30)["low"][0] > 150
    assert forecast_spares(usage(replaced=0, foreseen=0), 30)["expected"][0] >= 20
