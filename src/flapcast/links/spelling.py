"""Which spellings of a name mean the same device or port."""

import re
from collections import defaultdict
from collections.abc import Iterable
from unicodedata import normalize

from netutils.interface import canonical_interface_name

from flapcast.tables.inputs import FLOAT_PORT

_GUID = re.compile(r"0x([0-9a-f]{1,16})|([0-9a-f]{16})")
_ADDRESS = re.compile(r"[\d.]+")
_LINUX_PORT = re.compile(r"eth\d+")
_JUNOS_UNIT = re.compile(r"([a-z]{2}-[\d/:]+)\.0")
_IOS_XR_PORT = re.compile(r"(?:[a-z-]*gige(?:thernet)?|optics|hu|fh|th|eh|fo|te)(\d+(?:/\d+){3,4})")


def port_key(name: str) -> str:
    """Et3/1 is Ethernet3/1, but Linux's eth0 is not SONiC's Ethernet0."""
    name = re.sub(FLOAT_PORT, r"\1", name.strip())  # Older workspaces hold such ports as written.
    if _LINUX_PORT.fullmatch(name):
        return name
    # Junos names a port by its first unit, and IOS-XR gives its optics a name of their own.
    if same := _JUNOS_UNIT.fullmatch(name) or _IOS_XR_PORT.fullmatch(name.lower()):
        return same[1]
    return str(canonical_interface_name(name)).casefold()


def device_keys(names: Iterable[str]) -> dict[str, str]:
    """Case is ignored, and a short host name joins its qualified one unless it fits several."""
    plain = {name: _plain(name) for name in names}
    unambiguous = {short for short, others in _longer(plain.values()).items() if _agree(others)}
    return {
        name: next((prefix for prefix in _prefixes(key) if prefix in unambiguous), key)
        for name, key in plain.items()
    }


def ambiguous_names(names: Iterable[str]) -> dict[str, list[str]]:
    """The short host names that fit several qualified ones, with those."""
    spelled = {_plain(name): name for name in names}
    return {
        spelled[short]: sorted(spelled[name] for name in others)
        for short, others in _longer(spelled).items()
        if not _agree(others)
    }


def _longer(names: Iterable[str]) -> dict[str, list[str]]:
    seen = set(names)
    longer = defaultdict(list)
    for name in seen:
        for prefix in seen.intersection(_prefixes(name)):
            longer[prefix].append(name)
    return longer


def _agree(names: list[str]) -> bool:
    return set(names) <= {(longest := max(names, key=len)), *_prefixes(longest)}


def _plain(name: str) -> str:
    name = normalize("NFC", name).strip().rstrip(".").casefold()
    guid = _GUID.fullmatch(name)
    return f"0x{guid[1] or guid[2]:0>16}" if guid else name


def _prefixes(name: str) -> list[str]:
    """leaf1.pod2.example gives leaf1 and leaf1.pod2."""
    labels = name.split(".") if "." in name and not _ADDRESS.fullmatch(name) else []
    return [".".join(labels[:length]) for length in range(1, len(labels))]
