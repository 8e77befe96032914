"""The formats of this package, in the order in which they are tried."""

from flapcast.sources.optics.eos import EOS
from flapcast.sources.optics.ethtool import ETHTOOL
from flapcast.sources.optics.gnmi import GNMI
from flapcast.sources.optics.iosxr import IOSXR
from flapcast.sources.optics.junos import JUNOS
from flapcast.sources.optics.mlxlink import MLXLINK
from flapcast.sources.optics.nxos import NXOS
from flapcast.sources.optics.prometheus import PROMETHEUS
from flapcast.sources.optics.sonic_cli import SONIC_CLI
from flapcast.sources.optics.sonic_db import SONIC_DB

TOOLS = (MLXLINK, PROMETHEUS, GNMI, SONIC_DB, SONIC_CLI, ETHTOOL, EOS, NXOS, IOSXR, JUNOS)
FORMATS = tuple(tool.format() for tool in TOOLS)
