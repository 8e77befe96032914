"""`sacct --json`, from Slurm 21.08 on. Its values become the fields of the parsable output."""

import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from flapcast.errors import RefusedError
from flapcast.sources.jobs.slurm import COLUMNS, jobs_and_steps
from flapcast.sources.parsing.documents import JsonDict, as_dicts, dig, parse_json_file
from flapcast.sources.reader import Format, Item, Source
from flapcast.sources.tabular.sheet import with_line_numbers
from flapcast.tables.schema import TEXT

_JOBS = re.compile(r'"jobs"\s*:\s*\[')
_OF_SLURM = re.compile(
    r'"allocation_nodes"|"derived_exit_code"|"[Ss]lurm"\s*:\s*\{|"tres"\s*:\s*\{'
)
_UNSET = 0xFFFFFFFE

Fields = dict[str, str | None]


def _is_sacct_json(source: Source) -> bool:
    return bool(_JOBS.search(source.head) and _OF_SLURM.search(source.head))


def _read(source: Source) -> Iterator[Item]:
    """`line` counts jobs and steps."""
    rows = [row for document in parse_json_file(source) for row in _rows(document)]
    cells = pl.DataFrame(rows, dict.fromkeys(COLUMNS.values(), TEXT))
    return jobs_and_steps(with_line_numbers(cells, 1), source)


def _rows(document: Any) -> Iterator[Fields]:
    jobs = as_dicts(dig(document, "jobs"))
    if not jobs and (errors := as_dicts(dig(document, "errors"))):
        said = errors[0].get("description") or errors[0].get("error")
        raise RefusedError(f"holds sacct's error and no jobs ({said!r:.200}); collect it again")
    for job in jobs:
        if "job_state" in job:
            raise RefusedError("is the output of squeue, which lacks past jobs; use sacct --json")
        job_id, cluster = _job_id(job), _text(job.get("cluster"))
        yield _run(job, job.get("nodes"), dig(job, "state", "current")) | {
            "job_id": job_id,
            "raw_id": _text(job.get("job_id")),
            **{name: _text(job.get(name)) for name in ("name", "user", "account", "cluster")},
        }
        for step in as_dicts(job.get("steps")):
            run = _run(step, dig(step, "nodes", "range"), step.get("state"))
            yield run | {"job_id": f"{job_id}.{_step_id(step)}", "cluster": cluster}


def _run(run: JsonDict, nodes: Any, state: Any) -> Fields:
    start, end = (_number(dig(run, "time", name)) for name in ("start", "end"))
    gres = (each for each in as_dicts(dig(run, "tres", "allocated")) if each.get("type") == "gres")
    return {
        "start_ts": _text(start or "None"),
        "end_ts": _text(end or None),
        "nodes": _text(nodes),
        # From 23.11 a state is a list, whose further members are flags.
        "state": _text(next(iter(state), None) if isinstance(state, list) else state),
        "tres": ",".join(f"gres/{each.get('name')}={_number(each.get('count'))}" for each in gres),
    }


def _job_id(job: JsonDict) -> str | None:
    for kind, part, mark in (("array", "task_id", "_"), ("het", "job_offset", "+")):
        parent, number = _number(dig(job, kind, "job_id")), _number(dig(job, kind, part))
        if parent and number is not None:
            return f"{parent}{mark}{number}"
    return _text(job.get("job_id"))


def _step_id(step: JsonDict) -> str:
    """It is 0 up to 22.05, {"step_id": "0"} in 23.02, and "123.0" from 23.11."""
    given = dig(step, "step", "id")
    return str(given.get("step_id") if isinstance(given, dict) else given).rpartition(".")[2]


def _number(value: Any) -> int | None:
    """From 23.02, some numbers are {"set": true, "infinite": false, "number": 1}."""
    if isinstance(value, dict):
        value = value.get("number") if value.get("set", True) else None
    return value if isinstance(value, int) and value < _UNSET else None


def _text(value: Any) -> str | None:
    return None if value in (None, "") else str(value)


SACCT_JSON = Format("sacct_json", _is_sacct_json, _read)
