"""Reads a server's cordon, and builds the patches that put one on and take it off.

All of a cordon is on the server, and is written in one patch. So any process can undo it, and no crash loses a label.
"""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

import msgspec

from crds.conditions import from_timestamp, to_timestamp
from crds.external.gameserver import ServerMetadata
from crds.labels import (
    CORDONED_BY,
    CORDONED_LABEL,
    CORDONED_SINCE,
    DRAINING_LABEL,
    DRAINING_SINCE,
    REMOVED_LABELS,
    REPLACING,
    RESTORE,
)
from policies.servers import CORDON_REASONS, MANUAL, NO_CORDON, Cordon

Json = dict[str, Any]
_CONTROLLER = "controller"
_USER = "user"
_NOTHING: Mapping[str, Any] = {}


def removed_labels(annotations: Mapping[str, Any] | None) -> dict[str, str]:
    """Returns the labels that a cordon has taken off, or none if the record of them can't be read."""
    try:
        return msgspec.json.decode(str((annotations or _NOTHING).get(REMOVED_LABELS) or "{}"), type=dict[str, str])
    except (msgspec.DecodeError, UnicodeError):
        return {}


@lru_cache(maxsize=4096)
def _shared(*labels: tuple[str, Any]) -> Mapping[str, str]:
    return {key: str(value) for key, value in labels}


def _shared_labels(labels: Mapping[str, Any]) -> Mapping[str, str]:
    """Returns one mapping for all the servers that have these labels, which most of a fleet's do."""
    try:
        return _shared(*labels.items())
    except TypeError:  # A file can give a label any value.
        return {key: str(value) for key, value in labels.items()}


def read_cordon(metadata: ServerMetadata) -> tuple[Cordon, Mapping[str, str]]:
    """Returns a server's cordon, and its labels as they would be without it."""
    labels = metadata.labels or _NOTHING
    annotations = metadata.annotations or _NOTHING
    if CORDONED_LABEL not in labels and CORDONED_SINCE not in annotations:
        return NO_CORDON, _shared_labels(labels)
    removed = removed_labels(annotations)
    reason = _reason(labels)
    cordon = Cordon(
        reason=reason,
        since=from_timestamp(annotations.get(CORDONED_SINCE)),
        by_user=reason == MANUAL or bool(reason and annotations.get(CORDONED_BY) != _CONTROLLER),
        removed=frozenset(removed),
        shut=DRAINING_LABEL in labels and not _drains(annotations),
    )
    ours = (CORDONED_LABEL, DRAINING_LABEL if cordon.shut else "")
    return cordon, _shared_labels(removed | {key: value for key, value in labels.items() if key not in ours})


def _reason(labels: Mapping[str, Any]) -> str:
    """Returns the reason in the cordon's label, or "" if somebody has taken the label off."""
    if CORDONED_LABEL not in labels:
        return ""
    written = labels[CORDONED_LABEL]
    return str(written) if written in CORDON_REASONS else MANUAL


def _drains(annotations: Mapping[str, Any]) -> bool:
    """Whether a drain, an update or a hand-off accounts for the draining label."""
    return DRAINING_SINCE in annotations or REPLACING in annotations or RESTORE in annotations


def cordon_patch(
    metadata: ServerMetadata, reason: str, remove: Collection[str], now: float, *, shut: bool, by_user: bool
) -> Json:
    """Returns the patch that gives a server this cordon, in place of any other. `shut` adds the draining label.

    A label that somebody has put back during the cordon stays, or the two would write over each other for ever.
    """
    labels = metadata.labels or _NOTHING
    old, _ = read_cordon(metadata)
    before = removed_labels(metadata.annotations)
    saved = {key: str(before.get(key, labels.get(key))) for key in remove if key in before or key in labels}
    put_back: Json = {key: value for key, value in before.items() if key not in saved and key not in labels}
    taken_off = {key: None for key in saved if key not in before}
    changes = put_back | taken_off
    if shut or old.shut:
        changes[DRAINING_LABEL] = "true" if shut else None
    since = old.since if old.reason == reason and old.since is not None else now
    annotations = {
        CORDONED_SINCE: to_timestamp(since),
        CORDONED_BY: _USER if by_user else _CONTROLLER,
        REMOVED_LABELS: msgspec.json.encode(saved).decode() if saved else None,
    }
    return {"metadata": {"labels": changes | {CORDONED_LABEL: reason}, "annotations": annotations}}


def uncordon_patch(metadata: ServerMetadata) -> Json:
    """Returns the patch that ends a cordon. A label that has been given a new value meanwhile keeps it."""
    labels = metadata.labels or _NOTHING
    changes: Json = {key: value for key, value in removed_labels(metadata.annotations).items() if key not in labels}
    if read_cordon(metadata)[0].shut:
        changes[DRAINING_LABEL] = None
    annotations = dict.fromkeys((CORDONED_SINCE, CORDONED_BY, REMOVED_LABELS))
    return {"metadata": {"labels": changes | {CORDONED_LABEL: None}, "annotations": annotations}}
