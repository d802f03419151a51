"""General code asks a platform or a target what it can do, and never which kind it is."""

import ast
import importlib
import pkgutil
from functools import cache
from pathlib import Path

import pytest

from autoscaler import platforms
from autoscaler.platforms.adapter import Platform, ServerKind
from autoscaler.platforms.registry import PLATFORMS
from policies.targets import Target

ROOT = Path(platforms.__file__).parents[2]
# The code whose whole subject is one kind, or that has to pick by kind.
DOORS = {
    "autoscaler/platforms/": "the platforms themselves",
    "policies/targets.py": "the classes of target",
    "policies/snapshot.py": "is_set and is_workload, with which a door narrows a snapshot",
    "policies/scale_down/strategies.py": "picks the strategy",
    "autoscaler/controllers/gameserverset/": "the controller of our set",
    "autoscaler/controllers/handoff/": "the controller of hand-offs",
    "autoscaler/controllers/fleetautoscaler/replicas.py": "narrows a snapshot for a hand-off whose growth can remove",
    "autoscaler/dryrun/sets.py": "the dry run of our set",
    "autoscaler/dryrun/fleets.py": "what the dry run assumes of a Fleet",
    "autoscaler/dryrun/inputs/workloads.py": "sorts objects by kind",
    "autoscaler/manifests/resources.py": "sorts objects by kind",
    "autoscaler/operations/migrate/convert.py": "turns Fleets into sets",
    "autoscaler/operations/release_lookup.py": "finds the set or the Fleet that a name means",
    "autoscaler/controllers/fleet_release/": "the controller of a Fleet's releases",
}


def platform_constants():
    for module in pkgutil.iter_modules(platforms.__path__, "autoscaler.platforms."):
        for name, value in vars(importlib.import_module(module.name)).items():
            if isinstance(value, Platform | ServerKind):
                yield name


CLASSES = {kind.__name__ for kind in Target.__subclasses__()}
CONSTANTS = set(platform_constants())
KINDS_AND_GROUPS = {word for key in PLATFORMS for word in key}


def name_of(node):
    return getattr(node, "id", None) or getattr(node, "attr", None)


def is_kind(node):
    """Whether an expression stands for one kind of target or server, or for a few."""
    if isinstance(node, ast.Tuple | ast.List | ast.Set):
        return any(map(is_kind, node.elts))
    if isinstance(node, ast.BinOp):
        return is_kind(node.left) or is_kind(node.right)
    if isinstance(node, ast.Constant):
        return node.value in KINDS_AND_GROUPS
    return name_of(node) in {*CLASSES, *CONSTANTS, "server_kind"}


def is_id_of_one_kind(node):
    return isinstance(node, ast.Call) and ast.unparse(node.func) in ("TargetId.fleet", "TargetId.our_set")


def is_branch(node):
    match node:
        case ast.Call(func=ast.Name("isinstance"), args=[_, classes]):
            return is_kind(classes)
        case ast.Call(func=function, args=args, keywords=keywords) if args or keywords:  # Not an Event's is_set().
            return name_of(function) in ("is_set", "is_workload")
        case ast.Compare(left=left, ops=[operator, *_], comparators=others):
            is_equality = isinstance(operator, ast.Eq | ast.NotEq)
            return any(is_kind(side) or (is_equality and is_id_of_one_kind(side)) for side in (left, *others))
        case ast.MatchClass(cls=pattern) | ast.MatchValue(value=pattern):
            return is_kind(pattern)
        case ast.Assign(value=table) | ast.AnnAssign(value=table):
            # A table of kinds, which a branch elsewhere would go by.
            entries = getattr(table, "keys", None) or getattr(table, "elts", ())
            return sum(map(is_kind, entries)) > 1
    return False


def branches_in(source):
    return [f"{node.lineno}: {ast.unparse(node)}" for node in ast.walk(ast.parse(source)) if is_branch(node)]


@cache
def every_branch():
    files = [*(ROOT / "autoscaler").rglob("*.py"), *(ROOT / "policies").rglob("*.py")]
    return [f"{file.relative_to(ROOT)}:{branch}" for file in files for branch in branches_in(file.read_text())]


def test_only_the_doors_branch_on_the_kind_of_target():
    outside = [branch for branch in every_branch() if not branch.startswith(tuple(DOORS))]
    assert outside == [], "give Platform, ServerKind or Target what this code wants to know, and ask that"


def test_every_door_is_still_needed():
    assert [door for door in DOORS if not any(branch.startswith(door) for branch in every_branch())] == []


@pytest.mark.parametrize(
    "source",
    [
        "platform_of(target) is OUR_SET",
        "registry.platform_of(target) is not registry.AGONES_FLEET",
        "servers_of(target) in (CHILD_PODS, WORKLOAD_PODS)",
        "isinstance(target, SetTarget)",
        "isinstance(target, FleetTarget | targets.Workload)",
        "type(target) is Workload",
        "is_set(snapshot)",
        "target.kind == 'Fleet'",
        "target.group != 'agones.dev'",
        "spec.server_kind == 'Pod'",
        "target == TargetId.our_set(target.namespace, target.name)",
        "FIXED_PORTS = 'Deployment', 'CloneSet'",
        "STRATEGIES: dict = {SetTarget: choose, Workload: hand_off}",
        "match target:\n case SetTarget(): pass",
    ],
)
def test_the_scan_sees_each_way_to_write_one(source):
    assert len(branches_in(source)) == 1
