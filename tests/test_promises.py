"""What a release offered, every later one offers."""

import inspect
import shutil
from dataclasses import fields
from pathlib import Path

import pytest

import flapcast
from flapcast.cli.main import flapcast as group
from flapcast.flows.orchestration import FLOWS
from flapcast.publish.catalog import PUBLISHED
from flapcast.settings.file import headings

HERE = Path(__file__).parent


def commands(name, command):
    yield f"command {name}"
    for parameter in command.params:
        for flag in (*parameter.opts, *parameter.secondary_opts):
            yield f"command {name} {flag}"
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {word}", inner)


def surface():
    yield from commands("flapcast", group)
    yield from (f"setting {each.title} {key}" for each in headings() for key in each.keys)
    yield from (f"column {table.name}.{name}" for table in PUBLISHED for name in table.names)
    yield from (f"flow {f.name} {name}" for f in FLOWS for name in f.parameters.properties)
    yield from (f"python RunResult.{field.name}" for field in fields(flapcast.RunResult))
    for name in flapcast.__all__:
        yield f"python {name}"
        if inspect.isfunction(function := getattr(flapcast, name)):
            yield from (f"python {name}({each})" for each in inspect.signature(function).parameters)


def test_the_public_surface_only_grows():
    pinned, offered = set((HERE / "surface.txt").read_text().splitlines()), set(surface())
    assert not pinned - offered, "these were released, and must stay"
    assert not offered - pinned, "add these to surface.txt if they are meant to be public"


@pytest.mark.parametrize("archive", sorted(HERE.glob("workspaces/*.tar.xz")), ids=lambda p: p.name)
def test_a_released_workspace_opens_whole(archive, workspace):
    """It holds the inputs beside it, after one night and with a `clean` marked."""
    shutil.unpack_archive(archive, workspace.root)
    ticket = flapcast.table(workspace.root, "tickets").row(0, named=True)
    flapcast.run(workspace.root, HERE / "workspaces/later.csv")

    def count(table):
        return len(flapcast.table(workspace.root, table))

    stored = {"links": 2, "aliases": 1, "optics": 7, "counters": 4, "events": 12, "actions": 1}
    assert {table: count(table) for table in stored} == stored
    assert (count("maintenance"), count("rejects"), count("runs")) == (1, 1, 2)
    assert flapcast.table(workspace.root, "flaps")["planned"].value_counts(sort=True).rows() == [
        (False, 5),
        (True, 1),
    ]
    rises = "SELECT fec_corrected FROM counters_daily ORDER BY day"
    assert flapcast.query(workspace.root, rises).to_series().to_list() == [None, 10, 20, 30]
    assert flapcast.table(workspace.root, "risk_history")["as_of"].n_unique() == 2
    assert flapcast.table(workspace.root, "tickets")["ticket_key"].to_list() == [
        ticket["ticket_key"]
    ]
