"""The real set controller, caches and expectations against a stand-in API server that lags, fails and conflicts."""

import random
from contextlib import suppress
from types import SimpleNamespace
from unittest.mock import patch

import looptime
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from autoscaler.kube.resources import ClusterError, ObjectKey, Outdated
from autoscaler.manager import Manager, Settings
from autoscaler.sandbox.agones_stand_in import never_ready, state_of
from crds.fields.release import Release
from policies.rollout.batches import scaled
from tests.support.api_stand_in import ApiStandIn
from tests.support.manifests import counter, game_set, node, set_autoscaler, slots, template

KEY = ObjectKey("ns", "game")
OPS_STATE = "fleetscale.dev/ops-state"
which = st.integers(0, 30)
strategies = st.fixed_dictionaries(
    {
        "type": st.sampled_from(["RollingUpdate"] * 3 + ["Recreate"]),
        "rollingUpdate": st.sampled_from(
            [{"maxSurge": a, "maxUnavailable": b} for a, b in [("25%", "25%"), (1, 0), (0, 1), (0, "10%"), (3, "100%")]]
        ),
        "batches": st.sampled_from([[], [{"replicas": 1, "pause": {}}, {"replicas": "50%", "pause": {"seconds": 20}}]]),
    }
)


def ops_state(server):
    return server["metadata"].get("annotations", {}).get(OPS_STATE)


def image(body):
    return body["spec"]["template"]["spec"]["containers"][0]["image"]


class SetMachine(RuleBasedStateMachine):
    @initialize(
        replicas=st.integers(0, 8),
        strategy=strategies,
        drain=st.booleans(),
        with_autoscaler=st.booleans(),
        burst=st.sampled_from([2, 64]),
    )
    def create_the_set(self, replicas, strategy, drain, with_autoscaler, burst):
        random.seed(0)
        self.loop, self.now, self.violations = looptime.new_event_loop(noop_cycles=0), 1e9, []
        self.api = ApiStandIn(self.check_write)
        gates = {"drain": {"gates": ["saved"], "timeoutSeconds": 20}} if drain else {}
        self.api.put("gameserversets", game_set(replicas, capacity=10, strategy=strategy, burst=burst, **gates))
        self.api.put("nodes", node("n0"))
        if with_autoscaler:  # Paused, it has no say in the size, but it names the counter that makes a server occupied.
            scaler = set_autoscaler(counter(1))
            scaler["metadata"]["annotations"] = {"fleetscale.dev/paused": "true"}
            self.api.put("fleetautoscalers", scaler)
        self.restart()
        self.settle()

    @property
    def servers(self):
        return self.api.objects["gameservers"]

    @property
    def stored_set(self):
        return self.api.objects["gameserversets"]["game"]

    def in_use(self, server):
        occupied = state_of(server) == "Ready" and server["status"]["counters"]["players"]["count"]
        return state_of(server) in ("Allocated", "Reserved") or ops_state(server) == "Maintaining" or bool(occupied)

    def surge(self, replicas):
        strategy = self.stored_set["spec"]["strategy"]
        return 0 if strategy["type"] == "Recreate" else scaled(strategy["rollingUpdate"]["maxSurge"], replicas)

    def check_write(self, old, new):
        if new.get("kind") != "GameServer":
            return
        if old is None:
            up = [s for s in self.servers.values() if state_of(s) not in ("Shutdown", "Unhealthy")]
            count = 1 + sum(ops_state(s) not in ("Kill", "WaitToBeDeleted") for s in up)
            replicas = self.caches["gameserversets"].records[KEY].target.replicas
            # An empty set starts one server to try a template, and a leaving node takes a surge of one too.
            needs_one = not replicas or bool(self.cluster.server_index.nodes.leaving)
            if count > replicas + max(self.surge(replicas), needs_one):
                self.violations.append(f"overshot: {count} servers for {replicas} replicas")
        elif state_of(new) == "Shutdown" != state_of(old) and self.in_use(old) and ops_state(old) != "Kill":
            self.violations.append(f"removed a server in use: {old}")

    def change_one(self, index, states, patch):
        names = [name for name, server in self.servers.items() if state_of(server) in states]
        if names:
            self.api.edit("gameservers", names[index % len(names)], patch)

    def in_loop(self, function, *arguments):
        async def call():
            return function(*arguments)

        return self.loop.run_until_complete(call())

    @rule()
    def restart(self):
        manager = self.in_loop(Manager, self.api, Settings(), SimpleNamespace(now=lambda: self.now), lambda _: None)
        self.cluster = manager.cluster
        self.steps = [manager.sets.reconciler.reconcile, manager.context.sets.reporter.write_status]
        self.caches = {}
        # What is listed first decides which other caches are needed.
        while new := [c for c in self.cluster.caches if c.resource.plural not in self.caches]:
            for cache in new:
                self.caches[cache.resource.plural] = cache
                self.list_again(cache.resource.plural)

    @rule(plural=st.sampled_from(["gameservers", "gameserversets"]))
    def list_again(self, plural):
        self.loop.run_until_complete(self.caches[plural]._list())
        self.caches[plural].fresh = True

    @rule(
        plural=st.sampled_from(["gameservers"] * 2 + ["gameserversets", "nodes"]), events=st.sampled_from([1, 3, 1000])
    )
    def deliver(self, plural, events):
        queue = self.api.undelivered[plural]
        for _ in range(min(events, len(queue))):
            self.in_loop(self.caches[plural]._apply, queue.popleft())

    @rule(
        faults=st.lists(st.sampled_from([None, "refused", "request lost", "answer lost"]), max_size=3),
        report=st.booleans(),
    )
    def reconcile(self, faults=(), report=True):
        self.api.faults.extend(faults)
        for step in self.steps[: 1 + report]:
            with suppress(ClusterError, Outdated):
                self.loop.run_until_complete(step(KEY))
        self.api.faults.clear()
        assert self.violations == []

    @rule(replicas=st.integers(0, 12))
    def scale(self, replicas):
        self.api.edit("gameserversets", "game", {"spec": {"replicas": replicas}})
        self.deliver("gameserversets", 1000)
        self.reconcile()

    @rule(to=st.sampled_from(["game:1", "game:2", "game:3", "never-ready"]))
    def release(self, to):
        self.api.edit("gameserversets", "game", {"spec": {"template": template(to, 10)}})
        self.deliver("gameserversets", 1000)
        self.reconcile()

    @rule()
    def approve(self):
        approval = Release.model_validate(self.stored_set.get("status", {}).get("release", {})).approval()
        self.api.edit("gameserversets", "game", {"metadata": {"annotations": {"fleetscale.dev/approved": approval}}})

    @rule(cordoned=st.booleans())
    def cordon(self, cordoned):
        if cordoned and self.api.undelivered["nodes"]:
            # A start that is seen only after the next cordon looks like a replacement that tolerates it. Then the
            # set rightly stops replacing that node's servers.
            self.deliver("nodes", 1000)
            self.deliver("gameservers", 1000)
        self.api.edit("nodes", "n0", {"spec": {"unschedulable": cordoned}})

    @rule(seconds=st.sampled_from([1, 61]))
    def agones_works(self, seconds):
        self.now += seconds
        cordoned = self.api.objects["nodes"]["n0"]["spec"].get("unschedulable")
        for index, (name, server) in enumerate(list(self.servers.items())):
            if state_of(server) == "Shutdown":
                self.api.remove("gameservers", name)
            elif state_of(server) == "":
                status = {"state": "Scheduled", "nodeName": "n1" if cordoned else f"n{index % 2}"}
                self.api.edit("gameservers", name, {"status": status | slots(0, 10)})
            elif state_of(server) == "Scheduled" and not never_ready(server):
                self.api.edit("gameservers", name, {"status": {"state": "Ready"}})

    @rule(index=which, status=st.sampled_from([{"state": "Allocated"}, {"state": "Reserved"}, slots(1, 10)]))
    def players_arrive(self, index, status):
        self.change_one(index, ["Ready"], {"status": status})

    @rule(index=which, state=st.sampled_from(["Shutdown", "Unhealthy", "Ready"]))
    def players_leave(self, index, state):
        self.change_one(index, ["Allocated", "Reserved", "Ready"], {"status": {"state": state} | slots(0, 10)})

    @rule(index=which, ops=st.sampled_from(["Kill", "WaitToBeDeleted", "Maintaining"]))
    def steer(self, index, ops):
        names = [name for name, server in self.servers.items() if not ops_state(server) and state_of(server)]
        if names:
            self.api.edit("gameservers", names[index % len(names)], {"metadata": {"annotations": {OPS_STATE: ops}}})

    # Otherwise an unchanged status would be written anew, with the time, after each of the minutes below.
    @patch("autoscaler.reporting.reporter.USUAL_REFRESH_SECONDS", 10**9)
    def settle(self):
        quiet = 0
        for _ in range(150):
            writes = self.api.writes
            self.agones_works(61)
            self.approve()
            for plural in self.caches:
                self.deliver(plural, 1000)
            self.reconcile()
            is_on_trial = "trialSince" in self.stored_set.get("status", {}).get("release", {})  # That ends with time.
            quiet = quiet + 1 if self.api.writes == writes and not is_on_trial else 0
            if quiet == 4:
                return
        raise AssertionError("the controller never stops writing")

    def teardown(self):
        if not hasattr(self, "api"):
            return
        self.settle()
        self.loop.close()
        spec, release = self.stored_set["spec"], self.stored_set["status"]["release"]
        busy = [server for server in self.servers.values() if self.in_use(server)]
        idle = [server for server in self.servers.values() if not self.in_use(server)]
        wanted, surge, todays = (
            max(0, spec["replicas"] - len(busy)),
            self.surge(spec["replicas"]),
            image(spec["template"]),
        )
        assert self.stored_set["status"]["replicas"] == len(self.servers)
        assert [
            server for server in idle if ops_state(server) or "fleetscale.dev/draining" in server["metadata"]["labels"]
        ] == []
        if todays == "never-ready":
            assert wanted <= len(idle) <= wanted + max(surge, 1)
            if release["fromRevision"] and spec["strategy"]["type"] == "RollingUpdate":
                assert sum(state_of(server) == "Ready" for server in idle) >= wanted - (not surge)
            return
        started_in_the_surge = not wanted and todays not in map(image, busy)
        assert len(idle) == wanted or (started_in_the_surge and len(idle) <= surge)
        assert {state_of(server) for server in idle} <= {"Ready"}
        # A batch can't finish while old servers in use fill the places that it needs.
        if release["batch"] == release["batches"]:
            assert {image(server) for server in idle} <= {todays}
            assert (
                not {server["status"]["nodeName"] for server in idle} & self.cluster.server_index.nodes.leaving.keys()
            )
        else:
            assert any(image(server) != todays for server in busy)


def test_the_set_converges_never_overshoots_and_never_removes_a_server_in_use(monkeypatch):
    monkeypatch.setattr("autoscaler.reporting.reporter._STATUS_GAP_SECONDS", 0)
    run_state_machine_as_test(SetMachine, settings=settings(max_examples=200, stateful_step_count=40))
