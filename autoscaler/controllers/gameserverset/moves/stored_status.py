"""Reads from a set's status which Fleet it has adopted, also where an earlier release stored that only in words."""

import re

from autoscaler.reporting.conditions import Status, find_condition

# The two messages of a finished adoption in 024d518, whose status has no `adoptedFrom`.
_RELEASED_MESSAGE = re.compile(r"There is no Fleet (\S+), so the set starts|Fleet (\S+) has no servers left")


def adopted_from(status: Status) -> str | None:
    """Returns the name of the Fleet whose adoption has finished, if one has."""
    adopted = find_condition(status, "Adopted")
    if adopted.get("status") != "True":
        return None
    if "adoptedFrom" in status:
        return str(status["adoptedFrom"])
    match = _RELEASED_MESSAGE.match(adopted.get("message", ""))
    return (match[1] or match[2]) if match else None
