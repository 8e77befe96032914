import json

import pytest
from click.testing import CliRunner

from flapcast.cli.plan import plan
from flapcast.errors import UsageError


@pytest.fixture(autouse=True)
def outside_any_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FLAPCAST_WORKSPACE", raising=False)


def ask(arguments):
    return CliRunner().invoke(plan, arguments, catch_exceptions=False)


def rows(arguments):
    return json.loads(ask(f"{arguments} --output json").stdout)


@pytest.mark.parametrize(
    ("gpus", "fit", "mtbf_h", "median_h"),
    [(16, 10, 48_828.13, 33_845.1), (256, 1000, 30.52, 21.2), (1024, 10_000, 0.76, 0.5)],
)
def test_reproduces_the_published_pod_table(gpus, fit, mtbf_h, median_h, tmp_path):
    [row] = rows(f"--gpus {gpus} --flap-fit {fit}")
    assert row["mtbf_h"] == pytest.approx(mtbf_h, abs=0.0051)
    assert row["median_h_to_first_flap"] == pytest.approx(median_h, abs=0.05)
    assert not list(tmp_path.iterdir())


def test_table_is_rounded_and_assumptions_go_to_standard_error():
    result = ask("--gpus 16 --flap-fit 10")
    assert "48828.13" in result.stdout.split()
    assert "128 units" in result.stderr


def test_sweep_covers_every_combination():
    cases = rows("--gpus 8,16 --gpus 32 --flap-fit 1e3 --units-per-gpu 1,2.5")
    assert [row["mtbf_h"] for row in cases] == [125_000, 50_000, 62_500, 25_000, 31_250, 12_500]


def test_a_rate_of_zero_is_still_json():
    assert rows("--gpus 8 --flap-fit 0")[0]["mtbf_h"] is None


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--gpus 1,024 --flap-fit 10", "Write 1024"),
        ("--gpus 0 --flap-fit 10", "--gpus"),
        ("--flap-fit -1", "--flap-fit"),
        ("--flap-fit nan", "finite"),
        ("--output json retries", "after `retries`"),
        ("blocking --p-lane 2", "--p-lane"),
    ],
)
def test_wrong_usage_is_named(arguments, complaint):
    result = ask(arguments)
    assert result.exit_code == 2
    assert complaint in result.stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--gpus 8", "Give --flap-fit"),
        ("retries --profile infiniban", "Did you mean infiniband"),
        ("retries --profile coherent", "soft-decision"),
    ],
)
def test_what_cannot_be_answered_says_why(arguments, complaint):
    with pytest.raises(UsageError, match=complaint):
        ask(arguments)


def test_reproduces_the_fec_table():
    bers = {row["profile"]: row["ber"] for row in rows("retries --retry-rate 3.2e-5")}
    expected = {
        "rs544": 8.7e-4,
        "rs544_t3": 3.18e-5,
        "flit256": 1.56e-8,
        "pcie6": 6.8e-6,
        "rs528": 2.2e-4,
        "rs272": 4.4e-4,
    }
    assert {name: bers[name] for name in expected} == pytest.approx(expected, rel=0.02)


def test_ethernet_at_its_limit_loses_a_codeword_every_four_hours():
    [row] = rows("retries --profile KP4 --ber 2.4e-4")
    assert row["retry_rate"] == pytest.approx(8.2e-13, rel=0.01, abs=0)
    assert 1 / row["per_hour"] == pytest.approx(4.4, rel=0.01)
    assert row["outcome"] == "lost"


def test_retries_know_the_workspace_s_profiles(tmp_path):
    (tmp_path / "flapcast.toml").write_text("[profiles.mine]\ncorrectable = 3\n")
    [row] = rows("retries --profile mine --retry-rate 3.2e-5")
    assert row["ber"] == pytest.approx(3.18e-5, rel=0.01)


def test_split_links_help_only_in_separate_fault_domains():
    cases = rows("blocking --p-lane 0.01 --ports 2")
    blocked = {(row["layout"], row["fault_domains"]): row["p_job_blocked"] for row in cases}
    assert blocked == pytest.approx(
        {
            ("1x800G", "shared"): 1 - 0.99**2,
            ("4x200G", "shared"): 1 - 0.99**2,
            ("1x800G", "separate"): 1 - 0.99**8,
            ("4x200G", "separate"): 2e-8,
        }
    )


def test_measured_rate_counts_unplanned_episodes_over_watched_hours(logged_fleet):
    [row] = rows(f"--gpus 100 --units-per-gpu 2 -w {logged_fleet.root}")
    episodes, link_hours = 3 * 5, 4 * 20 * 24
    assert row["flap_fit"] == pytest.approx(1e9 * episodes / link_hours, rel=1e-4)
    assert row["mtbf_h"] == pytest.approx(link_hours / episodes / 200, rel=1e-4)
    # The tables of the Poisson distribution give 10.30 to 21.29 for 15 events, at 80%.
    interval = [row["mtbf_h_low"], row["mtbf_h_high"]]
    assert interval == pytest.approx([link_hours / n / 200 for n in (21.29, 10.30)], rel=1e-3)
