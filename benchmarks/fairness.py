"""Measures whether a fleet still grows at once while its neighbours keep the controller busy.

Of 1,000 Fleets, 700 share a namespace and shrink at one moment. The other 300 are spread evenly over that namespace
and three more, and growth is timed on them: first when all is quiet, and then in the storm. The storm also has an
autoscaler with a costly policy, and a GameServerSet that fills in a fifth namespace, behind a slow admission webhook.
"""

import argparse
import asyncio
import math
import shlex
import sys
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, fields
from functools import partial

from autoscaler.kube.client import Client, connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import NAMESPACES
from autoscaler.platforms.agones import FLEETS, GAMESERVERS
from autoscaler.sandbox.control_plane import control_plane
from autoscaler.sandbox.definitions import install_crds
from benchmarks.crowd import fleets
from benchmarks.crowd.api_cost import COUNTS, Cost, cost_so_far
from benchmarks.crowd.neighbours import ADMISSION_SECONDS, costly_autoscaler, slow_admission
from benchmarks.crowd.probes import FleetGrowth, Probe, Sample, SetGrowth, Sizes
from tests.support.cluster import Space, follow
from tests.support.installed import installed_controller
from tests.support.manifests import game_set
from tests.support.shared import AGONES_CRDS

_SHRINKING_SHARE = 0.7
_FILLING_SET = game_set(0, "filling")
_FAR_OFF_SECONDS = 86400
# The neighbours start this long before the fleets shrink, so that they are at work from the first moment.
_HEAD_START_SECONDS = 3


@dataclass(frozen=True)
class Options:
    controller: Sequence[str] = (sys.executable, "-m", "autoscaler")
    fleets: int = 1000
    samples: int = 200
    rate: float = 8
    cap: float = 30
    storm_cap: float = 300
    costly_policy: bool = True
    slow_webhook: bool = True

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> "Options":
        return cls(**{field.name: getattr(arguments, field.name) for field in fields(cls)})


def add_options(parser: argparse.ArgumentParser) -> None:
    def number(kind: type[float], least: float, text: str) -> float:
        if not kind(text) >= least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return kind(text)

    group = parser.add_argument_group("fairness")
    group.add_argument("--controller", type=shlex.split, metavar="COMMAND", help="what to run in place of `fleetscale`")
    for flag, kind, least, meaning in (
        ("--fleets", int, 20, "how many Fleets there are; seven in ten shrink"),
        ("--samples", int, 1, "the fewest timings for each group of targets, when quiet and in the storm"),
        ("--rate", float, 0.1, "timings a second for each group"),
        ("--cap", float, 1, "seconds to wait for each answer"),
        ("--storm-cap", float, 1, "seconds after which the storm is cut short"),
    ):
        group.add_argument(flag, type=partial(number, kind, least), help=f"{meaning} (default: %(default)s)")
    for flag, meaning in (("--costly-policy", "a Chain of 320 Schedules"), ("--slow-webhook", "a slow namespace")):
        group.add_argument(flag, action=argparse.BooleanOptionalAction, help=f"whether the storm has {meaning}")
    parser.set_defaults(**vars(Options()))


class Crowd:
    """Holds the namespaces and their objects, and drives them through the benchmark."""

    def __init__(self, client: Client, options: Options) -> None:
        self._client, self._options, self._sizes = client, options, Sizes()
        self._crowded, self._slow = Space(client, "crowded"), Space(client, "slow")
        self._others = [Space(client, f"other-{number}") for number in range(3)]
        self._steady_names = [f"steady-{n}" for n in range(round(options.fleets * (1 - _SHRINKING_SHARE) / 4))]
        self.shrinking = [f"shrinking-{n}" for n in range(options.fleets - 4 * len(self._steady_names))]
        self._sets = [(self._others[0], f"set-{n}") for n in range(len(self._steady_names))]

    def __str__(self) -> str:
        steady = len(self._steady_names)
        return (
            f"{self._options.fleets:,} Fleets of {fleets.SERVERS_EACH} servers: {len(self.shrinking)} that shrink and "
            f"{steady} steady ones in one namespace, and {steady} in each of 3 others; {len(self._sets)} small sets"
        )

    async def create(self, stack: AsyncExitStack) -> None:
        """Create the objects, and follow their sizes until `stack` closes."""
        for space in (self._crowded, self._slow, *self._others):
            await self._client.create(NAMESPACES.path(), {"metadata": {"name": space.name}})
        for space in (self._crowded, *self._others):
            await fleets.create_fleets(space, self._steady_names)
            await fleets.create_autoscalers(space, self._steady_names, fleets.steady_policy())
        await fleets.create_fleets(self._crowded, self.shrinking)
        far_off = fleets.shrinking_policy(int(time.time()) + _FAR_OFF_SECONDS)
        await fleets.create_autoscalers(self._crowded, self.shrinking, far_off)
        await fleets.for_each(self._sets, lambda target: target[0].create(game_set(0, target[1])))
        if self._options.costly_policy:
            await fleets.create_fleets(self._others[-1], ["costly"])
        if self._options.slow_webhook:
            await self._slow.create(_FILLING_SET)
            await stack.enter_async_context(slow_admission(self._slow))
        stack.callback(follow(self._client, FLEETS, None, self._sizes.on_fleet).cancel)
        for space in (self._others[0], self._slow):
            stack.callback(follow(self._client, GAMESERVERS, space.name, self._sizes.on_server).cancel)

    def probes(self) -> list[Probe]:
        beside = [(self._crowded, name) for name in self._steady_names]
        elsewhere = [(space, name) for name in self._steady_names for space in self._others]
        groups = (
            ("Fleet, the crowded namespace", FleetGrowth(), beside),
            ("Fleet, other namespaces", FleetGrowth(), elsewhere),
            ("GameServerSet, another namespace", SetGrowth(), self._sets),
        )
        return [Probe(*group, self._sizes, self._options.cap) for group in groups]

    async def wait_for_statuses(self) -> None:
        for space in (self._crowded, *self._others):
            await fleets.wait_for_statuses(space)

    async def schedule_shrink(self) -> int:
        """Give the shrinking fleets' windows one end, and return it once the controller has taken that in.

        The first round of edits only shows how long one takes, so that the end can be set safely after the next.
        """
        lead = float(_FAR_OFF_SECONDS)
        for attempt in range(5):
            started = time.time()
            end = math.ceil(started + lead)
            await fleets.set_policies(self._crowded, self.shrinking, fleets.shrinking_policy(end))
            await fleets.wait_for_statuses(self._crowded)
            if attempt and time.time() < end - _HEAD_START_SECONDS:
                return end
            lead = 2 * _HEAD_START_SECONDS + 1.5 * (time.time() - started)
        raise TimeoutError("the windows kept ending before the controller had read them")

    async def start_neighbours(self) -> None:
        if self._options.slow_webhook:
            await self._slow.patch(_FILLING_SET, {"spec": {"replicas": 5000}}, "scale")
        if self._options.costly_policy:
            await self._others[-1].create(costly_autoscaler("costly"))

    async def wait_for_shrinks(self, deadline: float) -> int:
        """Wait until every shrinking Fleet has shrunk or the deadline has passed, and return how many have."""
        with suppress(TimeoutError):
            async with asyncio.timeout(deadline - time.monotonic()):
                for name in self.shrinking:
                    await self._sizes.wait_for(self._crowded, name, lambda size: size == fleets.SIZE_AFTER_SHRINKING)
        return sum(self._sizes.of(self._crowded, name) == fleets.SIZE_AFTER_SHRINKING for name in self.shrinking)

    async def describe_neighbours(self) -> list[str]:
        """Return evidence that each neighbour was really at work."""
        lines = []
        if self._options.slow_webhook:
            created = self._sizes.of(self._slow, "filling")
            lines.append(f"The set behind the {ADMISSION_SECONDS} s webhook created {created} servers")
        if self._options.costly_policy:
            reason = await self._others[-1].reason(costly_autoscaler("costly"))
            lines.append(f"The costly autoscaler's AbleToScale reason is {reason or 'not written yet'}")
        return lines


def _print_timings(title: str, probes: Sequence[Probe], samples: Sequence[Sequence[Sample]], cap: float) -> None:
    print(f"  {title:36}{'samples':>8}{'median':>10}{'90%':>10}{'99%':>10}{'worst':>10}{'capped':>8}")
    for probe, taken in zip(probes, samples, strict=True):
        seconds = sorted(each.seconds for each in taken)
        cells = []
        for share, fewest in ((0.5, 1), (0.9, 10), (0.99, 100), (1, 1)):
            if len(seconds) < fewest:
                cells.append("-")
            else:
                value = seconds[math.ceil(share * len(seconds)) - 1]
                cells.append(f"> {cap:g} s" if value == math.inf else f"{value:.3f} s")
        row = "".join(f"{cell:>10}" for cell in cells)
        print(f"    {probe.label:34}{len(seconds):8}{row}{seconds.count(math.inf):8}", flush=True)


def _print_costs(quiet: Cost, storm: Cost) -> None:
    print(f"  {'Cost':44}{'quiet':>12}{'shrinking':>12}")
    print(f"    {'seconds':42}{quiet.seconds:12.1f}{storm.seconds:12.1f}")
    for name in COUNTS:
        print(f"    {name:42}{quiet.counts[name]:12,}{storm.counts[name]:12,}")
    for name in quiet.cpu_seconds:
        print(f"    {f'CPU seconds, {name}':42}{quiet.cpu_seconds[name]:12.1f}{storm.cpu_seconds[name]:12.1f}")


async def measure(options: Options) -> None:
    async with AsyncExitStack() as stack:
        plane = await stack.enter_async_context(control_plane())
        # Our watches outlast the run, because renewing one is a read that would count as the controller's.
        client = await stack.enter_async_context(connect(Credentials(plane.kubeconfig), watch_seconds=7200))
        await install_crds(client, AGONES_CRDS)
        print(crowd := Crowd(client, options), flush=True)
        await crowd.create(stack)
        controller = await stack.enter_async_context(
            installed_controller(plane, plane.folder / "controller.log", program=options.controller)
        )
        await crowd.wait_for_statuses()
        probes, cost = crowd.probes(), partial(cost_so_far, plane, controller)

        before = await cost()
        samples = await asyncio.gather(*(each.sample(options.rate, lambda n: n >= options.samples) for each in probes))
        quiet_cost = await cost() - before
        _print_timings("Quiet", probes, samples, options.cap)

        end = await crowd.schedule_shrink()
        await asyncio.sleep(end - _HEAD_START_SECONDS - time.time())
        neighbours = asyncio.create_task(crowd.start_neighbours())
        before = await cost()
        await asyncio.sleep(end - time.time())
        started = time.monotonic() - (time.time() - end)
        deadline = started + options.storm_cap
        shrinks = asyncio.create_task(crowd.wait_for_shrinks(deadline))

        def enough(taken: int) -> bool:
            return (shrinks.done() and taken >= options.samples) or time.monotonic() > deadline

        sampling = asyncio.gather(*(each.sample(options.rate, enough) for each in probes))
        shrunk, ended = await shrinks, time.monotonic()
        storm_cost = await cost() - before
        samples = await sampling
        await neighbours

        during = [[each for each in taken if each.started <= ended] for taken in samples]
        _print_timings("Storm, while fleets shrink", probes, during, options.cap)
        if during != samples:
            _print_timings("Storm, with the time after that", probes, samples, options.cap)
        print(f"  {shrunk} of {len(crowd.shrinking)} Fleets shrank in {ended - started:.1f} s")
        for line in await crowd.describe_neighbours():
            print(f"  {line}")
        _print_costs(quiet_cost, storm_cost)
        if tracebacks := controller.log.read_text(errors="replace").count("Traceback"):
            print(f"  The controller logged {tracebacks} tracebacks")
