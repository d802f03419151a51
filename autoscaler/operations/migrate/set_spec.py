"""Rewrites a Fleet's spec as that of a GameServerSet which adopts the Fleet's servers."""

import re
from typing import Any

from crds.base import without_nulls

Json = dict[str, Any]


def set_spec(name: str, fleet_spec: Json) -> tuple[Json, list[str]]:
    """Returns the set's spec, and a note on each value that had to be written another way to keep its meaning."""
    spec: Json = {"adoptFrom": {"fleet": name}} | without_nulls(fleet_spec)
    strategy, notes = spec.get("strategy"), []
    if not isinstance(strategy, dict):
        return spec, []
    if strategy.get("type") == "":  # Agones reads this as its default, which is ours too.
        del strategy["type"]
    if strategy.get("type") == "Recreate" and strategy.pop("rollingUpdate", None):
        # Agones does not check it then, so it may hold values that a set refuses.
        notes.append("strategy.rollingUpdate is left out, because Recreate ignores it.")
    rolling = strategy.get("rollingUpdate")
    for field, written in rolling.items() if isinstance(rolling, dict) else ():
        if isinstance(written, str) and (percent := _as_percent(written)) != written:
            strategy["rollingUpdate"][field] = percent
            notes.append(f'strategy.rollingUpdate.{field} is now {percent}, which is how Agones reads "{written}".')
    return spec, notes


def _as_percent(text: str) -> str:
    """Agones takes any quoted number for a percentage, with or without the sign: "5" is 5%, and not five servers."""
    number = re.fullmatch(r"\+?0*([0-9]{1,3})", text.replace("%", ""))
    return f"{number[1]}%" if number else text
