"""What each system writes when a port changes state."""

from typing import NamedTuple

import polars as pl


class Message(NamedTuple):
    marker: str
    """A cheap pattern that every such line has; the message runs from there."""
    pattern: str
    """Captures `says`, and `port` or the `cage` of a module; InfiniBand adds a `guid`."""
    states: dict[str, str]
    """The first of these patterns that `says` matches gives the state."""


_UP_DOWN = {"up": "up", "down": "down"}
_PULLED = {"remov|unplug": "module_removed", "insert|detect|plug": "module_inserted"}
_PCI = r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d"
_GUID = "[0-9a-fA-F]{8,16}"
_UFM_SAYS = r".*?: Link (?:went|is) (?P<says>(?i:up|down))"

MESSAGES = (
    # IOS, IOS-XR and EOS. EOS may put the port's description in brackets.
    Message(
        r"%[\w-]*(?:LINK|LINEPROTO)(?:-[A-Z]+\d*)*-\d-(?:UPDOWN|CHANGED)",
        r"Interface (?P<port>[^\s,]+).*, changed state to (?P<says>[A-Za-z ]+)",
        {"^admin": "admin_down", "^up": "up", "^(down|lowerlayerdown|notpresent)": "down"},
    ),
    # IOS-XR names a module by its cage.
    Message(
        r"%[\w-]*OPTICS-\d-TRANSCEIVER_",
        r"TRANSCEIVER_(?P<says>[A-Z]+).*? (?:Optics)?(?P<cage>\d+(?:/\d+)+)",
        _PULLED,
    ),
    # IOS and EOS name it by its port.
    Message(
        r"%[\w-]*(?:TRANSCEIVER|XCVR|SFP|PLATFORM_PM)[\w-]*-\d-\w*(?:REMOVED|INSERTED|DETECTED)",
        r"(?P<says>REMOVED|INSERTED|DETECTED).*?"
        r"\b(?i:interface name|interface|from|in|on|port) (?P<port>[A-Z][A-Za-z]+\d+(?:/\d+)*)",
        _PULLED,
    ),
    # NX-OS gives the reason in the mnemonic.
    Message(
        r"%ETHPORT-\d-IF_(?:UP|DOWN)",
        r"IF_(?P<says>\w+) ?: Interface (?P<port>[^\s,]+).* is (?:up|down)",
        {
            "admin_down|cfg_change|membership_update": "admin_down",
            "not_present|absent|removed": "module_removed",
            "^up": "up",
            "^down": "down",
        },
    ),
    Message(
        r"%ETHPORT-\d-IF_HARDWARE",
        r"Interface (?P<port>[^\s,]+).*hardware type changed to (?P<says>\S+)",
        {"no-transceiver": "module_removed", ".": "module_inserted"},
    ),
    # Junos, plain or with structured data.
    Message(
        "SNMP_TRAP_LINK_",
        r'LINK_(?P<says>.*?)(?:ifName |interface-name=")(?P<port>[^\s",\]]+)',
        {r'^down.*admin-?status[ ="]+(down|2)': "admin_down", "^up": "up", "^down": "down"},
    ),
    Message(
        r"q?sfp-\d",
        r"sfp-(?P<cage>\d+/\d+/\d+) (?P<says>unplugged|plugged in)",
        _PULLED,
    ),
    # SONiC: orchagent, portsyncd, portmgrd and xcvrd.
    Message(
        "Set operation status",
        r"status (?P<says>UP|DOWN) to host interface (?P<port>\S+)",
        _UP_DOWN,
    ),
    Message(
        r"Port \S+ oper state set",
        r"Port (?P<port>\S+) oper state set from \S+ to (?P<says>\w+)",
        _UP_DOWN,
    ),
    Message(
        "nlmsg type:16",
        r"key:(?P<port>\S+) (?P<says>admin:\d oper:\d)",
        {"admin:0": "admin_down", "oper:1": "up", "oper:0": "down"},
    ),
    Message(
        r"(?:Set port|Configure) \S+ admin status to down",
        r"(?P<port>\S+) admin status to (?P<says>down)",
        {"down": "admin_down"},
    ),
    Message(r"\w+: Got SFP ", r"(?P<port>\w+): Got SFP (?P<says>\w+) event", _PULLED),
    # Linux drivers. mlx5 names a module by its PCI address.
    Message(
        rf"{_PCI}:? \S+ (?:\S+ \S+ )?(?:NIC )?[Ll]ink ",
        rf"(?P<cage>{_PCI}):? (?P<port>[\w.-]+):? (?:\w+: \S+ )?(?:NIC )?"
        r"[Ll]ink (?:is )?(?P<says>(?i:up|down))\b",
        _UP_DOWN,
    ),
    Message(
        r"[\w.-]+:? NIC Link is",
        r"(?P<port>[\w.-]+):? NIC Link is (?P<says>Up|Down)",
        _UP_DOWN,
    ),
    Message(
        rf"{_PCI}:.* Port module event",
        rf"(?P<cage>{_PCI}).*module \d+, Cable (?P<says>\w*plugged)",
        _PULLED,
    ),
    # OpenSM. From INIT on, the physical link is up; ACTIVE to INIT is a fall that it slept through.
    Message(
        r"osm_(?:spst|pi)_rcv_process",
        rf"0x(?P<guid>{_GUID}) .*port (?P<port>\d+)\b.*changed state (?P<says>from \w+ to \w+)",
        {"to down|active to init": "down", "to (init|arm|active)": "up"},
    ),
)
# UFM names both ends in one line.
UFM_ENDS = tuple(
    Message(
        r"Link \[Source ",
        rf"{end} (?:0x)?(?P<guid>{_GUID})_(?P<port>\d+){_UFM_SAYS}",
        _UP_DOWN,
    )
    for end in ("Source", "Dest:")
)

# Every line that a message, or a look-alike, could be.
CANDIDATE = (
    r"(?i-u:\b(?:up|down)\b|unplugged|plugged|removed|inserted)"
    r"|changed state|DETECTED|IF_HARDWARE|nlmsg type:16|SNMP_TRAP_LINK_|UPDOWN|IF_(?:UP|DOWN)"
)
LOOKS_LIKE_AN_EVENT = (
    r"(?i:\b(?:link|line protocol|carrier|interface|port)\b(?:\s+\S+){0,3}?\s+"
    r"(?:is |went |now |to |state:? )*(?:up|down)\b|\boper\w*[ _-]?stat\w+\W+(?:\w+\W+){0,4}down\b)"
    r"|(?:LINK|LINEPROTO)-\d-UPDOWN|SNMP_TRAP_LINK_|%ETHPORT-\d-IF_(?:UP|DOWN)"
)
# What protocols and helpers say about a link, when the link has a line of its own.
NO_EVENT = (
    r"(?i-u:lacp|duplex|\bbgp|ospf|isis|\bbfd|\bpim\b|vrrp|hsrp|\bstp\b|spantree|lldp|mlag|\bvpc"
    r"|port-?channel|\bbond|teamd|bundle|\blag\b|tunnel|vlan|\bl2vpn|zebra|\brpd\b|admin[ _]?(?:up|status)"
    r"|addrconf|networkmanager|systemd|\bntpd|chronyd|dhclient|avahi|\bsshd|\bsudo\b|pcie|\bsata\b"
    r"|cmd_?line|command|cfglog|state change notification|err_?disable)"
)


def match_messages(lines: pl.DataFrame) -> pl.DataFrame:
    """The lines that state a port's state, with state, reason, port, cage and guid."""
    found = [_matched(lines, message) for message in UFM_ENDS]
    for message in MESSAGES:
        found.append(_matched(lines, message))
        lines = lines.join(found[-1], on="line", how="anti")
    return pl.concat(found).sort("line", maintain_order=True)


def _matched(lines: pl.DataFrame, message: Message) -> pl.DataFrame:
    text = pl.col("text")
    lines = lines.filter(text.str.contains(message.marker)).with_columns(
        reason=text.str.extract(f"(?:{message.marker}).*", 0).str.strip_chars()
    )
    # A port repeats its few messages, and capturing groups is the costly step.
    groups = lines.select(pl.col("reason").unique()).with_columns(
        pl.col("reason").str.extract_groups(message.pattern).struct.unnest()
    )
    says = pl.col("says").str.to_lowercase()
    meanings = groups.select(
        "reason",
        *(
            pl.col(name) if name in groups.columns else pl.lit(None, pl.String).alias(name)
            for name in ("port", "cage", "guid")
        ),
        state=pl.coalesce(
            pl.when(says.str.contains(words)).then(pl.lit(state))
            for words, state in message.states.items()
        ),
    )
    return lines.join(meanings.drop_nulls("state"), on="reason")
