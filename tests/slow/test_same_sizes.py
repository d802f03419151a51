"""The controller, the simulator and what-if are three drivers of one Scaler, so they must arrive at the same sizes.

Each story is drawn from a seed and a theme. tests/slow/test_same_sizes_at_length.py plays many more of them.
"""

import asyncio
import re
from array import array
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from math import inf
from random import Random
from types import SimpleNamespace

import pytest

from autoscaler import load_objects, what_if
from autoscaler.callouts.rounds import one_round, scale_request
from autoscaler.kube.resources import ObjectKey
from autoscaler.simulation.replay import Replay, SimulationConfig
from autoscaler.simulation.scaler import VirtualScaler
from autoscaler.simulation.workload import SimulatedWorkload
from autoscaler.state.autoscalers import spread_of
from autoscaler.state.shared_reads import SharedReads
from autoscaler.traces.trace import Trace
from crds.conditions import to_timestamp
from crds.fleetautoscaler import FleetAutoscaler
from crds.fleetdemand import FleetDemand
from crds.fleetpool import FleetPool
from crds.labels import CORDONED_LABEL
from policies.rules.replies import Question
from policies.scaler import events
from policies.waiting.report import report_of
from tests.support import manifests as make
from tests.support.holds import annotation, held, hold
from tests.support.virtual_cluster import CallerStandIn, VirtualCluster, virtual_cluster
from tests.support.virtual_time import START, run_virtually
from webhooks.client.errors import CalloutError

SECONDS = 150
LEARNED = {"requestsPerMinute": 20, "observedSeconds": 600, "startupSeconds": 8, "startups": 9, "requests": 5000}
# Within a second, each kind of event has a moment of its own. So no order of simultaneous events matters.
ARRIVES, LEAVES, TROUBLE, LOOKS, STARTUP = 0.1037, 0.3119, 0.5273, 0.9791, 0.0413
REPORTED = 0.7411


def as_in_the_simulator(monkeypatch):
    """There scale-downs take no time, and of servers that are created together, the last one counts as the oldest."""
    born, together = VirtualCluster._born, Counter()

    def born_in_order(cluster, body):
        now = cluster.clock.now()
        together[cluster, now] += 1
        created = datetime.fromtimestamp(now, UTC) - timedelta(microseconds=together[cluster, now])
        born(cluster, body)["metadata"]["creationTimestamp"] = created.isoformat()
        return body

    monkeypatch.setattr(VirtualCluster, "_born", born_in_order)
    monkeypatch.setattr(SharedReads.__init__, "__defaults__", (0,))
    monkeypatch.setattr("autoscaler.state.live_read._GATHER_DEMANDS_SECONDS", 0)
    monkeypatch.setattr("autoscaler.reporting.reporter._STATUS_GAP_SECONDS", 0)


@dataclass
class Story:
    scaler: dict
    target: dict
    slots: int
    startup: float
    # Each player's arrival, and how long they stay, in seconds.
    players: list[tuple[float, float]]
    # At these seconds, the watch of the servers is to "break" or "mend", the controller to "restart", or an operator to
    # place the "hold".
    troubles: dict[int, str]
    # The seconds in which every callout fails.
    callouts_down: range
    pool: dict | None = None
    hold: dict | None = None
    # When in each second the sizes are compared.
    looks: float = LOOKS
    # The FleetDemand that is written in each of these seconds.
    reports: dict[int, dict] = field(default_factory=dict)

    @property
    def manifests(self):
        return deepcopy([self.target, self.scaler, *([self.pool] if self.pool else [])])


def draw_policy(chance, is_lobby):
    def leaf():
        callout = chance.choice([make.webhook(), make.wasm("http://127.0.0.1:1/plugin"), make.prometheus("players")])
        size = chance.randint(1, 6)
        options = [make.buffer(size), make.buffer("30%", minReplicas=2), make.adaptive(), callout]
        if is_lobby:
            options += [make.counter(size), make.list_policy(size), make.counter("40%", minCapacity=4)]
            options += [make.adaptive(key="players")]
        return chance.choice(options)

    def entry():
        if chance.random() < 0.5:
            return leaf()
        return make.schedule(leaf(), chance.choice(["1 * * * *", "*/2 * * * *", "30 * * * *"]), "50s")

    combine = chance.choice([None, make.chain, make.largest])
    return combine(a=entry(), b=entry()) if combine else entry()


def draw_spec(chance):
    def some_of(options):
        return {name: value for name, value in options.items() if chance.random() < 0.5}

    def rules():
        window = {"stabilizationWindowSeconds": chance.choice([0, 7, 40])}
        return window | some_of({"policies": [{"type": "Pods", "value": 2, "periodSeconds": 9}]})

    behavior = some_of({"scaleUp": rules(), "scaleDown": rules()})
    spec = some_of({"behavior": behavior, "minReplicas": chance.randint(1, 4), "maxReplicas": chance.randint(8, 20)})
    if "minReplicas" not in spec and chance.random() < 0.2:
        spec["scaleToZero"] = {"idleSeconds": 20}
    return spec | {"sync": make.every(chance.choice([5, 13, 30]))}


def draw_troubles(chance, theme):
    troubles = {}
    for at in (20, 60, 100):
        match chance.choice({"restart": ["restart"], "hold": [None, "restart"]}.get(theme, [None, "gap", "restart"])):
            case "gap":
                troubles |= {at: "break", at + chance.randint(3, 35): "mend"}
            case "restart":
                troubles[at + chance.randint(0, 35)] = "restart"
    return troubles


def draw_reports(chance):
    """Two reporters whose lines come and go, and a launch."""
    launch = {"at": to_timestamp(START + chance.randint(30, 140)), "requests": 12, "over": chance.choice(["0s", "30s"])}
    reports = {0: make.demand("launch", namespace="ns", expected=[launch])}
    for at in chance.sample(range(3, 110), 20):
        waiting = chance.choice([0, 0, 2, 5, 14])
        reports[at] = make.demand(chance.choice("ab"), at=START + at + REPORTED - 0.01, namespace="ns", waiting=waiting)
    return reports


def draw_story(theme, seed):
    chance = Random(f"{theme} {seed}")
    slots = 3 if theme == "retire" else chance.choice([1, 3])
    policy = draw_policy(chance, slots > 1)
    spec = draw_spec(chance)
    if theme == "restart":
        policy = make.adaptive(key="players") if slots > 1 else make.adaptive()
    on_set = chance.random() < 0.5
    if theme == "retire":
        policy = chance.choice([make.counter(2), make.list_policy(4), make.adaptive(key="players")])
        spec["retire"] = {"surplus": True}
        if on_set:  # With `retire`, the simulator replaces a server that only a window keeps up to a second later.
            spec.pop("behavior", None)
            spec.pop("scaleToZero", None)

    scaler = (make.set_autoscaler if on_set else make.autoscaler)(policy, namespace="ns", **spec)
    if chance.random() < 0.5:
        scaler["status"] = {"adaptive": [LEARNED, LEARNED | {"key": "players"}]}
    capacity = slots if slots > 1 else None
    target = (make.game_set if on_set else make.fleet)(chance.randint(1, 12), namespace="ns", capacity=capacity)

    arrivals = sorted(chance.sample(range(1, 110), chance.choice([5, 30, 70] if theme == "any" else [30, 70])))
    ends = chance.sample(range(1, 60 * SECONDS), len(arrivals))
    stays = [1 + end % 60 + LEAVES - ARRIVES + end * 1e-5 for end in ends]
    players = [(at + ARRIVES, stay) for at, stay in zip(arrivals, stays, strict=True)]
    startup = chance.choice([2, 9]) + STARTUP
    down = chance.choice([range(0), range(40, 60), range(0, 90)])
    story = Story(scaler, target, slots, startup, players, draw_troubles(chance, theme), down)
    if theme == "pool":
        story.pool = make.pool(namespace="ns", maxServers=chance.randint(3, 9), headroom={"servers": 0})
    if theme == "hold":
        story.hold = hold(chance.randint(9, 25), until=chance.choice([57, 98, 138]), forced=chance.random() < 0.5)
        story.troubles[10] = "hold"
    if theme == "demand":
        story.reports = draw_reports(chance)
        story.troubles = chance.choice([{}, {chance.randint(20, 100): "restart"}])
    return story


def callouts(story, now):
    async def answer(node, request):
        if int(now() - START) in story.callouts_down:
            raise CalloutError("it is down")
        if node.policy.type == "Prometheus":
            return Fraction(8 + int(now() - START) % 37)
        return request.status.allocated_replicas + 3

    return answer


def cordoned(cluster):
    return {body["metadata"]["name"] for body in cluster.servers() if CORDONED_LABEL in body["metadata"]["labels"]}


def join_open_server(cluster):
    """Seats a player as a matchmaker does that passes over cordoned servers."""
    every_server = cluster.servers
    closed = cordoned(cluster)
    cluster.servers = lambda *states, **owner: [
        body for body in every_server(*states, **owner) if body["metadata"]["name"] not in closed
    ]
    try:
        return cluster.join()
    finally:
        del cluster.servers


async def by_the_controller(story):
    """Returns the replicas, servers and cordons in each second, and the autoscaler as each trouble left it."""
    sizes, stored = [], {}
    answer = callouts(story, lambda: START + asyncio.get_running_loop().time())
    async with virtual_cluster(*story.manifests, startup_seconds=story.startup, answer=answer) as cluster:

        async def play(arrives, stays):
            await cluster.clock.until(arrives)
            if name := join_open_server(cluster):
                await asyncio.sleep(stays)
                cluster.leave(name)

        players = [asyncio.create_task(play(*player)) for player in story.players]
        for second in range(SECONDS):
            if trouble := story.troubles.get(second):
                await cluster.clock.until(second + TROUBLE)
                if trouble == "hold":
                    cluster.api.edit("fleetautoscalers", "scaler", annotation(story.hold))
                stored[second] = FleetAutoscaler.model_validate(cluster.api.objects["fleetautoscalers"]["scaler"])
                if trouble == "restart":
                    await cluster.start()
                elif trouble != "hold":
                    getattr(cluster.api, f"{trouble}_watch")("gameservers")
            if second in story.reports:
                await cluster.clock.until(second + REPORTED)
                cluster.add(deepcopy(story.reports[second]))
            await cluster.clock.until(second + story.looks)
            sizes.append((cluster.replicas(), len(cluster.servers()), len(cordoned(cluster))))
        for player in players:
            player.cancel()
    return sizes, stored


class CallingScaler(VirtualScaler):
    """Makes the callouts that the simulator has no way to make."""

    def step(self, now, is_follow_up=False):
        created = self._fleet.created
        callouts_due = super().step(now, is_follow_up)
        if self.scaler.status.calls_out and self._follows_changes and self._fleet.created > created:
            # A new server changes no answer, but a reply in the same moment does, and is then recorded as a change is.
            self.scaler.observe(events.ServersChanged(now))
        if callouts_due:
            snapshot = self._fleet.snapshot(self._target)
            question = Question.about(snapshot)
            asking = one_round(
                CallerStandIn(callouts(self.story, lambda: now)),
                scale_request(self._target, question, None),
                lambda so_far: self.scaler.unanswered(snapshot, now, so_far),
                self.scaler.status.replies,
            )
            self.scaler.observe(events.Replied(now, run_virtually(asking), question))


class Unwatched:
    """Takes the driver's place while the watch is broken. A Fleet's own controller still replaces servers."""

    observes, scaler = True, SimpleNamespace(wake_at=inf)
    timer = scaler

    def __init__(self, driver, fleet, refills):
        self.driver, self.replicas, self.missed = driver, driver.replicas, False
        self._fleet, self._refills = fleet, refills

    def observe(self, now, **_):
        self.missed = True

    def step(self, now):
        while self._refills and self._fleet.size < self.replicas:
            self._fleet.create(now)


class TroubledReplay(Replay):
    """Starts as the virtual cluster does, with every server Ready, and has the story's troubles."""

    def __init__(self, story):
        self._story = story
        self._reports = {}
        inventory = load_objects([story.scaler, story.target])
        model = inventory.autoscalers[0].model
        self._target = inventory.target(model.target)
        arrivals = array("d", (START + at for at, _ in story.players))
        stays = array("d", (stay for _, stay in story.players))
        workload = SimulatedWorkload(Trace([START, START + SECONDS], [0, 0]), story.slots, [], arrivals, stays)
        pool = FleetPool.model_validate(story.pool) if story.pool else None
        config = SimulationConfig(story.startup, servers_per_node=10_000, pool=pool)
        super().__init__(model, self._target, workload, config)

    def _start_warm(self, fleet, target):
        self._fleet = fleet
        for _ in range(target.replicas):
            self._add_ready_server(fleet)
        return self._started(self._autoscaler, target.replicas)

    def _started(self, autoscaler, replicas):
        target = replace(self._target, replicas=replicas)
        driver = CallingScaler(autoscaler, target, self._fleet, self._now, spread_of(ObjectKey("ns", "scaler")))
        driver.story = self._story
        return driver

    def sizes(self, stored):
        for second in range(SECONDS):
            if self._story.hold and self._story.hold["until"] == to_timestamp(START + second):
                # The controller takes the hold out of status, and sees that as a change to the autoscaler.
                self._play_until(START + second + 1e-6)
                self._hold(stored[max(at for at in stored if at < second)])
            if trouble := self._story.troubles.get(second):
                self._play_until(START + second + TROUBLE)
                getattr(self, f"_{trouble}")(stored[second])
            if second in self._story.reports:
                self._play_until(START + second + REPORTED)
                self._report(FleetDemand.model_validate(self._story.reports[second]))
            self._play_until(START + second + self._story.looks)
            cordons = len(self._fleet.members.cordoned) if self._autoscaler.spec.retire else 0
            yield self._scalers[0].replicas, self._fleet.size, cordons

    def _report(self, demand):
        name = demand.metadata.name
        self._reports[name] = report_of(demand.spec)
        self._scalers[0].report(self._now, name, self._reports[name])
        self._scalers[0].step(self._now)

    def _hold(self, autoscaler):
        self._scalers[0].scaler.observe(events.SpecChanged(self._now, autoscaler, new_generation=False))

    def _restart(self, autoscaler):
        self._scalers = [self._started(autoscaler, self._scalers[0].replicas)]
        for name, report in self._reports.items():
            # It is found as the controller starts, so it tells nothing of who has just come.
            self._scalers[0].scaler.observe(events.DemandReported(self._now, name, report, late=True))
            self._scalers[0].report(self._now, name, report)
        self._pool = self._pool and self._start_pool(self._config.pool)

    def _break(self, autoscaler):
        self._scalers = [Unwatched(self._scalers[0], self._fleet, self._story.target["kind"] == "Fleet")]
        self._idle_pool, self._pool = self._pool, None

    def _mend(self, autoscaler):
        (unwatched,) = self._scalers
        self._scalers, self._pool = [unwatched.driver], self._idle_pool
        scaler = unwatched.driver.scaler
        scaler.observe(events.Resumed())
        if unwatched.missed:
            scaler.observe(events.EventsMissed(self._now))
            scaler.observe(events.ServersChanged(self._now))
        scaler.preview(self._fleet.snapshot(self._target), self._now)
        scaler.observe(events.StepWanted())


def check_the_simulator(story):
    """Returns the sizes on which the two agree."""
    live, stored = run_virtually(by_the_controller(story))
    assert live == list(TroubledReplay(story).sizes(stored))
    return live


def check_what_if(story, seed):
    """Players come while no controller runs. what-if has to foretell the first tick of the one that then starts."""
    chance = Random(seed)

    async def answer(node, request):
        return Fraction(7) if node.policy.type == "Prometheus" else 7

    async def both():
        async with virtual_cluster(story.target, startup_seconds=10**6, answer=answer) as cluster:
            await cluster.stop()
            await cluster.clock.until(chance.randint(0, 3600 if not story.hold else 100))
            seats = [cluster.join() for _ in range(chance.randint(0, 40))]
            for name in chance.sample(seats, len(seats) // 2) if story.scaler["spec"].get("retire") else ():
                if name:
                    cluster.leave(name)
            _, scaler, *pools = story.manifests
            cluster.add(held(scaler, story.hold), *pools)
            if story.reports:
                now = cluster.clock.now()
                soon = {"at": to_timestamp(now + chance.randint(-30, 200)), "requests": 9}
                counted_at = now - chance.choice([0.5, 0.5, 20.5])
                cluster.add(make.demand(at=counted_at, namespace="ns", waiting=chance.randint(0, 20), expected=[soon]))
            objects = [body for kind in cluster.api.objects.values() for body in kind.values() if "kind" in body]
            at = datetime.fromtimestamp(cluster.clock.now(), UTC)
            assumed = {"*": 7} if re.search("Webhook|Wasm|Prometheus", str(story.scaler)) else {}
            (row,) = what_if(load_objects(objects), at=at, answers=assumed).decisions
            await cluster.start()
            await asyncio.sleep(0.001)
            left = {body["metadata"]["name"] for body in cluster.servers()}
            return row, cluster.replicas(), left, cordoned(cluster)

    row, replicas, left, cordons = run_virtually(both())
    assert row.desired_replicas == replicas
    assert set(row.cordon) & left == cordons
    if story.target["kind"] != "Fleet":  # There the stand-in for Agones picks.
        assert not left & set(row.remove)
    return row


@pytest.fixture(autouse=True)
def _as_in_the_simulator(monkeypatch):
    as_in_the_simulator(monkeypatch)


def stories(theme, count):
    return [draw_story(theme, seed) for seed in range(count)]


def test_the_simulator_gives_the_controllers_sizes_under_any_policy():
    for story in stories("any", 8):
        check_the_simulator(story)


def test_the_simulator_gives_the_controllers_surplus_cordons():
    played = [check_the_simulator(story) for story in stories("retire", 6)]
    assert sum(any(cordons for _, _, cordons in sizes) for sizes in played) >= 2


def test_adaptive_learns_alike_under_retire_with_a_window():
    story = draw_story("retire", 106)
    assert (story.scaler["spec"]["policy"]["type"], "behavior" in story.scaler["spec"]) == ("Adaptive", True)
    check_the_simulator(story)


@pytest.mark.parametrize("on_set", [False, True])
def test_the_simulator_replaces_old_lobbies_as_the_controller_does(on_set):
    """Nobody comes or goes meanwhile. An age is noticed at the next step, and the controller makes more of those."""
    spec = {"retire": {"maxAge": "40s"}, "sync": make.every(5)}
    scaler = (make.set_autoscaler if on_set else make.autoscaler)(make.counter(2), namespace="ns", **spec)
    target = (make.game_set if on_set else make.fleet)(3, namespace="ns", capacity=3)
    players = [(at + ARRIVES, 1000) for at in range(1, 6)]
    sizes = check_the_simulator(Story(scaler, target, 3, 2 + STARTUP, players, {70: "restart"}, range(0)))
    assert (sizes[30], sizes[60]) == ((2, 2, 0), (3, 3, 2))


def test_the_simulator_keeps_a_pools_budget_as_the_controller_does():
    limited = 0
    for story in stories("pool", 6):
        largest = max(check_the_simulator(story)[30:])
        unlimited = max(list(TroubledReplay(replace(story, pool=None, troubles={})).sizes({}))[30:])
        limited += largest[0] <= story.pool["spec"]["maxServers"] < unlimited[0]
    assert limited >= 2


def test_the_simulator_follows_a_hold_and_winds_down_as_the_controller_does():
    raised = 0
    for story in stories("hold", 4):
        sizes = check_the_simulator(story)
        raised += sizes[9][0] < sizes[10][0] == story.hold["min"]
    assert raised >= 2


def test_the_simulator_sizes_for_those_who_wait_and_are_expected_as_the_controller_does():
    raised = 0
    for story in stories("demand", 4):
        unreported = list(TroubledReplay(replace(story, reports={}, troubles={})).sizes({}))
        raised += max(check_the_simulator(story)) > max(unreported)
    assert raised >= 2


def test_adaptive_goes_on_alike_across_restarts():
    for story in stories("restart", 4):
        check_the_simulator(story)


def test_a_window_begins_with_the_first_answer_although_a_request_follows_within_the_second():
    window = {"scaleUp": {"stabilizationWindowSeconds": 7}}
    scaler = make.autoscaler(make.buffer(6), namespace="ns", behavior=window)
    players = [(ARRIVES, 1000), (7 + ARRIVES, 1000)]
    story = Story(scaler, make.fleet(4, namespace="ns"), 1, 2 + STARTUP, players, {}, range(0), looks=0.2)
    assert [replicas for replicas, _, _ in check_the_simulator(story)[6:8]] == [4, 6]


@pytest.mark.parametrize(
    ("theme", "count", "shown"),
    [
        ("any", 30, "Allocated"),
        ("retire", 12, "Surplus"),
        ("pool", 12, "maxServers"),
        ("hold", 12, "hold"),
        ("restart", 8, "starts in 8 s"),
        ("demand", 12, "waiting"),
    ],
)
def test_what_if_gives_the_controllers_first_tick(theme, count, shown):
    rows = [check_what_if(story, seed) for seed, story in enumerate(stories(theme, count))]
    assert any(shown in str((row.reasons, row.cordons)) for row in rows)
