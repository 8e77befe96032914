"""Every format, in the order in which they are tried."""

import re
from difflib import get_close_matches

from flapcast.errors import RefusedError, UsageError
from flapcast.sources.infiniband.ibdiagnet import ibdiagnet
from flapcast.sources.infiniband.iblinkinfo import iblinkinfo
from flapcast.sources.infiniband.ibqueryerrors import ibqueryerrors
from flapcast.sources.infiniband.perfquery import perfquery
from flapcast.sources.jobs.kubernetes import KUBERNETES
from flapcast.sources.jobs.sacct import SACCT
from flapcast.sources.jobs.sacct_json import SACCT_JSON
from flapcast.sources.limits import check_lines
from flapcast.sources.logs.job_log import JOB_LOG
from flapcast.sources.logs.syslog import SYSLOG
from flapcast.sources.optics.amber import AMBER, UFM
from flapcast.sources.optics.eos import eos
from flapcast.sources.optics.ethtool import ethtool
from flapcast.sources.optics.gnmi import gnmi
from flapcast.sources.optics.iosxr import iosxr
from flapcast.sources.optics.junos import junos
from flapcast.sources.optics.mlxlink import mlxlink
from flapcast.sources.optics.nvidia_smi import nvidia_smi
from flapcast.sources.optics.nvue import nvue
from flapcast.sources.optics.nxos import nxos
from flapcast.sources.optics.sonic_cli import sonic_cli
from flapcast.sources.optics.sonic_db import sonic_db
from flapcast.sources.parsing.command_formats import as_formats
from flapcast.sources.prometheus.formats import PROMETHEUS_API, prometheus
from flapcast.sources.reader import Format, Source
from flapcast.sources.tabular.delimited import CSV
from flapcast.sources.tabular.json_rows import JSON, JSON_LINES
from flapcast.sources.tabular.parquet import PARQUET
from flapcast.sources.tabular.xlsx import XLSX
from flapcast.sources.topology.ibnetdiscover import ibnetdiscover
from flapcast.sources.topology.lldp import lldp
from flapcast.sources.topology.netbox import NETBOX

_BINARY = (PARQUET, XLSX)
_OPTICS = (mlxlink, prometheus, gnmi, sonic_db, sonic_cli, ethtool, eos, nxos, iosxr, junos)
_INFINIBAND = (ibdiagnet, ibnetdiscover, iblinkinfo, ibqueryerrors, perfquery)
_COMMANDS = (*_OPTICS, nvue, nvidia_smi, *_INFINIBAND, lldp)
_VENDORS = (PROMETHEUS_API, *as_formats(_COMMANDS), AMBER, UFM, NETBOX)
# A vendor's CSV or JSON shares column names with plain tables, so the vendors come first.
# Jobs come before them, since a job's name or command may quote anything.
_TEXT = (SACCT, SACCT_JSON, KUBERNETES, *_VENDORS, JSON_LINES, JSON, CSV, JOB_LOG, SYSLOG)
FORMATS = {format.name: format for format in (*_BINARY, *_TEXT)}
# UTF-16 and binary files have many short runs of NULs; a log has one long run after a crash.
_SHORT_NUL_RUN = re.compile(r"(?<!\0)\0{1,7}(?!\0)")


def detect_format(source: Source) -> Format:
    if name := source.options.format:
        if name.lower() in FORMATS:
            return FORMATS[name.lower()]
        close = get_close_matches(name.lower(), FORMATS, n=1)
        hint = f"did you mean {close[0]}? " if close else ""
        names = ", ".join(sorted(FORMATS))
        raise UsageError(f"there is no format {name!r}; {hint}Formats: {names}")
    is_text = len(_SHORT_NUL_RUN.findall(source.head[:200])) < 2
    for format in FORMATS.values() if is_text else _BINARY:
        if format.detect(source):
            return format
    if is_text:
        check_lines(source.plain)
    if not source.head.strip():
        raise RefusedError("is empty")
    if not is_text:
        raise RefusedError(
            "is not UTF-8 text, Parquet or xlsx; save UTF-16 text as UTF-8 and xls as xlsx, "
            "and unpack an archive"
        )
    raise RefusedError(
        f"is in no format that Flapcast recognises (it starts {source.head.strip()[:60]!r}); "
        "name one with --format, or describe a table's columns under [sources.mappings] "
        "in flapcast.toml"
    )
