"""What the dry run answers. These are the `-o json` documents too, with the names in camelCase."""

import msgspec

from crds.problems import Problem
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


class DecisionRow(_Row):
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
    reasons: list[str] = []
    warnings: list[str] = []
    error: str | None = None
    # With changes to the spec, the answer without them.
    before: "DecisionRow | None" = None


class WhatIfReport(_Struct):
    decisions: list[DecisionRow]
    sets: list[_Row] = []
    errors: list[Problem] = []

    @property
    def ok(self) -> bool:
        return not self.errors and all(row.error is None for row in self.decisions)


class OrderRow(_Row):
    order: list[str] = []
    reasons: dict[str, str] = {}
    nodes: dict[str, str] = {}
    warnings: list[str] = []
    error: str | None = None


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
