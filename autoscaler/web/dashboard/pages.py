"""Renders the dashboard's pages from their templates."""

import time
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from urllib.parse import quote

from autoscaler.history.answers import AutoscalerNow, Overview
from autoscaler.history.reader import status_age
from autoscaler.history.replicas import FIND_PODS
from autoscaler.history.summary import (
    always_had_room,
    count_of,
    gave_up_otherwise,
    omitted_in_words,
    share_in_words,
    total_of,
)
from autoscaler.kube.resources import ObjectKey
from autoscaler.web.dashboard.filtering import filter_names, filter_words
from autoscaler.web.dashboard.fleet import FleetView
from autoscaler.web.dashboard.fleet_charts import fleet_charts, range_of
from autoscaler.web.dashboard.key import BANDS, explained_series
from autoscaler.web.dashboard.ranges import PRESETS, Range, as_typed
from autoscaler.web.dashboard.sources import Outage
from autoscaler.web.dashboard.steps import next_steps
from autoscaler.web.rendering import TEMPLATES
from crds.conditions import from_timestamp
from crds.fields.waits import WaitFigures
from policies.model.troubles import CRITICAL
from policies.shortages.explanation import has_open_line, waits_in_words
from policies.shortages.figures import worst_first
from policies.wording import counted, lasted

# The seconds between updates. A page that costs the controller more, with many fleets or a long range, asks less often.
OFTEN = 3
_SELDOM = 15
_MANY_FLEETS = 200
_LONG_SECONDS = 7200
# These come first, in this order.
_USUAL_STATES = ("Allocated", "Reserved", "Ready", "Starting", "Cordoned")


def path_of(key: ObjectKey | AutoscalerNow) -> str:
    return f"/fleets/{quote(key.namespace, safe='')}/{quote(key.name, safe='')}"


def overview_page(overview: Overview, shown: Range, namespace: str | None, outage: Outage | None = None) -> str:
    rows = overview.autoscalers
    return _render(
        "overview",
        overview.now,
        shown=shown,
        every=_SELDOM if len(rows) > _MANY_FLEETS else OFTEN,
        notes=overview.notes,
        outage=outage,
        status_age=status_age(rows, overview.now),
        rows=rows,
        counts=Counter(map(_health, rows)),
        only=namespace,
        has_waiting=any(row.waiting is not None for row in rows),
    )


def fleet_page(fleet: FleetView, shown: Range, outage: Outage | None = None) -> str:
    nodes = fleet.detail.nodes if fleet.detail else []
    totals: Counter[str] = Counter()
    for node in nodes:
        totals += Counter(node.states)
    states = [state for state in _USUAL_STATES if state in totals]
    states += sorted(totals.keys() - set(_USUAL_STATES))
    return _render(
        "fleet",
        fleet.now,
        shown=shown,
        every=_SELDOM if fleet.axis.end - fleet.axis.start > _LONG_SECONDS and not outage else OFTEN,
        notes=fleet.notes,
        outage=outage,
        status_age=status_age([fleet.detail.autoscaler] if fleet.detail else [], fleet.now),
        fleet=fleet,
        row=fleet.detail.autoscaler if fleet.detail else None,
        charts=fleet_charts(fleet, fleet.timeline) if fleet.timeline else None,
        nodes=nodes,
        fullest=max((sum(node.states.values()) for node in nodes), default=1),
        totals=totals,
        states=states,
    )


def outage_page(outage: Outage | None, shown: Range, key: ObjectKey | None = None) -> str:
    """Renders a page for which no source has answered. It keeps trying."""
    return _render("unread", None, shown=shown, every=OFTEN, notes=[], outage=outage, key=key)


def bad_range_page(message: str, path: str, query: Mapping[str, str]) -> str:
    """Renders the refusal of a range, with the form as it was filled in."""
    typed = [as_typed(query.get(name, "")) for name in ("from", "to")]
    zone = _local(time.time()).tzname()
    return _render(
        "bad_range", None, shown=Range(), every=0, notes=[], message=message, path=path, typed=typed, zone=zone
    )


def error_page(title: str, message: str, shown: Range, *, may_pass: bool) -> str:
    """Renders a refusal. If its cause `may_pass`, the page keeps trying."""
    return _render("error", None, shown=shown, every=OFTEN if may_pass else 0, notes=[], title=title, message=message)


def _render(page: str, now: float | None, **values: object) -> str:
    """Renders a page. Each needs `shown`, `every` and `notes` among its values."""
    values.setdefault("outage", None)
    return TEMPLATES.get_template(f"dashboard/{page}.html").render(values, now=now, clock=partial(_clock, now))


def _health(row: AutoscalerNow) -> str:
    """Returns the row's class in the style sheet. A fleet that no controller sees is never called fine."""
    if any(trouble.severity >= CRITICAL for trouble in row.troubles):
        return "bad"
    if row.troubles:
        return "warn"
    return "fine" if row.live else "unseen"


def _local(moment: float | str) -> datetime:
    seconds = (from_timestamp(moment) or 0) if isinstance(moment, str) else moment
    return datetime.fromtimestamp(seconds, UTC).astimezone()


def _clock(now: float | None, moment: float | str, beside: float | str | None = None) -> str:
    """Returns the time of day, and the date too unless it is that of `beside`, which is by default today."""
    local = _local(moment)
    is_same_day = local.date() == _local(beside or now or 0).date()
    return local.strftime("%H:%M:%S" if is_same_day else "%b %d %H:%M:%S")


TEMPLATES.globals.update(
    BANDS=BANDS,
    CRITICAL=CRITICAL,
    FIND_PODS=FIND_PODS,
    PRESETS=PRESETS,
    as_typed=as_typed,
    counted=counted,
    explained_series=explained_series,
    filter_names=filter_names,
    filter_words=lambda row: filter_words(row, _health(row)),
    always_had_room=always_had_room,
    count_of=count_of,
    gave_up_otherwise=gave_up_otherwise,
    omitted_in_words=omitted_in_words,
    share_in_words=share_in_words,
    total_of=total_of,
    worst_first=worst_first,
    has_open_line=has_open_line,
    health=_health,
    lasted=lasted,
    local=_local,
    next_steps=next_steps,
    path_of=path_of,
    range_of=range_of,
    waits_in_words=lambda row: waits_in_words(WaitFigures.model_validate(row.waits), some_still_wait=bool(row.waiting)),
)
TEMPLATES.filters["figure"] = lambda number: "?" if number is None else f"{number:,}"
