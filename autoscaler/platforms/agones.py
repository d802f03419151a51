"""Agones's Fleets and GameServers."""

from collections.abc import Iterable
from functools import lru_cache
from sys import intern

from autoscaler.kube.resources import Resource
from autoscaler.platforms.children import read_child
from crds.fleet import Fleet, ServerSpec
from crds.fleet import Priority as FleetPriority
from crds.fleetautoscaler import TargetId
from crds.gameserver import GameServer, ServerMetadata, ServerStatus
from crds.gameserverset import SetPriority
from crds.labels import AGONES_SET_LABEL, FLEET_LABEL, OUR_SET_LABEL, REVISION_LABEL
from policies.servers import NO_CHILD, UNREADABLE, Key, Server, Usage
from policies.snapshot import Priority, Target

FLEETS = Resource("agones.dev/v1", "fleets")
GAMESERVERS = Resource("agones.dev/v1", "gameservers")
AGONES_AUTOSCALERS = Resource("autoscaling.agones.dev/v1", "fleetautoscalers")

# Tens of thousands of servers share a few of each of these, so they share the objects too.
_key = lru_cache(maxsize=4096)(Key)
_usage = lru_cache(maxsize=4096)(Usage)
_fleet_id = lru_cache(maxsize=4096)(TargetId.fleet)
_set_id = lru_cache(maxsize=4096)(TargetId.our_set)
_NO_STATUS = ServerStatus()


def read_server(gameserver: GameServer, default_namespace: str = "default") -> Server:
    metadata, status = gameserver.metadata, gameserver.status or _NO_STATUS
    labels = metadata.labels or {}
    ours = bool(labels.get(OUR_SET_LABEL))
    usage = {}
    for name, counter in (status.counters or {}).items():
        usage[_key("Counter", name)] = _usage(counter.count, counter.capacity)
    for name, list_ in (status.lists or {}).items():
        usage[_key("List", name)] = _usage(len(list_.values or ()), list_.capacity)
    return Server(
        name=metadata.name,
        state=intern(status.state),
        owner=_owner(metadata, default_namespace),
        node=intern(status.node_name or ""),
        created=metadata.creation_timestamp.timestamp() if metadata.creation_timestamp else 0.0,
        usage=usage,
        terminating=metadata.deletion_timestamp is not None,
        revision=intern(str(labels.get(REVISION_LABEL if ours else AGONES_SET_LABEL) or "")),
        # Only our own children are written to, and without this a change that we don't read is no change.
        version=_version(metadata) if ours else 0,
        child=read_child(metadata, status) if ours else NO_CHILD,
    )


def unreadable_server(metadata: ServerMetadata, default_namespace: str = "default") -> Server:
    return Server(metadata.name, UNREADABLE, _owner(metadata, default_namespace), version=_version(metadata))


def _version(metadata: ServerMetadata) -> int:
    """The resourceVersion of a custom resource is etcd's revision, so one object's versions can be compared."""
    text = metadata.resource_version
    return int(text) if text.isdecimal() and len(text) < 30 else 0


def _owner(metadata: ServerMetadata, default_namespace: str) -> TargetId | None:
    labels, namespace = metadata.labels or {}, metadata.namespace or default_namespace
    if name := labels.get(OUR_SET_LABEL):
        return _set_id(namespace, str(name))
    return _fleet_id(namespace, str(name)) if (name := labels.get(FLEET_LABEL)) else None


def read_priorities(priorities: Iterable[FleetPriority | SetPriority]) -> tuple[Priority, ...]:
    return tuple(Priority(Key(each.type, each.key), each.order == "Descending") for each in priorities if each.type)


def read_template(spec: ServerSpec) -> dict[Key, Usage]:
    counters = {Key("Counter", name): Usage(c.count, c.capacity) for name, c in spec.counters.items() if c}
    lists = {Key("List", name): Usage(len(v.values), v.capacity) for name, v in spec.lists.items() if v}
    return counters | lists


def read_fleet(fleet: Fleet) -> Target:
    spec = fleet.spec
    return Target(
        id=TargetId.fleet(fleet.metadata.namespace, fleet.metadata.name),
        replicas=spec.replicas or 0,
        template=read_template(spec.template.spec),
        packed=spec.scheduling == "Packed",
        priorities=read_priorities(spec.priorities),
        labels=fleet.metadata.labels,
        annotations=fleet.metadata.annotations,
        deleting=fleet.metadata.deletion_timestamp is not None,
    )
