import json

import polars as pl
import pytest

from flapcast.errors import RefusedError

ENDS = ("a_device", "a_port", "z_device", "z_port")


@pytest.fixture
def captures(public_data):
    return public_data / "captures"


@pytest.mark.parametrize(
    ("name", "links"),
    [
        ("ibnetdiscover/topograph_example.out", 1074),
        ("ibnetdiscover/ufm_small_topo_file", 15),
        ("ibnetdiscover_ports/test.out", 4),
        ("ibnetdiscover_ports/test2.out", 1),
    ],
)
def test_each_cable_is_one_link_and_no_port_is_in_two(read, captures, name, links):
    reading = read(captures / name)
    rows = reading["links"].select(ENDS).rows()
    assert (len(rows), reading.unread, reading.rejects) == (links, [], [])
    assert len({end for row in rows for end in (row[:2], row[2:])}) == 2 * links


def test_adapters_that_share_a_description_go_by_guid(read, captures):
    links = read(captures / "ibnetdiscover/topograph_example.out")["links"]
    assert links.filter(pl.col("a_device").str.starts_with("0x")).height == 69
    first = ("a08-p1-dgx-04-c01", "mlx5_5", "A09-P1-IBLEAF-04-04", "1", "host")
    assert links.select(*ENDS, "role").row(0) == first


def test_ports_without_peers_are_no_topology(read, captures):
    with pytest.raises(RefusedError, match="no port with a cable"):
        read(captures / "ibnetdiscover_ports/test3.out")


@pytest.mark.parametrize(
    "name",
    [
        "napalm_eos/show_lldp_neighbors.json",
        "napalm_junos/get-lldp-neighbors-information.xml",
        "napalm_nxos/show_lldp_neighbors.json",
        "napalm_nxos/show_lldp_neighbors_detail.json",
    ],
)
def test_lldp_agrees_with_napalm_but_for_management_ports(read, captures, name):
    path = captures / "lldp" / name
    napalm = json.loads(path.with_name("expected_result.json").read_text())
    links = read(path, device="sw1")["links"].select(ENDS[1:]).rows()
    assert {(port.replace("Eth1", "Ethernet1"), *far) for port, *far in links} == {
        (port.removesuffix(".0"), far["hostname"], far["port"])
        for port, (far,) in napalm.items()
        if port not in ("Management0", "me0.0")
    }
