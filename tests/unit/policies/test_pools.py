"""The pure parts of a pool: shares, giving way, repacking and Auto."""

from itertools import count
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crds.fleetpool import FleetPool
from policies.demand.starts import Start, Starts
from policies.pools.growth import NodeStartups
from policies.pools.headroom import HeadroomSizer
from policies.pools.members import Claim, Member
from policies.pools.pool import Pool
from policies.pools.preemption import Preemption
from policies.pools.repack import NodeUse, Repacker, plan_move
from policies.pools.shares import share_out
from policies.servers import Server
from tests.support.manifests import pool


@given(st.dictionaries(st.sampled_from("abcdef"), st.integers(0, 60)), st.integers(-3, 200))
def test_shares_use_the_total_leave_nobody_out_and_never_fall_as_it_rises(needs, total):
    shares, more = share_out(total, needs), share_out(total + 1, needs)
    assert sum(shares.values()) == min(max(0, total), sum(needs.values()))
    assert all(shares[name] <= more[name] <= need for name, need in needs.items())
    assert all(shares[name] for name in needs if needs[name]) or max(shares.values()) < 2


def test_shares_are_in_proportion_and_the_last_ones_stay_where_they_are():
    assert share_out(20, {"a": 30, "b": 10}) == {"a": 15, "b": 5}
    assert share_out(1, {"a": 30, "b": 10}, favoured={"b"}) == {"a": 0, "b": 1}


def member(in_use, need, placed, may_add=0):
    return Member(in_use, in_use + need, Claim(0, need, may_add), True, placed, placed, max(0, need - placed))


def test_preemption_that_does_not_help_costs_one_server_for_a_while_and_ever_more_seldom():
    way, members, given_at = Preemption(), {"stuck": member(2, 5, 0), "other": member(0, 8, 8)}, []
    for now in range(4 * 3600):
        way.reconcile(members, now)
        assert way.ceilings in ({}, {"other": 7})
        given_at += [now] * bool(way.ceilings)
    starts = [each for each in given_at if each - 1 not in given_at]
    assert (starts, len(given_at)) == ([10, 700, 1990, 4480, 9370], 5 * 90)


def test_once_preemption_has_helped_the_next_time_gives_a_fair_share():
    way, members = Preemption(), {"stuck": member(2, 8, 0), "other": member(0, 8, 8), "rival": member(0, 2, 1)}
    way.reconcile(members, 0), way.reconcile(members, 10)
    assert way.ceilings == {"other": 7, "rival": 1}
    members |= {"stuck": member(2, 8, 1), "other": member(0, 8, 7)}
    way.reconcile(members, 15)
    assert way.ceilings == {}
    way.reconcile(members, 25)
    assert way.ceilings == {"other": 4, "rival": 1}


def test_nobody_gives_way_to_a_fleet_whose_servers_keep_coming_or_while_one_is_unknown():
    way = Preemption()
    for now in range(100):
        way.reconcile({"busy": member(now, 5, 0), "other": member(0, 8, 8)}, now)
        assert way.ceilings == {}
    for now in range(100, 200):
        way.reconcile({"busy": member(9, 5, 0), "other": member(0, 8, 8), "unknown": Member(is_known=False)}, now)
        assert way.ceilings == {}


PINNED = {"n0": NodeUse(4, {}), "n1": NodeUse(1, {"a": 1}), "n2": NodeUse(1, {"a": 1})}


@pytest.mark.parametrize(
    ("layout", "may_add", "headroom", "moved"),
    [
        (PINNED, 9, 0, 2),
        (PINNED, 1, 0, 1),
        (PINNED, 0, 0, 0),
        (PINNED, 9, 6, 0),
        ({"n0": NodeUse(4, {}), "n1": NodeUse(2, {"a": 1})}, 9, 0, 0),
        ({"n0": NodeUse(4, {}), "n1": NodeUse(4, {"a": 4})}, 9, 0, 0),
        ({"n0": NodeUse(2, {"a": 2})}, 9, 0, 0),
    ],
    ids=["pinned", "near its maximum", "at it", "headroom needs them", "not all idle", "no room", "one node"],
)
def test_only_idle_servers_that_alone_keep_a_node_are_moved(layout, may_add, headroom, moved):
    move = plan_move(layout, {"a": member(4, 2, 2, may_add)}, 4, headroom)
    assert (move.servers["a"] if move else 0) == moved


@pytest.mark.parametrize(("busy", "max_tries"), [(False, 1), (True, 9)], ids=["at rest", "busy"])
def test_a_scheduler_that_puts_the_replacements_back_makes_no_loop(busy, max_tries):
    repacker, members, tries, chance = Repacker(), {"a": member(4, 2, 2, 9)}, count(), Random(0)
    for now in range(0, 86_400, 5):
        layout = PINNED | {"n0": NodeUse(4 + busy * chance.randrange(3), {})}
        repacker.reconcile(members, lambda layout=layout: layout, 0, now)
        if repacker.spares:
            next(tries)
        members["a"] = member(4, 2, repacker.spares.get("a", 2), 9)
    assert 1 <= next(tries) <= max_tries


def test_members_that_begin_and_end_a_repack_step_in_a_repeatable_order():
    shared, names = Pool(FleetPool.model_validate(pool())), list("abcdefghijkl")
    shared.sync_members({name: member(4, 2, 2) for name in names})
    shared.repacker.spares = dict.fromkeys(names, 3)
    assert list(shared.due().items()) == [(name, False) for name in names]
    shared.reconcile(0, dict)
    assert list(shared.due().items()) == [(name, True) for name in names]


def auto(in_use, seconds=7200, status=None, need=0):
    model = FleetPool.model_validate(pool(headroom={}) | {"status": status})
    sizer = HeadroomSizer(model)
    return [sizer.size(model, [member(in_use(now), need, need)], now).servers for now in range(0, seconds, 10)], sizer


def test_auto_covers_growth_follows_a_surge_and_counts_on_the_fleets_own_spare_servers():
    steady, rising = (auto(each)[0][-1] for each in (lambda _: 400, lambda now: 400 + now // 10))
    assert rising >= steady + 30  # The guess for a node is 300 s.
    assert auto(lambda now: 400 + max(0, now - 6900))[0][-1] >= 250
    assert auto(lambda _: 400, need=10)[0][-1] == steady - 5


def test_auto_goes_on_from_its_status_and_does_not_fall_before_it_has_watched_for_a_boots_time():
    _, sizer = auto(lambda _: 400)
    sizes, _ = auto(lambda _: 400, 1200, {"headroom": 90, "learned": sizer.growth.learned().model_dump()})
    assert (set(sizes[:30]), sizes[-1] < 20) == ({90}, True)


def test_a_nodes_boot_is_learned_from_the_longer_waits_and_not_from_an_outage():
    nodes = NodeStartups()
    for number, waited in enumerate([2, 170, 60, 180, 9000, 100, 175, 40, 178]):
        nodes.note(waited, 1000 * number)
    assert nodes.seconds == 180


@pytest.mark.parametrize(("placed_at", "start"), [(3, Start(230)), (200, Start(30, 200))])
def test_the_wait_for_a_node_is_told_from_the_start(placed_at, start):
    states = ("Starting", ""), ("Scheduled", "n1"), ("Ready", "n1")
    (new, placed, ready), starts = (Server("s", state, node=node, created=1000) for state, node in states), Starts()
    assert (starts.follow(new, placed, 1000 + placed_at), starts.follow(placed, ready, 1230)) == (None, start)
