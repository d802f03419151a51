"""Measures from outside how often a good release is aborted, and what a bad one costs before it is.

The seed fixes the sets, the strategies and the odds, but not the timing.
"""

import asyncio
import time
from collections import Counter
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from random import Random
from statistics import median

from tests.support.cluster import eventually, new_space
from tests.support.installed import installed_controller
from tests.support.manifests import buffer, every, game_set, set_autoscaler, template
from tests.support.matches import CRASHING, Matches, crashing_after
from tests.support.peer.agones import real_agones
from tests.support.peer.kubelet_stand_in import PROMPT
from tests.support.peer.node_loss_stand_in import NodeLossStandIn

SETS, SERVERS_ON_A_NODE, STARTUP_SECONDS = 10, 16, 1
BREAKING, SECONDS_BETWEEN_LOSSES = 0.02, 15
# A good release is followed until it is Complete and has had so many matches, so many of them after every idle server
# had its revision. Chance aborts a release early if at all: later on, it takes many more breaks.
MIN_MATCHES, MIN_AFTERWARDS = 12, 5
TIMEOUT_SECONDS = 180
STRATEGIES = (
    {},
    {"rollingUpdate": {"maxSurge": "100%"}},
    {"rollingUpdate": {"maxSurge": 0}},
    {"batches": [{"replicas": "50%", "pause": {"seconds": 3}}]},
    {"batches": [{"replicas": 1, "pause": {"seconds": 2}}, {"replicas": "60%"}]},
)
# Bad releases run side by side, a round for each start-up time.
CRASH_SECONDS, BAD_AT_ONCE, BAD_STARTUP_SECONDS = 4, 3, (0.2, 1, 2, 4)


def add_options(parser):
    group = parser.add_argument_group("releases")
    group.add_argument("--releases", type=int, default=200, metavar="N", help="how many good ones; default: 200")
    group.add_argument("--release-seed", type=int, default=1, metavar="N", help="default: 1")


@dataclass
class GoodRelease:
    image: str
    strategy: dict
    # Whether the status still had it under watch at the end.
    watched: bool = False
    # Those that started on its revision while it was the set's latest, and those of them after it was released.
    matches: int = 0
    afterwards: int = 0
    phase: str = ""
    message: str = ""

    @property
    def is_exposed(self):
        return self.phase == "Complete" and self.matches >= MIN_MATCHES and self.afterwards >= MIN_AFTERWARDS


@dataclass
class BadRelease:
    spare: int
    startup: float
    started: int
    died: int
    seconds_to_abort: float | None
    harm: dict


@asynccontextmanager
async def _full_set(agones, spare):
    async with new_space(agones.client) as space:
        await space.create(game_set(), set_autoscaler(buffer(spare), sync=every(5)))
        await eventually(space.states, {"Ready": spare}, seconds=TIMEOUT_SECONDS, longest_pause=1)
        yield space


async def _start_release(space, image, strategy=None):
    """Returns a function that reads the release's status, which is empty until the controller has begun it."""
    before = await space.status(game_set(), "release")
    await space.patch(game_set(), [_put("template", template(image)), _put("strategy", strategy or {})])

    async def read():
        status = await space.status(game_set(), "release")
        return status if status["number"] > before["number"] else {}

    return read


def _put(field, value):
    return {"op": "add", "path": f"/spec/{field}", "value": value}


async def _follow(space, matches, release):
    read, at_release = await _start_release(space, release.image, release.strategy), None
    with suppress(TimeoutError):
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while not (release.phase == "Aborted" or release.is_exposed):
                await asyncio.sleep(1)
                status, release.matches = await read(), matches.started[release.image]
                release.phase, release.message = status.get("phase", ""), status.get("message", "")
                release.watched = "watchedUntil" in status
                if at_release is not None:
                    release.afterwards = release.matches - at_release
                elif release.phase in ("Finishing", "Complete"):
                    at_release = release.matches


def _breaking_now_and_then(mean_seconds):
    def fate(image, random):
        length, dies = mean_seconds * random.uniform(0.5, 1.5), random.random() < BREAKING
        return length * (random.random() if dies else 1), dies

    return fate


class GoodReleases:
    """Sets that share nodes, each of which takes the next release when it is done with its last."""

    def __init__(self, agones, random, count):
        self._agones, self._random = agones, random
        self._releases = [GoodRelease(f"game:{number + 2}", random.choice(STRATEGIES)) for number in range(count)]
        self._waiting = iter(self._releases)
        self._nodes = NodeLossStandIn(agones.kubelet, Random(random.random()))
        self._ledgers, self._followed, self._refused_in_a_loss = [], 0, 0

    async def run(self):
        async with asyncio.TaskGroup() as tasks:
            sets = [tasks.create_task(self._run_set(index, Random(self._random.random()))) for index in range(SETS)]
            await eventually(lambda: bool(self._ledgers), seconds=TIMEOUT_SECONDS)
            losses = tasks.create_task(self._nodes.run(SECONDS_BETWEEN_LOSSES))
            await asyncio.wait(sets, return_when=asyncio.FIRST_COMPLETED)
            await eventually(lambda: self._nodes.is_under_way, False)
            losses.cancel()

    async def _run_set(self, index, random):
        a_second = 0.15 + 0.5 * index / (SETS - 1)
        fate = _breaking_now_and_then(random.uniform(4, 16))
        async with _full_set(self._agones, spare=ceil(4 * a_second) + random.randint(1, 5)) as space:
            allocate, stranded = partial(self._allocate, space), self._nodes.stranded
            matches = Matches(space, allocate, fate, a_second=a_second, seed=random.random(), stranded=stranded)
            self._ledgers.append(matches)
            async with matches.playing():
                await asyncio.sleep(random.uniform(5, 20))
                for release in self._waiting:
                    await _follow(space, matches, release)
                    self._followed += 1
                    if self._followed % 25 == 0 or release.phase == "Aborted":
                        aborted = sum(each.phase == "Aborted" for each in self._releases)
                        print(f"... {self._followed} good releases so far, {aborted} aborted", flush=True)

    async def _allocate(self, space):
        name = await self._agones.allocate(space.name, "game")
        self._refused_in_a_loss += name is None and self._nodes.is_under_way
        return name

    def report(self):
        releases, ledgers = self._releases, self._ledgers
        finished, aborted = ([each for each in releases if each.phase == phase] for phase in ("Complete", "Aborted"))
        exposed = [each for each in finished if each.watched and each.is_exposed]
        started, died = (sum(getattr(each, count).total() for each in ledgers) for count in ("started", "died"))
        lost, refused = [name for each in ledgers for name in each.lost], sum(len(each.refused) for each in ledgers)
        ways = ", ".join(f"{number} {way}" for way, number in self._nodes.lost.items())
        rows = {
            "aborted": f"{len(aborted)} (target: at most 1 in 200)",
            "finished": f"{len(finished)}, {sum('batches' in each.strategy for each in finished)} of them in batches",
            "finished, and watched to the end": len(exposed),
            "matches on the new revision": _spread([each.matches for each in releases]),
            "of those, once it was released": _spread([each.afterwards for each in releases]),
            "matches in all": f"{started:,}",
            "matches that broke": f"{died} ({died / max(1, started):.1%})",
            "nodes lost": f"{self._nodes.lost.total()} ({ways})",
            "matches that they took": sum(len(each.went_with_node) for each in ledgers),
            "allocations refused": f"{refused}, {self._refused_in_a_loss} of them while a node was being lost",
            "matches lost to fleetscale": f"{len(lost)} {' '.join(lost)}",
        }
        for label, value in rows.items():
            print(f"  {label:34} {value}")
        for each in releases:
            if each not in exposed:
                print(f"  {each.image} {each.strategy} is {each.phase} after {each.matches} matches: {each.message}")


def _spread(counts):
    return f"{sum(counts):,}: median {median(counts):g}, least {min(counts)}, most {max(counts)}"


async def _bad_release(agones, random):
    spare, seconds = random.randint(8, 20), None
    async with _full_set(agones, spare) as space:
        allocate = partial(agones.allocate, space.name, "game")
        matches = Matches(space, allocate, crashing_after(CRASH_SECONDS), seed=random.random())
        async with matches.playing():
            await asyncio.sleep(random.uniform(3, 25))
            began, read = time.monotonic(), await _start_release(space, CRASHING)
            with suppress(TimeoutError):
                async with asyncio.timeout(TIMEOUT_SECONDS):
                    while (await read()).get("phase") != "Aborted":
                        await asyncio.sleep(0.2)
                    seconds = time.monotonic() - began
            await asyncio.sleep(2 * CRASH_SECONDS)  # Matches that the abort came too late for count too.
    startup = agones.kubelet.pace.startup
    return BadRelease(spare, startup, matches.started[CRASHING], matches.died[CRASHING], seconds, matches.harm())


async def _bad_releases(agones, random):
    releases = []
    for startup in BAD_STARTUP_SECONDS:
        agones.kubelet.pace = replace(PROMPT, startup=startup)
        releases += await asyncio.gather(*(_bad_release(agones, Random(random.random())) for _ in range(BAD_AT_ONCE)))
    print(f"{len(releases)} releases of an image that breaks {CRASH_SECONDS} s into each match, at one match a second")
    for each in releases:
        end = f"aborted after {each.seconds_to_abort:.1f} s" if each.seconds_to_abort else "NOT ABORTED"
        harm = "".join(f", {len(cases)} {what}" for what, cases in each.harm.items())
        print(f"  buffer {each.spare:2}, start {each.startup:3} s: {each.died} of {each.started} died, {end}{harm}")
    tally = sorted(Counter(each.died for each in releases).items())
    print(f"  matches that died (target: at most 5): {', '.join(f'{died} in {n} releases' for died, n in tally)}")
    if times := [each.seconds_to_abort for each in releases if each.seconds_to_abort]:
        print(f"  from the new template to the abort: median {median(times):.1f} s, worst {max(times):.1f} s")


async def measure(binaries, crds, seed, count):
    async with real_agones(binaries, crds, nodes=100 + count // 2, pods_per_node=SERVERS_ON_A_NODE) as agones:
        plane = agones.plane
        plane.start_controller_manager("garbage-collector-controller")
        async with installed_controller(plane, plane.folder / "fleetscale.log") as controller:
            await _bad_releases(agones, Random(seed))
            agones.kubelet.pace = replace(PROMPT, startup=STARTUP_SECONDS)
            began, good = time.monotonic(), GoodReleases(agones, Random(seed), count)
            await good.run()
            print(f"{count} good releases on {SETS} sets, with seed {seed}, in {time.monotonic() - began:.0f} s")
            good.report()
        print(f"Tracebacks in the controller's log: {controller.log.read_text().count('Traceback')}")
