"""Which job a log belongs to."""

import re
from collections.abc import Iterable
from pathlib import Path

_ID = r"[1-9][0-9]{0,8}(?:_[0-9]+)?"
STATED_ID = rf"(?:SLURM_JOB_?ID *[=:] *|\*\*\* (?:JOB|STEP) |StepId=)({_ID})\b"
"""A script's echo of its environment, and slurmstepd's last words."""

_CERTAIN = re.compile(rf"(?:^|[-_.])(?:slurm|job|jobid)[-_.]?({_ID})(?:[-_.]|$)", re.IGNORECASE)
_SUBMITIT = re.compile(rf"({_ID})_\d+_log\.(?:out|err)")
_OUTPUT = re.compile(r"(.+)\.(?:out|err)(?:\.gz|\.bz2|\.xz)?")
_DATE = re.compile(
    r"(?<!\d)20\d\d([-_.]?)(?:0[1-9]|1[0-2])\1(?:[0-2]\d|3[01])(?:[-_.T]\d\d(?:[-_.:]?\d\d){1,2})?(?!\d)"
)
_NUMBERED = re.compile(
    r"(?:rank|worker|task|proc|pid|node|host|gpu|step|epoch|iter|seed)[-_.]?\d+", re.IGNORECASE
)
_LIKELY = re.compile(r"(?<![^-_.])([1-9]\d{2,8})(_\d{1,6})?(?![^-_.])")


def job_id_of(path: Path, stated: Iterable[str] = ()) -> str | None:
    """By Slurm's own name for the file, else the log's lines, else a likely name or a folder."""
    distinct = set(stated)
    candidates = (
        _certain(path.name),
        distinct.pop() if len(distinct) == 1 else None,
        _likely(path.name),
        *(_certain(folder) for folder in reversed(path.absolute().parts[-4:-1])),
    )
    return next(filter(None, candidates), None)


def _certain(name: str) -> str | None:
    """slurm-20250301.out is a job's number, whereas job-20250301.log is a day's."""
    undated = name if re.fullmatch(rf"slurm-{_ID}\.(?:out|err).*", name) else _DATE.sub("", name)
    found = _SUBMITIT.match(name) or _CERTAIN.search(undated)
    return found[1] if found else None


def _likely(name: str) -> str | None:
    """The longest number in the name of a job's output that is no date and no rank."""
    if not (output := _OUTPUT.fullmatch(name)):
        return None
    numbers = _LIKELY.findall(_NUMBERED.sub("", _DATE.sub("", output[1])))
    most = max((len(number) for number, _ in numbers), default=0)
    longest = [number + task for number, task in numbers if len(number) == most]
    return longest[0] if len(longest) == 1 else None
