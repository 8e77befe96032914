"""Shell scripts that would carry the advice out, each with its undo. Flapcast runs none of them."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from shlex import join

import polars as pl

from flapcast.enums import Action, Mark
from flapcast.links.history import History
from flapcast.policy.network import Network
from flapcast.settings import Settings
from flapcast.storage.atomic import replacing

# Slurm reads commas and brackets as a list of nodes and ALL as every node, however it is quoted.
_NODE_NAME = re.compile(r"(?!(?i:all)$)\w[\w.-]*", re.ASCII)
_GUID = r"(?i)^(?:0x[0-9a-f]{1,16}|[0-9a-f]{16})$"
_UFM = (
    "curl --fail --silent --show-error --netrc --request PUT "
    '--header "Content-Type: application/json" '
    '"${UFM_URL:?set it to the address of UFM}/ufmRestV2/app/unhealthy_ports"'
)


def write_scripts(
    history: History,
    recommendations: pl.DataFrame,
    folder: Path,
    settings: Settings,
    aliases: pl.DataFrame,
) -> None:
    """Only advice that no guard holds, and that has not been followed yet."""
    due = recommendations.filter(pl.col("held_by").is_null()).join(history.links, on="link_id")
    out = due.filter(~pl.col("quarantined"), action=Action.QUARANTINE).sort("link_id")
    back = due.filter(action=Action.RELEASE).sort("link_id")
    drained, undone, resumed = _hosts(history, set(out["link_id"]), set(back["link_id"]), settings)
    ports = _ufm_ports(history, aliases)
    reason = f"reason=flapcast {history.as_of}: a link is likely to flap"
    scripts = {
        "slurm-drain": _for_hosts(drained, lambda host: _scontrol(host, "state=DRAIN", reason)),
        "slurm-undo": _for_hosts(undone, _resume),
        "slurm-release": _for_hosts(resumed, _resume),
        "kubectl-cordon": _for_hosts(drained, lambda host: ["kubectl", "cordon", host]),
        "kubectl-undo": _for_hosts(undone, _uncordon),
        "kubectl-release": _for_hosts(resumed, _uncordon),
        "ufm-isolate": _for_ufm(ports, out, ports_policy="UNHEALTHY", action="isolate"),
        "ufm-undo": _for_ufm(ports, out, ports_policy="HEALTHY"),
        "ufm-release": _for_ufm(ports, back, ports_policy="HEALTHY"),
        "mark-quarantine": _marks(out, Mark.QUARANTINE),
        "mark-undo": _marks(out, Mark.RELEASE),
        "mark-release": _marks(back, Mark.RELEASE),
    }
    header = ["#!/bin/sh", f"# Advice as of {history.as_of}. Read it before you run it.", "set -eu"]
    for name, lines in scripts.items():
        target = folder / "plans" / f"{name}.sh"
        if lines:
            with replacing(target) as draft:
                draft.write_text("\n".join([*header, *lines, ""]), encoding="utf-8")
        else:
            target.unlink(missing_ok=True)


def _hosts(
    history: History, out: set[str], back: set[str], settings: Settings
) -> tuple[list[str], ...]:
    """The hosts to drain, those of them that were not drained before, and those to resume."""
    if not out and not back:
        return [], [], []
    network = Network(history, settings.policy)
    to_drain, will_be_out = set(network.impact(out).cut_off), (network.out - back) | out
    network.reset(network.quarantined)
    drained = network.units_out
    network.reset(will_be_out)
    groups = (to_drain, to_drain - drained, drained - network.units_out)
    return tuple(sorted({host for unit in units for host in unit.hosts}) for units in groups)


def _for_hosts(hosts: Iterable[str], command: Callable[[str], list[str]]) -> list[str]:
    return [
        join(command(host)) if _NODE_NAME.fullmatch(host) else _skip(host, "it is no node's name")
        for host in hosts
    ]


def _scontrol(host: str, *changes: str) -> list[str]:
    return ["scontrol", "update", f"nodename={host}", *changes]


def _resume(host: str) -> list[str]:
    return _scontrol(host, "state=RESUME")


def _uncordon(host: str) -> list[str]:
    return ["kubectl", "uncordon", host]


def _ufm_ports(history: History, aliases: pl.DataFrame) -> dict[str, str]:
    """UFM knows a port as GUID_number. The Z end wins, since on a host link it is the switch's."""
    numbered = pl.col("port").str.contains("^[0-9]+$")
    ports = history.ports.filter(pl.col("valid_to").is_null(), numbered)
    of_devices = aliases.filter(pl.col("alias_port").is_null()).select("device", "alias_device")
    renamed = ports.join(of_devices, on="device").with_columns(device="alias_device")
    guid = pl.col("device").str.to_lowercase().str.strip_prefix("0x").str.zfill(16)
    return dict(
        pl.concat([ports, renamed.select(ports.columns)])
        .filter(pl.col("device").str.contains(_GUID))
        .sort("side", "device")
        .select("link_id", pl.format("{}_{}", guid, "port"))
        .iter_rows()
    )


def _for_ufm(ports: dict[str, str], links: pl.DataFrame, **policy: str) -> list[str]:
    return [
        f"{_UFM} {join(['--data', json.dumps({'ports': [ports[link_id]], **policy})])}"
        if link_id in ports
        else _skip(link_id, "no aliases row gives a GUID and port number for it")
        for link_id in links["link_id"]
    ]


def _marks(links: pl.DataFrame, action: Mark) -> list[str]:
    """Advice becomes fact only when it is recorded."""
    ports = links.select("a_device", "a_port").iter_rows()
    return [join(["flapcast", "mark", "--", ":".join(port), action]) for port in ports]


def _skip(name: str, why: str) -> str:
    return join(["echo", f"Skipped {name!a}: {why}."]) + " >&2"
