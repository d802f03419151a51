"""Defines the rule for a field that holds a duration, such as 90s or 1h30m."""

import re

from crds.base import Model, Rule
from crds.parsing.durations import parse_duration

_NUMBER = "[0-9]{1,6}([.][0-9]{1,3})?"
DURATION = f"^({_NUMBER}h)?({_NUMBER}m)?({_NUMBER}s)?$"


def duration_rule(field: str, least: int = 1) -> Rule:
    """Returns the rule that a field, if it is set, is a duration of at least `least` seconds."""

    def holds(model: Model) -> bool:
        text = model.written(field)
        if text is None:
            return True
        return bool(text and re.fullmatch(DURATION, text) and parse_duration(text) >= least)

    return Rule(
        field,
        f"{field} must be a duration of at least {least}s, such as 90s, 45m or 1h30m; a day is 24h",
        f"!has(self.{field}) || (size(self.{field}) > 0 && self.{field}.matches('{DURATION}')"
        f" && duration(self.{field}) >= duration('{least}s'))",
        holds,
    )
