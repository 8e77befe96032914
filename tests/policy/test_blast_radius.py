"""Each example inventory, with the links named here flapping hard."""

from pathlib import Path

import polars as pl
import pytest

from flapcast.settings.file import load_settings
from tests.policy.bench import Bench, clos, hosts, link

EXAMPLES = Path(__file__).parents[2] / "data" / "examples" / "topologies"


def example(name):
    rows = pl.read_csv(EXAMPLES / name / "links.csv", schema_overrides={"plane": pl.String})
    links = rows.with_columns(link_id=pl.format("{}:{}", "a_device", "a_port")).rows(named=True)
    topology = load_settings(EXAMPLES / name / "flapcast.toml").policy.topology
    bench = Bench(links, topology=topology, max_gpus_out_pct=100)
    for optics in (EXAMPLES / name).glob("optics.csv"):
        for device, port, serial in pl.read_csv(optics)["device", "port", "serial"].rows():
            bench.fit(f"{device}:{port}", serial)
    return bench


@pytest.mark.parametrize(
    ("name", "flapping", "gpus", "words"),
    [
        ("rails", ["gpu1:eth3"], 8, "drains gpu1 (8 GPUs)"),
        ("multi_plane", ["tray1:gpu1a"], 1, "50% of the bandwidth, which is under the service"),
        ("multi_plane", ["tray1:gpu1a", "tray1:gpu2a"], 1, "50% of the bandwidth"),
        ("multi_plane", ["tray1:gpu1a", "tray1:gpu1b"], 4, "drains tray1 (4 GPUs)"),
        ("switched_pod", ["accel1:p1"], 1, "1 GPU of accel1 75% of the bandwidth"),
        ("switched_pod", [f"accel1:p{plane}" for plane in "1234"], 1, "drains accel1 (1 GPU)"),
        ("torus", ["cube2-host1:x+"], 64, "drains cube2 (64 GPUs)"),
        ("ring", ["node1:ahead1"], 0, "a backup hop remains for node1 and node2"),
        ("ring", ["node1:ahead1", "node1:ahead2"], 4, "drains node1 (4 GPUs)"),
        ("breakout", ["gpu1:eth1"], 1, "drains gpu1"),
        ("breakout", ["gpu2:eth1s0"], 1, "gpu2 75% of the bandwidth; the repair also darkens"),
    ],
)
def test_what_a_lost_link_costs(name, flapping, gpus, words):
    bench = example(name)
    bench.flap(*flapping, times=6)
    row = bench.advise()[flapping[0]]
    assert (row["held_by"], row["gpus_affected"]) == (None, gpus)
    assert words in row["reasons"]


def test_a_module_that_serves_two_hosts_costs_both_and_gets_one_ticket():
    bench = Bench(hosts(2))
    for link_id in ("gpu0:eth0", "gpu1:eth0"):
        bench.fit(link_id, "TWIN", side="z")
        bench.score(link_id, "laser_aging", side="z")
    (ticket,) = bench.night()
    assert (ticket["serial"], ticket["repair"]) == ("TWIN", "replace_module")
    assert bench.advice["gpus_affected"].to_list() == [16, 16]


def test_an_uplink_carries_its_share_of_the_leaf():
    bench = Bench(clos(uplinks=4) + hosts(8, rails=4))
    bench.flap("leaf0:u0", times=6)
    assert bench.advise()["leaf0:u0"]["gpus_affected"] == 2


@pytest.mark.parametrize(("stated", "gpus"), [(None, 8), (4, 4), (0, 0)])
def test_the_gpus_column_may_give_the_whole_host(stated, gpus):
    bench = Bench([link(f"gpu0:e{n}", f"leaf{n}:1", role="host", gpus=stated) for n in range(2)])
    bench.flap("gpu0:e0", times=6)
    assert bench.advise()["gpu0:e0"]["gpus_affected"] == gpus
