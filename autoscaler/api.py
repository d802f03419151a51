"""The names that the `autoscaler` package exports."""

from autoscaler.dryrun.inputs.inventory import InputError, Inventory, load_cluster, load_files, load_objects
from autoscaler.dryrun.order import order
from autoscaler.dryrun.reports import (
    DecisionRow,
    DemandRow,
    LaunchRow,
    OrderReport,
    OrderRow,
    PoolRow,
    SetRow,
    ValidationReport,
    ValidationRow,
    WhatIfReport,
)
from autoscaler.dryrun.validate import validate
from autoscaler.dryrun.what_if import what_if
from crds.parsing.problems import Problem

__all__ = [
    "DecisionRow",
    "DemandRow",
    "InputError",
    "Inventory",
    "LaunchRow",
    "OrderReport",
    "OrderRow",
    "PoolRow",
    "Problem",
    "SetRow",
    "ValidationReport",
    "ValidationRow",
    "WhatIfReport",
    "load_cluster",
    "load_files",
    "load_objects",
    "order",
    "validate",
    "what_if",
]
