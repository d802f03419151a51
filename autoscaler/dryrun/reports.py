"""Defines the reports of the dry run. They are also the `-o json` documents, with the names in camelCase."""

from typing import Any

import msgspec

from autoscaler.history.releases.view import ReleaseNow
from crds.parsing.problems import Problem
from policies.decision import Limit


class _Struct(msgspec.Struct, rename="camel"):
    pass


class _Row(_Struct):
    api_version: str
    kind: str
    namespace: str
    name: str


class Removal(_Struct):
    name: str
    state: str
    node: str
    reason: str


class CordonChange(_Struct):
    name: str
    # The value of the label fleetscale.dev/cordoned, and its cause in words.
    reason: str
    why: str


class UpcomingWindow(_Struct):
    """Describes a window in which a Schedule applies. `start` or `end` is None if it is open on that side."""

    schedule: str
    start: str | None
    end: str | None


class LaunchRow(_Struct):
    """Describes requests that are expected together, and the servers that they take with those of today."""

    start: str
    end: str
    requests: int
    servers: int
    # If not, a maximum or the budget has only so many `allowed`, and `remedy` has the values in the spec that would do.
    fits: bool = True
    allowed: int | None = None
    remedy: dict[str, int] = {}


class DecisionRow(_Row):
    """Describes what an autoscaler would do on its next tick."""

    target: str = ""
    current_replicas: int = 0
    desired_replicas: int = 0
    unclamped_replicas: int = 0
    limited: bool = False
    limit: Limit | None = None
    active: bool = True
    # False if the answer would not be written: in Advise mode, or when yielding to another autoscaler.
    acts: bool = False
    applied_policy: str = ""
    remove: list[str] = []
    removals: list[Removal] = []
    freed_nodes: list[str] = []
    # Nodes that stay, although none of their game servers is in use.
    idle_nodes: list[str] = []
    windows: list[UpcomingWindow] = []
    reasons: list[str] = []
    warnings: list[str] = []
    error: str | None = None
    # If the spec was changed with --set, this is the answer for the unchanged spec.
    before: "DecisionRow | None" = None
    # The servers that get a cordon or lose theirs, and the same with the reasons.
    cordon: list[str] = []
    uncordon: list[str] = []
    cordons: list[CordonChange] = []
    uncordons: list[CordonChange] = []
    # Those who wait, or None if no report is fresh, and those who are expected within a server's start-up.
    waiting: int | None = None
    expected: int = 0
    # The counter or list that those are counted in. None stands for whole servers.
    unit: str | None = None
    launches: list[LaunchRow] = []
    # Of an Agones Fleet, as the autoscaler's status has it.
    release: ReleaseNow | None = None


class SetRow(_Row):
    """Describes what the controller would do next to a GameServerSet. `status` is as it stands before that."""

    replicas: int = 0
    create: int = 0
    remove: list[str] = []
    removals: list[Removal] = []
    # Pods that are updated in place.
    update: list[str] = []
    drain: list[str] = []
    undrain: list[str] = []
    overflow: list[str] = []
    freed_nodes: list[str] = []
    idle_nodes: list[str] = []
    status: dict[str, Any] = {}
    # A `ReleaseNow`, with its `batch`, its `batches` and its `trialLimit`.
    release: dict[str, Any] = {}
    warnings: list[str] = []
    error: str | None = None
    # The servers that get a cordon or lose theirs, and the same with the reasons.
    cordon: list[str] = []
    uncordon: list[str] = []
    cordons: list[CordonChange] = []
    uncordons: list[CordonChange] = []
    # The servers that it takes over from a Fleet, or gives to one.
    adopt: list[str] = []
    hand_back: list[str] = []


class PoolRow(_Row):
    """Describes a FleetPool once each of its autoscalers has made its decision."""

    autoscalers: list[str] = []
    servers: int = 0
    max_servers: int | None = None
    headroom: int = 0
    # By autoscaler: how many servers it gets fewer than it wants, and how many idle ones it would replace.
    short: dict[str, int] = {}
    repack: dict[str, int] = {}
    emptied_nodes: list[str] = []
    reasons: list[str] = []
    warnings: list[str] = []
    error: str | None = None
    # The part of the headroom that is for Schedules and expected requests.
    headroom_planned: int = 0
    launches: list[LaunchRow] = []


class DemandRow(_Row):
    """Describes a FleetDemand."""

    autoscaler: str = ""
    # False if it is not valid, or names no autoscaler.
    accepted: bool = False
    # As it is written. It counts only while it is `fresh`.
    waiting: int | None = None
    fresh: bool = False
    # The requests of its entries that have not ended.
    expected: int = 0
    warnings: list[str] = []
    error: str | None = None


class WhatIfReport(_Struct):
    decisions: list[DecisionRow]
    sets: list[SetRow] = []
    errors: list[Problem] = []
    pools: list[PoolRow] = []
    demands: list[DemandRow] = []

    @property
    def ok(self) -> bool:
        rows: list[DecisionRow | SetRow | PoolRow | DemandRow]
        rows = [*self.decisions, *self.sets, *self.pools, *self.demands]
        return not self.errors and not any(row.error for row in rows)


class OrderRow(_Row):
    """Lists the servers of a target that a scale-down may take, first to go first."""

    order: list[str] = []
    reasons: dict[str, str] = {}
    nodes: dict[str, str] = {}
    warnings: list[str] = []
    error: str | None = None
    # The reason of each cordoned server, candidate or not.
    cordoned: dict[str, str] = {}


class OrderReport(_Struct):
    orders: list[OrderRow]
    errors: list[Problem] = []

    @property
    def ok(self) -> bool:
        return not self.errors and all(row.error is None for row in self.orders)


class ValidationRow(_Row):
    valid: bool
    errors: list[Problem] = []
    warnings: list[str] = []


class ValidationReport(_Struct):
    results: list[ValidationRow]

    @property
    def ok(self) -> bool:
        return all(row.valid for row in self.results)
