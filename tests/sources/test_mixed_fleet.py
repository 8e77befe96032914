from pathlib import Path

import pytest

import flapcast

EXAMPLE = Path(__file__).parents[2] / "data" / "examples" / "mixed-fleet"
DIRTY = "gpu02:mlx5_0--ibleaf1:2"
SHUT = "leaf1:Ethernet50/1--spine1:Ethernet2/1"


@pytest.fixture(scope="module")
def ask(night, tmp_path_factory):
    workspace = night(tmp_path_factory.mktemp("mixed"), EXAMPLE)
    return lambda sql: flapcast.query(workspace.root, sql).rows()


def test_every_file_is_read_whole(ask):
    assert ask("select count(*) from rejects") == [(0,)]
    assert ask("select status, count(*) from files group by all") == [("stored", 65)]


def test_every_port_joins_its_link(ask):
    assert ask("select link_id, status from risk order by link_id") == [
        ("gpu01:mlx5_0--ibleaf1:1", "ok"),
        (DIRTY, "at_risk"),
        ("leaf1:Ethernet49/1--spine1:Ethernet1/1", "ok"),
        (SHUT, "ok"),
    ]
    lanes = ask(
        "select link_id, count(distinct (device, port, lane)) "
        "from optics left join link_ports using (device, port) group by link_id"
    )
    assert [count for _, count in lanes] == [8, 8, 8, 8]


def test_each_outage_is_one_flap_however_many_report_it(ask):
    assert ask("select link_id, source, planned_reason from flaps order by down_ts") == [
        (SHUT, "log", "admin"),
        (DIRTY, "log", None),
        (DIRTY, "log", None),
    ]


def test_the_dirty_connector_is_found_from_both_ends(ask):
    ((*verdict, reasons, repair),) = ask(
        "select cause, suspect_device, suspect_port, suspect_lane, risk.reasons, repair "
        "from risk join recommendations using (link_id)"
    )
    assert (*verdict, repair) == ("contamination", "gpu02", "mlx5_0", 3, "clean")
    assert "far Tx" in reasons
    assert "not reported" not in reasons
