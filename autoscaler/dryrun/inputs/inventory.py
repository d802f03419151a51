"""Collects the objects that a dry run looks at, from files, from Python values or from a cluster."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from autoscaler.dryrun.inputs.workloads import find_workloads, is_bystander
from autoscaler.manifests.document import Document
from autoscaler.manifests.resources import Manifests, Parsed, collect
from autoscaler.manifests.sources import Item, read_paths
from autoscaler.platforms.adapter import Platform
from autoscaler.platforms.agones import AGONES_SERVERS, read_server
from autoscaler.platforms.registry import AGONES_FLEET, OUR_SET, platform_of
from autoscaler.platforms.templates import part
from crds.base import Model
from crds.fields.scale_down import ScaleDown
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from crds.parsing.nesting import MAX_DEPTH, TOO_DEEP, nests_deeper
from crds.parsing.problems import Problem, closest
from policies.census import Census
from policies.engine import protected_keys
from policies.handoff.in_use import with_use
from policies.model.conflicts import Claim, Conflict, claim_of, conflict_for
from policies.retire.drift import DriftPlan, drift_of, follows_drift, plan_drift
from policies.servers import EVERY_KEY, Key
from policies.snapshot import Snapshot, Target, named_signs, snapshot_of

M = TypeVar("M", bound=Model)


class InputError(Exception):
    """There is nothing to work on: the input can't be read at all, or an argument makes no sense."""

    def __init__(self, *problems: Problem | str) -> None:
        self.problems = [Problem(each) if isinstance(each, str) else each for each in problems]
        super().__init__("\n".join(map(str, self.problems)))


class Inventory:
    """Holds the objects of a dry run. Make one with `load_files`, `load_objects` or `load_cluster`.

    Of two copies of an object, the later counts.
    """

    def __init__(
        self,
        manifests: Manifests,
        namespace: str | None = None,
        *,
        cluster: tuple[str | os.PathLike[str] | None, str | None] | None = None,
        sees_all_namespaces: bool = True,
    ) -> None:
        self.manifests = manifests
        self.namespace = namespace
        # The kubeconfig and the context, if the objects came from a cluster.
        self.cluster = cluster
        self.live = cluster is not None
        self.sees_all_namespaces = sees_all_namespaces
        self.autoscalers = _latest(manifests.autoscalers)
        self.sets = _latest(manifests.sets)
        self.pools = _latest(manifests.pools)
        others = (each.body for each in manifests.others)
        self.scalers_of_other_kinds = [
            each for each in others if isinstance(part(each, "spec", "scaleTargetRef"), dict)
        ]
        default = namespace or "default"
        self.autoscaled = {each.shape.target for each in self.autoscalers if each.shape}
        found = find_workloads(manifests.others, self.autoscaled, default)
        workloads = {platform: _latest(objects) for platform, objects in found.targets.items()}
        self.workloads = [each for objects in workloads.values() for each in objects]
        self.problems = manifests.problems + found.problems
        self._child_sets = found.child_sets
        targets: dict[Platform, list[Parsed[Any]]] = {AGONES_FLEET: _latest(manifests.fleets), OUR_SET: self.sets}
        self.targets: dict[TargetId, Parsed[Any]] = {
            platform.target_id(each.namespace, each.name): each
            for platform, objects in (targets | workloads).items()
            for each in objects
        }
        servers = {
            (each.metadata.namespace or default, each.metadata.name): read_server(each, default)
            for each in manifests.servers
        } | {
            (each.namespace or default, each.name): AGONES_SERVERS.unreadable(each, default)
            for each in manifests.unreadable_servers
        }
        self.server_index = Census(servers.values())
        # Pods of plain workloads with no autoscaler are indexed apart, or they would make every node look busy.
        self._bystanders = Census()
        signs = defaultdict(list)
        for shape in (each.shape for each in self.autoscalers):
            if shape and shape.spec.in_use:
                signs[shape.target].append(shape.spec.in_use)
        for (owner, _), server in found.servers.items():
            self._index_for(owner).replace(None, with_use(server, signs[owner]))
        for node in manifests.nodes:
            self.server_index.nodes.set_node(node.metadata.name, node.state())
        self.targets_with_servers = {server.owner for server in (*servers.values(), *found.servers.values())}
        self._claims: dict[TargetId, list[Claim]] = defaultdict(list)
        # As in the controller, one with a bad cron line still claims its target and still protects its players.
        claimants = [
            (each.shape.target, claim, each)
            for each in self.autoscalers
            if each.shape and (claim := claim_of(each.shape))
        ]
        for target, claim, _ in claimants:
            self._claims[target].append(claim)
        self._acting = {target: each for target, claim, each in claimants if claim == min(self._claims[target])}
        self.drift = self._taint_drifted_nodes()

    def _taint_drifted_nodes(self) -> DriftPlan:
        """Gives the nodes the taints that the controller would write next, and returns that plan."""
        if not self.manifests.node_claims:  # Then nothing says that a node which has our taint should lose it.
            return DriftPlan()
        index = self.server_index
        drifts = filter(None, map(drift_of, self.manifests.node_claims))
        budgets = {pool.metadata.name: pool.budgets() for pool in self.manifests.node_pools}
        servers = [
            server for owner in filter(self._follows_drift, index.owners()) for server in index.members(owner).live()
        ]
        plan = plan_drift(index.nodes.by_name, drifts, budgets, servers, time.time())
        for name, taint in plan.taints.items():
            index.nodes.set_node(name, index.nodes.by_name[name].with_drift_taint(taint))
        return plan

    def _follows_drift(self, target_id: TargetId) -> bool:
        target = self.target(target_id)
        return target is not None and follows_drift(target, self._acting_model(target_id))

    def _acting_model(self, target: TargetId) -> FleetAutoscaler | None:
        acting = self.acting_on(target)
        return acting.model if acting else None

    def _index_for(self, target: TargetId) -> Census:
        return self._bystanders if is_bystander(target, self.autoscaled) else self.server_index

    def acting_on(self, target: TargetId) -> Parsed[FleetAutoscaler] | None:
        """Returns the autoscaler that may write to a target, if there is one."""
        return self._acting.get(target)

    def protected_on(self, target: TargetId) -> list[Key]:
        acting = self.acting_on(target)
        return protected_keys(acting.shape) if acting and acting.shape else list(EVERY_KEY)

    def scale_down_on(self, target: TargetId) -> ScaleDown:
        """Returns the `scaleDown` settings of the autoscaler that acts on a target, or else of one that advises."""
        shapes = (each.shape for each in (self.acting_on(target), *self.autoscalers) if each)
        return next((each.spec.scale_down for each in shapes if each and each.target == target), ScaleDown())

    def names_use(self, target: TargetId) -> bool:
        """Whether any autoscaler of the target sets `inUse`."""
        return any(each.shape and each.shape.target == target and each.shape.spec.in_use for each in self.autoscalers)

    def select(self, objects: Iterable[Parsed[M]], name: str | None, what: str) -> list[Parsed[M]]:
        """Returns the objects called NAME or NAMESPACE/NAME, or all if `name` is None. Raises InputError on no match.

        If the inventory has a namespace, only the objects in it count.
        """
        visible = [each for each in objects if self.namespace in (None, each.namespace)]
        if name is None:
            return visible
        chosen = [each for each in visible if name in (each.name, f"{each.namespace}/{each.name}")]
        if not chosen:
            meant = closest(name, (each.name for each in visible))
            hint = f"; did you mean {meant}?" if meant else ""
            raise InputError(*self.problems, f"there is no {what} named {name}{hint}")
        return chosen

    def target(self, target_id: TargetId) -> Target | None:
        """Returns a target, or None if it is missing or not valid."""
        parsed = self.targets.get(target_id)
        return platform_of(target_id).read(parsed.model) if parsed and parsed.model else None

    def snapshot(self, target: Target, autoscaler: FleetAutoscaler | None = None) -> Snapshot:
        """`autoscaler` is the one to go by, if that is not the one that acts on the target as it was read."""
        signs = named_signs(target, autoscaler or self._acting_model(target.id))
        self._index_for(target.id).nodes.name_signs(target.id, signs)
        name_taken = TargetId.fleet(target.id.namespace, target.id.name) in self.targets
        return snapshot_of(
            target,
            self._index_for(target.id),
            sees_all_namespaces=self.sees_all_namespaces,
            name_taken=name_taken,
            child_sets=self._child_sets.get(target.id, {}).values(),
        )

    def conflict(self, autoscaler: FleetAutoscaler) -> Conflict | None:
        claim = claim_of(autoscaler)
        return claim and conflict_for(claim, self._claims.get(autoscaler.target, ()))

    def namesakes(self, target: TargetId) -> str | None:
        """Returns a hint about a missing target: another kind or namespace that has its name, or a similar name."""
        alike = [other for other in self.targets if other.name == target.name]
        if other_kind := next((other for other in alike if other.namespace == target.namespace), None):
            return f"there is a {other_kind.kind} of that name, so name it with scaleTargetRef"
        if elsewhere := sorted(other.namespace for other in alike):
            return (
                f"there is one in namespace {', '.join(elsewhere[:5])}, but an autoscaler can't reach into another "
                f"namespace; set its metadata.namespace to {elsewhere[0]}"
            )
        meant = closest(target.name, (other.name for other in self.targets if other.namespace == target.namespace))
        return f"did you mean {meant}?" if meant else None


def _latest(objects: list[Parsed[M]]) -> list[Parsed[M]]:
    by_identity: dict[object, Parsed[M]] = {}
    for each in objects:
        identity = (each.api_version, each.namespace, each.name or id(each))
        if earlier := by_identity.get(identity):
            place = str(earlier.document.problem((), "")) or "an earlier place"
            each.warnings.append(each.document.problem((), f"replaces the {each.kind} of the same name at {place}"))
        by_identity[identity] = each
    return list(by_identity.values())


def _checked(manifests: Manifests, namespace: str | None) -> Inventory:
    if not manifests.objects_read:
        raise InputError(*manifests.problems or [Problem("the input is empty")])
    return Inventory(manifests, namespace)


def load_files(*paths: str | os.PathLike[str], namespace: str | None = None) -> Inventory:
    """Reads files, folders, or `-` for standard input. Raises InputError if they hold no readable object.

    `namespace` is given to objects that have none, and limits the answers to that namespace.
    """
    return _checked(collect(read_paths(paths), namespace or "default"), namespace)


def load_objects(objects: Iterable[Mapping[str, Any]], *, namespace: str | None = None) -> Inventory:
    """Loads manifests that are already dicts, as `load_files` does files."""
    return _checked(collect(_items(objects), namespace or "default"), namespace)


def _items(objects: Iterable[Mapping[str, Any]]) -> Iterator[Item]:
    for number, body in enumerate(map(dict, objects), 1):
        if nests_deeper(body, MAX_DEPTH):
            yield Problem(f"object {number}: {TOO_DEEP}")
        else:
            yield from Document(body).members()


def load_cluster(
    *,
    kubeconfig: str | os.PathLike[str] | None = None,
    context: str | None = None,
    namespace: str | None = None,
) -> Inventory:
    """Reads a live cluster, and writes nothing. It blocks, and raises InputError if the cluster can't be read."""
    # The Kubernetes client takes longer to import than a whole what-if on files takes to run.
    from autoscaler.dryrun.inputs.cluster import ClusterError, read_cluster

    try:
        manifests, sees_all = read_cluster(kubeconfig, context, namespace)
    except ClusterError as error:
        raise InputError(f"{error}; to read manifests instead, use -f") from None
    return Inventory(manifests, namespace, cluster=(kubeconfig, context), sees_all_namespaces=sees_all)
