"""Fills in the dashboard's templates. They escape every value, so names and messages stay text."""

from collections import Counter
from datetime import UTC, datetime
from functools import partial
from urllib.parse import quote

import jinja2

from autoscaler.history.answers import AutoscalerNow, Overview
from autoscaler.kube.resources import ObjectKey
from autoscaler.web.dashboard.fleet import Fleet
from autoscaler.web.dashboard.fleet_charts import charts, range_of
from autoscaler.web.dashboard.ranges import PRESETS, Range
from crds.conditions import from_timestamp
from policies.wording import counted

# The seconds between updates. A page that costs the controller more asks less often.
OFTEN, _SELDOM = 3, 15
_MANY_FLEETS, _LONG_SECONDS = 200, 7200
_STATES = ("Allocated", "Reserved", "Ready", "Starting", "Cordoned")


def path_of(key: ObjectKey | AutoscalerNow) -> str:
    return f"/fleets/{quote(key.namespace, safe='')}/{quote(key.name, safe='')}"


def overview_page(overview: Overview, shown: Range, namespace: str | None) -> str:
    rows = overview.autoscalers
    every = _SELDOM if len(rows) > _MANY_FLEETS else OFTEN
    counts = Counter(map(_health, rows))
    return _render("overview", overview.now, shown, every, overview.notes, rows=rows, counts=counts, only=namespace)


def fleet_page(fleet: Fleet, shown: Range) -> str:
    intervals, nodes = fleet.intervals, fleet.detail.nodes if fleet.detail else []
    totals = sum((Counter(each.states) for each in nodes), Counter[str]())
    return _render(
        "fleet",
        fleet.now,
        shown,
        _SELDOM if intervals.end - intervals.start > _LONG_SECONDS else OFTEN,
        fleet.notes,
        fleet=fleet,
        row=fleet.detail and fleet.detail.autoscaler,
        charts=fleet.timeline and charts(fleet, fleet.timeline),
        nodes=nodes,
        totals=totals,
        states=[*(each for each in _STATES if each in totals), *sorted(totals.keys() - set(_STATES))],
    )


def error_page(title: str, message: str, shown: Range, *, may_pass: bool) -> str:
    """If the cause `may_pass`, the page keeps trying."""
    return _render("error", None, shown, OFTEN * may_pass, [], title=title, message=message)


def _health(row: AutoscalerNow) -> str:
    """A fleet that no controller sees is never called fine."""
    if row.troubles:
        return "bad" if max(each.severity for each in row.troubles) > 1 else "warn"
    return "fine" if row.live else "unseen"


def _local(moment: float | str) -> datetime:
    return datetime.fromtimestamp(
        (from_timestamp(moment) or 0) if isinstance(moment, str) else moment, UTC
    ).astimezone()


def _clock(now: float | None, moment: float | str, beside: float | str | None = None) -> str:
    """Returns the time of day, and the date too unless it is that of `beside`, which is by default today."""
    local = _local(moment)
    return local.strftime("%H:%M:%S" if local.date() == _local(beside or now or 0).date() else "%b %d %H:%M:%S")


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(
    PRESETS=PRESETS, Range=Range, counted=counted, health=_health, local=_local, path_of=path_of, range_of=range_of
)
_TEMPLATES.filters["figure"] = lambda number: "?" if number is None else f"{number:,}"


def _render(page: str, now: float | None, shown: Range, every: int, notes: list[str], **values: object) -> str:
    template = _TEMPLATES.get_template(f"{page}.html")
    return template.render(values, now=now, shown=shown, every=every, notes=notes, clock=partial(_clock, now))
