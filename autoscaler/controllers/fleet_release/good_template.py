"""Keeps a Fleet's last good template in a ControllerRevision that the autoscaler owns."""

from collections.abc import Mapping
from contextlib import suppress

from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import AUTOSCALERS, REVISIONS, ApiError
from autoscaler.platforms.fleet_templates import fleet_revision
from autoscaler.state.records import AutoscalerRecord

# The label that has the autoscaler's uid.
_KEPT_BY = "fleetscale.dev/kept-by"


async def keep_templates(
    client: Client, autoscaler: AutoscalerRecord, wanted: Mapping[str, Json | None]
) -> dict[str, Json]:
    """Stores these templates by revision, and then deletes all others. None stands for one that is not at hand.

    Returns those that are stored now.
    """
    namespace = autoscaler.key.namespace
    bodies = await client.items(REVISIONS.path(namespace), selector=f"{_KEPT_BY}={autoscaler.uid}")
    others = {body["metadata"]["name"]: body for body in bodies}
    stored = {}
    for revision, at_hand in wanted.items():
        name = f"{autoscaler.key.name[:200].rstrip('.-')}-{autoscaler.uid[:8]}-{revision}"
        existing = others.pop(name, None)
        template = _template_in(existing, revision) if existing else None
        if template is not None:
            stored[revision] = template
        elif at_hand is not None:
            if existing:
                await _delete(client, namespace, name)
            await client.create(REVISIONS.path(namespace), _manifest(autoscaler, name, at_hand))
            stored[revision] = at_hand
    for name in others:
        await _delete(client, namespace, name)
    return stored


def _template_in(body: Json, revision: str) -> Json | None:
    """Returns None unless the object has the very template that was good. Anything else must never be run."""
    template: Json = body["data"]
    with suppress(RecursionError):
        if fleet_revision(template) == revision:
            return template
    return None


def _manifest(autoscaler: AutoscalerRecord, name: str, template: Json) -> Json:
    owner = {
        "apiVersion": AUTOSCALERS.api_version,
        "kind": "FleetAutoscaler",
        "name": autoscaler.key.name,
        "uid": autoscaler.uid,
    }
    return {
        "metadata": {"name": name, "labels": {_KEPT_BY: autoscaler.uid}, "ownerReferences": [owner]},
        "revision": 1,
        "data": template,
    }


async def _delete(client: Client, namespace: str, name: str) -> None:
    try:
        await client.delete(REVISIONS.path(namespace, name))
    except ApiError as error:
        if error.status != 404:
            raise
