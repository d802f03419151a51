"""The work that a pool takes grows in proportion to its size. Work is counted in lines of Python that are run."""

import asyncio
import sys
from collections import Counter
from contextlib import contextmanager
from random import Random

import pytest

from autoscaler import load_objects, what_if
from crds.fleetpool import FleetPool
from policies.pools.members import Claim, Member
from policies.pools.pool import Pool
from tests.support.manifests import autoscaler, buffer, fleet, pool, server
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import run_virtually


@contextmanager
def lines_of_pools():
    """Counts the lines that are run in the modules about pools."""
    lines = Counter()

    def in_frame(frame, event, _):
        lines[event] += 1
        return in_frame

    earlier = sys.gettrace()
    sys.settrace(lambda frame, *_: in_frame if "pool" in frame.f_globals.get("__name__", "") else None)
    try:
        yield lines
    finally:
        sys.settrace(earlier)


def games(number):
    for index in range(number):
        yield fleet(3, f"g{index}")
        yield autoscaler(buffer(5 + index % 7), f"g{index}", fleetName=f"g{index}")


def test_what_if_on_ten_times_the_autoscalers_takes_at_most_twelve_times_the_work():
    def work(number):
        servers = [
            server(f"s{index}-{place}", "Ready", f"n{index}-{place % 2}", owner=f"g{index}")
            for index in range(number)
            for place in range(3)
        ]
        objects = [pool(maxServers=5 * number, repack=True), *games(number), *servers]
        with lines_of_pools() as lines:
            what_if(load_objects(objects))
            what_if(load_objects([pool(repack=True), *objects[1:]]))
        return lines["line"]

    assert 0 < work(120) <= 12 * work(12)


def test_the_controller_under_a_tight_budget_does_no_more_work_for_each_autoscaler_in_a_larger_pool():
    """The API server and Agones are stand-ins."""

    async def work(number):
        async with virtual_cluster(pool(maxServers=3 * number, headroom={"servers": 0}), *games(number)) as cluster:
            await asyncio.sleep(2)
            with lines_of_pools() as lines:
                for index in range(number):
                    cluster.join(f"g{index}")
                await asyncio.sleep(6)
        return lines["line"] / number

    assert 0 < run_virtually(work(120)) <= 1.2 * run_virtually(work(40))


@pytest.mark.parametrize("number", [5, 300])
def test_a_pool_whose_wishes_keep_changing_stays_within_its_budget_and_ends_at_fair_shares(number):
    chance = Random(number)
    most = 4 * number
    shared = Pool(FleetPool.model_validate(pool(maxServers=most)))
    shared.sync_members({str(index): Member(claim=Claim(0, 0)) for index in range(number)})

    def step(name, need):
        member = shared.members[name]
        member.size = shared.grant(name, 0, need, member.size).size
        member.claim = Claim(0, need)
        shared.member_changed(name)
        assert sum(other.size for other in shared.members.values()) <= most

    for _ in range(5 * number):
        step(str(chance.randrange(number)), chance.randrange(1, 20))
    fair = shared.fair_sizes()
    for name, member in 2 * list(shared.members.items()):
        step(name, member.need)
    assert {name: member.size for name, member in shared.members.items()} == fair
    assert sum(fair.values()) == most
