"""Files in the forms of charting services, and files that are too long."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from autoscaler.traces.csv_trace import CsvOptions, read_csv
from autoscaler.traces.trace import TraceError
from tests.support.manifests import autoscaler, buffer

BY_MODE = "time,mode,players\n" + "".join(
    f"2026-03-01 0{hour}:00,{mode},{base + hour}\n" for hour in range(3) for mode, base in (("duel", 10), ("arena", 40))
)


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        (path := tmp_path / "demand.csv").write_text(text)
        return str(path)

    return saved


def test_rounded_values_are_read_with_a_note(saved):
    trace = read_csv(saved('"Time","Players"\n2026-03-01 00:00,950\n2026-03-01 00:05,1.57 K\n2026-03-01 00:10,2 Mil'))
    assert (trace.values, "are rounded" in " ".join(trace.notes)) == ([950, 1570, 2_000_000], True)


@pytest.mark.parametrize(("series", "values"), [("duel", [10, 11, 12]), ("sum", [50, 52, 54])])
def test_a_flag_picks_a_series_or_adds_them_up(saved, series, values):
    assert read_csv(saved(BY_MODE), CsvOptions(series=series)).values == values


@pytest.mark.parametrize(
    ("text", "options", "says"),
    [
        (json.dumps([[1772323200000, 1500], [1772323500000, 1574]]), {}, "this is JSON"),
        (json.dumps({"MetricDataResults": [{"Timestamps": [], "Values": []}]}, indent=2), {}, "this is JSON"),
        ("Month,Players\nLast 30 Days,12\nMay 2023,11\nApril 2023,10\n", {}, "monthly is too coarse"),
        (BY_MODE, {}, "--series with one of duel, arena, or with sum"),
        (BY_MODE, {"series": "solo"}, "solo"),
    ],
)
def test_the_cause_is_named(saved, text, options, says):
    with pytest.raises(TraceError, match=says):
        read_csv(saved(text), CsvOptions(**options))


def test_years_of_samples_are_refused_at_once(cli, write, saved):
    path = saved("time,players\n" + "".join(f"{year}-01-01,1000\n" for year in range(2012, 2024)))
    result = cli("simulate", "-f", write([autoscaler(buffer(5))]), "--trace", path, "--peak-servers", "50")
    assert (result.exit_code, "shorten the trace with --last" in result.stderr) == (2, True)


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_only_the_end_of_a_large_file_is_read(saved, order):
    start, count = datetime(2026, 1, 1, tzinfo=UTC), 100_000
    rows = [f"{start + timedelta(minutes=each):%F %T},{each}\n" for each in range(count)]
    trace = read_csv(saved("time,players\n" + "".join(rows[::order])), CsvOptions(last_seconds=86_400))
    assert trace.values[-1441:] == list(range(count - 1441, count))
    assert len(trace.values) < count / 20
