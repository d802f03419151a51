"""The chart's alerts and the GitOps health checks agree with the table of trouble, which they can't import."""

import re

import pytest
import yaml
from lupa.lua51 import LuaRuntime

from policies.model.troubles import ANY_REASON, NO_TROUBLE, TROUBLES, trouble_in
from tests.support.shared import ROOT

ALERTS = yaml.safe_load((ROOT / "deploy/helm/fleetscale/files/alerts.yaml").read_text())
ARGO = yaml.safe_load((ROOT / "deploy/gitops/argocd-cm.yaml").read_text())["data"]
METRICS = {
    "FleetAutoscaler": "fleetscale_autoscaler_problem",
    "GameServerSet": "fleetscale_set_problem",
    "FleetPool": "fleetscale_pool_problem",
    "FleetDemand": "fleetscale_demand_problem",
}
ROWS = [(kind, *state) for kind, rules in TROUBLES.items() for state in rules]
SYNCED_ROWS = [row for row in ROWS if row[0] != "FleetPool"]


def condition(name, status, reason):
    return {"type": name, "status": status, "reason": "Unlisted" if reason == ANY_REASON else reason}


def selects(selector, labels):
    """Whether a PromQL selector, without its braces, matches these labels."""
    for label, operator, value in re.findall(r'(\w+)(=~|!=|=)"([^"]*)"', selector):
        matches = bool(re.fullmatch(value, labels[label]))
        if matches == (operator == "!="):
            return False
    return True


def argo_health(kind, reported):
    """Returns Argo CD's verdict on a healthy object that reports one more condition."""
    conditions = {name: condition(name, "True", "Ready") for name in ("AbleToScale", "AbleToCreate", "Released")}
    conditions[reported["type"]] = reported
    move = {"Adopted": "adoptFrom", "HandedBack": "handBackTo"}.get(reported["type"])
    manifest = {
        "metadata": {"generation": 1},
        "spec": {move: {"fleet": "game"}} if move else {},
        "status": {"observedGeneration": 1, "conditions": list(conditions.values())},
    }
    lua = LuaRuntime()
    lua.globals().obj = lua.table_from(manifest, recursive=True)
    return lua.execute(ARGO[f"resource.customizations.health.fleetscale.dev_{kind}"])["status"]


def test_a_row_that_names_the_reason_wins():
    assert trouble_in("FleetAutoscaler", condition("AbleToScale", "False", "PolicyFailed")).severity == 2
    assert trouble_in("FleetAutoscaler", condition("AbleToScale", "False", "Yielding")).severity == 1


@pytest.mark.parametrize("reported", [{}, condition("AbleToScale", "True", "Ready"), condition("New", "True", "New")])
def test_anything_else_is_no_trouble(reported):
    assert trouble_in("FleetAutoscaler", reported) is NO_TROUBLE


@pytest.mark.parametrize(("kind", "name", "status", "reason"), ROWS)
def test_an_alert_fires_where_the_table_says_so(kind, name, status, reason):
    reported = condition(name, status, reason)
    rule = trouble_in(kind, reported)
    expressions = " ".join(alert["expr"] for group in ALERTS["groups"] for alert in group["rules"])
    selectors = re.findall(METRICS[kind] + r"(?:\{(.*?)\})?", expressions)
    is_selected = any(selects(selector, {"condition": name, "reason": reported["reason"]}) for selector in selectors)
    assert rule.alerts == (rule.has_metric and is_selected)


@pytest.mark.parametrize(("kind", "name", "status", "reason"), SYNCED_ROWS)
def test_a_sync_fails_where_the_table_says_so(kind, name, status, reason):
    """The tests of the health checks, which need an API server for Flux's, show that it agrees with Argo CD."""
    reported = condition(name, status, reason)
    assert trouble_in(kind, reported).fails_sync == (argo_health(kind, reported) == "Degraded")
