"""The rows of sacct that free text has broken: it escapes neither line breaks nor its delimiter."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from flapcast.sources.jobs.slurm import COLUMNS
from flapcast.sources.lines import MAX_LINES_PER_ROW
from flapcast.sources.tabular.csv_blocks import is_terminal_line, split_cells

_FREE_TEXT = {
    *("jobname", "comment", "admincomment", "systemcomment", "submitline", "workdir"),
    *("constraints", "extra", "wckey", "container", "stdin", "stdout", "stderr"),
}
_TIME = re.compile(r"Unknown|None|\w[\w:./+ -]*\d\d[\w:./+ -]*")
_ID = re.compile(r"\d+(?:[_+]\d+|_\[[\d,:%.-]+\]?)?(?:\.[\w+]+)?")
_SHAPES = {
    "jobid": _ID,
    "jobidraw": _ID,
    "submit": _TIME,
    "start": _TIME,
    "end": _TIME,
    "state": re.compile(r"[A-Z_]+(?: by -?\d+)?\+?"),
    "exitcode": re.compile(r"(?:\d+:\d+)?"),
    "nodelist": re.compile(r"None assigned|[\w.,:\[\]-]+"),
    "alloctres": re.compile(r"(?:[\w/:.-]+=[\w.]+,?)*"),
    "": re.compile(""),  # --parsable ends each row with a delimiter.
}
_OTHER_SHAPE = re.compile(r".*")

Row = dict[str, Any]


@dataclass(frozen=True)
class Layout:
    header_line: int
    header: str
    delimiter: str
    fields: list[str]

    @cached_property
    def positions(self) -> dict[str, int]:
        """Of the fields that are read. One that is printed twice has one value."""
        return {field: self.fields.index(field) for field in COLUMNS if field in self.fields}

    @cached_property
    def free(self) -> list[int]:
        return [i for i, field in enumerate(self.fields) if field in _FREE_TEXT]

    @property
    def quoted(self) -> str:
        """Matches a line that a spreadsheet has saved with quotes."""
        return f'(?:^|{re.escape(self.delimiter)})"'


def mended_rows(lines: Sequence[tuple[int, str]], layout: Layout) -> Iterator[Row]:
    """A row, or its `fault`, from the numbered lines that are no plain rows."""
    start = 0
    while start < len(lines):
        number, text = lines[start]
        joined = _join(lines[start : start + MAX_LINES_PER_ROW], layout)
        if (row := _unquoted(text, layout)) is not None:
            joined = [text]
        else:
            row = _only_reading("\n".join(joined).split(layout.delimiter), layout)
        if row is not None:
            yield row | {"line": number}
        elif not _is_no_row(text, layout):
            yield {"line": number, "fault": _fault(text, layout)}
        start += 1 if row is None else len(joined)


def _join(lines: Sequence[tuple[int, str]], layout: Layout) -> list[str]:
    """The first line, and as many of those right after it as it takes to fill a row."""
    texts, cells = list[str](), 1
    for expected, (number, text) in enumerate(lines, lines[0][0]):
        if number != expected or cells >= len(layout.fields):
            break
        texts.append(text)
        cells += text.count(layout.delimiter)
    return texts


def _unquoted(text: str, layout: Layout) -> Row | None:
    if '"' not in text or len(layout.delimiter) > 1:
        return None
    cells = split_cells(text, layout.delimiter)
    return _row(cells, layout) if cells and len(cells) == len(layout.fields) else None


def _only_reading(cells: list[str], layout: Layout) -> Row | None:
    """Each field of free text is tried as the one that holds the surplus of delimiters."""
    surplus = len(cells) - len(layout.fields)
    if surplus < 0:
        return None
    tries = [
        [*cells[:i], layout.delimiter.join(cells[i : i + surplus + 1]), *cells[i + surplus + 1 :]]
        for i in layout.free
    ]
    rows = [_row(each, layout) for each in (tries if surplus else [cells]) if _fits(each, layout)]
    # Where only the name is in doubt, the run is still certain.
    certain = {tuple(value for name, value in row.items() if name != "name") for row in rows}
    return rows[0] if len(certain) == 1 else None


def _fits(cells: Sequence[str], layout: Layout) -> bool:
    return all(
        field in _FREE_TEXT or _SHAPES.get(field, _OTHER_SHAPE).fullmatch(cell.strip(" \r"))
        for field, cell in zip(layout.fields, cells, strict=True)
    )


def _row(cells: Sequence[str], layout: Layout) -> Row:
    return {COLUMNS[field]: cells[i] for field, i in layout.positions.items()}


def _is_no_row(text: str, layout: Layout) -> bool:
    """A blank line, a prompt, or a further line of the text in a row's first or last field."""
    if layout.delimiter in text and not text.startswith("#"):
        return False
    has_open_end = bool({0, len(layout.fields) - 1}.intersection(layout.free))
    is_rest = has_open_end and not _ID.fullmatch(text.strip())
    return is_rest or text.strip()[:1] in ("", "#") or is_terminal_line(text.strip())


def _fault(text: str, layout: Layout) -> str:
    cells, width = text.count(layout.delimiter) + 1, len(layout.fields)
    problem = f"the row has {cells} fields where the header has {width}"
    if cells < width:
        return f"{problem}; was it cut short?"
    return (
        f"{problem}, and it is not certain which of them holds {layout.delimiter!r}; "
        "give sacct a --delimiter that no job uses"
    )
