"""Agones's Fleets and GameServers."""

from functools import lru_cache
from sys import intern

from autoscaler.kube.resources import Resource
from crds.fleet import Fleet, ServerSpec
from crds.fleetautoscaler import TargetId
from crds.gameserver import GameServer, Labels, ServerMetadata, ServerStatus
from policies.servers import UNREADABLE, Key, Server, Usage
from policies.snapshot import Priority, Target

FLEETS = Resource("agones.dev/v1", "fleets")
GAMESERVERS = Resource("agones.dev/v1", "gameservers")
AGONES_AUTOSCALERS = Resource("autoscaling.agones.dev/v1", "fleetautoscalers")

# Tens of thousands of servers share a few of each of these, so they share the objects too.
_key = lru_cache(maxsize=4096)(Key)
_usage = lru_cache(maxsize=4096)(Usage)
_fleet_id = lru_cache(maxsize=4096)(TargetId.fleet)
_NO_LABELS = Labels()
_NO_STATUS = ServerStatus()


def unsupported(target: TargetId) -> str | None:
    """Why this kind of target can't be scaled, or None if it can."""
    if target == TargetId.fleet(target.namespace, target.name):
        return None
    return f"{target.kind} in API group {target.group!r} can't be scaled; the target must be an agones.dev/v1 Fleet"


def read_server(gameserver: GameServer, default_namespace: str = "default") -> Server:
    metadata, status = gameserver.metadata, gameserver.status or _NO_STATUS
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
        revision=intern((metadata.labels or _NO_LABELS).agones_set or ""),
    )


def unreadable_server(metadata: ServerMetadata, default_namespace: str = "default") -> Server:
    return Server(metadata.name, UNREADABLE, _owner(metadata, default_namespace))


def _owner(metadata: ServerMetadata, default_namespace: str) -> TargetId | None:
    labels = metadata.labels or _NO_LABELS
    if not labels.fleet or labels.our_set:
        return None
    return _fleet_id(metadata.namespace or default_namespace, labels.fleet)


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
        priorities=tuple(
            Priority(Key(each.type, each.key), each.order == "Descending") for each in spec.priorities if each.type
        ),
        deleting=fleet.metadata.deletion_timestamp is not None,
    )
