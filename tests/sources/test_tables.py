import io
import json
import random
from datetime import UTC, datetime

import polars as pl
import pytest
import xlsxwriter

from flapcast.errors import RefusedError
from flapcast.sources import lines
from flapcast.tables.inputs import INPUTS

HEADER = "ts,device,port,rx_power_dbm,vendor\n"
ROW = "2025-03-14T09:00:00Z,leaf1,Et1,-2.5,Acme\n"
NINE = datetime(2025, 3, 14, 9, tzinfo=UTC)

SAMPLES = {
    "links": {"a_device": "a", "a_port": "1", "z_device": "z", "z_port": "01", "gpus": 8},
    "aliases": {"alias_device": "0x1", "device": "a"},
    "optics": {"ts": NINE, "device": "a", "port": "1", "lane": 2, "pre_fec_ber": 1e-13},
    "counters": {"ts": NINE, "device": "a", "port": "1", "pre_fec_ber": 1e-13},
    "signals": {"ts": NINE, "device": "a", "name": "fan_rpm", "value": 9000.5},
    "events": {"ts": NINE, "device": "a", "port": "1", "state": "up"},
    "maintenance": {"start_ts": NINE, "end_ts": NINE, "device": "a"},
    "actions": {"ts": NINE, "device": "a", "port": "1", "action": "replace_fiber"},
    "jobs": {"job_id": "7", "start_ts": NINE, "nodes": "gpu[1-2]"},
    "job_steps": {"job_id": "7", "step_id": "0", "start_ts": NINE, "nodes": "gpu1"},
    "job_errors": {"job_id": "7", "device": "gpu1", "port": "mlx5_0", "kind": "port_error"},
}
WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "tsv": lambda frame, file: frame.write_csv(file, separator="\t", quote_style="always"),
    "jsonl": pl.DataFrame.write_ndjson,
    "json": pl.DataFrame.write_json,
    "parquet": pl.DataFrame.write_parquet,
    "xlsx": lambda frame, file: frame.with_columns(
        pl.col(pl.Datetime).dt.replace_time_zone(None)
    ).write_excel(file),
}


def saved(frame, kind):
    WRITERS[kind](frame, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("table", INPUTS)
def test_a_table_is_told_from_its_columns_whatever_the_file_s_name(read, table, kind):
    frame = pl.DataFrame([SAMPLES[table]])
    reading = read(saved(frame, kind), name="export")
    assert list(reading.tables) == [table]
    assert reading[table].select(frame.columns).to_dicts() == [SAMPLES[table]]


def test_the_table_flag_decides_between_optics_and_counters(read):
    assert list(read(saved(pl.DataFrame([SAMPLES["counters"]]), "csv"), table="optics").tables) == [
        "optics"
    ]


def test_a_file_with_readings_and_counts_fills_both_tables(read):
    reading = read("ts,device,port,bias_ma,pre_fec_ber,link_downs\n2025-03-14,a,1,60,1e-9,4\n")
    assert reading["optics"].select("bias_ma", "pre_fec_ber").rows() == [(60, None)]
    assert reading["counters"].select("link_downs", "pre_fec_ber").rows() == [(4, 1e-9)]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (ROW.replace("03-14", "02-30"), "ts '2025-02-30T09:00:00Z' is not a date and time"),
        (ROW.replace(",Acme", ""), "the row has 4 cells where the header has 5"),
        (ROW.replace("-2.5", "-2,5"), "the row has 6 cells where the header has 5"),
        (ROW.replace("Acme", '"Acme'), "a quote is not closed, or text follows it"),
        (ROW.replace("leaf1", ""), "device is empty, and is required"),
        (
            ROW.replace("leaf1", "z\udcfcrich"),
            "device 'z\ufffdrich' is not UTF-8; save the file as UTF-8",
        ),
    ],
)
def test_a_bad_row_is_named_and_spoils_no_other(read, row, reason):
    reading = read((HEADER + ROW + "\n" + row + ROW).encode(errors="surrogateescape"))
    assert reading.rejects == [(4, reason)]
    assert reading["optics"]["vendor"].to_list() == ["Acme", "Acme"]


@pytest.mark.parametrize("extra", [",more", ","])
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 0, 1), (2, 1, 0)])
def test_a_short_row_is_found_although_a_long_one_makes_up_for_it(read, extra, order):
    rows = [ROW.replace(",Acme", ""), ROW.replace("Acme", "Acme" + extra), ROW]
    reading = read(HEADER + "".join(rows[at] for at in order))
    assert (order.index(0) + 2, "the row has 4 cells where the header has 5") in reading.rejects
    assert set(reading["optics"]["vendor"]) == {"Acme"}


def test_a_bad_cell_costs_only_that_cell(read):
    reading = read(HEADER + ROW.replace("-2.5", "low"))
    assert reading.rejects == [(2, "rx_power_dbm 'low' is not a number")]
    assert reading["optics"]["rx_power_dbm", "vendor"].rows() == [(None, "Acme")]


def test_a_short_row_and_a_long_one_do_not_cancel(read):
    reading = read(HEADER + ROW.replace(",Acme", "") + ROW.replace("Acme", '"Acme, Inc."'))
    assert [line for line, _ in reading.rejects] == [2]
    assert reading["optics"]["vendor"].to_list() == ["Acme, Inc."]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROW + HEADER + ROW,
        "\ufeff" + HEADER + ROW + "\ufeff" + HEADER + ROW,
        "sep=,\n# by the poller\n" + HEADER + ROW + "#" + ROW + ",,,,\n , , , , \n" + ROW,
        (HEADER + ROW + ROW).replace("\n", "\r"),
        (HEADER + ROW + ROW).replace("\n", ",,\n"),
        (HEADER + ROW + ROW).replace(",", " | "),
        HEADER + 2 * ROW.replace("leaf1", ' "leaf1"'),
        HEADER + ROW + ROW.strip(),
        "ops@jump:~$ cat optics.csv\n" + HEADER + ROW + ROW + "ops@jump:~$ ",
    ],
)
def test_what_is_no_row_is_passed_over(read, text):
    reading = read(text)
    assert reading["optics"].equals(read(HEADER + ROW + ROW)["optics"])
    assert not reading.rejects


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_may_stand_between_prompts(read, indent):
    array = json.dumps([SAMPLES["aliases"]] * 2, indent=indent).replace("},", "},\n")
    reading = read(f"[ops@jump ~]$ cat aliases.json\n{array}\n[ops@jump ~]$ ")
    assert (reading["aliases"].height, reading.rejects) == (2, [])


def test_parquet_numbers_of_any_width(read):
    frame = pl.DataFrame([SAMPLES["counters"] | {"retries": count} for count in (7, -1)])
    reading = read(saved(frame.cast({"pre_fec_ber": pl.Float32, "retries": pl.Int16}), "parquet"))
    assert reading["counters"].select("pre_fec_ber", "retries").rows() == [
        (1e-13, 7),
        (1e-13, None),
    ]
    assert reading.rejects == [(2, "retries '-1' is not a whole number, zero or more")]


def test_another_encoding_is_pointed_out(read, caplog):
    read((HEADER + ROW.replace("Acme", "Müller")).encode("cp1252"))
    assert "is not UTF-8" in caplog.text


def test_a_row_that_only_starts_like_a_comment_is_kept(read):
    assert read(f"ticket,{HEADER}#4711,{ROW}#N/A,{ROW}# old,{ROW}")["optics"].height == 2


def test_a_cell_may_hold_line_breaks(read):
    reading = read(HEADER + ROW.replace("Acme", '"A\n""b"", c\nd"') + ROW.replace("-2.5", "x"))
    assert reading["optics"]["vendor"].to_list() == ['A\n"b", c\nd', "Acme"]
    assert [line for line, _ in reading.rejects] == [5]


def test_text_that_starts_like_a_compressed_stream_is_text(read):
    assert read("alias_device,device\nx^1,a\n")["aliases"]["alias_device"].to_list() == ["x^1"]


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_rows_and_rejects_do_not_depend_on_where_blocks_end(read, monkeypatch, kind):
    chance = random.Random(4)
    row = {"ts": "2025-03-14T09:00:00Z", "device": "a", "port": "1"}
    if kind == "csv":
        odd = ["\n", HEADER, "x,y\n", ROW.replace("-2.5", "?"), ROW.replace("Acme", '"A\nc\nme"')]
        text = HEADER + "".join(chance.choices([*odd, *[ROW] * 20], k=150))
    else:
        odd = ["\n", "{\n", json.dumps(row | {"bias_ma": "?"}) + "\n"]
        plain = [json.dumps(row | {"bias_ma": bias}) + "\n" for bias in range(20)]
        text = "".join(chance.choices(odd + plain, k=150)) + json.dumps(row | {"Vendor": "late"})
    whole = read(text)
    monkeypatch.setattr(lines, "FIRST_BLOCK_BYTES", 100)
    monkeypatch.setattr(lines, "BLOCK_BYTES", 300)
    in_blocks = read(text)
    assert in_blocks["optics"].equals(whole["optics"])
    assert in_blocks.rejects == whole.rejects != []


@pytest.mark.parametrize(
    "stamp",
    [
        *("2025-03-14 09:00", "2025-03-14T10:00:00+01:00", "2025-03-14 09:00:00 UTC"),
        *("2025/03/14 9:00", "14.03.2025 09:00", "14/03/2025 09:00", "3/14/25 9:00 AM"),
        *("14-Mar-2025 09:00", "Mar 14, 2025 2:00 AM PDT", "Fri Mar 14 09:00:00 2025"),
        *("20250314T090000Z", "1741942800", "1741942800000", "1741942800000000000", "45730.375"),
    ],
)
def test_spellings_of_a_time(read, stamp):
    text = HEADER + ROW.replace("2025-03-14T09:00:00Z", f'"{stamp}"')
    assert read(text)["optics"]["ts"].to_list() == [NINE]


def test_a_date_that_could_be_either_waits_for_the_setting(read):
    text = HEADER + ROW.replace("2025-03-14T09:00:00Z", "04/03/2025 09:00")
    with pytest.raises(RefusedError, match=r"line 2: the date 04/03/2025 .* set day_first"):
        read(text)
    for day_first, month in ((True, 3), (False, 4)):
        assert read(text, settings={"day_first": day_first})["optics"]["ts"][0].month == month


def test_one_certain_date_settles_the_file(read):
    rows = (ROW.replace("2025-03-14T09:00:00Z", day) for day in ("04/03/2025", "14/03/2025"))
    assert read(HEADER + "".join(rows))["optics"]["ts"].dt.month().to_list() == [3, 3]


def test_local_samples_in_the_repeated_hour_stay_apart(read):
    row = ROW.replace("2025-03-14T09:00:00Z", "2025-10-26 02:30:00")
    reading = read(HEADER + row + row, timezone="Europe/Berlin")
    assert reading["optics"]["ts"].dt.hour().to_list() == [0, 1]


@pytest.mark.parametrize(
    ("separator", "power", "count"),
    [
        (";", "-2,5", "1.234.567"),
        (";", "-2.5", "1,234,567"),
        ("\t", "−2,50", "1 234 567"),
        (",", "-2.5 dBm", '"1,234,567"'),
        (",", "(2.50)", "1234567"),
        (",", " -2.5 ", "1234567.0"),
        (",", "-25e-1", "1.234567E+06"),
    ],
)
def test_spellings_of_a_number(read, separator, power, count):
    rows = (
        ["ts", "device", "port", "rx_power_dbm", "retries"],
        ["2025-03-14", "a", "1", power, count],
    )
    reading = read("\n".join(map(separator.join, rows)))
    assert (reading["optics"]["rx_power_dbm"][0], reading["counters"]["retries"][0]) == (
        -2.5,
        1234567,
    )


@pytest.mark.parametrize(
    "content",
    [
        "ts,device,port,link_downs\n2025-03-14,a,7.0,3\n",
        '[{"ts": "2025-03-14", "device": "a", "port": 7.0, "link_downs": 3}]',
        "timestamp,node_guid,port_num,Link_Down\n2025-03-14,0xaa01,7.0,3\n2025-03-14,0xaa01,65.0,0\n",
        '[{"timestamp": "2025-03-14", "node_guid": "0xaa01", "port_num": 7.0, "Link_Down": 3}]',
    ],
    ids=["csv", "json", "ufm-csv", "ufm-json"],
)
def test_a_port_number_saved_as_a_float_is_the_same_port(read, content):
    assert read(content)["counters"].select("port", "link_downs").rows() == [("7", 3)]


def test_only_a_port_number_loses_its_point(read):
    reading = read("ts,device,port,rx_power_dbm,firmware\n2025-03-14,a,et-0/0/1.0,-2,2.0\n")
    assert reading["optics"].select("port", "firmware").rows() == [("et-0/0/1.0", "2.0")]


def test_grouped_thousands_are_no_fractions(read):
    text = (
        "ts;device;port;uptime_s;retries\n2025-03-14;a;1;86.400,5;7\n2025-03-15;a;1;3.600;1.500\n"
    )
    assert read(text)["counters"].select("uptime_s", "retries").rows() == [
        (86400.5, 7),
        (3600, 1500),
    ]


def test_darkness_and_silence_stay_apart(read):
    powers = ("-inf", "-99", "-40", "", "N/A", "NaN", "0")
    reading = read(HEADER + "".join(ROW.replace("-2.5", power) for power in powers))
    assert reading["optics"]["rx_power_dbm"].to_list() == [-40, -40, -40, None, None, None, 0]


def test_the_floor_of_a_ber_keeps_its_exponent(read):
    reading = read("ts,device,port,pre_fec_ber\n2025-03-14,a,1,15E-255\n2025-03-15,a,1,2E-9\n")
    assert reading["counters"]["pre_fec_ber"].to_list() == [1.5e-254, 2e-9]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a_device,a_port,z_device\na,1,z\n", "has no column z_port, which the links table needs"),
        ("ts,device,port,light\n2025-03-14,a,1,2\n", "has no column of readings"),
        ("ts,device,port,bias_ma,Bias mA\n2025-03-14,a,1,2,3\n", "has the column .* twice"),
        ('[{"ts": "2025-03-14", "device": "a", "port": "1", "state": "up"},\n{"ts', "line 2"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(read, text, message):
    with pytest.raises(RefusedError, match=message):
        read(text)


def test_a_misspelled_column_is_pointed_out(read, caplog):
    read("ts,device,port,bias_ma,rx_power\n2025-03-14,a,1,60,-2\n")
    assert "column 'rx_power' is kept only as a signal; if it is rx_power_dbm" in caplog.text


def test_a_workbook_s_rejects_have_the_row_numbers_that_excel_shows(read):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row("B3", HEADER.strip().split(","))
        sheet.write_row("B6", ROW.replace("-2.5", "low").strip().split(","))
    assert read(file.getvalue()).rejects == [(6, "rx_power_dbm 'low' is not a number")]
