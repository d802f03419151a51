"""Reads the annotations by which a server influences its own removal, and reports its counters and lists."""

import re
from collections.abc import Mapping
from functools import lru_cache
from sys import intern
from typing import Any

from crds.conditions import from_timestamp
from crds.external.gameserver import ServerMetadata
from crds.labels import DRAINING_SINCE, ERRORED_AT, STEERING_PREFIXES
from crds.parsing.problems import shown
from crds.parsing.usage_annotations import read_usage_annotation
from policies.servers import KILL, MAINTAINING, WAIT_TO_BE_DELETED, Child, Key, Usage

_OPS_STATES = (KILL, WAIT_TO_BE_DELETED, MAINTAINING, "None", "")
_OPS_STATE_KEYS = [f"{prefix}ops-state" for prefix in STEERING_PREFIXES]
_GATE = "gate-"
_NO_GATES: frozenset[str] = frozenset()
_NO_MARKS: Mapping[str, str] = {}

# Tens of thousands of servers have only a few distinct keys and usages, so sharing the objects saves memory.
shared_key = lru_cache(maxsize=4096)(Key)
shared_usage = lru_cache(maxsize=4096)(Usage)


def _expected(name: str, value: str) -> str | None:
    """Says what an annotation's value would have to be, or returns None if it is valid."""
    if name == "deletion-cost":
        fits = re.fullmatch(r"[-+]?[0-9]{1,19}", value) and -(2**63) <= int(value) < 2**63
        return None if fits else "a whole number of at most 64 bits"
    if name == "ops-state":
        return None if value in _OPS_STATES else "Kill, WaitToBeDeleted or Maintaining"
    return None if value in ("true", "false") else '"true" or "false"'


def _steering(annotations: Mapping[str, Any]) -> tuple[dict[str, str], tuple[str, ...]]:
    """Returns the valid annotations by their name without a prefix, and a warning about each invalid one."""
    values = {}
    complaints = []
    for prefix in reversed(STEERING_PREFIXES):
        for key, written in annotations.items():
            name = key.removeprefix(prefix)
            if name == key or not (name in ("deletion-cost", "ops-state") or name.startswith(_GATE)):
                continue
            value = str(written)
            if expected := _expected(name, value):
                complaints.append(f"{key} is {shown(value)}, not {expected}, so it counts as unset")
            else:
                values[name] = value
    return values, tuple(complaints)


def read_mark(annotations: Mapping[str, Any]) -> str:
    """Returns the ops-state of a Fleet's server, if it is one that a cordon can honour."""
    state = annotations.get(_OPS_STATE_KEYS[0]) or annotations.get(_OPS_STATE_KEYS[1])
    return state if state in (MAINTAINING, WAIT_TO_BE_DELETED) else ""


def read_child(
    metadata: ServerMetadata,
    *,
    draining: bool = False,
    keep_marks: bool = False,
    players: Usage | None = None,
    default_cost: int = 0,
) -> Child:
    """Reads the facts about a server whose removal we choose.

    `draining` says that whoever runs the server is already removing it, and only waits. `keep_marks` keeps its labels
    and annotations in the record. `default_cost` applies if it has no deletion cost of ours.
    """
    labels = metadata.labels or {}
    annotations = metadata.annotations or {}
    values, complaints = _steering(annotations)
    gates = [name.removeprefix(_GATE) for name, value in values.items() if name.startswith(_GATE) and value == "true"]
    ops_state = values.get("ops-state", "")
    controller = metadata.controller
    return Child(
        owner_uid=intern(controller.uid) if controller else "",
        outlives_owner=any(owner.kind == "Namespace" for owner in metadata.owner_references or ()),
        deletion_cost=int(values.get("deletion-cost", default_cost)),
        ops_state="" if ops_state == "None" else ops_state,
        open_gates=frozenset(gates) if gates else _NO_GATES,
        draining=draining,
        draining_since=from_timestamp(annotations[DRAINING_SINCE]) if DRAINING_SINCE in annotations else None,
        errored_at=from_timestamp(annotations[ERRORED_AT]) if ERRORED_AT in annotations else None,
        players=players,
        complaints=complaints,
        labels=labels if keep_marks else _NO_MARKS,
        annotations=annotations if keep_marks else _NO_MARKS,
    )


def read_usage(annotations: Mapping[str, Any] | None) -> tuple[dict[Key, Usage], tuple[str, ...]]:
    """Returns the counters and lists in the annotations, and a warning about each that can't be read."""
    usage = {}
    complaints = []
    for key, value in (annotations or {}).items():
        try:
            if found := read_usage_annotation(key, value):
                kind, name, used, capacity = found
                usage[shared_key(kind, name)] = shared_usage(used, capacity)
        except ValueError as error:
            complaints.append(f"{error}, so the server counts as in use")
    return usage, tuple(complaints)


def strict_cost(written: str | None, bits: int) -> int | None:
    """Parses a deletion cost as Kubernetes and Carrier do, with no plus sign or leading zero, or returns None."""
    if written is None or not re.fullmatch(r"0|-[0-9]{1,19}|[1-9][0-9]{0,18}", written):
        return None
    cost = int(written)
    limit = 1 << (bits - 1)
    return cost if -limit <= cost < limit else None


def annotation(metadata: ServerMetadata, key: str) -> str | None:
    value = (metadata.annotations or {}).get(key)
    return None if value is None else str(value)
