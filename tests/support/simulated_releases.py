"""Plays a release's matches in simulated time, through the real log, verdict and trial.

The games and the nodes are stand-ins, and a server starts at once.
"""

import heapq
import json
from dataclasses import dataclass
from itertools import count
from math import inf
from random import Random

from msgspec.structs import replace

from crds.conditions import to_timestamp
from crds.external.node import NodeState, Taint
from crds.fields.abort_on import Outcomes
from crds.fields.release import Release
from crds.fleetautoscaler import TargetId
from crds.gameserverset import GameServerSetSpec
from policies.census import Census
from policies.rollout.evidence import Evidence
from policies.rollout.trial import trial_of
from policies.servers import ALLOCATED, READY, SHUTDOWN, UNHEALTHY, Key, Server, Usage
from policies.snapshot import SnapshotOf
from policies.targets import SetTarget, Target
from policies.verdict.judge import Verdict, judge_matches
from policies.verdict.log import MatchLog
from policies.verdict.matches import Comparison
from policies.verdict.rules import Rules
from tests.support.manifests import game_set

TARGET = Target(TargetId.fleet("default", "game"), replicas=0)
SET = SetTarget(TARGET.id, 0, uid="", spec=GameServerSetSpec.model_validate(game_set()["spec"]), release=Release())
ON_TRIAL = Release(number=2, revision="new", fromRevision="old", proven=True, onTrial=True)
PLAYERS = Key("Counter", "players")
RELEASED_AT = 1_800_000_000.0
WINDOW_SECONDS = 1800
# A release that no match proves is followed for this long.
LONGEST_SECONDS = 14 * 86400
NO_SHOW_SECONDS = 30
UNREACHABLE = Taint("node.kubernetes.io/unreachable")
DAY = 86400
# Each gives a length whose mean is 1, and the length of a match that is found running, in which long ones prevail.
SHAPES = {
    "constant": (lambda random: random.uniform(0.98, 1.02), lambda random: random.uniform(0.98, 1.02)),
    "gamma": (lambda random: random.gammavariate(9, 1 / 9), lambda random: random.gammavariate(10, 1 / 9)),
    "exponential": (lambda random: random.expovariate(1), lambda random: random.gammavariate(2, 1)),
}


@dataclass(frozen=True)
class Case:
    # Matches under way, on average, and their mean length.
    size: int = 80
    seconds: float = 300
    shape: str = "gamma"
    # For how long the controller has watched the old revision.
    history: float = 1200
    # A match ends with "shutdown", with its server "ready" again, or "empty": its counter is back at 0.
    ends_with: str = "shutdown"
    # Whether a trial limits the new matches, as on a set. A Fleet gives them all to the new revision.
    has_trial: bool = False
    # The share of both revisions' matches that break anyway.
    breaking: float = 0.0
    # The new matches' length, as a part of the old ones'.
    patch: float = 1.0
    # When nodes fail, from the release, and how much later the node's taint or deletion shows that.
    lost_nodes: tuple[float, ...] = ()
    sign_delay: float = inf
    servers_on_a_node: int = 16
    # The share of allocations that nobody joins, and from when to when it is 90%.
    no_shows: float = 0.0
    burst: tuple[float, float] = (inf, inf)
    # So many tests of a few seconds are the new revision's first matches.
    smoke_tests: int = 0
    # From this long after the release, not 20% but 50% of the matches are of a mode that takes a quarter of the time.
    mix_shifts_at: float | None = None
    # When all matches of both revisions are ended, within 5 s.
    reset_at: float = inf
    # When the watch of servers breaks for a minute.
    gap_at: float = inf
    # From this long after the release, demand falls, until an hour later matches empty three times as fast.
    ebb_at: float = inf
    # When the controller stops, from the release, and for how long.
    restart: tuple[float, float] | None = None
    # What goes wrong with each new match that gets so old: "crash", "hang" or "exit".
    fault: str = ""
    fault_age: float = 0.0
    # The share of the new matches that have the fault, and after how many good ones.
    fault_share: float = 1.0
    fault_after: int = 0


@dataclass
class Result:
    verdict: Verdict
    was_proven: bool
    # New matches that began, and those that the fault had ended by the verdict.
    started: int
    lost: int


def play(case, seed):
    return _Release(case, Random(seed)).run()


class _Release:
    def __init__(self, case, random):
        self.case = case
        self.random = random
        self.now = RELEASED_AT - case.history
        self.events = []
        self.order = count()
        self.census = Census()
        self.census.replace(None, Server("spare", READY, TARGET.id))  # So that the target's members stay one object.
        self.snapshot = SnapshotOf(TARGET, self.census.members(TARGET.id), self.census.nodes)
        self.servers = {}
        self.names = {"old": count(), "new": count()}
        self.comparison = Comparison(1, "old")
        self.log = None
        self.status = {}
        self.matches = None
        self.trial_release = ON_TRIAL if case.has_trial else None
        self.room = 0 if case.has_trial else inf
        self.lost_nodes = set()
        # While the watch is broken, the servers that have changed.
        self.missed = None
        self.verdict = Verdict()
        self.judged_at = 0.0
        self.wakes_at = None
        self.proven_at = inf
        self.started = self.lost = 0

    def run(self):
        case = self.case
        for _ in range(case.size):
            length = SHAPES[case.shape][1](self.random) * case.seconds
            # A fifth of the matches, each a quarter as long, are 1 in 17 of those that run.
            if case.mix_shifts_at is not None and self.random.random() < 1 / 17:
                length /= 4
            self.begin("old", length, age=self.random.random() * length)
        self.start_controller()
        self.at(self.now, self.arrive)
        self.at(RELEASED_AT, self.release)
        for moment in case.lost_nodes:
            self.at(RELEASED_AT + moment, self.lose_node)
        self.at(RELEASED_AT + case.reset_at, self.reset)
        self.at(RELEASED_AT + case.gap_at, self.break_watch)
        if case.restart:
            self.at(RELEASED_AT + case.restart[0], self.stop_controller)
            self.at(RELEASED_AT + sum(case.restart), self.start_controller)
        while self.now < min(self.proven_at + WINDOW_SECONDS, RELEASED_AT + LONGEST_SECONDS) and not self.verdict.fault:
            self.now, _, act, arguments = heapq.heappop(self.events)
            act(*arguments)
        return Result(self.verdict, self.proven_at < inf, self.started, self.lost)

    def at(self, moment, act, *arguments):
        heapq.heappush(self.events, (moment, next(self.order), act, arguments))

    def start_controller(self):
        self.log = MatchLog(self.snapshot, self.comparison, Outcomes.from_status(self.status), self.now)

    def stop_controller(self):
        self.write_status()
        self.log = None

    def break_watch(self):
        self.missed = {}
        self.at(self.now + 60, self.mend_watch)

    def mend_watch(self):
        missed, self.missed = self.missed, None
        for name, server in missed.items():
            if self.log:
                self.log.observe(name, server, self.now, late=True)

    def reset(self):
        for name in self.servers:
            self.at(self.now + self.random.uniform(0, 5), self.end, name, SHUTDOWN)

    def write_status(self):
        outcomes = self.log.outcomes(self.now, in_release=self.is_released)
        self.status = {"outcomes": json.loads(json.dumps(outcomes.to_status()))} if outcomes else {}

    @property
    def is_released(self):
        return self.comparison.new == "new"

    def release(self):
        self.comparison = Comparison(2, "new", "old")
        if self.log:
            self.log.follow(self.snapshot, self.comparison, self.now)
        for _ in range(self.case.smoke_tests):
            self.begin("new", self.random.uniform(3, 10))
        self.tick()

    def tick(self):
        self.judge()
        self.at(self.now + max(30, self.case.seconds / 100), self.tick)

    def judge(self):
        if self.log and self.is_released and self.missed is None:
            self.matches = self.log.matches(self.now)
            self.verdict = judge_matches(self.matches, Rules(), self.now)
            self.judged_at = self.now
            if self.verdict.is_proven:
                self.proven_at = min(self.proven_at, self.now)
            if self.log.settles_at not in (None, self.wakes_at):
                self.wakes_at = self.log.settles_at
                self.at(self.wakes_at, self.judge_if_settled)

    def judge_if_settled(self):
        if self.judged_at < self.now:
            self.judge()

    def change(self, name, server):
        self.census.replace(self.servers.pop(name, None), server)
        if server:
            self.servers[name] = server
        if self.missed is not None:
            self.missed[name] = server
        if not self.log or self.missed is not None:
            return
        self.log.observe(name, server, self.now)
        if self.case.restart and not self.is_released:
            self.log.outcomes(self.now, in_release=False)  # So that a restart finds it as stale as it would be.
        # Only an end can make a verdict bad. Once a revision is proven, a large fleet's ends share passes.
        is_end = server is not None and server.state != ALLOCATED
        if is_end and (server.state == UNHEALTHY or self.proven_at == inf or self.now >= self.judged_at + 10):
            self.judge()

    def speed(self, moment):
        """Returns how many times faster than by day a match empties. Matches begin that much less often."""
        hours = (moment - RELEASED_AT - self.case.ebb_at) / 3600
        return 1 + 2 * min(1, max(0, hours))

    def arrive(self):
        case = self.case
        self.at(self.now + self.random.expovariate(case.size / case.seconds / self.speed(self.now)), self.arrive)
        length = SHAPES[case.shape][0](self.random) * case.seconds
        since = self.now - RELEASED_AT
        if case.mix_shifts_at is not None and self.random.random() < (0.5 if since >= case.mix_shifts_at else 0.2):
            length /= 4
        is_new = self.is_released and self.has_room()
        if is_new:
            self.started += 1
            length *= case.patch
        no_shows = 0.9 if case.burst[0] <= since < case.burst[1] else case.no_shows
        if no_shows and self.random.random() < no_shows:
            length = NO_SHOW_SECONDS + self.random.random()
        self.begin("new" if is_new else "old", length)

    def has_room(self):
        """Asks the trial. While the controller is down, its last answer stands."""
        if self.trial_release and self.log and self.missed is None:
            self.judge()
            snapshot = SnapshotOf(SET, self.snapshot.members)
            trial = trial_of(snapshot, self.trial_release, Evidence(2, self.matches, self.verdict), self.now)
            self.trial_release = trial.noted_in(self.trial_release) if trial else None
            self.room = trial.room if trial else inf
        return self.snapshot.members.revisions["new"] < self.room

    def begin(self, revision, length, age=0.0):
        case = self.case
        number = next(number for number in self.names[revision] if self.node(revision, number) not in self.lost_nodes)
        node = self.node(revision, number)
        if node not in self.census.nodes.by_name:
            self.census.nodes.by_name[node] = NodeState(node)
        name = f"{revision}-{number}"
        began = self.now - age
        server = Server(
            name,
            ALLOCATED,
            TARGET.id,
            node=node,
            created=began - 20,
            revision=revision,
            last_allocated=to_timestamp(began),
            usage={PLAYERS: Usage(4, 10)} if self.case.ends_with == "empty" else {},
        )
        self.change(name, server)
        ends_at = self.after(length - age)
        is_faulty = revision == "new" and case.fault and self.started > case.fault_after
        is_spared = case.fault_share < 1 and self.random.random() >= case.fault_share
        if is_faulty and not is_spared and began + case.fault_age < ends_at:
            self.at(began + self.case.fault_age + self.delay(self.case.fault), self.lose, name)
        elif self.random.random() < self.case.breaking * (1 - age / length):
            fault = self.random.choice(["crash", "hang"])
            self.at(self.random.uniform(self.now, ends_at) + self.delay(fault), self.end, name, UNHEALTHY)
        else:
            self.at(ends_at, self.end, name, SHUTDOWN if self.case.ends_with == "shutdown" else READY)

    def after(self, seconds):
        """Returns when a match ends that would by day last for so much longer."""
        moment = max(self.now, min(self.now + seconds, RELEASED_AT + self.case.ebb_at))
        seconds -= moment - self.now
        while seconds > 60 * self.speed(moment) and self.speed(moment) < 3:
            seconds -= 60 * self.speed(moment)
            moment += 60
        return moment + seconds / self.speed(moment)

    def delay(self, fault):
        return {"crash": 5.5, "hang": self.random.uniform(15, 20), "exit": 0.0}[fault]

    def lose(self, name):
        self.lost += 1
        self.end(name, SHUTDOWN if self.case.fault == "exit" else UNHEALTHY)

    def end(self, name, state):
        if name in self.servers:
            server = self.servers[name]
            usage = {PLAYERS: Usage(0, 10)} if state == READY and server.usage else server.usage
            self.change(name, replace(server, state=state, usage=usage))
            self.change(name, None)

    def lose_node(self):
        """Fails a node. Its servers break before anything else shows that."""
        if self.servers:
            node = self.random.choice(list(self.servers.values())).node
            self.lost_nodes.add(node)
            for server in self.servers.values():
                if server.node == node:
                    self.at(self.now + self.random.uniform(0, 0.3), self.end, server.name, UNHEALTHY)
            self.at(self.now + self.case.sign_delay, self.show_lost, node)

    def show_lost(self, node):
        is_deleted = self.random.random() < 0.5
        if is_deleted:
            self.census.nodes.deleted.append(node)
        self.census.nodes.set_node(node, None if is_deleted else NodeState(node, (UNREACHABLE,)))

    def node(self, revision, number):
        """Packs each revision's servers onto nodes of their own, so that a lost node falls on one revision alone."""
        return f"{revision}-node-{number // self.case.servers_on_a_node}"


def good_case(seed):
    """Returns a good release. Its troubles are drawn one by one, so most releases have several."""
    random = Random(f"case {seed}")
    size = random.choices([5, 20, 80, 800, 5000], [40, 32, 24, 2.5, 1.5])[0]
    kind = random.choices(["matches", "lobbies", "lobbies for days"], [6, 2, 2])[0]
    if kind == "matches":
        seconds = random.choice([900, 1800] if size >= 800 else [60, 300, 900, 2400])
        ends_with = random.choice(["shutdown", "ready"])
        shape = random.choice(list(SHAPES))
    else:
        seconds = 1200 if kind == "lobbies" else random.choice([1, 3]) * DAY
        ends_with = random.choice(["shutdown", "empty"])
        shape = random.choice(["gamma", "exponential"])
    lengths_watched = random.choice([0, 0.5, 2] if size >= 800 else [0, 0.5, 2, 10])
    history = lengths_watched * min(seconds, DAY / 4) + 1
    stops_at = random.uniform(-min(history - 1, 300), 2 * min(seconds, 900))
    burst_at = random.uniform(-120, 900)
    no_shows = 0.1 if kind == "matches" and random.random() < 0.3 else 0.0
    return Case(
        size=size,
        seconds=seconds,
        shape=shape,
        history=history,
        ends_with=ends_with,
        has_trial=random.random() < 0.5,
        breaking=0.02 if random.random() < 0.6 else 0.0,
        patch=0.7 if random.random() < 0.3 else 1.0,
        lost_nodes=_node_losses(random),
        sign_delay=random.choice([2, 10, 50, inf]),
        servers_on_a_node=random.choice([1, 2, 16]),
        no_shows=no_shows,
        burst=(burst_at, burst_at + 120) if no_shows and random.random() < 0.5 else (inf, inf),
        smoke_tests=random.choice([4, 8]) if random.random() < 0.15 else 0,
        mix_shifts_at=random.uniform(-300, 900) if kind == "matches" and random.random() < 0.2 else None,
        reset_at=random.uniform(0, 900) if random.random() < 0.1 else inf,
        gap_at=random.uniform(-min(history - 1, 120), 300) if random.random() < 0.15 else inf,
        ebb_at=random.uniform(-3600, 900) if kind != "matches" and random.random() < 0.6 else inf,
        restart=(stops_at, random.choice([5, 30, 300])) if random.random() < 0.3 else None,
    )


def _node_losses(random):
    """Returns when nodes fail: never, a few times, three at once, or every 15 minutes. None does before the release."""
    first = random.uniform(0, 900)
    few = tuple(random.uniform(0, 1800) for _ in range(random.randint(1, 3)))
    steadily = tuple(first + 900 * number for number in range(16))
    return random.choices([(), few, (first,) * 3, steadily], [6, 1, 1, 2])[0]
