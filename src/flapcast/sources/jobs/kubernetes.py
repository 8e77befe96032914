"""`kubectl get pods -A -o json`: the pods of each job, gathered into its runs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate
from typing import Any

from flapcast.sources.jobs.pods import COMPLETED, Attempt, attempts_of, is_workload, job_of
from flapcast.sources.parsing.documents import JsonDict, as_dict, as_dicts, parse_json_file
from flapcast.sources.reader import Format, Item, Record, Rows, Source, Unread
from flapcast.tables.inputs import JOBS, RESIZING, RUNNING

GANG_WINDOW = timedelta(minutes=15)
"""The pods of one run start within this of each other, and fall within this of a failure."""

_PODS = re.compile(r'"kind"\s*:\s*"Pod(?:List)?"|"items"\s*:\s*\[\s*\]\s*,\s*"kind"\s*:\s*"List"')


@dataclass
class _Run:
    start: datetime
    attempts: list[Attempt]

    def outcome(self) -> tuple[datetime | None, str]:
        """The first pod that fails ends the run."""
        failed = [each for each in self.attempts if each.state not in (RUNNING, COMPLETED)]
        if timed := [(each.end, each.state) for each in failed if each.end]:
            return min(timed)
        if failed or any(each.state == RUNNING for each in self.attempts):
            return None, failed[0].state if failed else RUNNING
        return max((each.end for each in self.attempts if each.end), default=None), COMPLETED

    def takes(self, attempt: Attempt) -> bool:
        end, _ = self.outcome()
        return attempt.start <= self.start + GANG_WINDOW and (end is None or attempt.start < end)

    def survivors(self, at: datetime) -> list[Attempt]:
        """The pods that go on into the next run, and did not just fall late."""
        return [each for each in self.attempts if not each.end or each.end > at + GANG_WINDOW]

    def gpus(self) -> int:
        """The most at one time, since a job's pods may follow each other."""
        changes = [(each.start, 0, each.gpus) for each in self.attempts]
        for each in self.attempts:
            if each.end:
                changes.append((each.end, 1 if each.end <= each.start else -1, -each.gpus))
        return max(accumulate(gpus for *_, gpus in sorted(changes)))


def _is_pod_list(source: Source) -> bool:
    return '"apiVersion"' in source.head and bool(_PODS.search(source.head))


def _read(source: Source) -> Iterator[Item]:
    """`line` counts pods."""
    attempts = defaultdict[tuple[str, str], list[Attempt]](list)
    first_pods: dict[tuple[str, str], int] = {}
    for number, pod in enumerate(_pods(source), 1):
        job = job_of(pod)
        try:
            attempts[job] += list(attempts_of(pod)) if is_workload(pod) else []
        except ValueError as error:
            yield Unread(number, "/".join(job), f"a pod has a bad time or count of GPUs ({error})")
        first_pods.setdefault(job, number)
    for (namespace, name), found in attempts.items():
        job_fields = {"job_id": f"{namespace}/{name}", "name": name, "account": namespace}
        for run in _runs(found):
            yield Record(JOBS, first_pods[namespace, name], job_fields | run)
    yield Rows(JOBS, JOBS.frame().lazy().with_columns(line=0, fault=None))  # An idle cluster.


def _pods(source: Source) -> Iterator[JsonDict]:
    for document in map(as_dict, parse_json_file(source)):
        items = as_dicts(document.get("items", document))
        yield from (item for item in items if item.get("kind", "Pod") == "Pod")


def _runs(attempts: Iterable[Attempt]) -> Iterator[dict[str, Any]]:
    runs: list[_Run] = []
    for attempt in sorted(attempts, key=lambda each: each.start):
        if not (runs and runs[-1].takes(attempt)):
            runs.append(_Run(attempt.start, runs[-1].survivors(attempt.start) if runs else []))
        runs[-1].attempts.append(attempt)
    for run, following in zip(runs, [*runs[1:], None], strict=False):
        end, state = run.outcome()
        if following and (end is None or end > following.start):
            # A pod joined late, or took the place of one that is no longer listed.
            end, state = following.start, RESIZING
        nodes = ",".join(sorted({each.node for each in run.attempts}))
        times = {"start_ts": run.start, "end_ts": end}
        yield times | {"state": state, "nodes": nodes, "gpus": run.gpus()}


KUBERNETES = Format("kubernetes", _is_pod_list, _read)
