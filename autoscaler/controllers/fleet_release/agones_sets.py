"""Lists the GameServerSets of a Fleet, and tells the revision of each."""

from collections.abc import Mapping
from typing import NamedTuple

from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import is_final
from autoscaler.kube.resources import ApiError
from autoscaler.platforms.agones import FLEET_SETS
from autoscaler.platforms.fleet_sets import count_of, is_for_old_servers, replicas_of
from autoscaler.platforms.fleet_templates import fleet_revision, is_stripped_copy
from autoscaler.state.fleet_watch import FleetWatch
from autoscaler.state.records import TargetRecord
from crds.conditions import from_timestamp
from crds.labels import FLEET_LABEL
from policies.census import Members
from policies.fleet_release.fleet import AgonesSet


class ListedSets(NamedTuple):
    sets: list[AgonesSet]
    # By revision.
    templates: dict[str, Json]


async def list_sets(client: Client, fleet: TargetRecord, known: Mapping[str, str]) -> ListedSets:
    """Returns the sets that the Fleet owns. Those in `known` keep the revision that they have there."""
    assert fleet.target is not None
    labelled = await client.items(FLEET_SETS.path(fleet.id.namespace), selector=f"{FLEET_LABEL}={fleet.id.name}")
    bodies = {body["metadata"]["name"]: body for body in labelled if _is_owned(body, fleet.uid)}
    # A hand-back fills a set for old servers with servers of any template.
    templates = {name: body["spec"].get("template") for name, body in bodies.items() if not is_for_old_servers(body)}
    hashes = {name: fleet_revision(template) for name, template in templates.items()}
    revisions = {name: known.get(name) or hashes.get(name, "") for name in bodies}

    present = fleet_revision(fleet.target.whole_template)
    active = [name for name in hashes if hashes[name] == present]
    if not active:
        unknown = (name for name in templates if not known.get(name))
        active = [name for name in unknown if is_stripped_copy(templates[name], fleet.target.whole_template)]
    revisions |= dict.fromkeys(active, present)
    sets = [_read_set(body, revisions[name]) for name, body in bodies.items()]
    return ListedSets(sets, {hashes[name]: template for name, template in templates.items()})


async def refresh_sets(client: Client, watch: FleetWatch, fleet: TargetRecord, members: Members, now: float) -> None:
    """Tells the watch of the Fleet's sets, and its log of the matches in those that it did not know."""
    assert fleet.target is not None
    # A set is made before its servers, so one of these that is not listed has gone, or is not the Fleet's.
    unknown = members.revisions.keys() - watch.revisions.keys()
    watch.listed_at = now
    try:
        listed = await list_sets(client, fleet, watch.revisions)
    except ApiError as error:
        if not is_final(error):
            raise
        if error.status != 404:
            watch.list_fault = f"Releases can't be judged, since {FLEET_SETS} can't be listed: {error}"
            return
        listed = ListedSets([], {})
    watch.list_fault = ""
    watch.listed = listed.sets
    known = set(watch.revisions)
    # With no set to tell them apart, the servers that are there at first are taken to have the template.
    is_first = watch.release is None or not (watch.release.number or watch.release.last_good_revision)
    assumed = fleet_revision(fleet.target.whole_template) if is_first and not listed.sets else ""
    watch.revisions |= dict.fromkeys(unknown, assumed) | {found.name: found.revision for found in listed.sets}
    for server in members.live():
        if watch.log and server.revision not in known and server.revision in watch.revisions:
            watch.log.observe(server.name, watch.by_revision(server), now, late=True)


def _is_owned(body: Json, uid: str) -> bool:
    return any(owner["uid"] == uid for owner in body["metadata"].get("ownerReferences") or ())


def _read_set(body: Json, revision: str) -> AgonesSet:
    metadata = body["metadata"]
    created = from_timestamp(metadata.get("creationTimestamp")) or 0.0
    return AgonesSet(metadata["name"], revision, created, replicas_of(body), count_of(body, "replicas"))
