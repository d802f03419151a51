"""The controller, the simulator and what-if are three drivers of one Scaler, so they must arrive at the same sizes."""

import asyncio
import re
from array import array
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from fractions import Fraction
from math import inf
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoscaler import load_objects, what_if
from autoscaler.callouts.rounds import one_round, scale_request
from autoscaler.controllers.fleetautoscaler.recommender import spread_of
from autoscaler.kube.resources import ObjectKey
from autoscaler.simulation.replay import Replay, SimulationConfig
from autoscaler.simulation.scaler import VirtualScaler
from autoscaler.simulation.workload import Workload
from autoscaler.traces.trace import Trace
from policies.rules.replies import Question
from policies.scaler import events
from tests.support import manifests as make
from tests.support.virtual_cluster import CallerStandIn, virtual_cluster
from tests.support.virtual_time import START, run_virtually
from webhooks.client.errors import CalloutError

SECONDS = 150
LEARNED = {"requestsPerMinute": 20, "observedSeconds": 600, "startupSeconds": 8, "startups": 9, "requests": 5000}
# Within a second, each kind of event has a moment of its own. So no order of simultaneous events matters.
ARRIVES, LEAVES, TROUBLE, LOOKS, STARTUP = 0.1037, 0.3119, 0.5273, 0.9791, 0.0413


@pytest.fixture(autouse=True)
def _instant_reads(monkeypatch):
    """The simulator's scale-downs take no time."""
    monkeypatch.setattr("autoscaler.state.shared_reads._GATHER_SECONDS", 0)
    monkeypatch.setattr("autoscaler.reporting.reporter._STATUS_GAP_SECONDS", 0)


def policies(lobby):
    sizes = st.integers(1, 6)
    plain = [
        st.builds(make.buffer, sizes),
        st.just(make.buffer("30%", minReplicas=2)),
        st.just(make.adaptive()),
        st.sampled_from([make.webhook(), make.wasm("http://127.0.0.1:1/plugin"), make.prometheus("players")]),
    ]
    if lobby:
        plain += [st.builds(make.counter, sizes), st.builds(make.list_policy, sizes)]
        plain += [st.just(make.counter("40%", minCapacity=4)), st.just(make.adaptive(key="players"))]
    leaf = st.one_of(plain)
    scheduled = st.builds(
        make.schedule, leaf, st.sampled_from(["1 * * * *", "*/2 * * * *", "30 * * * *"]), st.just("50s")
    )
    entry = leaf | scheduled
    return entry | st.builds(make.chain, a=entry, b=entry) | st.builds(make.largest, a=entry, b=entry)


rules = st.fixed_dictionaries(
    {"stabilizationWindowSeconds": st.sampled_from([0, 7, 40])},
    optional={"policies": st.just([{"type": "Pods", "value": 2, "periodSeconds": 9}])},
)
extras = st.fixed_dictionaries(
    {"sync": st.builds(make.every, st.sampled_from([5, 13, 30]))},
    optional={
        "behavior": st.fixed_dictionaries({}, optional={"scaleUp": rules, "scaleDown": rules}),
        "minReplicas": st.integers(1, 4),
        "maxReplicas": st.integers(8, 20),
    },
)


@dataclass
class Story:
    scaler: dict
    target: dict
    slots: int
    startup: float
    # Each player's arrival, and how long they stay, in seconds.
    players: list[tuple[float, float]]
    # At these seconds, the watch of the servers is to "break" or "mend", or the controller to "restart".
    troubles: dict[int, str]
    # The seconds in which every callout fails.
    callouts_down: range


@st.composite
def stories(draw):
    slots, on_set = draw(st.sampled_from([1, 3])), draw(st.booleans())
    spec, capacity = draw(extras), slots if slots > 1 else None
    if "minReplicas" not in spec and draw(st.integers(0, 4)) == 0:
        spec["scaleToZero"] = {"idleSeconds": 20}
    scaler = (make.set_autoscaler if on_set else make.autoscaler)(draw(policies(slots > 1)), namespace="ns", **spec)
    if draw(st.booleans()):
        scaler["status"] = {"adaptive": [LEARNED, LEARNED | {"key": "players"}]}
    target = (make.game_set if on_set else make.fleet)(draw(st.integers(1, 12)), namespace="ns", capacity=capacity)
    chance = draw(st.randoms(use_true_random=True))
    arrivals = sorted(chance.sample(range(1, 110), draw(st.sampled_from([5, 30, 70]))))
    ends = chance.sample(range(1, 60 * SECONDS), len(arrivals))
    players = [
        (at + ARRIVES, 1 + end % 60 + LEAVES - ARRIVES + end * 1e-5) for at, end in zip(arrivals, ends, strict=True)
    ]
    troubles = {}
    for at in (20, 60, 100):
        match draw(st.sampled_from([None, "gap", "restart"])):
            case "gap":
                troubles |= {at: "break", at + chance.randint(3, 35): "mend"}
            case "restart":
                troubles[at + chance.randint(0, 35)] = "restart"
    down = draw(st.sampled_from([range(0), range(40, 60), range(0, 90)]))
    return Story(scaler, target, slots, draw(st.sampled_from([2, 9])) + STARTUP, players, troubles, down)


def callouts(story, now):
    async def answer(node, request):
        if int(now() - START) in story.callouts_down:
            raise CalloutError("it is down")
        if node.policy.type == "Prometheus":
            return Fraction(8 + int(now() - START) % 37)
        return request.status.allocated_replicas + 3

    return answer


async def by_the_controller(story):
    """Returns the size in each second, and the status that each restart found."""
    sizes, statuses = [], {}
    answer = callouts(story, lambda: START + asyncio.get_running_loop().time())
    async with virtual_cluster(story.target, story.scaler, startup_seconds=story.startup, answer=answer) as cluster:

        async def play(arrives, stays):
            await cluster.clock.until(arrives)
            if name := cluster.join():
                await asyncio.sleep(stays)
                cluster.leave(name)

        players = [asyncio.create_task(play(*each)) for each in story.players]
        for second in range(SECONDS):
            if trouble := story.troubles.get(second):
                await cluster.clock.until(second + TROUBLE)
                if trouble == "restart":
                    statuses[second] = cluster.status()
                    await cluster.start()
                else:
                    getattr(cluster.api, f"{trouble}_watch")("gameservers")
            await cluster.clock.until(second + LOOKS)
            sizes.append((cluster.replicas(), len(cluster.servers())))
        for player in players:
            player.cancel()
    return sizes, statuses


class CallingScaler(VirtualScaler):
    """Makes the callouts that the simulator has no way to make."""

    def step(self, now, is_follow_up=False):
        if super().step(now, is_follow_up):
            snapshot = self._fleet.snapshot(self._target)
            question, scaler = Question.about(snapshot), self.scaler
            request, caller = (
                scale_request(self._target, question, None),
                CallerStandIn(callouts(self.story, lambda: now)),
            )
            asking = one_round(
                caller,
                request,
                lambda so_far: scaler.preview(snapshot, now, replies=so_far).decision.unanswered,
                scaler.status.replies,
            )
            scaler.observe(events.Replied(now, run_virtually(asking), question))


class Unwatched:
    """Takes the scaler's place while the watch is broken. A Fleet's own controller still replaces servers."""

    observes, scaler = True, SimpleNamespace(wake_at=inf)

    def __init__(self, held, fleet, refills):
        self.held, self.replicas, self.missed = held, held.replicas, False
        self._fleet, self._refills = fleet, refills

    def observe(self, now, **_):
        self.missed = True

    def step(self, now):
        while self._refills and self._fleet.size < self.replicas:
            self._fleet.create(now)


class TroubledReplay(Replay):
    def __init__(self, story):
        self._story = story
        inventory = load_objects([story.scaler, story.target])
        model = inventory.autoscalers[0].model
        self._target = inventory.target(model.target)
        arrivals, stays = zip(*story.players, strict=True)
        trace, arrivals = Trace([START, START + SECONDS], [0, 0]), [START + each for each in arrivals]
        workload = Workload(trace, story.slots, [], array("d", arrivals), array("d", stays))
        super().__init__(model, self._target, workload, SimulationConfig(story.startup, servers_per_node=10_000))

    def _start_warm(self, fleet, target):
        self._fleet = fleet
        for _ in range(target.replicas):
            self._fleet.create(START)
            self._fleet.finish_start()
        return self._started(self._autoscaler.status, target.replicas)

    @property
    def _scaler(self):
        return self._scalers[0]

    @_scaler.setter
    def _scaler(self, scaler):
        self._scalers = [scaler]

    def _started(self, status, replicas):
        autoscaler, target = (
            self._autoscaler.model_copy(update={"status": status}),
            replace(self._target, replicas=replicas),
        )
        scaler = CallingScaler(autoscaler, target, self._fleet, self._now, spread_of(ObjectKey("ns", "scaler")))
        scaler.story = self._story
        return scaler

    def sizes(self, statuses):
        for second in range(SECONDS):
            if trouble := self._story.troubles.get(second):
                self._play_until(START + second + TROUBLE)
                if trouble == "restart":
                    self._scaler = self._started(statuses[second], self._scaler.replicas)
                elif trouble == "break":
                    self._scaler = Unwatched(self._scaler, self._fleet, self._story.target["kind"] == "Fleet")
                else:
                    self._resume()
            self._play_until(START + second + LOOKS)
            yield self._scaler.replicas, self._fleet.size

    def _resume(self):
        missed, self._scaler = self._scaler.missed, self._scaler.held
        scaler = self._scaler.scaler
        scaler.observe(events.Resumed())
        if missed:
            scaler.observe(events.EventsMissed(self._now))
            scaler.observe(events.ServersChanged(self._now))
        scaler.preview(self._fleet.snapshot(self._target), self._now)
        scaler.observe(events.StepWanted())


@settings(max_examples=60)
@given(stories())
def test_the_controller_and_the_simulator_give_the_same_sizes(story):
    live, statuses = run_virtually(by_the_controller(story))
    assert live == list(TroubledReplay(story).sizes(statuses))


@settings(max_examples=100)
@given(stories(), st.integers(0, 40), st.integers(0, 3600))
def test_what_if_gives_the_controllers_first_tick(story, players, second):
    async def answer(node, request):
        return Fraction(7) if node.policy.type == "Prometheus" else 7

    async def both():
        async with virtual_cluster(story.target, startup_seconds=10**6, answer=answer) as cluster:
            await cluster.stop()
            await cluster.clock.until(second)
            for _ in range(players):
                cluster.join()
            cluster.add(story.scaler)
            objects = [each for kind in cluster.api.objects.values() for each in kind.values() if "kind" in each]
            at = datetime.fromtimestamp(START + second, UTC)
            assumed = {"*": 7} if re.search("Webhook|Wasm|Prometheus", str(story.scaler)) else {}
            (row,) = what_if(load_objects(objects), at=at, answers=assumed).decisions
            await cluster.start()
            await asyncio.sleep(0.001)
            left = {each["metadata"]["name"] for each in cluster.servers()}
            return row, cluster.replicas(), left

    row, replicas, left = run_virtually(both())
    assert row.desired_replicas == replicas
    if story.target["kind"] != "Fleet":  # There the stand-in for Agones picks.
        assert not left & set(row.remove)
