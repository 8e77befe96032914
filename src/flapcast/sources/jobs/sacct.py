"""`sacct --parsable` and `--parsable2`."""

import re
from collections.abc import Iterator

import polars as pl

from flapcast.errors import RefusedError
from flapcast.settings.pull.schedulers import SACCT_FIELDS
from flapcast.sources.jobs.sacct_rows import Layout, mended_rows
from flapcast.sources.jobs.slurm import COLUMNS, jobs_and_steps
from flapcast.sources.limits import check_columns
from flapcast.sources.lines import cut_line_warning, line_end, scan_lines, unfinished_line
from flapcast.sources.reader import Format, Item, Source
from flapcast.sources.tabular.header import HEADER_ROWS, read_header
from flapcast.tables.schema import TEXT

_ADVICE = f"run TZ=UTC sacct -a -D -P -S START -E now -o {SACCT_FIELDS}"
_HEADER = re.compile(r'"?\w+"? *(?P<delimiter>[^\w\s"]+|\t) *"?\w.*')
_FIXED_WIDTH = re.compile(r"^.*\bJobID(?:Raw)?\b.*\s*\n-{4,} +-{4,}", re.MULTILINE | re.IGNORECASE)
_TELLING = {"start", "end", "state", "nodelist", "jobname", "elapsed"}
_OF_PLAIN_TABLES = {"ts", "device", "start_ts"}

col = pl.col


def _find_layout(source: Source) -> Layout | None:
    lines = source.head.replace("\xa0", " ").split(line_end(source))
    for number, text in enumerate(lines[:HEADER_ROWS], 1):
        if "jobid" not in text.lower() or not (found := _HEADER.fullmatch(text.strip())):
            continue
        delimiter = found["delimiter"]
        fields = [cell.strip().strip('"').lower() for cell in text.split(delimiter)]
        header = read_header(fields, source.settings)
        if header.mapping or header.names & _OF_PLAIN_TABLES:
            return None
        if {"jobid", "jobidraw"}.intersection(fields) and _TELLING.intersection(fields):
            rows = [row for row in lines[number:] if row.strip()]
            short = sum(row.count(delimiter) == len(fields) - 2 for row in rows)
            # Some collectors add a name to the header, and no cell to the rows.
            has_spare_name = 2 * short > len(rows)
            return Layout(number, text.strip(), delimiter, fields[: -1 if has_spare_name else None])
    return None


def _is_sacct(source: Source) -> bool:
    return bool(_find_layout(source) or _FIXED_WIDTH.match(_without_prompt(source.head)))


def _without_prompt(text: str) -> str:
    return re.sub(r"\A.*\bsacct\b.*\n", "", text).lstrip("\r\n")


def _read(source: Source) -> Iterator[Item]:
    layout = _find_layout(source)
    if layout is None:
        raise RefusedError(
            "has no header of sacct's parsable output, and its default table cuts values short; "
            + _ADVICE
        )
    check_columns(len(layout.fields))
    if missing := [name for name in ("NodeList", "Start") if name.lower() not in layout.fields]:
        raise RefusedError(f"is sacct's output without {' and '.join(missing)}; {_ADVICE}")
    yield from jobs_and_steps(_cells(source, layout), source)
    ends_in_a_value = len(layout.fields) - 1 in layout.positions.values()
    if ends_in_a_value and unfinished_line(source).strip():
        yield cut_line_warning(source, "is read as it is")


def _cells(source: Source, layout: Layout) -> pl.DataFrame:
    """Polars splits the lines that are whole rows, and Python mends the few others."""
    text, parts = col("text"), col("parts")
    read = {COLUMNS[field]: i for field, i in layout.positions.items()}
    is_odd = (parts.list.len() != len(layout.fields)) | text.str.contains(layout.quoted)
    lines = (
        scan_lines(source)
        .with_columns(text.str.replace_all("\xa0", " ", literal=True))
        .filter(
            col("line") > layout.header_line, text.str.strip_chars("\ufeff \r") != layout.header
        )
        .with_columns(parts=text.str.split(layout.delimiter))
        .select(
            "line",
            *(parts.list.get(i, null_on_oob=True).alias(name) for name, i in read.items()),
            odd=pl.when(is_odd).then(text),
        )
        .collect()
    )
    mended = mended_rows(lines.drop_nulls("odd").select("line", "odd").rows(), layout)
    schema = {"line": lines["line"].dtype, "fault": TEXT, **dict.fromkeys(read, TEXT)}
    whole = lines.filter(col("odd").is_null()).drop("odd")
    cells = pl.concat([pl.DataFrame(list(mended), schema), whole], how="diagonal")
    stripped = col(list(read)).str.strip_chars()
    return cells.with_columns(pl.when(stripped != "").then(stripped)).remove(
        pl.all_horizontal(pl.exclude("line").is_null())
    )


SACCT = Format("sacct", _is_sacct, _read)
