import polars as pl
import pytest

from flapcast.errors import UsageError
from flapcast.physics.fec import Code
from flapcast.physics.profiles import find_profile, load_profiles, profile_values
from flapcast.settings import Settings


def load(**sections):
    return load_profiles(Settings.model_validate({"profiles": sections}))


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        (None, "rs544"),
        ("RS(544, 514)", "rs544"),
        ("rs-528", "rs528"),
        ("RS(272,257+1)", "rs272"),
        ("Ultra Ethernet", "ultra_ethernet"),
        ("InfiniBand", "infiniband"),
        ("PCIe 6", "pcie6"),
    ],
)
def test_common_spellings(spelling, name, caplog):
    assert find_profile(load(), spelling).name == name
    assert not caplog.records


def test_an_unknown_name_gets_the_default_and_one_warning(caplog):
    limits = profile_values(load(), pl.Series(["warp9", None, "NDR", "warp9"]), "ber_limit")
    assert limits.to_list() == [2.4e-4, 2.4e-4, 1e-5, 2.4e-4]
    find_profile(load(), "warp9")
    assert ["warp9" in message for message in caplog.messages] == [True]


def test_a_change_keeps_the_rest_of_a_built_in_profile():
    changed = find_profile(load(InfiniBand={"ber_limit": 5e-6}), "NDR")
    assert (changed.name, changed.ber_limit, changed.retries) == ("infiniband", 5e-6, True)


def test_a_new_profile_builds_on_another_and_takes_none_of_its_names():
    profiles = load(fast={"based_on": "ualink", "correctable": 3, "aliases": ["low latency"]})
    assert find_profile(profiles, "Low-Latency").code == Code(544, 3)
    assert find_profile(profiles, "UAL").code == Code(544, 15)


def test_a_profile_named_like_an_alias_builds_on_what_it_stood_for():
    profiles = load(xdr={"ber_limit": 3e-5})
    assert (find_profile(profiles, "XDR").ber_limit, profiles["xdr"].retries) == (3e-5, True)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"based_on": "rs999"}, "expected one of rs544"),
        ({"correctable": 544}, "smaller"),
        ({"based_on": "coherent", "correctable": 3}, "needs `symbols`"),
    ],
)
def test_an_impossible_profile_is_named(section, message):
    with pytest.raises(UsageError, match=f"profiles.mine.*{message}"):
        load(mine=section)
