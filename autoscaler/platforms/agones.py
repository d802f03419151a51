"""Reads Agones's Fleets and GameServers."""

from collections.abc import Mapping
from functools import lru_cache
from sys import intern

import msgspec

from autoscaler.kube.resources import PODS, Resource
from autoscaler.platforms.adapter import ChildSetKind, Platform, ServerKind
from autoscaler.platforms.cordons import read_cordon, removed_labels
from autoscaler.platforms.rbac import PROBE_KILLS, Switch, allow, read_and_scale
from autoscaler.platforms.steering import read_child, read_mark, shared_key, shared_usage
from autoscaler.platforms.templates import labels_in, part, tolerated_taints
from crds.external.child_sets import FleetSetObject
from crds.external.fleet import Fleet, ServerSpec
from crds.external.gameserver import GameServer, ServerMetadata, ServerStatus, StartingCounts
from crds.fleetautoscaler import TargetId
from crds.labels import (
    AGONES_SET_LABEL,
    DRAINING_LABEL,
    FLEET_LABEL,
    LAST_ALLOCATED,
    OUR_SET_LABEL,
    REVISION_LABEL,
)
from policies.servers import ALLOCATED, NO_CHILD, NO_GAME, SHUTDOWN, Game, Key, Server, Usage
from policies.targets import FleetTarget, read_priorities

FLEETS = Resource("agones.dev/v1", "fleets")
GAMESERVERS = Resource("agones.dev/v1", "gameservers")
FLEET_SETS = Resource("agones.dev/v1", "gameserversets")
AGONES_AUTOSCALERS = Resource("autoscaling.agones.dev/v1", "fleetautoscalers")
# On a GameServer that we have shut down, which would otherwise look as if its game had.
REMOVED = "fleetscale.dev/removed"

_fleet_id = lru_cache(maxsize=4096)(TargetId.fleet)
_set_id = lru_cache(maxsize=4096)(TargetId.our_set)
_NO_STATUS = ServerStatus()
_REMOVED_BY_US = Game(is_removed=True)
_encode = msgspec.json.Encoder().encode


def read_server(gameserver: GameServer, default_namespace: str = "default") -> Server:
    """Reads a GameServer, which a Fleet or one of our sets may own."""
    metadata = gameserver.metadata
    spec = gameserver.spec
    status = gameserver.status or _NO_STATUS
    labels = metadata.labels or {}
    annotations = metadata.annotations or {}
    ours = bool(labels.get(OUR_SET_LABEL))
    players = Usage(status.players.count, status.players.capacity) if status.players else None
    cordon, own_labels = read_cordon(metadata)
    child = NO_CHILD
    if ours:
        draining = DRAINING_LABEL in labels
        child = read_child(metadata, draining=draining, keep_marks=status.state == ALLOCATED, players=players)
    return Server(
        name=metadata.name,
        state=intern(status.state),
        owner=_owner(metadata, default_namespace),
        node=intern(status.node_name or ""),
        created=metadata.created,
        usage=_read_counts(status),
        terminating=metadata.deletion_timestamp is not None,
        revision=intern(str(labels.get(REVISION_LABEL if ours else AGONES_SET_LABEL) or "")),
        # We write only to our own set's servers. Others get no version, so that irrelevant changes compare equal.
        version=metadata.version if ours else 0,
        child=child,
        cordon=cordon,
        labels=own_labels,
        mark="" if ours else read_mark(annotations),
        last_allocated=str(annotations.get(LAST_ALLOCATED) or ""),
        start=_read_start(spec) if spec and (spec.counters or spec.lists) else None,
        has_tracked_players=players is not None and players.used > 0,
        game=_REMOVED_BY_US if status.state == SHUTDOWN and REMOVED in annotations else NO_GAME,
    )


def _read_counts(holder: ServerStatus | StartingCounts) -> dict[Key, Usage]:
    usage = {}
    if holder.counters:
        for name, counter in holder.counters.items():
            if counter is not None:
                usage[shared_key("Counter", name)] = shared_usage(counter.count, counter.capacity)
    if holder.lists:
        for name, list_ in holder.lists.items():
            if list_ is not None:
                usage[shared_key("List", name)] = shared_usage(len(list_.values or ()), list_.capacity)
    return usage


def _read_start(spec: StartingCounts) -> Mapping[Key, Usage]:
    """Returns one mapping for all the servers that started alike. That saves memory, and a comparison."""
    return _start_from(_encode(spec))


@lru_cache(maxsize=1024)
def _start_from(encoded: bytes) -> Mapping[Key, Usage]:
    return _read_counts(msgspec.json.decode(encoded, type=StartingCounts))


def _owner(metadata: ServerMetadata, default_namespace: str) -> TargetId | None:
    labels = metadata.labels or {}
    namespace = metadata.namespace or default_namespace
    if name := labels.get(OUR_SET_LABEL):
        return _set_id(namespace, str(name))
    name = labels.get(FLEET_LABEL) or removed_labels(metadata.annotations).get(FLEET_LABEL)
    return _fleet_id(namespace, str(name)) if name else None


def read_template(spec: ServerSpec) -> dict[Key, Usage]:
    """Returns the counters and lists that a server of this template starts with."""
    usage = {}
    for name, counter in spec.counters.items():
        if counter is not None:
            usage[Key("Counter", name)] = Usage(counter.count, counter.capacity)
    for name, list_ in spec.lists.items():
        if list_ is not None:
            usage[Key("List", name)] = Usage(len(list_.values), list_.capacity)
    return usage


def read_fleet(fleet: Fleet) -> FleetTarget:
    spec = fleet.spec
    return FleetTarget(
        id=TargetId.fleet(fleet.metadata.namespace, fleet.metadata.name),
        replicas=spec.replicas or 0,
        template=read_template(spec.template.spec),
        packed=spec.scheduling == "Packed",
        priorities=read_priorities(spec.priorities),
        labels=fleet.metadata.labels,
        annotations=fleet.metadata.annotations,
        deleting=fleet.metadata.deletion_timestamp is not None,
        tolerated=tolerated_taints(part(spec.whole_template, "spec", "template", "spec")),
        template_labels=labels_in(spec.whole_template, "metadata"),
        overflow_labels=labels_in(spec.allocation_overflow),
        whole_template=spec.whole_template,
    )


AGONES_SERVERS = ServerKind(
    GAMESERVERS,
    "GameServer",
    GameServer,
    _owner,
    read_server,
    can_cordon=True,
    may_be_overlooked=True,
    matchmaker_labels=(FLEET_LABEL,),
    removal_patch={"metadata": {"annotations": {REMOVED: "true"}}, "status": {"state": SHUTDOWN}},
)
_PERMISSIONS = (
    *read_and_scale(FLEETS),
    allow("get list watch", FLEET_SETS),
    allow("get list watch patch", GAMESERVERS),
    allow("list watch", AGONES_AUTOSCALERS),
    allow("list watch", PODS, why="During a release, to see a game exit whose GameServer does not show it."),
    PROBE_KILLS,
)
AGONES_SWITCH = Switch("agones", "Fleets, and our sets of Agones GameServers.", _PERMISSIONS, is_on_by_default=True)
AGONES_FLEET = Platform(
    resource=FLEETS,
    model=Fleet,
    read=read_fleet,
    servers=AGONES_SERVERS,
    switches=(AGONES_SWITCH,),
    member_label=FLEET_LABEL,
    revision_sets=ChildSetKind(FLEET_SETS, "GameServerSet", struct=FleetSetObject),
    native_autoscalers=AGONES_AUTOSCALERS,
    sees_other_autoscalers=True,
    status_shows_use=True,
)
