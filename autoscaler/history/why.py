"""Picks from an autoscaler's record what answers the question "what happened then?"."""

from typing import Any

from msgspec import UNSET

from autoscaler.history.answers import History
from autoscaler.history.client import When
from autoscaler.history.reader import Reader
from autoscaler.kube.resources import ObjectKey
from crds.conditions import from_timestamp
from policies.shortages.figures import IN_RANGE

# If no shortage was under way at a time, one this close to it is taken to be meant. Others are only nearby.
_MEANT_SECONDS = 60
_NEARBY_SECONDS = 900
# The decisions that led to a shortage come before it.
_LEAD_SECONDS = 120


async def history_at(reader: Reader, key: ObjectKey, moment: float) -> tuple[History, list[dict[str, Any]]]:
    """Returns what happened at that time, and the other shortages that are near it."""
    wide = await reader.history(key, When(2 * _NEARBY_SECONDS, moment + _NEARBY_SECONDS))
    for shortage in wide.shortages:  # The question is about the whole of each.
        shortage.pop(IN_RANGE, None)
    meant = [shortage for shortage in wide.shortages if _distance(shortage, moment) == 0]
    if not meant:
        meant = [shortage for shortage in wide.shortages if _distance(shortage, moment) <= _MEANT_SECONDS]
    start = min([moment, *(from_timestamp(shortage["start"]) or moment for shortage in meant)])
    seconds = min(moment - start, 86_400) + _LEAD_SECONDS + _MEANT_SECONDS
    history = await reader.history(key, When(seconds, moment + _MEANT_SECONDS))
    if history.shortages and not meant:  # One that ended a little earlier reaches into this window.
        history.is_partial = True
    history.shortages = meant
    history.omitted = UNSET
    if meant:  # They have their own waits, most of which may have ended after this window.
        history.waits = UNSET
    return history, [shortage for shortage in wide.shortages if shortage not in meant]


def _distance(shortage: dict[str, Any], moment: float) -> float:
    """Returns the seconds between a shortage and a moment. A shortage takes in the whole second of its end."""
    start = from_timestamp(shortage["start"]) or 0
    end = from_timestamp(shortage["end"]) or 0
    since_end = 0 if shortage.get("ongoing") else moment - end - 1
    return max(0, start - moment, since_end)
