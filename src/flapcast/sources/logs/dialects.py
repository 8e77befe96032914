"""What each system writes when a port changes state."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    marker: str
    """Where the message starts. Polars runs this too, so it has no look-arounds."""
    pattern: str
    """Captures `says` and perhaps `why`; `port` or a module's `cage`; for InfiniBand a `guid`."""
    states: dict[str, str | None]
    """The first of these patterns that `says` and `why` match gives the state; None is no event."""


_UP_DOWN: dict[str, str | None] = {"up": "up", "down": "down"}
_PULLED: dict[str, str | None] = {
    "remov|unplug": "module_removed",
    "insert|detect|plug": "module_inserted",
}
_PCI = r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"
_DRIVER = f"[a-z0-9_]+ {_PCI}"
_GUID = "(?:0x)?(?P<guid>[0-9a-fA-F]{1,16})"
_UFM_SAYS = "Link (?:went|is) (?P<says>(?i:up|down))"
_UFM_BARE = r"Link (?:went down|is up): \("

DIALECTS = (
    # IOS, IOS-XR and EOS. EOS may put the port's description in brackets.
    Dialect(
        r"%[A-Z_-]*(?:LINK|LINEPROTO)-[A-Z0-9_-]*(?:UPDOWN|CHANGED)",
        r"Interface (?P<port>[^\s,]+).*, changed state to (?P<says>[A-Za-z]+)",
        {"^admin": "admin_down", "^up": "up", "^(down|lowerlayerdown|notpresent)": "down"},
    ),
    # IOS-XR names a module by its cage.
    Dialect(
        r"%[A-Z0-9_-]*OPTICS-[0-7]-TRANSCEIVER_(?:REMOVED|INSERTED)",
        r"TRANSCEIVER_(?P<says>[A-Z]+).*? (?:Optics)?(?P<cage>\d+(?:/\d+)+)",
        _PULLED,
    ),
    # IOS and EOS name it by its port.
    Dialect(
        r"%(?:TRANSCEIVER|XCVR|SFP|PLATFORM_PM)[A-Z0-9_-]*(?:REMOVED|INSERTED|DETECTED)",
        r"(?P<says>REMOVED|INSERTED|DETECTED).*?"
        r"\b(?i:interface name|interface|from|in|on|port) (?P<port>[A-Z][A-Za-z]+\d+(?:/\d+)*)",
        _PULLED,
    ),
    # NX-OS gives the cause in the mnemonic, or in brackets. LACP suspends a port whose link is up.
    Dialect(
        r"%ETHPORT-[0-7]-IF_(?:UP|DOWN)",
        r"IF_(?P<says>\w+).*?Interface (?P<port>[^\s,]+).* is (?:up|down)(?P<why>.*)",
        {
            "^up": "up",
            "suspend|lacp|inactive": None,
            "admin|cfg_change|membership_update": "admin_down",
            "not.(present|inserted)|absent|removed": "module_removed",
            "^down": "down",
        },
    ),
    Dialect(
        r"%ETHPORT-[0-7]-IF_HARDWARE",
        r"Interface (?P<port>[^\s,]+).*hardware type changed to (?P<says>\S+)",
        {"no-transceiver": "module_removed", ".": "module_inserted"},
    ),
    # Junos, plain or with structured data.
    Dialect(
        "SNMP_TRAP_LINK_",
        r'LINK_(?P<says>.*?)(?:ifName |interface-name=")(?P<port>[^\s",\]]+)',
        {r'^down.*admin-?status[ ="]+(down|2)': "admin_down", "^up": "up", "^down": "down"},
    ),
    Dialect(
        r"q?sfp-[0-9]",
        r"sfp-(?P<cage>\d+/\d+/\d+) (?P<says>unplugged|plugged in)",
        _PULLED,
    ),
    # SONiC: orchagent, portsyncd, portmgrd and xcvrd.
    Dialect(
        "Set operation status ",
        r"status (?P<says>UP|DOWN) to host interface (?P<port>[^\s\]]+)",
        _UP_DOWN,
    ),
    Dialect(
        r"Port [!-~]+ oper state set ",
        r"Port (?P<port>\S+) oper state set from \S+ to (?P<says>\w+)",
        _UP_DOWN,
    ),
    Dialect(
        "nlmsg type:16 ",
        r"key:(?P<port>\S+) (?P<says>admin:\d oper:\d)",
        {"admin:0": "admin_down", "oper:1": "up", "oper:0": "down"},
    ),
    Dialect(
        r"(?:Set port|Configure) [!-~]+ admin status to down",
        r"(?P<port>\S+) admin status to (?P<says>down)",
        {"down": "admin_down"},
    ),
    Dialect(r"Ethernet[0-9]+: Got SFP ", r"(?P<port>\w+): Got SFP (?P<says>\w+) event", _PULLED),
    # Linux. mlx5 names a module by its PCI address, and the RDMA layer a port by its adapter.
    Dialect(
        _DRIVER,
        rf"(?P<cage>{_PCI}):.* module \d+, Cable (?P<says>\w*plugged)",
        _PULLED,
    ),
    Dialect(
        _DRIVER,
        rf"(?P<cage>{_PCI}):? (?!NIC |pcie)(?P<port>[\w.-]+):? (?:\w+: (?P=port) )?(?:NIC )?"
        r"[Ll]ink (?:is )?(?P<says>(?i:up|down))\b",
        _UP_DOWN,
    ),
    Dialect(
        _DRIVER,
        rf"(?P<cage>{_PCI}):? (?P<port>\w+): Port: \d+ Link (?P<says>[A-Z]+)",
        {"down": "down", "init|armed|active": "up"},
    ),
    Dialect(
        r"[a-z0-9_.-]+:? NIC Link is |mlx4_en: ",
        r"(?P<port>[\w.-]+):? (?:NIC Link is|Link) (?P<says>Up|Down)",
        _UP_DOWN,
    ),
    # OpenSM. From INIT on, the physical link is up; ACTIVE to INIT is a fall that it slept through.
    Dialect(
        r"osm_(?:spst|pi)_rcv_process",
        rf" (?=0x){_GUID} .*port (?P<port>\d+)\b.*changed state (?P<says>from \w+ to \w+)",
        {"to down|active to init": "down", "to (init|arm|active)": "up"},
    ),
    # UFM names both ends in one line.
    Dialect(r"Link \[Source ", rf"Source {_GUID}_(?P<port>\d+).*{_UFM_SAYS}", _UP_DOWN),
    Dialect(r"Link \[Source ", rf"Dest: {_GUID}_(?P<port>\d+).*{_UFM_SAYS}", _UP_DOWN),
    Dialect(_UFM_BARE, rf"^{_UFM_SAYS}.*?\) ?{_GUID}:(?P<port>\d+) - ", _UP_DOWN),
    Dialect(_UFM_BARE, rf"^{_UFM_SAYS}.* - .*\) ?{_GUID}:(?P<port>\d+)", _UP_DOWN),
)
