"""Releases of a set that keeps no spare server, and so is often empty. The matchmaker and Agones are stand-ins."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from tests.support.cordons import image_of
from tests.support.manifests import adaptive, buffer, every, game_set, set_autoscaler
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_matches import VirtualMatches
from tests.support.virtual_time import in_virtual_time
from tests.support.waiting import Line

NO_SURGE = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}


class MatchLine(Line):
    def __init__(self, matches):
        super().__init__(matches.cluster, retry=0.5, every=0.5)
        self._matches = matches

    def _serve(self):
        while self.tickets and self._matches.allocate():
            self.waits.append(self._cluster.clock.now() - self.tickets.popleft())


@asynccontextmanager
async def emptied_set(policy, *, broken_image=None, **spec):
    """Yields a set of `game:1` whose matches have all ended. A `broken_image` never starts."""
    async with virtual_cluster(game_set(0, **spec), set_autoscaler(policy, sync=every(10))) as cluster:
        make_ready = cluster._make_ready

        def start_unless_broken(name):
            server = cluster.api.objects["gameservers"].get(name)
            return server and image_of(server) != broken_image and make_ready(name)

        cluster._make_ready = start_unless_broken
        matches = VirtualMatches(cluster, lambda image, random: (20, False), seed=1)
        async with MatchLine(matches).running() as line:
            await line.surge(5, 10)
            await asyncio.sleep(50)
            assert (len(line.waits), cluster.servers()) == (5, [])
            line.waits.clear()
            yield matches, line


@pytest.mark.parametrize(
    ("policy", "strategy"), [(buffer(0), {}), (buffer(0), NO_SURGE), (adaptive(maxWait="45s"), {})]
)
@in_virtual_time
async def test_an_image_that_never_starts_leaves_the_players_on_the_last_good_one(policy, strategy):
    async with emptied_set(policy, broken_image="game:2", strategy=strategy) as (matches, line):
        await matches.release("game:2")
        await asyncio.sleep(20)
        await line.surge(3, 45)
        assert (len(line.waits), matches.phase) == (3, "Verifying")
        assert max(line.waits) < 12


@in_virtual_time
async def test_the_server_on_trial_does_not_pass_for_one_that_a_waiting_player_will_get():
    async with emptied_set(buffer(0), broken_image="game:2") as (matches, line):
        await matches.release("game:2")
        await line.surge(3, 99)
        assert len(line.waits) == 3
        assert max(line.waits) < 12


@in_virtual_time
async def test_a_good_image_is_tried_with_one_server_which_then_goes():
    async with emptied_set(buffer(0)) as (matches, _):
        await matches.release("game:2")
        assert matches.images() == {"game:2": 1}
        await asyncio.sleep(30)
        release = matches.status["release"]
        assert (matches.phase, matches.images()) == ("Complete", {})
        assert (release["proven"], release["awaitsMatches"]) == (True, True)


@pytest.mark.parametrize("is_paused", [False, True])
@in_virtual_time
async def test_a_batch_or_a_pause_keeps_most_players_off_the_new_revision(is_paused):
    strategy = {"batches": [{"replicas": "90%" if is_paused else "20%", "pause": {}}]}
    async with emptied_set(buffer(0), strategy=strategy) as (matches, line):
        await matches.release("game:2")
        await asyncio.sleep(20)
        if is_paused:
            await matches.ask("pause-release", "pause")
        matches.fate = lambda image, random: (600, False)
        await line.surge(10, 120)
        assert (len(line.waits), matches.phase) == (10, "Paused")
        assert matches.started["game:2"] == (1 if is_paused else 2)
