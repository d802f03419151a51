"""Rewrites a Fleet's spec as that of a GameServerSet which adopts the Fleet's servers."""

import re
from typing import Any

from crds.base import without_nulls

Json = dict[str, Any]


def set_spec(name: str, fleet_spec: Json) -> tuple[Json, list[str]]:
    """Returns the set's spec, and a note on each value that had to be written another way to keep its meaning."""
    spec: Json = {"adoptFrom": {"fleet": name}} | without_nulls(fleet_spec)
    strategy = spec.get("strategy")
    if not isinstance(strategy, dict):
        return spec, []
    notes = []
    if strategy.get("type") == "":  # Agones reads this as its default, which is ours too.
        del strategy["type"]
    if strategy.get("type") == "Recreate" and strategy.pop("rollingUpdate", None):
        # Agones does not check it then, so it may hold values that a set refuses.
        notes.append("strategy.rollingUpdate is left out, because Recreate ignores it.")
    rolling = strategy.get("rollingUpdate")
    if not isinstance(rolling, dict):
        return spec, notes
    for field, written in rolling.items():
        if not isinstance(written, str):
            continue
        percent = _as_percent(written)
        if percent != written:
            rolling[field] = percent
            notes.append(f'strategy.rollingUpdate.{field} is now {percent}, which is how Agones reads "{written}".')
    return spec, notes


def _as_percent(text: str) -> str:
    """Returns a quoted number as a percentage, which is how Agones reads it: "5" is 5%, and not five servers."""
    number = re.fullmatch(r"\+?0*([0-9]{1,3})", text.replace("%", ""))
    return f"{number[1]}%" if number else text
