"""The formats of vendors' tools, in the order in which they are tried."""

from flapcast.sources.optics.amber import AMBER, UFM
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
from flapcast.sources.parsing.tools import formats_of
from flapcast.sources.topology.ibnetdiscover import IBNETDISCOVER
from flapcast.sources.topology.lldp import LLDP
from flapcast.sources.topology.netbox import NETBOX

_OPTICS = (MLXLINK, PROMETHEUS, GNMI, SONIC_DB, SONIC_CLI, ETHTOOL, EOS, NXOS, IOSXR, JUNOS)
FORMATS = (*formats_of((*_OPTICS, IBNETDISCOVER, LLDP)), AMBER, UFM, NETBOX)
