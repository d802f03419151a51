"""Properties of every decision, checked by counting on the manifests rather than with the engine's own totals."""

from copy import deepcopy
from dataclasses import dataclass, replace

import msgspec
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from autoscaler import load_objects
from autoscaler.platforms.agones import read_server
from crds.external.gameserver import GameServer
from policies.census import Census
from policies.model.changes import Change, change_between
from policies.scaler.scaler import Scaler
from policies.servers import Key, Server, Usage
from tests.support.decisions import decision
from tests.support.manifests import (
    adaptive,
    autoscaler,
    buffer,
    counter,
    fleet,
    game_set,
    largest,
    list_policy,
    server,
    set_autoscaler,
    slots,
)

STATES = ["Ready"] * 4 + ["Allocated"] * 3 + ["Reserved", "Scheduled", "Shutdown"]


@dataclass(frozen=True)
class SimulationConfig:
    policy: dict
    capacity: int
    scheduling: str
    priorities: list
    protect: bool
    servers: list

    @property
    def live(self):
        return [each for each in self.servers if each["status"]["state"] != "Shutdown"]

    @property
    def block(self):
        return self.policy[self.policy["type"].lower()]

    def objects(self):
        target = fleet(len(self.live), capacity=self.capacity, scheduling=self.scheduling, priorities=self.priorities)
        return [autoscaler(self.policy, scaleDown={"protectOccupied": self.protect}), target, *self.servers]

    def after(self, row):
        """The fleet once it has done as told. New servers land on a node of their own."""
        kept = [each for each in self.live if each["metadata"]["name"] not in row.remove]
        new = range(len(kept), row.desired_replicas)
        made = "2026-06-01T00:00:00Z"
        capacity = self.real_capacity()
        added = [
            server(f"new-{len(self.servers)}-{n}", node="z", capacity=capacity, creationTimestamp=made) for n in new
        ]
        kept = deepcopy(kept)
        for status in (each["status"] for each in kept):
            players = status["counters"]["players"]
            if status["state"] == "Scheduled" and players["capacity"] == self.capacity:
                status |= slots(players["count"], capacity)
        return replace(self, servers=kept + added)

    def real_capacity(self):
        """Where the running servers agree on a capacity, the game sets that on each new one too."""
        running = [each["status"] for each in self.live if each["status"]["state"] != "Scheduled"]
        capacities = {status["counters"]["players"]["capacity"] for status in running}
        is_agreed = self.protect and self.policy["type"] != "Buffer" and len(capacities) == 1
        return (is_agreed and capacities.pop()) or self.capacity

    def total(self, field, state=None):
        return sum(
            s["status"]["counters"]["players"][field] for s in self.live if state in (None, s["status"]["state"])
        )

    def meets_buffer(self):
        if self.policy["type"] == "Buffer":
            allocated = sum(each["status"]["state"] == "Allocated" for each in self.live)
            spare = len(self.live) - allocated
        else:
            allocated = self.total("count", None if self.protect else "Allocated")
            spare = self.total("capacity") - self.total("count")
        size = self.block["bufferSize"]
        return spare >= size if isinstance(size, int) else spare * 100 >= int(size[:-1]) * (spare + allocated)

    def meets_minimum(self):
        if self.policy["type"] == "Buffer":
            return len(self.live) >= self.block["minReplicas"]
        return self.total("capacity") >= self.block["minCapacity"]


@st.composite
def worlds(draw, protect=None, uniform=False):
    capacity = draw(st.integers(1, 10))
    size = draw(st.integers(1, 20) | st.integers(1, 80).map("{}%".format))
    least = draw(st.integers(1, 30) if isinstance(size, str) else st.just(0) | st.integers(size, 40))
    most = max(least, size if isinstance(size, int) else 1) + draw(st.integers(0, 20) | st.just(500))
    limits = {"minCapacity": least, "maxCapacity": most}
    policies = [buffer(size, minReplicas=least, maxReplicas=most), counter(size, **limits), list_policy(size, **limits)]
    members = []
    for index in range(draw(st.integers(0, 12))):
        state = draw(st.sampled_from(STATES))
        plain = uniform and state not in ("Allocated", "Reserved")
        room = capacity if plain else draw(st.just(capacity) | st.integers(0, 10))
        count = 0 if plain else draw(st.just(0) | st.integers(0, room))
        node, made = draw(st.sampled_from("abc")), f"2026-01-0{draw(st.integers(1, 9))}T00:00:00Z"
        age = {} if state == "Scheduled" else {"creationTimestamp": made}  # An old one would count as stuck.
        members.append(server(f"s{index}", state, node, count=count, capacity=room, **age))
    priority = st.sampled_from(["Ascending", "Descending"]).map(
        lambda o: {"type": "Counter", "key": "players", "order": o}
    )
    return SimulationConfig(
        policy=draw(st.sampled_from(policies)),
        capacity=capacity,
        scheduling=draw(st.sampled_from(["Packed", "Distributed"])),
        priorities=draw(st.lists(priority, max_size=1)),
        protect=draw(st.booleans()) if protect is None else protect,
        servers=members,
    )


@given(worlds())
def test_the_buffer_is_met_unless_a_maximum_binds(config):
    row = decision(*config.objects())
    assert row.error is None
    assert config.after(row).meets_buffer() or row.limit == "Maximum"


@given(worlds(protect=False))
def test_one_server_fewer_would_not_do(config):
    after = config.after(decision(*config.objects()))
    squeezed = autoscaler(config.policy, maxReplicas=max(0, len(after.live) - 1), scaleDown={"protectOccupied": False})
    fewer = config.after(decision(squeezed, *config.objects()[1:]))
    assume(0 < len(fewer.live) < len(after.live))
    assert not (fewer.meets_buffer() and fewer.meets_minimum())


@given(worlds())
def test_no_server_in_use_is_a_victim(config):
    victims = decision(*config.objects()).remove
    for status in (each["status"] for each in config.servers if each["metadata"]["name"] in victims):
        assert status["state"] in ("Ready", "Scheduled")
        assert not (config.protect and status["counters"]["players"]["count"])


@given(worlds(), st.randoms(use_true_random=False))
def test_input_order_does_not_matter(config, random):
    shuffled = config.objects()
    random.shuffle(shuffled)
    assert decision(*shuffled) == decision(*config.objects())


@given(worlds())
def test_repeated_evaluation_settles(config):
    for _ in range(15):
        after = config.after(decision(*config.objects()))
        if after.live == config.live:
            break
        config = after
    assert after.live == config.live
    assert decision(*after.objects()).remove == []


@given(worlds(uniform=True))
def test_it_settles_in_one_step_when_idle_servers_are_like_the_template(config):
    after = config.after(decision(*config.objects()))
    assert after.after(decision(*after.objects())).live == after.live


records = st.builds(
    Server,
    name=st.sampled_from("abcd"),
    state=st.sampled_from(STATES),
    owner=st.sampled_from(["x", "y", None]),
    node=st.sampled_from(["", "n1", "n2"]),
    created=st.just(0),
    usage=st.dictionaries(st.just(Key("Counter", "k")), st.builds(Usage, st.integers(0, 3), st.integers(3, 5))),
    terminating=st.booleans(),
)


@given(st.lists(st.tuples(records, st.booleans()), max_size=20))
def test_running_totals_equal_a_fresh_count(changes):
    running, present = Census(), {}
    for record, delete in changes:
        running.replace(present.pop(record.name, None), None if delete else present.setdefault(record.name, record))
    fresh = Census(present.values())
    for totals in ("fullness", "live", "busy"):
        assert getattr(running.nodes, totals) == getattr(fresh.nodes, totals)
    assert [vars(running.members(owner)) for owner in "xy"] == [vars(fresh.members(owner)) for owner in "xy"]


@given(records, records)
def test_other_counts_on_an_allocated_server_give_the_totals_of_a_fresh_count(one, other):
    old = msgspec.structs.replace(one, state="Allocated")
    new = msgspec.structs.replace(old, usage=other.usage)
    running, fresh = Census([old]), Census([new])
    running.replace(old, new)
    assert [vars(running.members(owner)) for owner in "xy"] == [vars(fresh.members(owner)) for owner in "xy"]


@given(worlds(), st.booleans(), st.sampled_from(["alone", "adaptive", "both"]), st.integers(-2, 2))
def test_a_glance_never_misses_growth(config, on_a_set, mix, offset):
    policy = {"alone": config.policy, "adaptive": adaptive(), "both": largest(a=config.policy, b=adaptive())}[mix]
    size = max(0, len(config.live) + offset)
    target, scaler = (game_set, set_autoscaler) if on_a_set else (fleet, autoscaler)
    servers = deepcopy(config.servers)
    for each in servers if on_a_set else ():
        each["metadata"]["labels"]["fleetscale.dev/gameserverset"] = "game"
    inventory = load_objects([target(size, capacity=config.capacity), scaler(policy), *servers])
    model = inventory.autoscalers[0].model
    snapshot = inventory.snapshot(inventory.target(model.target))
    machine = Scaler(model, 0)
    grows = machine.step(snapshot, 0).decision.desired > size
    glance = machine.may_need_more(snapshot, 0, than=size)
    assert glance or not grows
    if offset >= 0 and mix != "both" and not on_a_set:
        assert glance == grows


@settings(max_examples=80)
@given(worlds(), st.data())
def test_a_change_that_counts_as_eased_never_brings_growth(config, data):
    pinned = [each for each in config.servers if each["status"]["state"] in ("Allocated", "Reserved")]
    assume(pinned)
    old = data.draw(st.sampled_from(pinned))
    capacity = old["status"]["counters"]["players"]["capacity"]
    new = old | {"status": old["status"] | slots(data.draw(st.integers(0, capacity)), capacity)}
    assume(change_between(*(read_server(msgspec.convert(each, GameServer)) for each in (old, new))) is Change.EASED)
    before = decision(*config.objects())
    after = decision(*replace(config, servers=[new if each is old else each for each in config.servers]).objects())
    assert after.desired_replicas <= max(before.desired_replicas, before.current_replicas)
