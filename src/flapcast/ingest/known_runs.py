"""Kubernetes gives a run no id, and its start moves when its first pod is deleted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from typing import Any

import polars as pl

from flapcast.sources.jobs.kubernetes import GANG_WINDOW
from flapcast.sources.reader import Item, Record
from flapcast.storage.lake import Lake
from flapcast.tables.inputs import JOBS

Run = dict[str, Any]


class KnownRuns:
    """A run that an earlier pod list showed keeps that start, and the pods that it has lost."""

    def __init__(self, lake: Lake) -> None:
        self._lake = lake
        self._days: set[date] = set()
        self._runs: defaultdict[str, dict[datetime, Run]] = defaultdict(dict)

    def aligned(self, items: Sequence[Item]) -> Iterator[Item]:
        runs = [item.values for item in items if isinstance(item, Record)]
        self._load({run["start_ts"].date() + timedelta(n) for run in runs for n in (-1, 0, 1)})
        taken = {(run["job_id"], run["start_ts"]) for run in runs}
        for item in items:
            if isinstance(item, Record):
                run = self._continued(item.values, taken)
                taken.add((run["job_id"], run["start_ts"]))
                yield item._replace(values=run)
            else:
                yield item

    def _continued(self, run: Run, taken: set[tuple[Any, ...]]) -> Run:
        """`taken` are the keys of the list's own runs, which are distinct however close."""
        job_id, own_start = run["job_id"], run["start_ts"]
        known = self._runs[job_id]
        free = [ts for ts in known if ts == own_start or (job_id, ts) not in taken]
        same = [ts for ts in free if ts == own_start or _is_same(run, known[ts])]
        start = min(same, key=lambda ts: (abs(ts - own_start), ts), default=own_start)
        earlier = known.get(start, run)
        nodes = ",".join(sorted({*run["nodes"].split(","), *earlier["nodes"].split(",")}))
        gpus = max(run["gpus"], earlier["gpus"] or 0)
        whole = run | {"start_ts": start, "nodes": nodes, "gpus": gpus}
        known[start] = whole | {"end_ts": run["end_ts"] or earlier["end_ts"]}
        return whole

    def _load(self, days: set[date]) -> None:
        stored = self._lake.scan_days(JOBS, sorted(days - self._days))
        of_pods = pl.col("job_id") == pl.concat_str("account", "name", separator="/")
        for run in stored.filter(of_pods).collect().iter_rows(named=True):
            self._runs[run["job_id"]][run["start_ts"]] = run
        self._days |= days


def _is_same(one: Run, other: Run) -> bool:
    first, second = sorted((one, other), key=lambda run: run["start_ts"])
    is_close = second["start_ts"] - first["start_ts"] <= GANG_WINDOW
    return is_close and (first["end_ts"] is None or second["start_ts"] < first["end_ts"])
