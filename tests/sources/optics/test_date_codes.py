from datetime import UTC, datetime
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize(
    ("fixture", "before", "printed"),
    [
        ("ethtool/module.txt", "\tVendor SN", "\tDate code : 240115"),
        ("mlxlink/terminal.txt", "Vendor Serial", "Manufacturing Date              : 15_01_24"),
        ("nxos/details.txt", "    serial number", "    date code is 240115"),
        ("iosxr/optics.txt", "         Serial Number", "         Date Code(yy/mm/dd) : 24/01/15"),
        (
            "sonic_cli/terminal.txt",
            "        Vendor SN",
            "Vendor Date Code(YYYY-MM-DD Lot): 2024-01-15",
        ),
    ],
)
def test_every_tool_s_date_code_reads_alike(read, fixture, before, printed):
    text = (FIXTURES / fixture).read_text(encoding="utf-8").replace(before, f"{printed}\n{before}")
    place = {"device": "leaf1", "port": "1", "at": datetime(2025, 3, 1, tzinfo=UTC)}
    assert set(read(text, **place)["optics"]["date_code"].drop_nulls()) == {"240115"}
