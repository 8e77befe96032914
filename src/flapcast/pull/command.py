"""The command source: the output of the user's own program, run once or for each device.

An output cannot be fetched again. So each pull saves its outputs in a folder of its own, which the
cursor lists as `waiting` from before the commands start until the outputs are stored.
"""

import logging
import os
import re
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event
from typing import BinaryIO, NamedTuple, Self

from flapcast.pull.local import clear_refusals, raise_failures, read_options, readings
from flapcast.pull.process import Ended, run_process
from flapcast.pull.source import Batch, Pull, PullError
from flapcast.settings.pull.clearing import commands_in
from flapcast.settings.pull.common import duration
from flapcast.settings.pull.local import PLACEHOLDER, CommandSettings
from flapcast.settings.sources import zone_named
from flapcast.storage.atomic import replacing

_OUTPUTS = "*Z_*.txt"
_REFUSED_ARE_KEPT = timedelta(days=7)
_PROGRESS_EVERY = 10

log = logging.getLogger(__name__)


class _Output(NamedTuple):
    """What a saved output's name says."""

    started: datetime
    device: str
    """Empty if the source lists no devices."""

    @property
    def name(self) -> str:
        return f"{self.started:%Y-%m-%dT%H%M%S.%fZ}_{self.device}.txt"

    @classmethod
    def of(cls, path: Path) -> Self:
        started, _, device = path.stem.partition("_")
        return cls(datetime.fromisoformat(started), device)


def fetch(
    pull: Pull, settings: CommandSettings, *, keep_outputs: bool = True
) -> Generator[Batch, None, None]:
    options = read_options(settings)
    waiting = [*pull.cursor.get("waiting", ()), _folder_of(pull)]
    clear_refusals(pull)
    yield Batch((), pull.cursor | {"waiting": waiting})

    failures = list(_run_all(pull, settings))
    fresh = {path for name in waiting for path in (pull.folder / name).glob(_OUTPUTS)}
    outputs = {path: _Output.of(path) for path in sorted(fresh | _saved_since(pull))}
    files = (
        pull.fetched(path, replace(options, at=started, device=device or options.device))
        for path, (started, device) in outputs.items()
        if path.stat().st_size
    )
    yield Batch(files, pull.cursor | {"waiting": waiting})

    found = readings(pull, outputs)
    refusals = {path: each.refusal for path, each in found.items() if each.refusal}
    accepted = {path: output for path, output in outputs.items() if path not in refusals}
    refused = {pull.folder / name for name in pull.cursor.get("refused", ())}
    unstored = refused | fresh
    for path in unstored & accepted.keys():
        if not (keep_outputs and path in found and found[path].rows):
            path.unlink()
    kept = _expire(pull, unstored - accepted.keys())
    for name in waiting:
        _remove_if_empty(pull.folder / name)
    yield Batch((), {"worked_at": _worked_at(pull, accepted), "refused": kept})

    for path, refusal in refusals.items():
        failures.append(_of_device(outputs[path].device, f"{path} was refused: {refusal}"))
    raise_failures(failures)


def _folder_of(pull: Pull) -> str:
    return f"{pull.now:%Y-%m-%d/%H%M%S.%f}"


def _run_all(pull: Pull, settings: CommandSettings) -> Iterator[str]:
    """Save each device's output, and give the failures."""
    devices, stop = list(dict.fromkeys(settings.devices)) or [""], Event()
    pool = ThreadPoolExecutor(settings.parallel)
    try:
        runs = {device: pool.submit(_run, pull, settings, device, stop) for device in devices}
        for number, (device, run) in enumerate(runs.items(), 1):
            while not run.done():  # Once Polars is loaded, Ctrl-C ends no wait without a timeout.
                wait([run], timeout=0.2)
            try:
                run.result()
            except PullError as error:
                yield _of_device(device, str(error))
            if number % _PROGRESS_EVERY == 0:
                log.info("%s: asked %d of %d devices.", pull.name, number, len(devices))
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _run(pull: Pull, settings: CommandSettings, device: str, stop: Event) -> None:
    args = _arguments(pull, settings, device)
    target = pull.folder / _folder_of(pull) / _Output(datetime.now(UTC), device).name
    with replacing(target) as draft, draft.open("w+b") as output:
        ended = run_process(args, pull.workspace.root, settings, output, stop)
        output.seek(0)
        is_blank = all(line.isspace() for line in output)
        if problem := _problem(ended, settings, is_blank):
            said = f" It said: {ended.stderr}" if ended.stderr else ""
            raise PullError(f"{args[0]} {problem}, so its output was not stored.{said}")
        if is_blank:
            output.truncate(0)
        else:
            _end_last_line(output)


def _end_last_line(output: BinaryIO) -> None:
    """Readers distrust a last line without a line end, but this output is whole."""
    output.seek(max(output.seek(0, os.SEEK_END) - 64, 0))
    if re.fullmatch(rb"[\s -~]*[ -~]", output.read()):
        output.write(b"\n")


def _arguments(pull: Pull, settings: CommandSettings, device: str) -> list[str]:
    since = min(filter(None, (pull.since, _resume_at(pull, settings, device))), default=None)
    since = since or pull.now - duration(settings.history)
    zone = settings.timezone or pull.workspace.settings.sources.timezone
    values = {
        "device": device,
        "since": f"{since.astimezone(zone_named(zone) if zone else None):%Y-%m-%dT%H:%M:%S}",
        "since_epoch": str(int(since.timestamp())),
    }
    return [PLACEHOLDER.sub(lambda found: values[found[1]], arg) for arg in settings.args]


def _resume_at(pull: Pull, settings: CommandSettings, device: str) -> datetime | None:
    worked_at = pull.cursor.get("worked_at", {}).get(device)
    return datetime.fromisoformat(worked_at) - duration(settings.overlap) if worked_at else None


def _worked_at(pull: Pull, accepted: dict[Path, _Output]) -> dict[str, str]:
    own = (output for path, output in accepted.items() if path.match(f"{_folder_of(pull)}/*"))
    earlier: dict[str, str] = pull.cursor.get("worked_at", {})
    return earlier | {device: started.isoformat() for started, device in own}


def _problem(ended: Ended, settings: CommandSettings, is_blank: bool) -> str | None:
    if ended.stopped_because:
        return f"was stopped because {ended.stopped_because}"
    if ended.status < 0:
        return f"was ended by signal {-ended.status}"
    # ibqueryerrors gives 1 when it finds errors. So does a sudo that fails, but without output.
    lists_errors = not is_blank and any("ibqueryerrors" in c for c in commands_in(settings.args))
    if ended.status not in (settings.ok_statuses or ((0, 1) if lists_errors else (0,))):
        return f"ended with status {ended.status} (see ok_statuses)"
    return None


def _saved_since(pull: Pull) -> set[Path]:
    if (since := pull.since) is None:
        return set()
    return {path for path in pull.folder.rglob(_OUTPUTS) if _Output.of(path).started >= since}


def _expire(pull: Pull, refused: set[Path]) -> list[str]:
    """Delete the refused outputs that are old, and give the others."""
    old = {path for path in refused if pull.now - _Output.of(path).started > _REFUSED_ARE_KEPT}
    for path in old:
        path.unlink(missing_ok=True)
        _remove_if_empty(path.parent)
    return sorted(str(path.relative_to(pull.folder)) for path in refused - old)


def _remove_if_empty(folder: Path) -> None:
    """And its day's folder. A draft is what a kill left of an output."""
    for draft in folder.glob("*.draft"):
        draft.unlink()
    with suppress(OSError):
        folder.rmdir()
        folder.parent.rmdir()


def _of_device(device: str, failure: str) -> str:
    return f"{device}: {failure}" if device else failure
