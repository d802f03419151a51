"""Collects the objects that a dry run looks at, from files, from Python values or from a cluster."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from autoscaler.dryrun.inputs.workloads import Workloads, is_bystander
from autoscaler.manifests.document import Document
from autoscaler.manifests.resources import Manifests, Parsed, collect
from autoscaler.manifests.sources import Item, read_paths
from autoscaler.platforms.adapter import Platform
from autoscaler.platforms.agones import AGONES_SERVERS, read_server
from autoscaler.platforms.registry import AGONES_FLEET, OUR_SET, platform_of
from autoscaler.platforms.templates import part
from crds.base import Model
from crds.fields.scale_down import ScaleDown
from crds.fleetautoscaler import AGONES_API_VERSION, FleetAutoscaler, TargetId
from crds.fleetdemand import FleetDemand
from crds.parsing.nesting import MAX_DEPTH, TOO_DEEP, nests_deeper
from crds.parsing.problems import Problem, closest
from policies.census import Census
from policies.handoff.in_use import with_use
from policies.model.conflicts import Conflict, WriterClaim, claim_of, conflict_for
from policies.retire.drift import DriftPlan, drift_of, follows_drift, plan_drift
from policies.scaler.recommendation import protected_keys
from policies.servers import EVERY_KEY, Key, Server
from policies.snapshot import Snapshot, Target, named_signs, snapshot_of

M = TypeVar("M", bound=Model)


class InputError(Exception):
    """There is nothing to work on: the input can't be read at all, or an argument makes no sense."""

    def __init__(self, *problems: Problem | str) -> None:
        self.problems = [Problem(problem) if isinstance(problem, str) else problem for problem in problems]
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
        self.read_at = time.time()
        self.sees_all_namespaces = sees_all_namespaces
        self.autoscalers = _latest(manifests.autoscalers)
        self.sets = _latest(manifests.sets)
        self.pools = _latest(manifests.pools)
        self.demands = _latest(manifests.demands)
        # By namespace and name.
        self.our_autoscalers = {
            (parsed.namespace, parsed.name) for parsed in self.autoscalers if parsed.api_version != AGONES_API_VERSION
        }
        self._demands_by_autoscaler: dict[tuple[str, str], list[Parsed[FleetDemand]]] = defaultdict(list)
        for demand in sorted(self.demands, key=_useful_until, reverse=True):
            if demand.model:
                self._demands_by_autoscaler[demand.namespace, demand.model.spec.autoscaler].append(demand)
        self.scalers_of_other_kinds = [
            document.body
            for document in manifests.others
            if isinstance(part(document.body, "spec", "scaleTargetRef"), dict)
        ]
        # As in the controller, one with a bad cron line still claims its target and still protects its players.
        self._shapes = [parsed.shape for parsed in self.autoscalers if parsed.shape]
        self.autoscaled = {shape.target for shape in self._shapes}

        workloads = Workloads(self.autoscaled, namespace or "default")
        for document in manifests.others:
            workloads.add(document)
        self.problems = manifests.problems + workloads.problems
        self._child_sets = workloads.child_sets

        self.targets: dict[TargetId, Parsed[Any]] = {}
        # The targets that are other projects' objects, and so get no row of their own unless they have errors.
        self.foreign_targets: list[Parsed[Any]] = list(manifests.fleets)
        self._add_targets(AGONES_FLEET, _latest(manifests.fleets))
        self._add_targets(OUR_SET, self.sets)
        for platform, objects in workloads.targets.items():
            latest = _latest(objects)
            self._add_targets(platform, latest)
            self.foreign_targets += latest

        agones_servers = _agones_servers(manifests, namespace or "default")
        self.targets_with_servers = {server.owner for server in (*agones_servers, *workloads.servers.values())}
        self.server_index = Census(agones_servers)
        # Pods of plain workloads with no autoscaler are indexed apart, or they would make every node look busy.
        self._bystanders = Census()
        self._index_other_servers(workloads)
        for node in manifests.nodes:
            self.server_index.nodes.set_node(node.metadata.name, node.state())

        self._claims: dict[TargetId, list[WriterClaim]] = defaultdict(list)
        self._acting: dict[TargetId, Parsed[FleetAutoscaler]] = {}
        for parsed in self.autoscalers:
            self._add_claim(parsed)
        self.drift = self._taint_drifted_nodes()

    def _add_targets(self, platform: Platform, objects: Iterable[Parsed[Any]]) -> None:
        for parsed in objects:
            self.targets[platform.target_id(parsed.namespace, parsed.name)] = parsed

    def _index_other_servers(self, workloads: Workloads) -> None:
        signs_of_use = defaultdict(list)
        for shape in self._shapes:
            if shape.spec.in_use:
                signs_of_use[shape.target].append(shape.spec.in_use)
        for (owner, _), server in workloads.servers.items():
            self._index_for(owner).replace(None, with_use(server, signs_of_use[owner]))

    def _add_claim(self, parsed: Parsed[FleetAutoscaler]) -> None:
        claim = claim_of(parsed.shape) if parsed.shape else None
        if parsed.shape is None or claim is None:
            return
        target = parsed.shape.target
        self._claims[target].append(claim)
        if claim == min(self._claims[target]):
            self._acting[target] = parsed

    def _taint_drifted_nodes(self) -> DriftPlan:
        """Gives the nodes the taints that the controller would write next, and returns that plan."""
        if not self.manifests.node_claims:  # Then nothing says that a node which has our taint should lose it.
            return DriftPlan()
        index = self.server_index
        drifts = filter(None, map(drift_of, self.manifests.node_claims))
        budgets = {pool.metadata.name: pool.budgets() for pool in self.manifests.node_pools}
        followers = filter(self._follows_drift, index.owners())
        servers = [server for owner in followers for server in index.members(owner).live()]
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

    def demands_naming(self, namespace: str, autoscaler: str) -> list[Parsed[FleetDemand]]:
        """Returns the valid FleetDemands that name an autoscaler, those that have lapsed longest last."""
        return self._demands_by_autoscaler.get((namespace, autoscaler), [])

    def protected_on(self, target: TargetId) -> list[Key]:
        acting = self.acting_on(target)
        return protected_keys(acting.shape) if acting and acting.shape else list(EVERY_KEY)

    def scale_down_on(self, target: TargetId) -> ScaleDown:
        """Returns the `scaleDown` settings of the autoscaler that acts on a target, or else of one that advises."""
        acting = self.acting_on(target)
        if acting and acting.shape:
            return acting.shape.spec.scale_down
        return next((shape.spec.scale_down for shape in self._shapes if shape.target == target), ScaleDown())

    def names_use(self, target: TargetId) -> bool:
        """Whether any autoscaler of the target sets `inUse`."""
        return any(shape.target == target and shape.spec.in_use for shape in self._shapes)

    def visible(self, objects: Iterable[Parsed[M]]) -> list[Parsed[M]]:
        """Returns the objects that are in the inventory's namespace, or all if it has none."""
        return [parsed for parsed in objects if self.namespace in (None, parsed.namespace)]

    def select(self, objects: Iterable[Parsed[M]], name: str | None, what: str) -> list[Parsed[M]]:
        """Returns the visible objects called NAME or NAMESPACE/NAME, or all if `name` is None.

        Raises InputError if none has the name. `what` is what the error calls such an object.
        """
        visible = self.visible(objects)
        if name is None:
            return visible
        chosen = [parsed for parsed in visible if name in (parsed.name, f"{parsed.namespace}/{parsed.name}")]
        if not chosen:
            meant = closest(name, (parsed.name for parsed in visible))
            hint = f"; did you mean {meant}?" if meant else ""
            raise InputError(*self.problems, f"there is no {what} named {name}{hint}")
        return chosen

    def target(self, target_id: TargetId) -> Target | None:
        """Returns a target, or None if it is missing or not valid."""
        parsed = self.targets.get(target_id)
        return platform_of(target_id).read(parsed.model) if parsed and parsed.model else None

    def snapshot(self, target: Target, autoscaler: FleetAutoscaler | None = None) -> Snapshot:
        """Returns the target with its servers. `autoscaler` takes the place of the one that acts on it."""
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
        other_kind = next((other for other in alike if other.namespace == target.namespace), None)
        if other_kind:
            return f"there is a {other_kind.kind} of that name, so name it with scaleTargetRef"
        elsewhere = sorted(other.namespace for other in alike)
        if elsewhere:
            return (
                f"there is one in namespace {', '.join(elsewhere[:5])}, but an autoscaler can't reach into another "
                f"namespace; set its metadata.namespace to {elsewhere[0]}"
            )
        meant = closest(target.name, (other.name for other in self.targets if other.namespace == target.namespace))
        return f"did you mean {meant}?" if meant else None


def target_as_written(parsed: Parsed[FleetAutoscaler]) -> TargetId | None:
    """Returns the Fleet in an autoscaler's `fleetName`, even if the autoscaler is not valid."""
    name = part(parsed.document.body, "spec", "fleetName")
    return TargetId.fleet(parsed.namespace, name) if isinstance(name, str) else None


def _agones_servers(manifests: Manifests, default_namespace: str) -> list[Server]:
    """Reads Agones's GameServers. Of two copies the later counts, unless one can't be read."""
    servers = {}
    for gameserver in manifests.servers:
        metadata = gameserver.metadata
        servers[metadata.namespace or default_namespace, metadata.name] = read_server(gameserver, default_namespace)
    for metadata in manifests.unreadable_servers:
        unreadable = AGONES_SERVERS.unreadable(metadata, default_namespace)
        servers[metadata.namespace or default_namespace, metadata.name] = unreadable
    return list(servers.values())


def _useful_until(parsed: Parsed[FleetDemand]) -> float:
    if parsed.model is None:
        return 0.0
    spec = parsed.model.spec
    return max([spec.lapses_at or 0.0, *(entry.starts_at + entry.over_seconds for entry in spec.expected)])


def _latest(objects: list[Parsed[M]]) -> list[Parsed[M]]:
    """Returns the last copy of each object, with a warning on it if it replaces another."""
    by_identity: dict[object, Parsed[M]] = {}
    for parsed in objects:
        identity = (parsed.api_version, parsed.namespace, parsed.name or id(parsed))
        if earlier := by_identity.get(identity):
            place = str(earlier.document.problem((), "")) or "an earlier place"
            parsed.warnings.append(
                parsed.document.problem((), f"replaces the {parsed.kind} of the same name at {place}")
            )
        by_identity[identity] = parsed
    return list(by_identity.values())


def _checked(manifests: Manifests, namespace: str | None) -> Inventory:
    if not manifests.objects_read:
        problems = manifests.problems or [Problem("the input is empty")]
        raise InputError(*problems)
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
