"""Letting raw samples go. Their day's rollups are final from then on."""

import logging
from datetime import date, timedelta

from flapcast.ingest.rollups import ROLLUPS
from flapcast.storage.lake import Lake
from flapcast.text import counted

log = logging.getLogger(__name__)


def expire_raw(lake: Lake, as_of: date, keep_days: int | None) -> None:
    if keep_days is None:
        return
    for table in (rollup.source for rollup in ROLLUPS.values()):
        if old := [day for day in lake.days(table) if day < as_of - timedelta(days=keep_days)]:
            log.info("Expiring %s of raw %s", counted(len(old), "day"), table.name)
        for day in old:
            lake.expire(table, day)
