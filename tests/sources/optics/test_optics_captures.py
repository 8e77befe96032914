"""Real output, against a second reading of its raw text that shares no code with the readers."""

import json
import re
from datetime import UTC, datetime

import polars as pl
import pytest

from flapcast.errors import RefusedError

UNSAID = {"device": "box", "port": "p1", "at": datetime(2025, 3, 1, tzinfo=UTC)}
READINGS = ("temperature_c", "voltage_v", "bias_ma", "tx_power_dbm", "rx_power_dbm")


@pytest.fixture
def capture(public_data, read):
    def load(name):
        path = public_data / "captures" / name
        reading = read(path, **UNSAID)
        assert (reading.unread, reading.rejects) == ([], [])
        return path.read_text(), reading

    return load


def printed(rows, column):
    """A column's values in the order of the file, without the absent ones."""
    return rows[column].drop_nulls().to_list()


def numbers(pattern, text):
    return [float(found) for found in re.findall(pattern, text, re.MULTILINE)]


@pytest.mark.parametrize(
    "name",
    [
        "mlxlink_json/smc_mlxlink_active_ethernet.json",
        "mlxlink_json/smc_mlxlink_active_infiniband.json",
        "mlxlink_json/smc_mlxlink_inactive_infiniband.json",
        "mlxlink_json/yuuki_mft-4.34.1-400g-fec-serdes.json",
        "mlxlink_text/smc_mlxlink_active_ethernet.txt",
    ],
)
def test_mlxlink_lanes(capture, name):
    text, reading = capture(name)

    def listed(label):
        values = re.search(re.escape(label) + r'[" :]+([-\d.,]+)', text)[1]
        return [float(value) for value in values.split(",")]

    optics = reading["optics"]
    assert optics["lane"].to_list() == [1, 2, 3, 4]
    assert printed(optics, "rx_power_dbm") == listed("Rx Power Current [dBm]")
    assert printed(optics, "tx_power_dbm") == listed("Tx Power Current [dBm]")
    assert printed(optics, "bias_ma") == listed("Bias Current [mA]")
    assert printed(optics, "temperature_c") == listed("Temperature [C]") * 4
    assert printed(optics, "voltage_v") == pytest.approx([listed("Voltage [mV]")[0] / 1000] * 4)


def test_mlxlink_counters(capture):
    text, reading = capture("mlxlink_json/yuuki_mft-4.34.1-400g-fec-serdes.json")
    bins = json.loads(text)["result"]["output"]["Histogram of FEC Errors"]
    row = reading["counters"].row(0, named=True)
    assert [row[f"fec_bin_{n}"] for n in range(16)] == [
        int(bins[f"Bin {n}"]["values"][1]) for n in range(16)
    ]
    assert (row["pre_fec_ber"], row["ber_window_s"], row["link_downs"]) == (5e-10, 292_596, 0)
    assert printed(reading["optics"], "pre_fec_ber") == [1e-10, 1e-9, 5e-10, 5e-10]


def test_mlxlink_on_a_down_link_has_optics_and_no_counters(capture):
    _, reading = capture("mlxlink_json/smc_mlxlink_inactive_infiniband.json")
    assert list(reading.tables) == ["optics"]


@pytest.mark.parametrize("suffix", ["out", "json"])
def test_ethtool(capture, suffix):
    _, reading = capture(f"ethtool_m/ethtool--module-info-convert-units.{suffix}")
    (row,) = reading["optics"].select(READINGS).rows()
    assert row == pytest.approx((34.99, 3.2995, 51.494, -0.87, -40), abs=0.001)


def test_eos_summary(capture):
    text, reading = capture("eos_transceiver_text/arista_eos_show_interfaces_transceiver.raw")
    rows = [line.split()[:6] for line in text.splitlines() if re.match(r"Et\S+ +\d", line)]
    assert reading["optics"].select("port", *READINGS).rows() == [
        (port, *(None if cell == "N/A" else float(cell) for cell in cells)) for port, *cells in rows
    ]


def test_eos_detail(capture):
    name = "eos_transceiver_text/arista_eos_show_interfaces_transceiver_detail.raw"
    text, reading = capture(name)
    for column, table in zip(READINGS, text.split("High Alarm")[1:], strict=True):
        rows = re.findall(r"^(Et\S+) +(\S+)", table, re.MULTILINE)
        found = reading["optics"].select("port", column).drop_nulls().rows()
        assert found == [(port, float(value)) for port, value in rows]


def test_eos_json(capture):
    text, reading = capture("napalm_get_optics/eos_normal/show_interfaces_transceiver.json")
    keys = ("temperature", "voltage", "txBias", "txPower", "rxPower", "vendorSn")
    assert reading["optics"].select("port", *READINGS, "serial").rows() == [
        (port, *map(fields.get, keys)) for port, fields in json.loads(text)["interfaces"].items()
    ]


@pytest.mark.parametrize(
    "name",
    [
        "nxos_transceiver_text/cisco_nxos_show_interface_transceiver_details.raw",
        "nxos_transceiver_text/genie_golden_output_2_output.txt",
        "nxos_transceiver_text/genie_golden_output_4_output.txt",
        "napalm_get_optics/nxos_ssh_NEXUS3548_v6.0/show_interface_transceiver_details.txt",
        "nxos_transceiver_json/arc_show-interface-transceiver-json.txt",
        "nxos_transceiver_json/arc_session_text_then_json.txt",
    ],
)
@pytest.mark.parametrize(
    ("column", "label", "key"),
    [
        ("rx_power_dbm", "Rx Power", "rx_pwr"),
        ("tx_power_dbm", "Tx Power", "tx_pwr"),
        ("bias_ma", "Current", "current"),
    ],
)
def test_nxos_lanes(capture, name, column, label, key):
    text, reading = capture(name)
    text = re.sub(r"Power +N/A +--", "Power -40", text)  # no light raises the low alarm
    text = re.sub(r"Voltage +0.00 V.*\s+Current.*", "", text)  # a module without diagnostics
    assert printed(reading["optics"], column) == numbers(
        rf'(?:^ *{label} +|"{key}": ")(-?[\d.]+)', text
    )


@pytest.mark.parametrize("name", ["transceiver", "transceiver_400g"])
def test_nxos_without_details_gives_the_modules(capture, name):
    text, reading = capture(f"nxos_transceiver_text/cisco_nxos_show_interface_{name}.raw")
    assert set(reading["optics"]["serial"]) == set(re.findall(r"serial number is (\S+)", text))
    assert printed(reading["optics"], "rx_power_dbm") == []


def test_nxos_lanes_are_the_optical_ones_with_or_without_readings(capture):
    _, cfp = capture("nxos_transceiver_text/cisco_nxos_show_interface_transceiver_details.raw")
    lanes = cfp["optics"].filter(port="Ethernet4/1").select("lane", "rx_power_dbm", "temperature_c")
    assert lanes.rows() == [(1, -1.77, 40.44), (2, -1.57, 40.44)]
    _, unlit = capture("nxos_transceiver_text/genie_golden_output_2_output.txt")
    assert unlit["optics"]["lane"].to_list() == [1, 2, 3, 4]


@pytest.mark.parametrize("number", [2, 4])
def test_iosxr_lanes(capture, number):
    text, reading = capture(f"iosxr_optics_text/genie_golden_output{number}_output.txt")
    rows = re.findall(r"(\d) +(\S+) mA +(\S+) dBm +(\S+) dBm", text)
    assert reading["optics"].select("lane", *READINGS[2:]).rows() == [
        (int(lane) + 1, *map(float, cells)) for lane, *cells in rows
    ]


def test_iosxr_coherent_bias_in_percent_is_no_current(capture):
    _, reading = capture("iosxr_optics_text/genie_golden_output_output.txt")
    rows = reading["optics"].select("port", *READINGS[2:]).rows()
    assert rows == [("Optics0/0/1/2", None, 0.99, -20.5)]


JUNOS_XML = "napalm_get_optics/junos_{}/get-interface-optics-diagnostics-information.xml"


@pytest.mark.parametrize(
    ("name", "row"),
    [
        (
            "junos_optics_text/genie_golden_output_output.txt",
            ("xe-0/1/7", 36, 3.268, 37.682, -1.83, -2.32),
        ),
        (JUNOS_XML.format("normal"), ("xe-0/0/0", 45, 3.315, 44.298, -1.35, -3.42)),
        (JUNOS_XML.format("infinite_with_space"), ("xe-2/2/2", 33, 3.276, 33.49, -40, -31.55)),
    ],
)
def test_junos(capture, name, row):
    assert capture(name)[1]["optics"].select("port", *READINGS).rows() == [row]


@pytest.mark.parametrize("name", ["state_db", "asic0_state_db"])
def test_sonic_modules(capture, name):
    text, reading = capture(f"sonic_db/utilities_{name}.json")
    keys = {"rx_power_dbm": "rx(.)power", "tx_power_dbm": "tx(.)power", "bias_ma": "tx(.)bias"}
    for column, pattern in keys.items():
        expected = {
            (row.partition("|")[2], int(lane[1]), float(value))
            for row, fields in json.loads(text).items()
            for key, value in fields.items()
            if "DOM_SENSOR" in row and (lane := re.fullmatch(pattern, key)) and value != "N/A"
        }
        assert set(reading["optics"].select("port", "lane", column).drop_nulls().rows()) == expected


@pytest.mark.parametrize(
    "name", ["utilities_counters_db.json", "gnmi_PORT_COUNTERS.txt", "gnmi_PORT_COUNTERS_TWO.txt"]
)
def test_sonic_counters(capture, name):
    text, reading = capture(f"sonic_db/{name}")
    dump = json.loads(text)
    oids = dump.get("COUNTERS_PORT_NAME_MAP", {})
    assert reading["counters"].height == 3
    for row in reading["counters"].rows(named=True):
        fields = dump[f"COUNTERS:{oids.get(row['port'], row['port'])}"]
        stats = {"fec_corrected": "CORRECTABLE_FRAMES", "symbol_errors": "SYMBOL_ERRORS"}
        stats |= {f"fec_bin_{n}": f"CODEWORD_ERRORS_S{n}" for n in range(16)}
        for column, stat in stats.items():
            assert str(row[column]) == str(fields.get(f"SAI_PORT_STAT_IF_IN_FEC_{stat}"))


def test_sonic_counts_both_directions_of_a_flap(capture):
    text, reading = capture("sonic_db/gnmi_PORT_TABLE.txt")
    assert numbers(r'"flap_count": "(\d+)', text) == [3, 3, 3]
    assert printed(reading["counters"], "link_downs") == [1, 1, 1]


def test_gnmi_transceivers(capture):
    text, reading = capture("gnmi/arc_nxos_transceiver.json")
    keys = ("laser-bias-current", "output-power", "input-power")
    expected = {
        (
            re.search(r"name=(.*)\]", update["path"])[1],
            channel["index"],
            *(float(channel["state"][key]["instant"].replace("-30.0", "-40")) for key in keys),
        )
        for update in json.loads(text)[0]["updates"]
        for channel in update["value"].get("physical-channels", {}).get("channel", [])
        if keys[0] in channel["state"]
    }
    rows = reading["optics"].select("port", "lane", *READINGS[2:]).drop_nulls().rows()
    assert len(rows) == 4
    assert set(rows) == expected


def test_gnmi_interfaces_are_the_cabled_ones_that_were_ever_up(capture):
    text, reading = capture("gnmi/arc_nxos_interface-status.json")
    states = [update["value"] for update in json.loads(text)[0]["updates"]]
    assert reading["events"].select("port", "state", pl.col("ts").dt.epoch("ms")).rows() == [
        (state["name"], "up", int(state["last-change"]) // 10**6)
        for state in states
        if state["name"].startswith("eth") and state["oper-status"] == "UP"
    ]


def test_node_exporter(capture):
    _, reading = capture("prometheus_exposition/node_exporter_e2e-output.txt")
    rows = reading["counters"].select("port", "link_downs").rows()
    assert rows == [("mlx4_0", 0), ("mlx4_0/2", 0), ("eth0", 1)]


def test_ufm_telemetry(capture):
    text, reading = capture("ufm_telemetry_json/small_telemetry.json")
    found = reading["counters"].select(
        pl.col("ts").dt.epoch("us"), "device", pl.col("port").cast(int), "link_downs"
    )
    keys = ("timestamp", "node_guid", "port_num", "Infiniband_LinkDowned_u_Errors")
    assert found.rows() == [tuple(map(row.get, keys)) for row in json.loads(text)["values"]]


@pytest.mark.parametrize(
    "name",
    [
        "ethtool_m/ethtool--module-info.out",
        "iosxr_optics_text/genie_golden_output1_output.txt",
        "iosxr_optics_text/genie_golden_output5_output.txt",
        "nxos_transceiver_text/genie_golden_output_1_output.txt",
        "sonic_db/utilities_t1_state_db.json",
    ],
)
def test_copper_gives_no_readings_and_says_why(capture, name):
    with pytest.raises(RefusedError, match="copper"):
        capture(name)
