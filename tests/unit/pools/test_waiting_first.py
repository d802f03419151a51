"""Players who wait come before spare servers, and known growth is counted once: the pool's own rules."""

from hypothesis import given
from hypothesis import strategies as st

from crds.fleetpool import FleetPool, PoolMembership
from policies.census import Members
from policies.pools.growth import Growth
from policies.pools.headroom import HeadroomSizer
from policies.pools.members import Claim, Member
from policies.pools.pool import Pool
from policies.pools.repack import NodeUse
from policies.pools.urgent_preemption import UrgentPreemption
from policies.servers import Server
from tests.support.manifests import pool


def member(in_use=0, spare=0, waiting=0, placed=None, asked=None, **claim):
    need = spare + waiting
    asked = need if asked is None else asked
    placed = asked if placed is None else placed
    claimed = Claim(0, need, waiting=waiting, **claim)
    return Member(in_use, in_use + asked, claimed, True, placed, placed, asked - placed)


def pool_of(members, **spec):
    shared = Pool(FleetPool.model_validate(pool(**spec)))
    shared.sync_members(members)
    shared.reconcile(0, dict)
    return shared


FIGURES = st.tuples(st.integers(0, 9), st.integers(0, 9), st.integers(0, 9))


@given(st.lists(FIGURES, min_size=1, max_size=4), st.integers(1, 60))
def test_nobody_gets_a_spare_server_of_the_budget_while_a_player_waits_in_vain(figures, budget):
    members = {str(index): member(*own) for index, own in enumerate(figures)}
    fair = pool_of(members, maxServers=budget).fair_sizes()
    beyond = [fair[name] - own.in_use - own.urgent for name, own in members.items()]
    assert min(beyond) >= 0 or max(beyond) <= 0
    assert all(own.in_use <= fair[name] <= own.wanted for name, own in members.items())
    in_use, wanted = (sum(getattr(own, figure) for own in members.values()) for figure in ("in_use", "wanted"))
    assert sum(fair.values()) == max(in_use, min(budget, wanted))


def test_the_others_shrink_at_once_even_though_part_of_the_budget_is_left():
    shared = pool_of({"line": member(waiting=8, asked=1), "idle": member(spare=8)}, maxServers=10)
    assert shared.due() == {"line": False, "idle": True}


def test_a_line_that_never_ends_does_not_keep_the_last_server_from_another():
    members = {"large": member(9, waiting=50, asked=1), "small": member(waiting=1, asked=0)}
    shared = pool_of(members, maxServers=10)
    assert (shared.fair_sizes(), shared.due()) == ({"large": 9, "small": 1}, {"large": True})


def test_two_lines_do_not_take_starting_servers_from_each_other_between_ticks():
    members = {"a": member(waiting=9, asked=7), "b": member(waiting=9, asked=3)}
    assert pool_of(members, maxServers=10).due() == {}


def test_a_line_that_seems_empty_for_a_moment_is_not_shrunk_at_once_for_a_spare_server():
    members = {"line": member(waiting=10), "idle": member(spare=8, asked=0)}
    shared = pool_of(members, maxServers=10)
    shared.sync_members(members | {"line": member(asked=10)})
    shared.reconcile(2, dict)
    assert shared.due() == {}
    shared.reconcile(20, dict)
    assert shared.due() == {"line": True}


def play(preemption, members, seconds):
    for now in seconds:
        preemption.reconcile(members, now)
    return preemption.ceilings


def test_one_server_is_tried_then_all_that_are_needed_and_none_twice():
    preemption = UrgentPreemption()
    members = {"line": member(3, waiting=6, placed=0), "a": member(5, spare=5), "b": member(spare=2)}
    assert play(preemption, members, range(3)) == {}
    assert play(preemption, members, range(3, 8)) == {"a": 9}
    members |= {"line": member(3, waiting=6, placed=1), "a": member(5, spare=5, asked=4)}
    assert play(preemption, members, range(8, 30)) == {"a": 6, "b": 0}
    members |= {"line": member(9), "a": member(5, spare=5, asked=1), "b": member(spare=2, asked=0)}
    assert play(preemption, members, range(30, 40)) == {"a": 6, "b": 0}
    assert play(preemption, members, range(40, 50)) == {}


def test_servers_that_other_players_wait_for_and_held_ones_are_not_taken():
    held = Member(0, 4, Claim(4, 0), placed=4)
    members = {"line": member(waiting=6, placed=0), "other": member(waiting=3), "held": held}
    assert play(UrgentPreemption(), members, range(20)) == {}


def test_nobody_gives_way_while_servers_keep_getting_nodes_but_ended_matches_do_not_count():
    def ceilings(in_use_elsewhere):
        preemption = UrgentPreemption()
        for now in range(10):
            members = {"line": member(waiting=80, placed=now), "other": member(in_use_elsewhere(now), spare=5)}
            preemption.reconcile(members, now)
        return preemption.ceilings

    assert ceilings(lambda now: 50) == {}
    assert ceilings(lambda now: 50 - now) == {"other": 41}


def test_servers_that_fit_no_node_cost_the_others_one_server_ever_more_seldom():
    preemption, began = UrgentPreemption(), []
    members = {"line": member(waiting=80, placed=0), "a": member(spare=8), "b": member(spare=3)}
    for now in range(2000):
        before = preemption.ceilings
        preemption.reconcile(members, now)
        assert preemption.ceilings in ({}, {"a": 7})
        if preemption.ceilings and not before:
            began.append(now)
    assert began == [3, 213, 543, 1113]


def test_another_fleets_pending_spare_servers_are_withdrawn_but_not_for_ever():
    preemption = UrgentPreemption()
    members = {"line": member(waiting=2, placed=0), "rival": member(4, spare=3, placed=0)}
    assert play(preemption, members, range(5)) == {"rival": 4}
    assert play(preemption, members, range(5, 100)) == {}


def test_a_repack_is_called_off_for_players_and_counts_as_no_failure():
    layout = {"n0": NodeUse(4, {}), "n1": NodeUse(1, {"a": 1}), "n2": NodeUse(1, {"a": 1})}
    members = {"a": member(4, spare=2, may_add=9), "line": member()}
    shared = pool_of(members, repack=True, maxServers=9, headroom={"servers": 0})
    for now in range(1, 25):
        shared.reconcile(now, lambda: layout)
    assert shared.grant("a", 4, 6, 6).size == 8
    shared.sync_members({"a": member(4, spare=2, asked=4, may_add=9), "line": member(waiting=2, asked=0)})
    shared.reconcile(25, lambda: layout)
    assert (shared.grant("a", 4, 6, 8).size, shared.due()["a"], shared.repacker.has_failed) == (6, True, False)
    assert shared.repacker.move is None


def test_a_repack_goes_on_beside_a_line_that_gets_its_servers_but_not_once_the_nodes_are_full():
    layout = {"n0": NodeUse(4, {}), "n1": NodeUse(1, {"a": 1}), "n2": NodeUse(1, {"a": 1})}
    members = {"a": member(4, spare=2, may_add=9), "line": member(waiting=2)}
    shared = pool_of(members, repack=True, headroom={"servers": 0})
    for now in range(1, 25):
        shared.reconcile(now, lambda: layout)
    assert shared.repacker.spares == {"a": 4}
    members["line"] = member(waiting=4, placed=2)
    for now in range(25, 30):
        shared.reconcile(now, lambda: layout)
    assert shared.repacker.spares == {}


def test_another_shard_reads_the_whole_claim_from_status():
    claim = Claim(1, 9, 0, waiting=3, held=1, expected=2, planned=40, allowed_misses=0.001)
    assert Claim.from_stored(PoolMembership.model_validate({"name": "eu"} | claim.stored())) == claim
    assert Claim(0, 2).stored() == {"protected": 0, "spareWanted": 2}


def headrooms(member_at, seconds, servers="Auto", status=None):
    model = FleetPool.model_validate(pool(headroom={"servers": servers}) | {"status": status})
    sizer = HeadroomSizer(model)
    return {now: sizer.size(model, [member_at(now)], now).servers for now in range(0, seconds, 10)}


def launch(now, announced=400, come=400):
    """A node takes 300 s. The servers are asked for at 3570, and taken at 3600."""
    if now < 3570:
        return member(100, spare=2, planned=102 + announced if now >= 3270 and announced else 0)
    return member(100, spare=2 + announced, expected=announced) if now < 3600 else member(100 + come, spare=2)


def test_a_launch_gets_its_room_once_and_is_not_then_taken_for_a_surge():
    sizes = headrooms(launch, 6000)
    usual = sizes[3260]
    assert (sizes[3270], sizes[3560], sizes[3570]) == (usual + 400, usual + 400, usual)
    assert max(sizes[now] for now in range(3600, 6000, 10)) < 3 * usual
    assert headrooms(lambda now: launch(now, announced=0), 3700)[3690] > 400


def test_those_who_come_beyond_what_was_announced_are_a_surge():
    assert 300 < headrooms(lambda now: launch(now, come=700), 3700)[3690] < 350


def test_planned_room_outlasts_a_restart_and_is_not_then_counted_twice():
    learned = {"nodeStartupSeconds": 300, "variability": 1, "observedSeconds": 3600}
    status = {"headroom": 420, "headroomPlanned": 400, "learned": learned}
    sizes = headrooms(lambda now: launch(3300) if now else Member(100, 102, is_known=False), 30, status=status)
    assert set(sizes.values()) == {420}
    assert headrooms(lambda now: Member(100, 102, is_known=False), 400, status=status)[390] == 20


def test_a_fleet_with_no_spare_server_gets_room_by_its_target_even_when_it_is_empty():
    def room(servers="Auto", **figures):
        return headrooms(lambda now: member(**figures), 10, servers)[0]

    assert room(in_use=400) < room(in_use=400, allowed_misses=0.001) < room(in_use=400, allowed_misses=0.0001)
    assert room(in_use=400, spare=30, allowed_misses=0.001) == room(in_use=400, allowed_misses=0.001)
    assert (room(), room(allowed_misses=0.001) > 0) == (0, True)
    assert (room("10%"), room("10%", allowed_misses=0.001), room(0, allowed_misses=0.001)) == (0, 1, 0)
    assert room(in_use=400, waiting=30) == room(in_use=400) > room(in_use=400, spare=30)


def test_running_out_of_room_widens_the_margin_until_it_is_made_up_for_also_over_a_restart():
    model = FleetPool.model_validate(pool())
    members = [member(400, allowed_misses=0.001)]

    def room_after(sizer, seconds, is_out=lambda now: False):
        return [sizer.size(model, members, now, is_out_of_room=is_out(now)).servers for now in range(0, seconds, 10)][
            -1
        ]

    usual, often, once = HeadroomSizer(model), HeadroomSizer(model), HeadroomSizer(model)
    assert room_after(often, 3600, lambda now: now % 600 < 60) > 1.25 * room_after(usual, 3600)
    room_after(once, 3600, lambda now: now < 3000)
    assert once.learned().no_room_seconds == 60
    restarted = HeadroomSizer(model.model_copy(update={"status": {"learned": once.learned().model_dump()}}))
    room_after(restarted, 40_000)
    assert restarted.learned().no_room_seconds == 20


def test_a_busy_fleet_whose_new_servers_are_only_being_scheduled_takes_from_nobody():
    def ceilings(created_at):
        preemption, busy = UrgentPreemption(), member(waiting=3)
        for now in range(1000, 1020):
            busy.count_idle(Members(Server(name, "Starting", created=created_at(now)) for name in "abc"), 3, now)
            preemption.reconcile({"busy": busy, "other": member(spare=5)}, now)
        return preemption.ceilings

    assert (ceilings(lambda now: now - 1), ceilings(lambda now: 1000)) == ({}, {"other": 4})


def test_the_growth_of_an_announced_ramp_is_not_added_to_its_room():
    def ramp(now):
        """One request comes each second, for ten minutes from 3600."""
        come, due, ahead = (min(600, max(0, now + lead - 3600)) for lead in (0, 30, 330))
        return member(100 + come, spare=2 + due - come, expected=due - come, planned=102 + ahead)

    sizes = headrooms(ramp, 6000)
    assert 300 <= sizes[3800] <= max(sizes.values()) < 340
    assert max(sizes[now] for now in range(4200, 6000, 10)) < 40


def test_on_demand_the_room_follows_a_ramp_but_neither_a_chance_high_nor_a_fall_that_has_ended():
    def room(in_use):
        return headrooms(lambda now: member(in_use(now), allowed_misses=0.001), 3610)[3600]

    growth = Growth(None)
    for now in range(0, 3600, 10):
        growth.sample(400 if now < 3000 else 425, now)
    assert 0 < growth.smooth_growth < growth.forecast.growth / 3

    steady = room(lambda now: 400)
    assert room(lambda now: 300 + max(0, now - 3000) // 6) >= steady + 45  # 50 come during a boot.
    assert room(lambda now: 800 if now < 1800 else 400) > 0.4 * steady


def test_on_demand_a_few_waits_that_span_two_boots_do_not_widen_the_room():
    def room(waits, allowed_misses):
        sized = pool_of({"a": member(400, allowed_misses=allowed_misses)}, headroom={"servers": "Auto"})
        for number, waited in enumerate(waits):
            sized.sizer.growth.nodes.note(waited, 1000 * number)
        sized.reconcile(20_000, dict)
        return sized.headroom.servers

    usual, passed_over = [180] * 10, [180, 360, 180] * 3
    assert room(passed_over, 0.001) == room(usual, 0.001) < room([360] * 10, 0.001)
    assert room(passed_over, 0) > room(usual, 0)
