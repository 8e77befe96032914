"""Recognition, compression, limits, and what paths and flags say about a file."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from datetime import UTC, datetime

import polars as pl
import pytest
import xlsxwriter
from pydantic import ValidationError

from flapcast.errors import RefusedError, UsageError
from flapcast.settings.sources import SourceSettings
from flapcast.sources import limits

TABLE = "ts,device,port,bias_ma\n2025-03-14T09:00:00Z,leaf1,Et1,60\n"
BARE = "lane,bias_ma\n1,60\n"
ROW = {"ts": "2025-03-14", "device": "a", "port": "1", "bias_ma": 60}
NINE = datetime(2025, 3, 14, 9, tzinfo=UTC)


def place(reading):
    return reading["optics"].select("device", "port", "ts").row(0)


@pytest.mark.parametrize("compress", [gzip.compress, lambda b: bz2.compress(b, 1), lzma.compress])
def test_compression_is_told_from_content(read, compress):
    assert place(read(compress(TABLE.encode()))) == ("leaf1", "Et1", NINE)


def zipped(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, TABLE)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"Dear all,\n", "no format that Flapcast recognises .*Dear all.*--format"),
        (TABLE.encode("utf-16"), "save UTF-16 text as UTF-8"),
        (zipped("table.csv"), "unpack an archive"),
        (gzip.compress(TABLE.encode())[:-12], "is cut short or damaged"),
        (b"PAR1" + bytes(100), "cannot be read as parquet"),
    ],
    ids=["empty", "prose", "utf-16", "zip", "gzip", "parquet"],
)
def test_a_refusal_names_its_cause(read, content, message):
    with pytest.raises(RefusedError, match=message):
        read(content)


def test_the_format_flag_overrides_recognition(read):
    assert read(TABLE, format="syslog")["events"].is_empty()
    with pytest.raises(UsageError, match="did you mean syslog"):
        read(TABLE, format="sislog")


@pytest.mark.parametrize(
    ("pattern", "name", "port"),
    [
        ("{device}/{port}/{ts}.csv", "leaf1/mlx5_0/2025-03-14T090000Z.csv", "mlx5_0"),
        ("{device}/{port}/{ts}.csv", "leaf1/Et1%2F2/2025-03-14T09-00.csv.gz", "Et1/2"),
        ("{device}/{port:+}/{ts}.csv", "hall/leaf1/Et1+2/1741942800.csv", "Et1/2"),
        ("{device}/{port}/{port}/{ts}.*", "leaf1/Et1/2/20250314_0900.txt", "Et1/2"),
        ("{ts}/{device}.{port}.csv", "2025-03-14T10:00:00+01:00/leaf1.17.csv", "17"),
    ],
)
def test_the_path_gives_what_the_file_does_not(read, pattern, name, port):
    reading = read(BARE, name=name, settings={"path_pattern": pattern})
    assert place(reading) == ("leaf1", port, NINE)


def test_the_file_comes_before_the_path_and_the_path_before_the_flags(read):
    reading = read(
        "device,bias_ma\nfile,60\n",
        name="path/path.csv",
        settings={"path_pattern": "{device}/{port}.csv"},
        device="flag",
        port="flag",
        at=datetime.fromisoformat("2025-03-14 10:00"),
        timezone="Europe/Berlin",
    )
    assert place(reading) == ("file", "path", NINE)


def test_a_file_that_lacks_its_place_says_what_to_add(read):
    with pytest.raises(RefusedError, match=r"no port or time; add --port and --at, or put \{port"):
        read(BARE, device="leaf1")
    with pytest.raises(RefusedError, match="does not end like path_pattern"):
        read(BARE, settings={"path_pattern": "{device}/{port}/{ts}.json"})


@pytest.mark.parametrize("setting", [{"path_pattern": "{host}.csv"}, {"timezone": "Mars/Olympus"}])
def test_wrong_settings_are_refused(setting):
    with pytest.raises(ValidationError, match=r"placeholders must be|is no time zone"):
        SourceSettings(**setting)


@pytest.mark.parametrize("start", [TABLE, json.dumps(ROW) + "\n", "Mar  4 09:00:00 a b: c\n" * 3])
def test_the_limit_on_a_line(read, start):
    with pytest.raises(RefusedError, match="has a line of over 4 MB"):
        read(start + "x" * (limits.MAX_LINE_BYTES + 1))


def test_the_limit_on_expansion(read, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", limits.MB)
    with pytest.raises(RefusedError, match="expands to over 200 times its size"):
        read(gzip.compress(b"\n" * 3 * limits.MB))
    pl.select(device=pl.repeat(1, limits.MB), alias_device=2).write_parquet(file := io.BytesIO())
    with pytest.raises(RefusedError, match="expands to over 200 times its size"):
        read(file.getvalue())


def test_the_limit_on_a_document(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 1000)
    with pytest.raises(RefusedError, match="the limit for a format that is read whole"):
        read(json.dumps([ROW] * 100))


@pytest.mark.parametrize("opening", ["[", '{"a":', '[{"a":'])
def test_the_limit_on_nesting(read, opening):
    with pytest.raises(RefusedError, match="nested over 100 levels deep"):
        read(opening * 100_000)


def test_a_deep_row_spoils_no_other(read):
    reading = read(f"{json.dumps(ROW)}\n" * 2000 + "[" * 100_000)
    assert reading.rejects == [(2001, "the row is not a whole JSON object")]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(json.dumps(ROW | {f"key{n}": n}) for n in range(limits.MAX_COLUMNS)),
        TABLE.replace("bias_ma", "bias_ma" + ",x" * limits.MAX_COLUMNS),
    ],
    ids=["jsonl", "csv"],
)
def test_the_limit_on_columns(read, text):
    with pytest.raises(RefusedError, match="over 2,000 columns"):
        read(text)


def test_the_limit_on_a_sheet(read):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", list(ROW))
        sheet.write("XFD1000000", "stray")
    with pytest.raises(RefusedError, match="5 values span 16,384,000,000 cells"):
        read(file.getvalue())
