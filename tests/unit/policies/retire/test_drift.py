"""Which drifted nodes have their turn, as `what-if` plans it from the same objects as the controller."""

from datetime import UTC, datetime, timedelta

import pytest

from autoscaler import load_objects, order, validate, what_if
from tests.support.karpenter import DRIFTED, labelled_node, node_claim, node_pool, pooled_node
from tests.support.lobbies import lobby
from tests.support.manifests import autoscaler, buffer, child, counter, fleet, game_set, node, server

NAMES = [f"n{number:02}" for number in range(11)]
ALWAYS = {"schedule": "* * * * *", "duration": "10m"}
NEVER = {"schedule": "0 0 30 2 *", "duration": "10m"}


def ago(**span):
    return (datetime.now(UTC) - timedelta(**span)).strftime("%Y-%m-%dT%H:%M:%SZ")


def closed_since(name, **span):
    return pooled_node(name, taints=[{"key": DRIFTED, "effect": "NoSchedule", "timeAdded": ago(**span)}])


def inventory(*changed):
    """Eleven drifted nodes, with one spare server each. Later objects take the place of these."""
    objects = [node_pool(), fleet(11), autoscaler(buffer(11))]
    for name in NAMES:
        objects += [pooled_node(name), node_claim(name), server(f"on-{name}", node=name)]
    latest = {(body["kind"], body["metadata"]["name"]): body for body in (*objects, *changed)}
    return load_objects(latest.values())


def closing(*changed):
    taints = inventory(*changed).drift.taints
    return [name for name, taint in taints.items() if taint and taint.effect == "NoSchedule"]


@pytest.mark.parametrize(
    ("budgets", "expected"),
    [
        ([], 2),
        ([{"nodes": "5"}, {"nodes": "30%"}], 4),
        ([{"nodes": "3"}, {"nodes": "0", "reasons": ["Empty"]}], 3),
        ([{"nodes": "3"}, {"nodes": "0", "reasons": ["Drifted"]}], 0),
        ([{"nodes": "3"}, {"nodes": "1"} | ALWAYS], 1),
        ([{"nodes": "3"}, {"nodes": "1"} | NEVER], 3),
        ([{"nodes": "3", "schedule": "soon", "duration": "1h"}], 0),
        ([{"nodes": "some"}], 0),
    ],
)
def test_the_node_pools_budgets_say_how_many_nodes_are_closed(budgets, expected):
    assert closing(node_pool(*budgets)) == NAMES[:expected]


def test_a_pool_that_is_frozen_or_unknown_gets_no_taint_at_all():
    assert inventory(node_pool({"nodes": "0"})).drift.taints == {}
    assert inventory(*(pooled_node(name, "other") for name in NAMES)).drift.taints == {}


def test_a_node_that_is_going_anyway_uses_the_budget_and_one_that_is_cordoned_does_not():
    assert closing(pooled_node("n00", taints=[{"key": "karpenter.sh/disrupted"}])) == ["n01"]
    assert closing(pooled_node("n00", unschedulable=True)) == ["n01", "n02"]


def test_nodes_with_matches_come_last_and_protected_or_newborn_ones_are_passed_over():
    protected = pooled_node("n01")
    protected["metadata"]["annotations"] = {"karpenter.sh/do-not-disrupt": "true"}
    newborn = node_claim("n02")
    newborn["metadata"]["creationTimestamp"] = ago(minutes=10)
    newborn["status"]["conditions"][-1]["lastTransitionTime"] = ago(minutes=9)
    assert closing(server("on-n00", "Allocated", "n00"), protected, newborn) == ["n03", "n04"]


@pytest.mark.parametrize(("state", "minutes", "turns"), [("Allocated", 59, 1), ("Allocated", 61, 2), ("Ready", 61, 1)])
def test_a_node_that_only_a_long_match_holds_gives_up_its_turn(state, minutes, turns):
    assert len(closing(closed_since("n00", minutes=minutes), server("on-n00", state, "n00"))) == turns


def test_no_turn_begins_while_servers_wait_for_a_node():
    assert closing(server("waiting", "Starting", "", creationTimestamp=ago(minutes=2))) == []


def tolerant_fleet(key):
    target = fleet(11)
    target["spec"]["template"]["spec"]["template"] = {"spec": {"tolerations": [{"key": key, "operator": "Exists"}]}}
    return target


@pytest.mark.parametrize(
    "change",
    [
        autoscaler(buffer(11), mode="Advise"),
        autoscaler(buffer(11), api_version="autoscaling.agones.dev/v1"),
        autoscaler(buffer(11)) | {"metadata": {"name": "scaler", "annotations": {"fleetscale.dev/paused": "true"}}},
        tolerant_fleet(DRIFTED),
        tolerant_fleet(""),
    ],
    ids=["advises", "Agones's", "paused", "tolerates ours", "tolerates all"],
)
def test_no_node_is_tainted_for_servers_that_would_not_move(change):
    assert inventory(change).drift.taints == {}


def test_what_if_replaces_the_spares_of_the_next_nodes_and_says_which_wait():
    (row,) = what_if(inventory()).decisions
    assert row.desired_replicas == 13
    assert "to be cordoned (LeavingNode)" in " ".join(row.reasons)
    now, later = (warning for warning in row.warnings if warning.startswith("Drifted"))
    assert now.endswith("n00, n01.")
    assert "the disruption budgets of the NodePool games allow no more now: n02" in later


SIGNS = [
    (closed_since("n2", minutes=1), None, "its node n2 has drifted"),
    (node("n2", taints=[{"key": "a.b/c", "value": "d"}]), {"taints": ["a.b/c=d"]}, "its node n2 has the taint a.b/c=d"),
    (labelled_node("n2", {"old": True}), {"labels": ["old=true"]}, "its node n2 has the label old=true"),
]


@pytest.mark.parametrize(("leaving", "named", "why"), SIGNS)
@pytest.mark.parametrize("rules", [{}, {"leavingNodes": True}], ids=["no rule", "leavingNodes"])
def test_a_lobby_is_cordoned_with_the_cause_but_never_before_its_replacement(leaving, named, why, rules):
    def cordons(state):
        scaler = autoscaler(counter(10), retire=rules, leaveNodesWith=named)
        objects = scaler, fleet(2, capacity=10), lobby("old", 3, "n2"), lobby("new", state=state), leaving
        return [(change.reason, change.why) for change in what_if(load_objects(objects)).decisions[0].cordons]

    assert (cordons("Scheduled"), cordons("Ready")) == ([], [("LeavingNode", why)])


@pytest.mark.parametrize(("leaving", "named", "why"), SIGNS)
def test_order_puts_a_sets_servers_on_such_a_node_first_and_says_why(leaving, named, why):
    objects = game_set(2, leaveNodesWith=named), child("a"), child("b", node="n2"), leaving
    (row,) = order(load_objects(objects)).orders
    assert (row.order[0], row.reasons["b"].split(";")[0]) == ("b", why.replace(" n2", ""))


def test_what_one_autoscaler_names_concerns_no_other_and_can_be_tried_with_set():
    other = autoscaler(buffer(1), "other", fleetName="other", leaveNodesWith={"labels": ["old"]})
    objects = autoscaler(buffer(1)), fleet(1), server("a"), other, fleet(1, "other"), server("b", owner="other")
    found = load_objects([*objects, labelled_node("n1", {"old": ""})])
    assert {row.name: row.desired_replicas for row in what_if(found).decisions} == {"scaler": 1, "other": 2}
    (row,) = what_if(found, "scaler", changes={"leaveNodesWith.labels": ["old"]}).decisions
    assert (row.before.desired_replicas, row.desired_replicas) == (1, 2)


def affinity(operator, *values):
    term = {"matchExpressions": [{"key": "image", "operator": operator, "values": list(values)}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {"affinity": {"nodeAffinity": required}}


@pytest.mark.parametrize(
    ("named", "pod", "warning"),
    [
        ({"labels": ["image=old"]}, {}, "{key: image, operator: NotIn, values: ['old']}"),
        ({"labels": ["image"]}, affinity("NotIn", "old"), "{key: image, operator: DoesNotExist}"),
        ({"labels": ["image=old"]}, affinity("In", "old", "new"), "may land on nodes with image=old"),
        ({"labels": ["image=old"]}, affinity("NotIn", "old"), None),
        ({"labels": ["image=old"]}, affinity("In", "new"), None),
        ({"labels": ["image=old"]}, {"nodeSelector": {"image": "new"}}, None),
        ({"labels": ["image"]}, affinity("DoesNotExist"), None),
        ({"taints": ["patch=now"]}, {"tolerations": [{"key": "patch"}]}, "the template tolerates patch=now"),
        ({"taints": ["patch=now"]}, {}, None),
    ],
)
def test_validate_warns_if_replacements_could_land_on_a_named_node(named, pod, warning):
    for target, scalers in (
        (fleet(), [autoscaler(buffer(1), leaveNodesWith=named)]),
        (game_set(leaveNodesWith=named), []),
    ):
        holder = target["spec"]["template"]["spec"]
        holder["template"] = {"spec": holder["template"]["spec"] | pod}
        (row,) = validate(load_objects([target, *scalers])).results
        assert [warning in text for text in row.warnings] == ([True] if warning else [])


@pytest.mark.parametrize("entry", ["", "a b", "a=b=c", "a:NoSchedule", "=b"])
def test_an_entry_that_could_match_nothing_is_refused(entry):
    (row,) = validate(load_objects([autoscaler(buffer(1), leaveNodesWith={"taints": [entry]})])).results
    assert [error.field for error in row.errors] == ["spec.leaveNodesWith.taints[0]"]
