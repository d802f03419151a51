"""Everything that judges servers or sums their room gives the same answer, on seeded random targets."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from autoscaler import load_objects
from autoscaler.metrics.samples import target_samples
from policies.census import Members
from policies.decision import Need
from policies.demand.learning import exhausted_keys
from policies.model.capacity_view import totals_view
from policies.model.roles import Role, role_of
from policies.model.room import SERVERS, counted_room, spare_room
from policies.model.totals import totals_for_callouts
from policies.model.use import is_in_use
from policies.retire.buffers import Buffers, open_servers
from policies.scale_down.strategies import strategy_for
from policies.servers import (
    ALLOCATED,
    CORDON_REASONS,
    EVERY_KEY,
    KILL,
    MAINTAINING,
    NO_CHILD,
    NO_CORDON,
    READY,
    RESERVED,
    UNHEALTHY,
    UNREADABLE,
    WAIT_TO_BE_DELETED,
    Child,
    Cordon,
    Key,
    Server,
    Usage,
)
from policies.shortages.occupancy import Occupancy
from policies.snapshot import Snapshot
from policies.targets import FleetTarget, Workload
from tests.support import manifests as make

PLAYERS = Key("Counter", "players")
TEMPLATE = {PLAYERS: Usage(0, 10)}
SEEDS = range(300)
SETTLED = (READY, ALLOCATED)
ANY_STATE = (*SETTLED, *SETTLED, RESERVED, "Scheduled", UNHEALTHY, UNREADABLE)


def targets():
    inventory = load_objects([make.set_autoscaler(make.buffer(2)), make.game_set(1, capacity=10)])
    our_set = inventory.target(inventory.autoscalers[0].model.target)
    return {
        "fleet": FleetTarget(our_set.id, 0, TEMPLATE),
        "set": replace(our_set, template=TEMPLATE),
        "workload": Workload(our_set.id, 0, TEMPLATE, selector="game", exact=True),
    }


TARGETS = targets()
on_each_platform = pytest.mark.parametrize("platform", TARGETS)


def random_server(rng, name, states, *, marks):
    state = rng.choice(states)
    players = rng.choice((0, 4, 10, 10)) if state == ALLOCATED else rng.choice((0, 0, 0, 1))
    cordon = Cordon(rng.choice(CORDON_REASONS), since=1.0, by_user=True) if rng.random() < 0.3 else NO_CORDON
    child = NO_CHILD
    if marks and rng.random() < 0.3:
        child = Child(ops_state=rng.choice((KILL, MAINTAINING, WAIT_TO_BE_DELETED)))
    return Server(name, state, usage={PLAYERS: Usage(players, 10)}, cordon=cordon, child=child)


def random_snapshot(seed, platform, states, *, marks):
    rng = random.Random(seed)
    marks = marks and platform != "fleet"
    servers = [random_server(rng, f"server-{number}", states, marks=marks) for number in range(rng.randrange(1, 9))]
    return Snapshot(replace(TARGETS[platform], replicas=len(servers)), Members(servers))


def metrics_of(snapshot):
    """Returns the samples by their name and last label."""
    return {(name, labels[-1]): value for name, labels, value in target_samples(snapshot, ())}


def record_of(snapshot):
    occupancy = Occupancy([PLAYERS, SERVERS], TEMPLATE, None, (), snapshot.target)
    for server in snapshot.members.live():
        occupancy.count(server, +1)
    return occupancy


def cordons_room(snapshot):
    return Buffers([Need(PLAYERS, 1), Need(None, 1)], open_servers(snapshot)).room.by_unit


@on_each_platform
def test_on_a_settled_target_every_user_of_room_has_the_same_figure(platform):
    ran_out = 0
    for seed in SEEDS:
        snapshot = random_snapshot(seed, platform, SETTLED, marks=False)
        members = snapshot.members
        uncordoned = [server for server in members.live() if server.cordon is NO_CORDON]
        slots = sum(10 - server.usage[PLAYERS].used for server in uncordoned)
        ready = sum(server.state == READY for server in uncordoned)

        expected = {PLAYERS: slots, SERVERS: ready}
        assert spare_room(members, expected) == record_of(snapshot).room == cordons_room(snapshot) == expected, seed
        assert strategy_for(snapshot).view.total(PLAYERS).free == slots, seed
        assert totals_view(snapshot, 0, ()).total(PLAYERS).free == slots, seed
        metrics = metrics_of(snapshot)
        assert metrics["fleetscale_spare_capacity", "players"] == slots, seed
        assert metrics["fleetscale_servers", "spare"] == ready, seed
        told = totals_for_callouts(snapshot)
        assert told["counters"]["players"]["capacity"] - told["counters"]["players"]["count"] == slots, seed
        assert told["readyReplicas"] == ready, seed
        if members.states[ALLOCATED]:
            assert exhausted_keys(members, [PLAYERS]) == ([] if slots else [PLAYERS]), seed
            ran_out += not slots
    assert ran_out


@on_each_platform
def test_in_any_state_they_differ_only_by_reserved_and_starting_servers(platform):
    for seed in SEEDS:
        snapshot = random_snapshot(seed, platform, ANY_STATE, marks=True)
        room = spare_room(snapshot.members, [PLAYERS, SERVERS])
        assert record_of(snapshot).room == room, seed
        assert metrics_of(snapshot)["fleetscale_servers", "spare"] == room[SERVERS], seed

        reserved = [server for server in snapshot.members.live() if server.state == RESERVED and server.is_open]
        reserved_slots = sum(server.usage[PLAYERS].free for server in reserved)
        with_reserved = {PLAYERS: room[PLAYERS] + reserved_slots, SERVERS: room[SERVERS] + len(reserved)}
        assert cordons_room(snapshot) == with_reserved, seed
        assert counted_room(snapshot.members, PLAYERS) >= with_reserved[PLAYERS], seed
        assert strategy_for(snapshot).view.total(PLAYERS).free >= with_reserved[PLAYERS], seed


def test_the_running_total_follows_every_change():
    rng = random.Random(1)
    servers = {}
    occupancy = Occupancy([PLAYERS, SERVERS], TEMPLATE, None, (), TARGETS["fleet"])
    for _ in range(1000):
        name = f"server-{rng.randrange(8)}"
        if name in servers:
            occupancy.count(servers.pop(name), -1)
        if rng.random() < 0.8:
            servers[name] = random_server(rng, name, ANY_STATE, marks=True)
            occupancy.count(servers[name], +1)
        assert occupancy.room == spare_room(Members(servers.values()), [PLAYERS, SERVERS])


@on_each_platform
def test_a_scale_down_takes_only_what_its_role_lets_go(platform):
    removed = Counter()
    for seed in SEEDS:
        snapshot = random_snapshot(seed, platform, ANY_STATE, marks=True)
        strategy = strategy_for(snapshot)
        size, _ = strategy.safe_size(0, None)
        for server, _ in strategy.removals(size, now=1000.0):
            role = role_of(server, snapshot, EVERY_KEY)
            removed[role] += 1
            assert role is Role.KILLED or not is_in_use(server, snapshot.target), seed
            # Agones takes no notice of cordons, so on a Fleet only one that keeps its server can stop it.
            assert role is not Role.CLOSED or (platform == "fleet" and not server.is_kept), seed
    assert removed[Role.IDLE]
    assert removed[Role.BROKEN]
