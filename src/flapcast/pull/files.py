"""The files source: whole files when they change, and of a log only its new lines."""

import errno
import logging
import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path

from flapcast.errors import RefusedError
from flapcast.ingest.intake import InputFile, being_written
from flapcast.pull.files_cursor import FilesCursor
from flapcast.pull.globbing import matching_files
from flapcast.pull.local import clear_refusals, printable, raise_failures, read_options, readings
from flapcast.pull.logs import positions
from flapcast.pull.logs.context import stamp_of
from flapcast.pull.logs.positions import Position
from flapcast.pull.logs.rotation import age_order, live_path, rotated_files
from flapcast.pull.logs.stretches import OpenLog, says_nothing, stretch_options
from flapcast.pull.source import Batch, Pull, PullError
from flapcast.settings.pull.local import FilesSettings
from flapcast.sources.files import open_source
from flapcast.sources.limits import MB
from flapcast.sources.logs.job_log import JOB_LOG
from flapcast.sources.logs.syslog import SYSLOG
from flapcast.sources.reader import Format, ReadOptions, Source
from flapcast.sources.registry import detect_format
from flapcast.storage.atomic import empty_folder
from flapcast.text import hours_or_days

_BATCH_FILES, _BATCH_BYTES = 2000, 256 * MB
_SETTLE_S = 3
# A file that has not changed for this long is finished, even if it is open. NFS says that all are.
_QUIET_S = 600
_LONGEST_WAIT = timedelta(hours=1)
_LOST = (
    "%s was replaced, and no rotated file holds its old text. "
    "Any lines that it got after the last pull are lost."
)

log = logging.getLogger(__name__)


class _BusyError(Exception):
    """The file is being written."""


def fetch(pull: Pull, settings: FilesSettings) -> Generator[Batch, None, None]:
    options, cursor = read_options(settings), FilesCursor(pull)
    if not (paths := set(matching_files(pull.workspace, settings.glob))):
        raise PullError(
            f"its glob, {settings.glob}, matches no file. A relative one starts at "
            f"{pull.workspace.root}, and none takes in the workspace's data or models"
        )
    # The last lines before a rotation count, whether or not the glob matches their file's name.
    since = {live: min(p.modified for p in found) for live, found in cursor.earlier.items()}
    paths.update(rotated_files({live: since[live] for live in paths & since.keys()}))

    clear_refusals(pull)
    scan = _Scan(pull, options, cursor)
    left = deque(sorted(paths, key=lambda path: (live_path(path), age_order(path))))
    with empty_folder(pull.folder / "logs"):
        while left:
            yield Batch(scan.next_files(left), cursor.saved())
            scan.note_outcomes()
            if left:
                log.info("%s: %d of %d files done.", pull.name, len(paths) - len(left), len(paths))
            else:
                for live in cursor.lost_logs(scan.unread):
                    log.warning(_LOST, live)
                cursor.prune(paths, scan.unread)
            yield Batch((), cursor.saved())
    raise_failures(scan.failures)


class _Scan:
    """One pass over the files. The cursor passes a file only once the ledger has accepted it."""

    def __init__(self, pull: Pull, options: ReadOptions, cursor: FilesCursor) -> None:
        self._pull, self._options, self._cursor = pull, options, cursor
        self.failures: list[str] = []
        self.unread: set[Path] = set()
        self._offered: dict[Path, tuple[Path, Callable[[], None]]] = {}
        self._latest: dict[Path, Position] = {}

    def next_files(self, left: deque[Path]) -> Iterator[InputFile]:
        """What is new in the next files, up to the size of a batch."""
        size = 0
        while left and size < _BATCH_BYTES and len(self._offered) < _BATCH_FILES:
            path = left.popleft()
            try:
                is_rotated = bool(left) and live_path(left[0]) == live_path(path)
                for found in self._news(path, is_rotated):
                    size += found.path.stat().st_size
                    yield found
            except _BusyError:
                self._wait_for(path)
            except RefusedError as error:
                self._fail(path, f"was refused: {error}")
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise
                if isinstance(error, FileNotFoundError) and not path.is_symlink():
                    self.unread.add(path)  # It was rotated or removed just now.
                else:
                    self._fail(path, f"cannot be opened ({error.strerror})")

    def note_outcomes(self) -> None:
        found = readings(self._pull, self._offered)
        for offered, (path, advance) in self._offered.items():
            if offered in found and found[offered].refusal:
                self._fail(path, f"was refused: {found[offered].refusal}")
            else:
                advance()
        self._offered.clear()

    def _news(self, path: Path, is_rotated: bool) -> Iterator[InputFile]:
        pull, stat = self._pull, path.stat()
        again = pull.since is not None and stat.st_mtime >= pull.since.timestamp()
        state = f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"
        if not again and self._cursor.whole.get(path) == state:
            return
        live = live_path(path)
        known = self._cursor.earlier.get(live, [])
        signature = positions.signature_of(path)
        if not again and (same := next((p for p in known if p.signature == signature), None)):
            self._note_latest(live, same)
            self._cursor.advance(path, same, same)
            return

        with empty_folder(pull.folder / "unpacked") as scratch:
            source = self._open(path, scratch)
            if format := _log_format(source, bool(known) or live in self._latest):
                is_finished = is_rotated or source.plain != path or _is_quiet(path)
                yield from self._new_lines(source, format, signature, is_finished, again)
            elif stat.st_size:
                _check_written(path)
                self._offered[path] = path, partial(self._cursor.whole.update, {path: state})
                yield InputFile(path, source.settings, self._options, pulled_from=pull.name)

    def _open(self, path: Path, scratch: Path) -> Source:
        try:
            return open_source(path, self._options, self._pull.workspace.settings.sources, scratch)
        except RefusedError:
            _check_written(path)  # An archive is cut short until its writer has finished.
            raise

    def _new_lines(
        self, source: Source, format: Format, signature: str, is_finished: bool, again: bool
    ) -> Iterator[InputFile]:
        path, live, stat = source.path, live_path(source.path), source.path.stat()
        copy = self._pull.folder / "logs" / path.relative_to(path.anchor)
        with source.plain.open("rb") as file:
            opened = OpenLog(source, file, self._latest.get(live))
            old = positions.continued(file, self._cursor.earlier.get(live, ()))
            size = os.fstat(file.fileno()).st_size
            whole = positions.end_of_whole_lines(file, size)
            start, end = old.offset if old and not again else 0, size if is_finished else whole
            is_done = end == size and positions.signature_of(path) == signature
            new = opened.position_at(whole, signature if is_done else "", stat.st_mtime)
            if start < end:
                opened.write_stretch(start, end, copy)
        self._note_latest(live, new)
        advance = partial(self._cursor.advance, path, old, new)
        if start < end:
            os.utime(copy, ns=(stat.st_atime_ns, stat.st_mtime_ns))  # It gives the lines' year.
            stretch = self._pull.fetched(copy, stretch_options(source, format))
            if not says_nothing(stretch):
                self._offered[copy] = path, advance
                yield stretch
            copy.unlink()
        if copy not in self._offered:
            advance()

    def _note_latest(self, live: Path, position: Position) -> None:
        """A log's next file follows on from the last one that has any lines."""
        if position.offset:
            self._latest[live] = position

    def _wait_for(self, path: Path) -> None:
        if (waited := self._cursor.busy_for(path)) > _LONGEST_WAIT:
            advice = "Have its writer close it, or write under another name and rename it"
            self._fail(
                path, f"was being written at each pull for {hours_or_days(waited)}. {advice}"
            )
        else:
            self.unread.add(path)
            log.warning("%s is still being written. The next pull will take it.", path)

    def _fail(self, path: Path, problem: str) -> None:
        self.unread.add(path)
        self.failures.append(f"{printable(path)} {problem}")


def _log_format(source: Source, follows_a_log: bool) -> Format | None:
    """A log that has just begun may have too little in it to be recognised."""
    try:
        format = detect_format(source)
    except RefusedError:
        has_begun = "\n" not in source.head or stamp_of([source.head])
        return SYSLOG if follows_a_log and has_begun else None
    return format if format in (SYSLOG, JOB_LOG) else None


def _check_written(path: Path) -> None:
    """Where the system cannot tell, a file is written if it stays the same for some seconds."""
    if _is_quiet(path):
        return
    before = path.stat()
    if (is_busy := being_written(path)) is None:
        time.sleep(min(max(before.st_ctime + _SETTLE_S - time.time(), 0), _SETTLE_S))
        is_busy = path.stat().st_ctime_ns != before.st_ctime_ns
    if is_busy:
        raise _BusyError


def _is_quiet(path: Path) -> bool:
    return time.time() - path.stat().st_ctime > _QUIET_S
