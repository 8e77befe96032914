"""From vendors' files to links: whatever a tool calls a port, its rows land on the right link."""

import json
from datetime import UTC, datetime

import pytest

from flapcast.ingest.files import ingest
from flapcast.links.loading import load_history
from flapcast.sources.reader import ReadOptions

NOON = datetime(2025, 3, 1, 12, tzinfo=UTC)
FABRIC = """\
Switch 65 "S-0002c90300aa0100" # "MF0;ibleaf1:MQM9700/U1" enhanced port 0 lid 1 lmc 0
[5] "H-0002c90300bb0010"[1](2c90300bb0011) # "gpu01 mlx5_0" lid 11 4xNDR
[6] "H-0002c90300bb0020"[1](2c90300bb0020) # "gpu01 mlx5_1" lid 12 4xNDR
[7] "H-0002c90300bb0030"[1](2c90300bb0030) # "localhost mlx5_0" lid 13 4xNDR
[8] "H-0002c90300bb0040"[1](2c90300bb0040) # "localhost mlx5_0" lid 14 4xNDR
"""


@pytest.fixture
def history(workspace, write):
    def load(*texts):
        paths = [write(f"in/{number}.txt", text) for number, text in enumerate(texts)]
        ingest(workspace, paths, ReadOptions(at=NOON))
        return load_history(workspace)

    return load


def table(column, *rows):
    lines = (f"2025-03-01T12:00:00Z,{device},{port},{value}" for device, port, value in rows)
    return "\n".join([f"ts,device,port,{column}", *lines]) + "\n"


def light(history):
    rows = history.optics.select("link_id", "lane", "rx_mean_dbm").collect()
    return sorted(rows.rows())


def eos(*ports):
    readings = {
        port: {"vendorSn": serial, "txBias": 7, "rxPower": rx} for port, serial, rx in ports
    }
    return f"leaf1#show interfaces transceiver | json\n{json.dumps({'interfaces': readings})}\n"


def lldp(*rows):
    lines = (f"{port}  {device}  {far_port}  120" for port, device, far_port in rows)
    heading = "leaf1#show lldp neighbors\nPort  Neighbor Device ID  Neighbor Port ID  TTL"
    return "\n".join([heading, *lines]) + "\n"


def test_infiniband_ports_by_guid_description_name_or_label(history):
    spellings = {
        ("0x0002C90300BB0010", "1"): "gpu01:mlx5_0--ibleaf1:5",
        ("0002c90300bb0011", "1"): "gpu01:mlx5_0--ibleaf1:5",
        ("gpu01 mlx5_1", "1"): "gpu01:mlx5_1--ibleaf1:6",
        ("gpu01.example.net", "mlx5_1"): "gpu01:mlx5_1--ibleaf1:6",
        ("0x2c90300aa0100", "6"): "gpu01:mlx5_1--ibleaf1:6",
        ("MF0;ibleaf1:MQM9700/U1", "5"): "gpu01:mlx5_0--ibleaf1:5",
        ("ibleaf1", "3/1"): "gpu01:mlx5_0--ibleaf1:5",
        ("0x2c90300aa0100", "1/3/2"): "gpu01:mlx5_1--ibleaf1:6",
        ("0x2c90300bb0030", "1"): "0x0002c90300bb0030:1--ibleaf1:7",
        ("0x2c90300bb0040", "1"): "0x0002c90300bb0040:1--ibleaf1:8",
    }
    rows = [(*port, f"{lane},{-lane}") for lane, port in enumerate(spellings, 1)]
    found = history(FABRIC, table("lane,rx_power_dbm", *rows))
    assert found.links.height == 4
    assert light(found) == sorted(
        (link_id, lane, -lane) for lane, link_id in enumerate(spellings.values(), 1)
    )


def test_the_two_ports_of_a_twin_port_module_keep_their_own_light(history):
    header = "Node_GUID,Port_Number,amBer_Version,Cable_SN,rx_power_lane_0\n"
    rows = "0x2c90300aa0100,3/1(5),2.2,S123,-1\n0x2c90300aa0100,3/2(6),2.2,S123,-2\n"
    found = history(FABRIC, header + rows)
    assert light(found) == [("gpu01:mlx5_0--ibleaf1:5", 1, -1), ("gpu01:mlx5_1--ibleaf1:6", 1, -2)]
    assert found.modules.select("serial", "port").rows() == [("S123", "5"), ("S123", "6")]


def test_short_and_long_names_of_hosts_and_ports_are_one_link(history):
    far_side = (
        "spine1# show lldp neighbors\nDevice ID  Local Intf  Hold-time  Capability  Port ID\n"
    )
    far_side += "leaf1.example.net  Eth1/1  120  BR  Ethernet3/1\n"
    found = history(
        lldp(("Et3/1", "spine1.example.net", "Ethernet1/1")),
        far_side,
        eos(("Ethernet3/1", "S1", -1)),
        table("rx_power_dbm", ("SPINE1", "eth1/1", -2)),
    )
    link_id = "leaf1:Ethernet3/1--spine1:Ethernet1/1"
    assert light(found) == [(link_id, 1, -2), (link_id, 1, -1)]
    assert found.links.height == 1


def test_lanes_that_eos_lists_as_ports_follow_the_cabling(history):
    lanes = [(f"Ethernet{cage}/{n}", f"S{cage}", -n) for cage in (1, 2) for n in (1, 2, 3, 4)]
    cabling = lldp(
        ("Et1/1", "spine1", "Et9/1"), ("Et2/1", "gpu1", "eth0"), ("Et2/3", "gpu2", "eth0")
    )
    found = history(cabling, eos(*lanes))
    assert [(link_id.split(":")[0], lane, rx) for link_id, lane, rx in light(found)] == [
        *[("gpu1", 1, -1), ("gpu1", 2, -2), ("gpu2", 1, -3), ("gpu2", 2, -4)],
        *[("leaf1", lane, -lane) for lane in (1, 2, 3, 4)],
    ]


def test_linux_eth0_is_not_sonics_ethernet0(history):
    rows = table("rx_power_dbm", ("sonic1", "Ethernet0", -1), ("sonic1", "eth0", -2))
    found = history(lldp(("Et1", "sonic1", "Ethernet0")), rows)
    assert light(found) == [("leaf1:Et1--sonic1:Ethernet0", 1, -1), ("sonic1:eth0", 1, -2)]


def test_a_host_that_lldp_names_by_mac_address_joins_its_own_readings(history):
    detail = """\
        leaf1#show lldp neighbors detail
        Interface Ethernet1/1 detected 1 LLDP neighbors:
            Chassis ID     : 0200.0000.0a00
            Port ID     : 0200.0000.0a01
          - Port Description: "eth0"
          - System Name: "gpu1"
        """
    brief = lldp(("Et1/1", "gpu1", "0200.0000.0a01"))
    found = history(detail, brief, table("rx_power_dbm", ("gpu1", "eth0", -1)))
    assert found.links["link_id"].to_list() == ["gpu1:eth0--leaf1:Ethernet1/1"]
    assert light(found) == [("gpu1:eth0--leaf1:Ethernet1/1", 1, -1)]


def test_sonic_counters_join_by_a_name_map_in_another_file(history):
    prompt = "admin@sonic1:~$ sonic-db-dump -n COUNTERS_DB\n"
    found = history(
        lldp(("Et1", "sonic1", "Ethernet0")),
        prompt + '{"RATES:oid:0x12": {"FEC_PRE_BER": "1e-9"}}',
        prompt + '{"COUNTERS_PORT_NAME_MAP": {"Ethernet0": "oid:0x12"}}',
    )
    assert found.counters.collect()["link_id"].to_list() == ["leaf1:Et1--sonic1:Ethernet0"]
