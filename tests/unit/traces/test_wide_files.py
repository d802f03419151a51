"""Files with a column for each region or mode."""

import pytest

from autoscaler.traces.csv_trace import CsvOptions, read_csv
from autoscaler.traces.trace import TraceError


def table(header, *rows):
    return f"time,{header}\n" + "".join(f"2026-03-01 0{hour}:00,{row}\n" for hour, row in enumerate(rows))


@pytest.mark.parametrize(
    ("text", "series", "values"),
    [
        (table("eu,us,asia", "1,20,300", "2,30,400"), "sum", [321, 432]),
        (table("eu,us,asia", "1,20,300", "2,30,400"), "US", [20, 30]),
        (table("eu,us,Total", "1,20,21", "2,30,32"), "sum", [21, 32]),
        (table("eu,us,Total players", "1,20,21", "2,30,32"), "sum", [21, 32]),
        (table("eu,us,Average", "1,21,11", "2,30,16"), "sum", [22, 32]),
        (table("id,eu,us", "7,1,20", "8,2,30"), "sum", [21, 32]),
        (table("eu players,us players,servers", "1,20,5", "2,30,6"), "sum", [21, 32]),
        (table("remark,eu,us", "calm,1,20", "busy,2,30", "calm,3,40"), "sum", [21, 32, 43]),
        pytest.param(table("eu,us", "10,100", ",200", "30,300"), "sum", [110, 220, 330], id="a blank is not zero"),
        pytest.param(table("eu,us", ",100", "20,200", "30,"), "sum", [120, 220, 230], id="nor at an end"),
        pytest.param(table("eu,us", ",1", ",1", ",1", "20,1"), "sum", [1, 1, 1, 21], id="a region that opens later"),
        pytest.param(
            "time,mode,players\n"
            + "".join(f"2026-03-01 0{hour}:00,{row}\n" for hour in (0, 1) for row in ("duel,1", "arena,2", "Total,3")),
            "sum",
            [3, 3],
            id="a row of totals",
        ),
    ],
)
def test_columns_are_picked_or_added_up(write, text, series, values):
    assert read_csv(write(text, "demand.csv"), CsvOptions(series=series)).values == values


def test_a_stray_sample_in_one_column_is_left_out_of_the_sum(write):
    rows = ["0,5000" if hour == 4 else "300,5000" for hour in range(9)]

    trace = read_csv(write(table("eu,us", *rows), "demand.csv"), CsvOptions(series="sum"))

    assert trace.values == [5300] * 9
    assert "0 on line 6" in trace.notes[-1]


@pytest.mark.parametrize(
    ("text", "series", "says"),
    [
        (table("eu,us", "1,2", "3,4"), None, "--series sum to add them up, or --value-column"),
        (table("eu,us", "1,2", "3,4"), "asia", "column 2 \\('eu'\\)"),
        (table("eu,us", "1,2", "3,oops", "5,6"), "sum", "line 3"),
        ("time,mode,load,ping\n2026-03-01 00:00,duel,1,2\n2026-03-01 00:00,arena,3,4\n", "sum", "pass --value-column"),
    ],
)
def test_what_is_not_clear_is_refused(write, text, series, says):
    with pytest.raises(TraceError, match=says):
        read_csv(write(text, "demand.csv"), CsvOptions(series=series))
