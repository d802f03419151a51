"""Records on a pod of our set the counts that it started with, which its game then writes over."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from autoscaler.platforms.steering import read_usage
from autoscaler.platforms.templates import part
from crds.labels import COUNTER_PREFIX, LIST_PREFIX, START
from policies.servers import Key, Usage
from policies.snapshot import SetSnapshot


def _annotations_of(template: object) -> dict[str, Any]:
    annotations = part(template, "metadata", "annotations")
    return annotations if isinstance(annotations, dict) else {}


def template_start(template: object) -> dict[Key, Usage]:
    """Returns the counters and lists in the annotations of a template that nothing has validated."""
    return read_usage(_annotations_of(template))[0]


def start_annotation(template: object) -> dict[str, str]:
    """Returns the annotation that keeps a pod template's counters and lists, or nothing if it has none."""
    annotations = _annotations_of(template)
    counts = {key: value for key, value in annotations.items() if key.startswith((COUNTER_PREFIX, LIST_PREFIX))}
    return {START: json.dumps(counts, sort_keys=True)} if counts else {}


def read_start(annotations: Mapping[str, Any] | None) -> Mapping[Key, Usage] | None:
    """Returns what a pod started with, or None if it does not say."""
    written = annotations.get(START) if annotations else None
    return None if written is None else _parse_start(str(written))


@lru_cache(maxsize=256)
def _parse_start(written: str) -> Mapping[Key, Usage]:
    """Parses the annotation. One that can't be read gives no counts, so that any count above 0 protects the pod."""
    try:
        counts = json.loads(written)
    except (ValueError, RecursionError):
        return {}
    return read_usage(counts)[0] if isinstance(counts, dict) else {}


def with_stored_starts(snapshot: SetSnapshot, templates: Mapping[str, object]) -> SetSnapshot:
    """Returns the snapshot with the starting counts of its earlier revisions, for pods that lack the annotation."""
    target = snapshot.target
    if target.spec.server_kind != "Pod" or snapshot.members.revisions.keys() <= {target.revision}:
        return snapshot
    in_use = snapshot.members.revisions.keys() & templates.keys()
    starts = {revision: template_start(templates[revision]) for revision in in_use}
    return replace(snapshot, target=replace(target, starts=starts))
