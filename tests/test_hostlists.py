import random

import polars as pl
import pytest

from flapcast.hostlists import expand, fold, is_valid


def names_of(hostlist):
    return sorted(expand(pl.Series([hostlist]))["node"])


@pytest.mark.parametrize(
    ("hostlist", "names"),
    [
        ("gpu[008-010,07]", "gpu008 gpu009 gpu010 gpu07"),
        ("gpu[9-10]", "gpu10 gpu9"),
        ("a1, b[2-3] c.example.net,", "a1 b2 b3 c.example.net"),
        ("r[1-2]n[01-02]-ib", "r1n01-ib r1n02-ib r2n01-ib r2n02-ib"),
        ("gpu0[08-09]", "gpu008 gpu009"),
        ("g1[9-10]0", "g1100 g190"),
        ("ip-10-0-3-1", "ip-10-0-3-1"),
    ],
)
def test_a_list_gives_its_names(hostlist, names):
    assert names_of(hostlist) == names.split()


@pytest.mark.parametrize(
    "hostlist",
    [
        *(
            "",
            ",",
            "gpu[1-",
            "gpu1]",
            "gpu[]",
            "gpu[a-b]",
            "gpu[4-1]",
            "gpu[001-10]",
            "a!b",
            "@all",
        ),
        *("gpu[1-999999999]", "r[1-999]n[1-999]", "a[1-150000],b[1-150000]", "g[0-999][0-999]"),
    ],
)
def test_a_malformed_or_absurd_list_is_invalid_and_costs_only_itself(hostlist):
    lists = pl.Series(["a[1-2]", hostlist, "b"])
    assert is_valid(lists).to_list() == [True, False, True]
    assert sorted(expand(lists).rows()) == [(0, "a1"), (0, "a2"), (2, "b")]


def test_folded_names_expand_to_themselves():
    chance = random.Random(1)
    shapes = ("gpu{}", "gpu{:03}", "r{1}n{0:02}", "dgx-{}-ib", "h{}.pod{}.net", "login")

    def name():
        return chance.choice(shapes).format(chance.randrange(120), chance.randrange(3))

    sets = [{name() for _ in range(chance.randrange(1, 80))} for _ in range(100)]
    found = expand(pl.Series([fold(names) for names in sets]))
    for row, names in enumerate(sets):
        assert sorted(found.filter(row=row)["node"]) == sorted(names)


def test_any_list_that_is_valid_can_be_expanded():
    chance = random.Random(2)
    pieces = ("g", "-", "0", "1", "09", "10", ",", "[", "]", "[1-3]", "[08-11]", "[0-10]", "[2,05]")
    lists = pl.Series(
        "".join(chance.choices(pieces, k=chance.randrange(1, 6))) for _ in range(3000)
    )
    assert set(expand(lists)["row"]) == set(is_valid(lists).arg_true())
