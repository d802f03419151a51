"""Recognises a Prometheus reply that succeeded on only part of the data."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from crds.parsing.text import excerpt


class PartialNumber(Fraction):
    """Holds a query's result that may be too low, because some of the data was out of reach."""

    partial: str


def partial_reason(reply: Any, secrets: Iterable[str] = ()) -> str:
    """Say in a sentence why a decoded reply is partial, or return "" if it is whole.

    When a store is down, Thanos and Prometheus answer with `warnings`, and VictoriaMetrics with `isPartial`.
    """
    if not isinstance(reply, dict):
        return ""
    if warnings := reply.get("warnings"):
        first = warnings[0] if isinstance(warnings, list) else warnings
        return f'Prometheus warns that its data may be partial: "{excerpt(first, secrets)}".'
    return "Prometheus marks its reply as partial." if reply.get("isPartial") else ""
