"""Finding the port that a person typed."""

import logging
from difflib import get_close_matches

from flapcast.errors import UsageError
from flapcast.links.spelling import device_keys, port_key
from flapcast.publish.database import connect
from flapcast.storage.workspace import Workspace

log = logging.getLogger(__name__)


def port_named(workspace: Workspace, place: str) -> tuple[str, str]:
    """Split DEVICE:PORT. Either may hold a colon, so a known port decides where.

    An unknown port is accepted with a warning, since its data may be yet to come.
    """
    cuts = [(place[:at].strip(), place[at + 1 :].strip()) for at, c in enumerate(place) if c == ":"]
    if not (cuts := [cut for cut in cuts if all(cut)]):
        raise UsageError(f"{place!r} is not a port. Write DEVICE:PORT, such as leaf3:Ethernet8.")
    known = _known_ports(workspace)
    devices = device_keys({device for device, _ in (*known, *cuts)})
    for device, port in cuts:
        ports = {port_key(p) for d, p in known if devices[d] == devices[device]}
        if port_key(port) in ports:
            return device, port
    if known:
        close = get_close_matches(place, map(":".join, known), n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        log.warning("No link has the port %s yet.%s", place, hint)
    return cuts[0]


def _known_ports(workspace: Workspace) -> list[tuple[str, str]]:
    if not workspace.database.exists():
        return []
    with connect(workspace) as db:
        return db.execute("SELECT DISTINCT device, port FROM link_ports").fetchall()
