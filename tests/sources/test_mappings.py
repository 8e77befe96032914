import re
import tomllib
from pathlib import Path

import pytest
from pydantic import ValidationError

from flapcast.errors import RefusedError, UsageError
from flapcast.settings.sources import MappingSettings

WIDE = {"columns": {"rx_power_dbm": "rx_power_{lane}"}, "units": {"rx_power_dbm": "mW"}}
LONG = {"metric": "metric", "value": "value", "columns": {"bias_ma": "bias", "voltage_v": "vcc"}}


@pytest.fixture
def mapped(read):
    def mapped(mapping, header, *rows, **options):
        lines = (f"ts,device,port,{header}", *(f"2025-10-26 02:30:00,a,1,{row}" for row in rows))
        return read("\n".join(lines), settings={"mappings": {"ours": mapping}}, **options)

    return mapped


@pytest.mark.parametrize(
    ("column", "unit", "reading", "value"),
    [
        ("rx_power_dbm", "mW", "0.1", -10),
        ("rx_power_dbm", "mW", "0", -40),
        ("rx_power_dbm", "µW", "100", -10),
        ("rx_power_dbm", "0.1 uW", "1000", -10),
        ("tx_power_dbm", "0.01 dBm", "-250", -2.5),
        ("bias_ma", "uA", "7500", 7.5),
        ("temperature_c", "°F", "104", 40),
        ("voltage_v", "mV", "3300", 3.3),
        ("pre_fec_ber", "log10", "-9", 1e-9),
        ("ber_window_s", "min", "2", 120),
    ],
)
def test_units(mapped, column, unit, reading, value):
    mapping = {"columns": {column: "reading"}, "units": {column: unit}}
    optics = mapped(mapping, "lane,reading", f"1,{reading}")["optics"]
    assert optics[column].to_list() == [pytest.approx(value, rel=1e-9, abs=0)]


def test_dbm_given_as_milliwatts_is_rejected(mapped):
    reading = mapped(WIDE, "rx_power_1,rx_power_2", "1,-2.5")
    assert reading["optics"]["lane"].to_list() == [1]
    [(line, reason)] = reading.rejects
    assert line == 2
    assert reason.startswith("rx_power_dbm '-2.5' is not a number in the unit that the mapping")


def test_lanes_come_from_the_names_and_not_their_order(mapped):
    optics = mapped(WIDE, "rx_power_10,Rx Power 2,rx_power_1,rx_power_3", "10,0,1,")["optics"]
    assert optics.select("lane", "rx_power_dbm").rows() == [(1, 0), (2, -40), (10, 10)]


def test_a_mapping_leaves_files_without_its_columns_alone(mapped):
    assert mapped(WIDE, "rx_power_dbm", "-2.5")["optics"]["rx_power_dbm"].to_list() == [-2.5]


def test_words(mapped):
    mapping = {"columns": {"state": "trap"}, "words": {"linkDown": "down", "1": "up"}}
    assert mapped(mapping, "trap", "LinkDown", "1")["events"]["state"].to_list() == ["down", "up"]


def test_a_long_layout_may_give_the_lane_a_column(mapped):
    reading = mapped(LONG, "lane,metric,value", "1,bias,60", "2,bias,x", "3,bias,62", ",vcc,3.3")
    assert reading["optics"].select("lane", "bias_ma", "voltage_v").rows() == [
        (1, 60, 3.3),
        (3, 62, 3.3),
    ]
    assert reading.rejects == [(3, "bias_ma 'x' is not a number")]


def test_a_long_layout_keeps_both_passes_of_the_repeated_hour(mapped):
    rows = ("bias,60", "vcc,3.3", "bias,61", "vcc,3.2")
    optics = mapped(LONG, "metric,value", *rows, timezone="Europe/Berlin")["optics"]
    assert optics.select("bias_ma", "voltage_v").rows() == [(60, 3.3), (61, 3.2)]


def test_a_long_file_without_the_metrics_lists_those_it_has(mapped):
    with pytest.raises(RefusedError, match=r"none of the mapping's metrics .* its metrics are fan"):
        mapped(LONG, "metric,value", "fan,9000")


def test_an_unknown_unit_lists_the_known_ones(mapped):
    with pytest.raises(UsageError, match=r"in 'lux'; its units are dBm, .*mW"):
        mapped(WIDE | {"units": {"rx_power_dbm": "lux"}}, "rx_power_1", "1")


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"columns": {"rx_power": "rx"}}, "did you mean rx_power_dbm"),
        ({"columns": {"bias_ma": "bias"}, "metric": "name"}, "set both metric and value"),
    ],
)
def test_a_wrong_mapping_is_a_wrong_setting(mapping, message):
    with pytest.raises(ValidationError, match=message):
        MappingSettings(**mapping)


def test_the_manual_s_mappings_read_its_examples(read):
    manual = (Path(__file__).parents[2] / "docs/your-data.md").read_text(encoding="utf-8")
    examples = re.findall(r"```csv\n([^`]+)```\s+```toml\n([^`]+)```", manual)
    wide, long = (read(text, settings=tomllib.loads(toml)["sources"]) for text, toml in examples)
    assert wide["optics"]["rx_power_dbm"].round(1).to_list() == [-0.9, -1, -40, -0.8]
    assert long["optics"]["bias_ma"].to_list() == [61, 62]
    assert long["counters"]["link_downs"].to_list() == [4]


@pytest.mark.parametrize("unit", ["uW", "mW"])
def test_a_point_groups_thousands_only_in_a_unit_that_reaches_them(read, unit):
    mapping = {"columns": {"rx_power_dbm": "rx"}, "units": {"rx_power_dbm": unit}}
    text = "ts;device;port;rx;temperature_c\n2025-03-14;a;1;1.000;45,5\n"
    rows = read(text, settings={"mappings": {"ours": mapping}})["optics"]
    assert rows["rx_power_dbm"].to_list() == [pytest.approx(0)]
