"""One small trace, written in the many ways that people export it."""

import io
from datetime import UTC, datetime

import pytest

from autoscaler.traces.csv_trace import CsvOptions, read_csv
from autoscaler.traces.trace import TraceError
from tests.support.shared import SHARED

MOMENTS = [datetime(2024, 1, *each, tzinfo=UTC) for each in ((12, 22, 0), (13, 0, 0), (13, 12, 30))]
TIMES = [each.timestamp() for each in MOMENTS]
VALUES = [950, 1234.5, 1_100_200]


def table(row="{t:%F %T},{v}", header="time,players\n", values=VALUES):
    rows = enumerate(zip(MOMENTS, values, strict=True))
    return header + "".join(row.format(t=t, s=int(t.timestamp()), v=v, i=i) + "\n" for i, (t, v) in rows)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "demand.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_csv(str(path), CsvOptions(**options))

    return read


FORMS = {
    "clean": table(),
    "bom": table().encode("utf-8-sig"),
    "bom and no header": table(header="").encode("utf-8-sig"),
    "utf-16 with tabs": table().replace(",", "\t").encode("utf-16"),
    "windows code page": table("{t:%F %T};{v}", "Zeit;Größe\n", ["950", "1\xa0234,5", "1\xa0100\xa0200"]).encode(
        "cp1252"
    ),
    "crlf": table().replace("\n", "\r\n"),
    "cr": table().replace("\n", "\r"),
    "declared separator": "sep=;\r\n" + table().replace(",", ";"),
    "titles and footers": "Report\nExported,2024-02-01\n2024-02-01\n\n" + table() + ",\nTotal,1102384.5\n3 rows\n",
    "units under the header": table("{t:%F %T},{v},7", "time,players,ping\nUTC,count,ms\n"),
    "repeated header": table() + table(),
    "newest first": "".join(reversed(table(header="").splitlines(keepends=True))),
    "blank cells": table(header="time,players\n2024-01-12 21:00,\n") + "2024-01-13 01:00,n/a\n",
    "date and time apart": table("{t:%d.%m.%Y},{t:%H:%M},{v}", "Date,Time,Count\n"),
    "date at midnight and time apart": table("{t:%F} 00:00:00,{t:%T},{v}", ""),
    "extra columns": table("{i},eu,{v},{t:%F %T},7,2024-02-01", ",region,Players,time,Average Players,exported\n"),
    "row numbers": table("{i},{t:%F %T},{v}", ",time,n\n"),
    "trailing separator": table("{t:%F %T},{v},"),
}


@pytest.mark.parametrize("form", FORMS)
def test_layouts(read, form):
    trace = read(FORMS[form])
    assert (trace.times, trace.values) == (TIMES, VALUES)


@pytest.mark.parametrize(
    "time",
    [
        "{s}",
        "{s}000",
        "{s}.0",
        "{t:%FT%T}Z",
        "{t:%FT%T}.000+00:00",
        "{t:%F %T} +0000 UTC",
        "{t:%Y%m%dT%H%M%S}Z",
        "{t:%Y/%m/%d %H:%M}",
        "{t:%d/%m/%y %H:%M}",
        "{t:%d.%m.%Y %H.%M}",
        '"{t:%m/%d/%Y, %I:%M:%S %p}"',
        '"{t:%b %d, %Y %I:%M %p}"',
        '"{t:%a, %d %b %Y %T} GMT"',
        "{t:%a %b %d %T} UTC {t:%Y}",
        "{t:%d-%b-%y %H:%M}",
    ],
)
def test_time_forms(read, time):
    assert read(table(time + ",{v}")).times == TIMES


@pytest.mark.parametrize("decimal", ".,")
@pytest.mark.parametrize("thousands", ["", "the other mark", " ", "\xa0", "\u202f", "'"])
def test_number_forms(read, decimal, thousands):
    marks = {ord("."): decimal, ord(","): ".,".replace(decimal, "") if len(thousands) > 1 else thousands}
    assert read(table('{t:%F %T},"{v}"', values=[f"{each:,}".translate(marks) for each in VALUES])).values == VALUES


@pytest.mark.parametrize("decimal", ".,")
def test_the_mark_in_a_number_with_an_exponent_is_decimal(read, decimal):
    values = [f"{each:.3E}".replace(".", decimal) for each in (3447, 950, 12_000)]
    assert read(table('{t:%F %T},"{v}"', values=values)).values == [3447, 950, 12_000]


def test_spreadsheet_days(read):
    assert read("Date,n\n45304,1\n45304.5,2\n").times == [TIMES[1], TIMES[1] + 43_200]


def test_an_offset_outranks_the_time_zone(read):
    trace = read("2024-01-12T17:00-05:00,1\n2024-01-13 01:00,2\n", timezone="Europe/Berlin")
    assert trace.times == TIMES[:2]


@pytest.mark.parametrize("order", [1, -1])
def test_the_hour_that_comes_twice(read, order):
    rows = [
        f"2024-10-27 {clock},{at}\n" for at, clock in enumerate(["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"])
    ]
    trace = read("".join(rows[::order]), timezone="Europe/Berlin")
    assert [each - trace.times[0] for each in trace.times] == [1800 * each for each in range(6)]
    assert trace.values == list(range(6))


def test_options_settle_what_is_ambiguous(read):
    text = "t;eu;us\n01/02/2024;1.234;7\n02/02/2024;2.500;8\n"
    trace = read(text, value_column="EU", date_order="dmy", decimal=",")
    assert (trace.times[1] - trace.times[0], trace.values) == (86_400, [1234, 2500])
    trace = read(text, time_column="1", value_column="2", date_order="mdy", decimal=".")
    assert (trace.times[1] - trace.times[0], trace.values) == (31 * 86_400, [1.234, 2.5])


def test_notes_tell_what_was_assumed_and_skipped(read):
    trace = read("Title\nt;n\n14/01/2024;987\n13/01/2024;1.012\n13/01/2024;5\n15/01/2024;\nTotal;9\n")
    assert trace.values == [1012, 987]
    notes = " ".join(trace.notes)
    for part in ("1 row above", "1 row with a blank", "1 row without a time", "thousands", "day first", "UTC"):
        assert part in notes
    assert "Merged 1 row" in notes
    assert "Sorted" in notes


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("t,n\n01/02/2024,1\n02/02/2024,2\n", {}, "demand.csv: line 2: '01/02/2024' is ambiguous.*--date-order"),
        ("t,n\n13/02/2024,1\n02/14/2024,2\n", {}, "line 3: '02/14/2024' .*other order"),
        (table(values=["1.234", "2.345", "3"]), {}, "line 2: '1.234' is ambiguous.*--decimal"),
        (table('{t:%F %T},"{v}"', values=["1.5", "2,5", "3"]), {}, "line 3: '2,5' .*'1.5' on line 2"),
        (table("{t:%F %T},{v},7", "t,eu,us\n"), {}, "line 2: more than one.*'eu'.*'950'.*'us'.*--value-column"),
        (table("{t:%F %T},{s},7", "start,end_time,n\n"), {}, "more than one.*--time-column"),
        (table("{t:%F %T},{v}ms,7", "t,players,ping\n"), {}, "line 2: '950ms' is not a number"),
        (table(values=["950", "1,234", "7"]), {}, "line 3: .* 3 cells"),
        (table(values=[1, -2, 3]), {}, "line 3: '-2' is negative"),
        (table(values=[1, "NaN", 3]), {}, "line 3: 'NaN' is not a finite"),
        (table(values=[1, "1e999", 3]), {}, "line 3: '1e999' is not a finite"),
        (table(values=[1, "\u0131nf", 3]), {}, "line 3: .* is not a number"),  # A dotless i matches "i" in any case.
        (table(values=['"1', 2, 3]), {}, "line 2: .*quote"),
        (table(values=[1, "", ""]), {}, "at least two samples"),
        (table() + "2024-02-30 00:00,4\n", {}, "line 5: '2024-02-30 00:00' can't be read"),
        (table() + table(values=[1, 2, 3]), {}, "line 6: .*several series"),
        (table("{t:%F %T} CST,{v}"), {}, "'CST'.*--timezone"),
        (table(), {"timezone": "Mars/Olympus"}, "--timezone 'Mars/Olympus' is unknown"),
        (table(), {"value_column": "3"}, "matches no column.*'players'"),
        (table(), {"value_column": "time"}, "holds the times"),
        (table(), {"decimal": ";"}, "--decimal is"),
        (table(), {"date_order": "ymd"}, "--date-order is"),
        ("time,players\n", {}, "at least two"),
        ("", {}, "is empty"),
        (b"PK\x03\x04\x14\0\0\0", {}, "not text"),
    ],
)
def test_errors_name_the_cause(read, content, options, message):
    with pytest.raises(TraceError, match=message):
        read(content, **options)


def test_missing_and_huge_files(tmp_path):
    path = tmp_path / "demand.csv"
    with pytest.raises(TraceError, match=r"demand\.csv: can't be read: No such file"):
        read_csv(str(path))
    with path.open("wb") as file:
        file.truncate(65 * 2**20)
    with pytest.raises(TraceError, match="larger than 64 MiB"):
        read_csv(str(path))


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(table().encode("utf-16"))))
    assert read_csv("-").values == VALUES


@pytest.mark.parametrize(
    ("name", "samples", "last", "note"),
    [
        ("runescape", 15_963, 103_436, "Left out 2 lone samples far from those around: 4,739 on line"),
        ("marathon", 743, 50_882, "843 rows with a blank value"),
        ("counter-strike-2", 6_605, 1_075_280, "('Players'), not column 3 ('Average Players')"),
        ("hypixel", 30_219, 97_154, "13 rows with a blank value"),
    ],
)
def test_real_exports_need_no_options(name, samples, last, note):
    path = SHARED / "traces" / f"{name}.csv"
    if not path.exists():
        pytest.skip(f"needs ../shared/traces/{name}.csv")
    trace = read_csv(str(path))
    assert (len(trace.times), trace.values[-1]) == (samples, last)
    assert note in " ".join(trace.notes)
