"""One run: a fresh control plane, the platforms' controllers, fleetscale behind the proxy, and the chaos itself."""

import asyncio
import os
import shutil
import signal
import time
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from random import Random

from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import NAMESPACES
from autoscaler.sandbox.control_plane import control_plane
from autoscaler.sandbox.definitions import install_crds
from tests.chaos.controllers import leader_and_standby
from tests.chaos.faults import Aim, Faults
from tests.chaos.ledger import Ledger
from tests.chaos.matchmaker import Matchmaker
from tests.chaos.operator import BusyOperator
from tests.chaos.pool import ChangingPool
from tests.chaos.report import Report, Timeline
from tests.chaos.scenario import Scenario
from tests.chaos.view import View
from tests.support.cluster import Space, resource_of
from tests.support.cordons import MATCHMAKER_LABELS, labelled_spec
from tests.support.installed import EVERY_PLATFORM, install_chart
from tests.support.peer.agones import real_agones
from tests.support.platforms import PLATFORMS, platforms_installed, running_game
from tests.support.proxy import proxy_to
from tests.support.real_controllers import PROGRAMS
from tests.support.shared import AGONES_CRDS

_TITLES = {
    "agones": "Agones",
    "carrier": "Carrier",
    "kruise": "Kruise",
    "kruise-game": "OpenKruiseGame",
    "kubernetes": "kube-controller-manager",
}


def on_real_agones(name):
    return bool(os.environ.get("AGONES")) and "agones" in PLATFORMS[name].controllers


def _ran_on(name):
    at_hand = PROGRAMS | {"kubernetes": True, "agones": on_real_agones(name)}
    parts = [
        f"the real {_TITLES[each]}" if at_hand[each] else f"a stand-in for {_TITLES[each]}"
        for each in PLATFORMS[name].controllers
    ]
    return " and ".join(parts) or "a stand-in for the kubelet"


@asynccontextmanager
async def _cluster(names, settings):
    """Yields the control plane, a client, and the real Agones if these platforms are to run on it."""
    if all(map(on_real_agones, names)):
        binaries, crds = (Path(os.environ[each]).resolve() for each in ("AGONES", "AGONES_CRDS"))
        async with real_agones(
            binaries, crds, nodes=100, pods_per_node=settings.servers // 10, pace=settings.pace
        ) as agones:
            yield agones.plane, agones.client, agones
    else:
        async with control_plane() as plane, connect(Credentials(plane.kubeconfig), retry=False) as client:
            await install_crds(client, AGONES_CRDS)
            yield plane, client, None


class _Arena:
    """One platform's share of a run."""

    def __init__(self, name, game, seed, settings, timeline, faults, tasks, agones):
        def note(text):
            timeline.note(f"{game.space.name}: {text}")

        self.report = report = Report(name, seed, _ran_on(name), faults=faults.counts)
        self.view = view = View(game, report, note)
        ledger, allocate = Ledger(game, report, note), agones and agones.allocate
        players, script = Random(f"{seed} {name} players"), Random(f"{seed} {name} buffer")
        self.matchmaker = Matchmaker(game, view, ledger, report.counts, settings, players, tasks, allocate)
        self.operator = None
        if name in MATCHMAKER_LABELS:
            self.operator = BusyOperator(report, game, view, ledger, settings, f"{seed} {name} operator", note)
        self.pool = ChangingPool(game.space, report, settings, Random(f"{seed} {name} pool"), note)
        self.scenario = Scenario(
            game, view, self.matchmaker, report, settings, script, note, faults.on_shrink, self.operator
        )


async def _play(arenas, faults, settings, tasks):
    watches = [tasks.create_task(each.view.run()) for each in arenas]
    pools = [each.pool for each in arenas if settings.pool]
    await asyncio.gather(*(each.create() for each in pools))
    await asyncio.gather(*(each.scenario.fill() for each in arenas))
    started = time.monotonic()
    rounds = [tasks.create_task(each.scenario.play()) for each in arenas]
    rounds += [tasks.create_task(each.matchmaker.arrive_steadily()) for each in arenas]
    rounds += [tasks.create_task(each.play()) for each in pools]
    for each in arenas:
        if each.operator:
            each.operator.begin(tasks)
    await asyncio.gather(faults.run(), asyncio.sleep(settings.seconds))
    while time.monotonic() < started + 3 * settings.seconds:
        if all(each.report.counts["claims won"] >= settings.claims for each in arenas):
            break
        await asyncio.sleep(0.5)
    for task in rounds:
        task.cancel()
    for each in arenas:
        each.report.seconds = time.monotonic() - started
    await asyncio.gather(*(each.finish() for each in pools))
    await asyncio.gather(*(each.scenario.finish() for each in arenas))
    for task in watches:
        task.cancel()


def _aim_at(games):
    servers = [game.platform.servers.plural for game in games]
    return Aim(
        watched=servers * 2 + [resource_of(game.target).plural for game in games],
        targets={game.space.path(game.target) for game in games},
        stand_ins=[stand_in for game in games for stand_in in game.stand_ins],
    )


def keep_logs(plane, timeline, logs):
    (logs / "timeline.log").write_text("".join(f"{line}\n" for line in timeline.lines))
    for log in plane.folder.glob("*.log"):
        shutil.copy(log, logs)


async def run_chaos(names, seed, settings, logs):
    """Runs these platforms at once under one controller, and returns a report for each. `logs` is a folder to fill."""
    timeline = Timeline()
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        plane, client, agones = await enter(_cluster(names, settings))
        stack.callback(keep_logs, plane, timeline, logs)
        await settings.source.install_crds(client)
        peers = await enter(platforms_installed(plane, client, names))
        games = {}
        for name in names:
            space = Space(client, name.lower().replace(" ", "-"))
            await client.create(NAMESPACES.path(), {"metadata": {"name": space.name}})
            stand_ins = [] if agones else None
            games[name] = await enter(
                running_game(
                    name, space, settings.servers, pace=settings.pace, stand_ins=stand_ins, **labelled_spec(name)
                )
            )
        proxy = await enter(proxy_to(plane, plane.folder / "proxied"))
        values = {"platforms": EVERY_PLATFORM, "headroom": {"placeholders": settings.pool}, "logFormat": "text"}
        installation = await install_chart(plane, chart=settings.source.chart, **values)
        async with leader_and_standby(client, installation, proxy, settings, logs) as controllers:
            faults = Faults(plane, proxy, controllers, _aim_at(games.values()), settings, seed, timeline.note)
            async with asyncio.TaskGroup() as tasks:
                arenas = [_Arena(*each, seed, settings, timeline, faults, tasks, agones) for each in games.items()]
                await _play(arenas, faults, settings, tasks)
        peers += [agones.controller] if agones else []
        crashed = [f"{each.log.stem} exited" for each in peers if each.stop(signal.SIGKILL) != -signal.SIGKILL]
    for each in arenas:
        each.report.problems += [*controllers.problems(), *faults.problems, *crashed]
        each.report.require_enough(settings)
    return [each.report for each in arenas]
