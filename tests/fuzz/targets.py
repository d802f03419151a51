"""Defines what must hold for any input to each parser. A target fails by raising."""

import io
import json
import math
import zlib
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple
from unittest.mock import patch

from autoscaler.manifests.document import Document, Unreadable
from autoscaler.manifests.json_stream import read_json
from autoscaler.manifests.resources import collect
from autoscaler.manifests.sources import read_bytes
from autoscaler.manifests.writer import to_yaml
from autoscaler.manifests.yaml_builder import build
from autoscaler.traces.csv_trace import CsvOptions, read_csv
from autoscaler.traces.trace import TraceError
from crds.parsing.cron import Cron, parse_cron
from crds.parsing.durations import parse_duration
from crds.parsing.nesting import MAX_DEPTH, cut_deep_parts, nests_deeper
from tests.support.cron import CLOCK_CHANGES, check_against_every_minute
from tests.support.manifests import autoscaler, buffer, chain, fleet, game_set, node, schedule, server


def _read_as_a_file(data: bytes) -> None:
    """Read and validate a file, which reports its faults and raises nothing."""
    found = collect(read_bytes(data, "file"))
    for each in (*found.autoscalers, *found.fleets, *found.sets):
        assert (each.model is None) == bool(each.errors)
        assert all(warning.message for warning in each.warnings)


def check_yaml(data: bytes) -> None:
    """What we read must come back the same once PyYAML has written it."""
    _read_as_a_file(data)
    try:
        bodies = [each.body for each in build(data)]
    except Unreadable:
        return
    assert [each.body for each in build(to_yaml(bodies).encode())] == bodies


def check_json(data: bytes) -> None:
    """What we read must be what the json module reads, and a cut must not mistake text for brackets."""
    _read_as_a_file(data)
    try:
        expected = json.loads(data.decode(), parse_constant=int)
        json.dumps(expected, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError):
        return
    if nests_deeper(expected, MAX_DEPTH - 1):
        return
    wrapped = b'{"a":%s,"b":%s,"c":%s}' % (data, b"[" * 200 + data + b"]" * 200, data)
    cut = json.loads(cut_deep_parts(wrapped))
    assert (cut["a"], cut["c"], nests_deeper(cut, 150)) == (expected, expected, False)
    (item,) = read_json(b'{"a":%s}' % data, "file")
    assert isinstance(item, Document)
    assert item.body == {"a": expected}


def check_cron(data: bytes) -> None:
    """A cron line or a duration raises only ValueError, and windows agree with a look at every minute."""
    text, choice = data.decode(errors="replace"), zlib.crc32(data)
    with suppress(ValueError):
        assert abs(parse_duration(text)) <= 2**63 / 1e9
    try:
        cron = parse_cron(text)
    except ValueError:
        return
    if isinstance(cron, Cron) and len(text) <= 512:
        zone, change = CLOCK_CHANGES[choice % len(CLOCK_CHANGES)]
        now = change + choice % 14401 - 7200
        check_against_every_minute(text, zone, 1 + choice % 97, (now, now + choice % 601, now - choice % 307))


def check_csv(data: bytes) -> None:
    """A trace raises only TraceError, or else has rising times and sound values."""
    for options in (CsvOptions(), CsvOptions("1", "2", "mdy", ",", "America/New_York")):
        with patch("sys.stdin", io.TextIOWrapper(io.BytesIO(data))), suppress(TraceError):
            trace = read_csv("-", options)
            assert len(trace.times) == len(trace.values) >= 2
            assert all(earlier < later for earlier, later in pairwise(trace.times))
            assert all(0 <= value < math.inf for value in trace.values)


class Target(NamedTuple):
    check: Callable[[bytes], None]
    seeds: list[str]
    # The fuzzer can't see into regular expressions and C code, so it is given their tokens, separated by spaces.
    words: str


_OBJECTS = [
    autoscaler(chain(peak=schedule(buffer("20%", minReplicas=1), "0 18 * * fri", "2h", "Asia/Tokyo"), rest=buffer(2))),
    fleet(3, capacity=4),
    game_set(2),
    server("a", capacity=2, creationTimestamp="2027-01-01T00:00:00Z"),
    node("n1", unschedulable=True),
]
TARGETS = {
    "yaml": Target(
        check_yaml,
        [*(to_yaml([each]) for each in _OBJECTS), "a: &x {b: [1, 0x1f, 1.5]}\nc: {<<: *x, d: !!int '3'}\n--- |\n t\n"],
        "<<: '<<' &x *x !!int !!str !!null !!float !!binary ! %YAML %TAG %ff --- ... 0o7 0b1 1e999 1_0 -.5 ~ ? |- >+ "
        "\\ud800 \\U0001F600 \\0 \u2028 \x85 \ufeff kind: List items: .inf 99999999999999999999",
    ),
    "json": Target(
        check_json,
        [*map(json.dumps, _OBJECTS), json.dumps({"kind": "List", "items": _OBJECTS[3:]}), '["\\"[", 1.0] {"a": 1}'],
        '"kind": "List" "items": null true NaN 1e999 -0.0 1e22 \\ud800 \\ud83d\\ude00 \\u0000 \\\\ \\" [[[[ ]]]] {} '
        + "9" * 30,
    ),
    "cron": Target(
        check_cron,
        ["30 1,2 * * *", "*/7 0-3,23 */2 mar-nov sun", "0 0 29 2 ?", "@daily", "@every 1h30m", "-1.5h20ms"],
        "* */ ? , - / + jan dec sun sat 29 31 59 23 @every @hourly TZ= ns us \u00b5s ms h . 9999999999",
    ),
    "csv": Target(
        check_csv,
        [
            "time,players\n2024-01-31 18:00,1500\n2024-01-31T19:00:00.5+01:00,1600\n",
            'sep=;\nTitle\nDatum;Zeit;CCU\n31.01.2024;6:00 pm;"1.234,5"\n01.02.2024;18.30;7\n',
            "1706724000\t5\n1706727600000\t1e3\n",
            "date,id,users\n45322.5,1,2\n45323,2,n/a\n45324,3,4\n",
            'Wed Jan 31 18:00:00 UTC 2024,1\n"Feb 1, 2024 at 7pm",2\n20240202T1800Z,3\n',
        ],
        "0001-01-01 9999-12-31 23:59:60 24:00 +23:59 -99 Z CET am pm Jan Sept 1st \u5e74 \u0663 \u00b2 \u2212 \u221e "
        "nan inf \u0131nf 1e999 sep= # \ufeff \u00a0 players time 99999999999999999999",
    ),
}
