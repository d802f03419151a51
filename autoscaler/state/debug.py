"""Logs debug lines. Each names its autoscaler or set, so that a search for the name follows it from event to write."""

import logging

from autoscaler.kube.resources import ObjectKey

log = logging.getLogger(__name__)


def debugging() -> bool:
    """Whether debug lines are shown. Check it first where a line's arguments are costly to build."""
    return log.isEnabledFor(logging.DEBUG)


def debug(key: ObjectKey, message: str, *arguments: object, kind: str = "FleetAutoscaler") -> None:
    if debugging():
        log.debug(f"%s %s: {message}", kind, key, *arguments, extra={"fields": {"kind": kind} | key._asdict()})
