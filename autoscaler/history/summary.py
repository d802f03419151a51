"""Words what a range of an autoscaler's history comes to. `why` and a fleet's page both print these sentences."""

from collections.abc import Mapping
from typing import Any

from autoscaler.history.answers import History
from policies.shortages.figures import IN_RANGE, Figures, figures_of, summed


def count_of(history: History) -> int:
    """Returns how many shortages the range had, with those for which the list has no place."""
    return len(history.shortages) + (history.omitted["shortages"] if history.omitted else 0)


def total_of(history: History) -> Figures:
    return summed([*map(figures_of, history.shortages), Figures.from_json(history.omitted or {})])


def share_in_words(shortage: Mapping[str, Any], history: History) -> str:
    """Says what one shortage adds to the total, or returns "" if it is the total."""
    words = figures_of(shortage).in_words()
    if IN_RANGE in shortage:
        return f"Only a part is in this range: {words}."
    return f"{words[0].upper()}{words[1:]}." if count_of(history) > 1 else ""


def omitted_in_words(history: History) -> str:
    if not history.omitted:
        return ""
    return f"Not listed: {history.omitted['shortages']} more, {Figures.from_json(history.omitted).in_words()}."


def gave_up_otherwise(history: History) -> int:
    """Returns how many gave up outside any shortage, as during a wait that the policy allows."""
    return max(0, history.waits["gaveUp"] - total_of(history).gave_up) if history.waits else 0


def always_had_room(history: History) -> bool:
    """Whether a request could have been served at every moment, which only a whole record can show."""
    has_waited = bool(history.waits and history.waits["waited"])
    return not (history.shortages or history.had_no_room or history.unobserved or history.is_partial or has_waited)
