"""Programs that were written against the released Python API keep working. This file passes on that release too."""

import sys
from datetime import UTC, datetime
from importlib import import_module

import aiohttp
import pytest
from pydantic import ValidationError

import autoscaler as api
from autoscaler.sandbox.control_plane import answers
from autoscaler.sandbox.process import LOOPBACK, Process, free_ports
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from crds.gameserverset import GameServerSet
from policies.census import Members
from policies.decision import Decision
from policies.engine import decide
from policies.servers import Key, Server, Usage
from policies.snapshot import Snapshot, Target
from tests.support.manifests import autoscaler, buffer, counter, fleet, game_set, schedule, server, webhook

EXPORTED = {
    "autoscaler": "DecisionRow InputError Inventory OrderReport OrderRow Problem SetRow ValidationReport ValidationRow "
    "WhatIfReport load_cluster load_files load_objects order validate what_if",
    "webhooks": "NoAnswer ScaleRequest serve",
}
GAME = TargetId.fleet("default", "game")
PLAYERS = Key("Counter", "players")
LOBBY = [fleet(4), server("busy", "Allocated"), server("a", node="n1"), server("b", node="n1"), server("c", node="n2")]
OWN_WEBHOOK = """
import sys
from webhooks import NoAnswer, ScaleRequest, serve

def policy(request: ScaleRequest):
    if request.labels.get("closed"):
        raise NoAnswer(f"{request.namespace}/{request.name} is closed", status=429)
    return request.status.allocated_replicas + request.status.counters["players"].count

serve(policy, host="127.0.0.1", port=int(sys.argv[1]), tls=None)
"""


@pytest.mark.parametrize("package", EXPORTED)
def test_every_released_name_is_still_exported(package):
    module = import_module(package)
    assert [name for name in EXPORTED[package].split() if name not in module.__all__] == []
    assert all(callable(getattr(module, name)) for name in module.__all__)


def test_what_if_reports_on_autoscalers_and_sets_from_files(write):
    inventory = api.load_files(write([autoscaler(buffer(3)), *LOBBY, game_set(2, "arena")]), namespace="eu")
    report = api.what_if(inventory, changes={"policy.buffer.bufferSize": 2})
    (row,), (set_row,) = report.decisions, report.sets
    assert [type(each) for each in (inventory, report, row, set_row)] == [
        api.Inventory,
        api.WhatIfReport,
        api.DecisionRow,
        api.SetRow,
    ]
    assert (report.ok, report.errors, row.error, row.acts) == (True, [], None, True)
    assert (row.namespace, row.name, row.target, row.applied_policy) == ("eu", "scaler", "Fleet/game", "Buffer")
    assert (row.current_replicas, row.before.desired_replicas, row.desired_replicas) == (4, 4, 3)
    assert (row.remove, row.removals[0].node, row.freed_nodes) == (["c"], "n2", ["n2"])
    assert (set_row.name, set_row.replicas, set_row.create, set_row.remove) == ("arena", 2, 2, [])


@pytest.mark.parametrize(
    ("policy", "options", "desired"),
    [
        (buffer(2), {"allocated": 7}, 9),
        (counter(10), {"allocated": 2, "counts": {"players": 40}, "capacities": {"players": 20}}, 3),
        (schedule(buffer(8), "0 18 * * *", "1h"), {"at": datetime(2030, 1, 1, 18, 30, tzinfo=UTC)}, 8),
        (webhook(), {"answers": {"*": 6}, "call": False, "allowed_hosts": ()}, 6),
    ],
)
def test_what_if_takes_the_released_keywords(policy, options, desired):
    inventory = api.load_objects([autoscaler(policy), fleet(1, capacity=10)], namespace="eu")
    assert api.what_if(inventory, name="scaler", **options).decisions[0].desired_replicas == desired


def test_order_lists_the_servers_that_would_go():
    report = api.order(api.load_objects(LOBBY), name="game")
    (row,) = report.orders
    assert (type(report), type(row), report.ok) == (api.OrderReport, api.OrderRow, True)
    assert (row.order, row.nodes["c"], set(row.reasons)) == (["c", "a", "b"], "n2", {"a", "b", "c"})


def test_validate_places_each_problem(write):
    file = write([autoscaler(buffer(2), minReplicas=-1)])
    report = api.validate(api.load_files(file), name="scaler")
    (row,) = report.results
    assert (type(report), type(row), report.ok, row.valid) == (api.ValidationReport, api.ValidationRow, False, False)
    assert row.errors == [api.Problem("must be at least 0", "spec.minReplicas", file, 12)]


def test_unreadable_input_raises_input_error_with_its_problems(tmp_path):
    with pytest.raises(api.InputError, match=r"missing\.yaml") as raised:
        api.load_files(tmp_path / "missing.yaml")
    assert [type(each) for each in raised.value.problems] == [api.Problem]


async def test_serve_answers_with_a_function_and_refuses_with_no_answer(tmp_path):
    url = f"http://{LOOPBACK}:{(port := free_ports(1)[0])}"
    status = {"allocatedReplicas": 3, "counters": {"players": {"count": 4}}}
    request = {"uid": "u", "name": "game", "namespace": "eu", "status": status}
    with Process([sys.executable, "-c", OWN_WEBHOOK, str(port)], tmp_path / "log") as process:
        await process.wait_until(lambda: answers(f"{url}/healthz"))
        async with aiohttp.ClientSession(url) as session:
            reply = await session.post("/scale", json={"request": request})
            assert (await reply.json())["response"] == {"uid": "u", "scale": True, "replicas": 7}
            reply = await session.post("/scale", json={"request": request | {"labels": {"closed": "yes"}}})
            assert (reply.status, await reply.text()) == (429, "eu/game is closed\n")


def test_decide_takes_a_snapshot_that_is_built_as_released():
    idle = [Server("a", "Ready", GAME, "n1", created=1.0), Server(name="b", state="Ready", owner=GAME, created=2.0)]
    members = Members([*idle, Server("busy", "Allocated", GAME)])
    snapshot = Snapshot(target=Target(id=GAME, replicas=3, packed=False), members=members)
    model = FleetAutoscaler.model_validate(autoscaler(buffer(1)))
    decision = decide(autoscaler=model, snapshot=snapshot, now=0.0, replies=None, history=None, demands=None)
    assert isinstance(decision, Decision)
    assert (decision.current, decision.desired, decision.unclamped, decision.limit) == (3, 2, 2, None)
    assert (decision.applied_policy, decision.error, decision.active, decision.asleep) == ("Buffer", None, True, False)
    assert (decision.victims, decision.reasons) == ((idle[0],), ("1 Allocated + a buffer of 1 = 2.",))
    assert (members.size, members.states["Ready"], len(members.live())) == (3, 2, 3)


def test_decide_reads_counters_from_servers_and_reports_a_limit():
    full = Server("full", "Allocated", GAME, usage={PLAYERS: Usage(10, 10)})
    snapshot = Snapshot(Target(GAME, 1, {PLAYERS: Usage(0, 10)}), Members([full]))
    decision = decide(FleetAutoscaler.model_validate(autoscaler(counter(25), maxReplicas=3)), snapshot, 0.0)
    assert (decision.desired, decision.unclamped, decision.limit) == (3, 4, "Maximum")


def test_a_decision_can_be_built_as_released():
    assert Decision(1, 2, 3, "Maximum") == Decision(current=1, desired=2, unclamped=3, limit="Maximum", reasons=())


def test_the_models_of_our_kinds_read_check_and_write_manifests():
    scaler_manifest, set_manifest = autoscaler(buffer(2), namespace="eu"), game_set(3, namespace="eu")
    scaler, servers = FleetAutoscaler.model_validate(scaler_manifest), GameServerSet.model_validate(set_manifest)
    assert (scaler.target, scaler.spec.mode, scaler.sync_seconds) == (TargetId.fleet("eu", "game"), "Apply", 30)
    assert (scaler.spec.policy.type, scaler.spec.policy.buffer.max_replicas) == ("Buffer", 1000)
    assert (servers.metadata.name, servers.spec.replicas, servers.spec.server_kind) == ("game", 3, "GameServer")
    for model, manifest in ((scaler, scaler_manifest), (servers, set_manifest)):
        assert model.model_dump(exclude_unset=True) == manifest
        with pytest.raises(ValidationError, match="misspelt"):
            type(model).model_validate(manifest | {"spec": manifest["spec"] | {"misspelt": 1}})
