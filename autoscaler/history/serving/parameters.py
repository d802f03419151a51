"""Reads the parameters of a request for the record, and refuses bad ones with a message in JSON."""

from collections.abc import Sequence
from math import isfinite

import msgspec
from aiohttp import web

from autoscaler.history.answers import MAX_POINTS, MAX_SECONDS
from autoscaler.kube.resources import ObjectKey
from crds.conditions import LAST_TIME

RANGE = ("start", "end", "seconds")
_DEFAULT_SECONDS = 3600
_DEFAULT_POINTS = "240"


def refusal(kind: type[web.HTTPException], message: str, **fields: str) -> web.HTTPException:
    body = msgspec.json.encode({"message": message, **fields})
    return kind(text=body.decode(), content_type="application/json")


def check_names(request: web.Request, known: Sequence[str]) -> None:
    """Refuses any parameter but these and `leader=true`, which every route takes."""
    allowed = (*known, "leader")
    if request.query.keys() - set(allowed):
        raise refusal(web.HTTPBadRequest, f"the parameters of this route are {', '.join(allowed)}")
    if request.query.get("leader", "true") != "true":
        raise refusal(web.HTTPBadRequest, "leader must be true, or be left out")


def key_in(request: web.Request) -> ObjectKey:
    return ObjectKey(request.match_info["namespace"], request.match_info["name"])


def range_in(request: web.Request, now: float) -> tuple[float, float]:
    """Reads `start` and `end`, or `seconds` up to now. The controller's clock may differ from its reader's."""
    if "start" in request.query and "seconds" in request.query:
        raise refusal(web.HTTPBadRequest, "give start or seconds, not both")
    end = _time_in(request, "end", now)
    seconds = _time_in(request, "seconds", _DEFAULT_SECONDS)
    start = _time_in(request, "start", max(0, end - seconds))
    if not 1e-6 < end - start <= MAX_SECONDS:
        raise refusal(web.HTTPBadRequest, f"the range must be above 0 and at most {MAX_SECONDS} s")
    return start, end


def points_in(request: web.Request) -> int:
    text = request.query.get("points", _DEFAULT_POINTS)
    points = int(text) if text.isdecimal() and len(text) < 10 else 0
    if not 1 <= points <= MAX_POINTS:
        raise refusal(web.HTTPBadRequest, f"points must be a whole number from 1 to {MAX_POINTS}")
    return points


def _time_in(request: web.Request, name: str, default: float) -> float:
    try:
        number = float(request.query.get(name, default))
    except ValueError:
        number = -1
    if not (isfinite(number) and 0 <= number <= LAST_TIME):
        raise refusal(web.HTTPBadRequest, f"{name} must be a number from 0 to {LAST_TIME}")
    return number
