"""Picks from an autoscaler's record what answers the question "what happened then?"."""

from typing import Any

from autoscaler.history.answers import History
from autoscaler.history.client import When
from autoscaler.history.reader import Reader
from autoscaler.kube.resources import ObjectKey
from crds.conditions import from_timestamp

# If no shortage was under way at a time, one this close to it is taken to be meant. Others are only nearby.
_MEANT_SECONDS, _NEARBY_SECONDS = 60, 900
# The decisions that led to a shortage come before it.
_LEAD_SECONDS = 120


async def history_at(reader: Reader, key: ObjectKey, moment: float) -> tuple[History, list[dict[str, Any]]]:
    """Returns what happened at that time, and the other shortages that are near it."""

    def distance(shortage: dict[str, Any]) -> float:
        start, end = (from_timestamp(shortage[each]) or 0 for each in ("start", "end"))
        return max(0, start - moment, 0 if shortage.get("ongoing") else moment - end - 1)

    around = (await reader.history(key, When(2 * _NEARBY_SECONDS, moment + _NEARBY_SECONDS))).shortages
    meant = [each for each in around if not distance(each)] or [e for e in around if distance(e) <= _MEANT_SECONDS]
    start = min([moment, *(from_timestamp(each["start"]) or moment for each in meant)])
    seconds = min(moment - start, 86_400) + _LEAD_SECONDS + _MEANT_SECONDS
    story = await reader.history(key, When(seconds, moment + _MEANT_SECONDS))
    story.shortages = meant
    return story, [each for each in around if each not in meant]
