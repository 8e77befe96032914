"""Each value goes to its own port and lane, or is named."""

import json
from datetime import UTC, datetime

import pytest

UNSAID = {"device": "box", "at": datetime(2025, 3, 1, tzinfo=UTC)}


def light(reading):
    return reading["optics"].sort("port", "lane")["port", "lane", "rx_power_dbm"].rows()


def junos(port, *levels):
    lanes = "".join(
        f"  Lane {lane}\n"
        "    Laser bias current                        :  7.100 mA\n"
        f"    Laser receiver power                      :  0.500 mW / {level:.2f} dBm\n"
        for lane, level in enumerate(levels)
    )
    heat = "    Module temperature                        :  41 degrees C / 106 degrees F\n"
    return f"Physical interface: {port}\n{heat}{lanes}"


def sensor(*levels):
    """SONiC's eight slots, of which a module may fill only the first."""
    slots = [(level, 55) for level in levels] + [("-inf", 0)] * (8 - len(levels))
    values = {"temperature": "40", "voltage": "3.3"}
    for lane, (rx, bias) in enumerate(slots, 1):
        values |= {f"rx{lane}power": str(rx), f"tx{lane}bias": str(bias)}
    return values


@pytest.mark.parametrize(
    ("channels", "shares"), [(4, [[-1], [-2], [-9], [-4]]), (2, [[-1, -2], [-9, -4]])]
)
def test_the_channels_of_a_split_port_get_their_own_lanes(read, channels, shares):
    text = "".join(junos(f"et-0/0/5:{n}", -1, -2, -9, -4) for n in range(channels))
    assert light(read(text, **UNSAID)) == [
        (f"et-0/0/5:{n}", lane, level)
        for n, share in enumerate(shares)
        for lane, level in enumerate(share, 1)
    ]


def test_a_setting_says_how_wide_a_lone_channel_is(read):
    reading = read(junos("et-0/0/5:1", -1, -2, -9, -4), settings={"breakout_lanes": 2}, **UNSAID)
    assert [level for *_, level in light(reading)] == [-9, -4]


def test_lanes_that_the_module_lacks_give_no_row(read):
    dump = json.dumps({"TRANSCEIVER_DOM_SENSOR|Ethernet0": sensor(-1, -2, "-inf", -4)})
    assert [level for *_, level in light(read(dump, **UNSAID))] == [-1, -2, -40, -4]


def test_two_ports_of_one_module_share_its_lanes(read):
    dump = {}
    for port, lanes in (("Ethernet8", "9,10,11,12"), ("Ethernet12", "13,14,15,16")):
        dump[f"PORT_TABLE:{port}"] = {"lanes": lanes, "index": "2"}
        dump[f"TRANSCEIVER_DOM_SENSOR|{port}"] = sensor(-1, -2, -9, -4)
    assert light(read(json.dumps(dump), **UNSAID)) == [
        ("Ethernet12", 1, -9),
        ("Ethernet12", 2, -4),
        ("Ethernet8", 1, -1),
        ("Ethernet8", 2, -2),
    ]


def test_a_module_s_alarm_levels_are_read_unless_they_are_placeholders(read):
    levels = {"rxpowerlowalarm": "-10.5", "temphighalarm": "75", "txbiashighalarm": "0"}
    dump = {"TRANSCEIVER_DOM_SENSOR|Ethernet0": sensor(-1) | levels}
    row = read(json.dumps(dump), **UNSAID)["optics"].row(0, named=True)
    found = row["rx_low_alarm_dbm"], row["temperature_high_alarm_c"], row["bias_high_alarm_ma"]
    assert found == (-10.5, 75, None)


def test_series_of_two_switches_are_not_merged(read):
    series = 'infiniband_switch_port_link_downed_total{{guid="0x00000000000000{}",port="3"}} {}\n'
    rows = read(series.format("a1", 8) + series.format("b2", 1), **UNSAID)["counters"]
    assert sorted(rows["link_downs"]) == [1, 8]
    assert rows["device"].n_unique() == 2


def test_series_that_differ_in_an_unknown_label_are_not_merged(read):
    series = 'node_network_carrier_down_changes_total{{device="eth0",netns="{}"}} {}\n'
    text = series.format("a", 8) + series.format("b", 1)
    other = 'node_network_carrier_down_changes_total{device="eth1"} 3\n'
    reading = read(text + other, **UNSAID)
    assert "netns" in reading.unread[0].reason
    assert ("eth0", 1) not in reading["counters"]["port", "link_downs"].rows()


@pytest.mark.parametrize(("unit", "level"), [("dBm", 0.1), ("mW", -10)])
def test_a_setting_gives_the_unit_of_ufm_s_power(read, unit, level):
    text = "timestamp,Node_GUID,Port_Number,Total_Raw_BER,rx_power_lane_0\n"
    text += "1740830400000000,0xb1,1,1e-9,0.1\n"
    reading = read(text, settings={"ufm_power_unit": unit})
    assert reading["optics"]["rx_power_dbm"].item() == pytest.approx(level)


def test_inspect_names_what_it_did_not_use(cli, write):
    text = 'node_network_carrier_down_changes_total{device="eth0"} 3\n'
    text += 'acme_laser_health{device="eth0"} 1\n'
    outcome = cli("inspect", write("s.prom", text), "--device", "box", "--at", "2025-03-01")
    assert "acme_laser_health" in outcome.out + outcome.err
