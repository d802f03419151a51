"""One mixed run: a fresh control plane with the real garbage collector, Agones or its stand-in, and the games."""

import asyncio
import os
import time
from contextlib import AsyncExitStack, nullcontext
from dataclasses import replace
from functools import partial
from random import Random

from autoscaler.kube.resources import AUTOSCALERS, POOLS, SETS
from autoscaler.sandbox.agones_stand_in import FLEETS, GAMESERVERS
from autoscaler.sandbox.stand_in import Pace
from tests.chaos.controllers import leader_and_standby
from tests.chaos.faults import Aim, Faults
from tests.chaos.ledger import Ledger, until_answered
from tests.chaos.mixed.calm import CalmClock
from tests.chaos.mixed.checks import Checks
from tests.chaos.mixed.cluster import Cluster
from tests.chaos.mixed.errands import CommandLine, Errands
from tests.chaos.mixed.game import Game
from tests.chaos.mixed.moves import Decks, Moves, Stuck
from tests.chaos.mixed.peers import NAMESPACE, running_peers
from tests.chaos.mixed.players import Players
from tests.chaos.mixed.rest import left_behind, unrest
from tests.chaos.pool import ChangingPool
from tests.chaos.report import Report, Timeline
from tests.chaos.run import keep_logs
from tests.chaos.settings import Settings
from tests.chaos.tickets.services import running_services
from tests.chaos.waiting import within
from tests.support.installed import install_chart
from tests.support.proxy import proxy_to
from tests.support.source import TODAY
from tests.support.stand_ins.agones_autoscaler_stand_in import AGONES_AUTOSCALERS

MIXED = Settings(seconds=90, pace=Pace(lag=0.05, rate=100, burst=50, startup=0.5, termination=0.3))
TITLES = ("arena", "duel", "hub", "raid", "quest")
# For each game. The pool's budgets then range from nothing to a little more than the games want.
_BUDGET_SCALE = 18
# Some requests find no server, so more are made than have to be won. Surges come on top.
_DEMAND = 1.1
# The chart's times would take up much of a short run.
_GATEWAY_FLAGS = ("--max-wait=2s", "--shutdown-delay=1s")
_NEEDED = ("adoptions (with a newer image)", "hand-backs (with a new image)", "deletes", "good releases")
_QUIET_SECONDS = 1.5
_MAX_SHOWN = 5


class _Run:
    def __init__(self, peers, services, faults, calm, report, settings, note, logs):
        self._peers = peers
        self._services = services
        self._faults = faults
        self._calm = calm
        self._report = report
        self._settings = settings
        self._note = note
        self._command_line = CommandLine(settings.source.program, peers.plane.kubeconfig, logs / "commands.log")
        self._cluster = Cluster(peers.space, note)
        if services:
            self._cluster.server_handlers.append(services.ledger.note_server)
        titles = TITLES[: settings.games]
        self._games = [Game(title, peers.space, self._cluster, self._random(title), note) for title in titles]
        self._complaints = set()
        self._finishing = asyncio.Event()
        self._is_stuck = False

    def _random(self, purpose):
        return Random(f"{self._report.seed} {purpose}")

    def _complain(self, game, kind, sentence):
        """Reports only the first problem of each kind in each move of a game, since most last for a while."""
        if (game.title, game.move, kind) not in self._complaints:
            self._complaints.add((game.title, game.move, kind))
            self._problem(f"{kind}: {game.title}, during {game.move or 'no move'}: {sentence}")

    def _problem(self, sentence):
        self._note(f"PROBLEM {sentence}")
        self._report.problems.append(sentence)

    async def play(self, tasks):
        settings, counts = self._settings, self._report.counts
        decks = Decks(self._random("decks"))
        watching = self._cluster.run(), self._calm.run(), self._peers.watch(self._problem, counts)
        watches = [tasks.create_task(job) for job in watching]
        moves, errands, players = [], [], []
        for game in self._games:
            checks = Checks(game, self._calm, counts, partial(self._complain, game))
            watches.append(tasks.create_task(checks.run()))
            random = self._random(f"{game.title} moves")
            moves.append(Moves(game, decks, random, settings, counts, self._faults.on_shrink))
            random = self._random(f"{game.title} errands")
            errands.append(Errands(game, decks, random, settings, counts, self._command_line))
            players.append(self._players(game, checks, tasks))
        scale = replace(settings, servers=_BUDGET_SCALE * len(self._games))
        pool = ChangingPool(self._peers.space, self._report, scale, self._random("pool"), self._note)

        await pool.create()
        for mover in moves:
            await mover.start()
        if not await within(settings.patience, lambda: all(game.open_servers() for game in self._games)):
            self._problem("the games did not fill")
        started = time.monotonic()
        crowd = [tasks.create_task(matchmaker.arrive_steadily()) for matchmaker in players]
        crowd += [tasks.create_task(matchmaker.surge_at_times()) for matchmaker in players]
        budgets = tasks.create_task(pool.play())
        work = [
            self._unless_stuck(game, mover.play(self._finishing))
            for game, mover in zip(self._games, moves, strict=True)
        ]
        work += [operator.play(self._finishing) for operator in errands]
        operators = [tasks.create_task(job) for job in work]
        await asyncio.gather(self._faults.run(), asyncio.sleep(settings.seconds))
        await within(settings.patience, lambda: not _shortfalls(counts, settings))
        self._finishing.set()
        budgets.cancel()
        await pool.finish()
        await asyncio.gather(*operators)
        self._report.seconds = time.monotonic() - started
        counts["calm seconds"] = round(self._calm.seconds)

        await self._wind_down(moves, players)
        if self._services and not self._cluster.has_seen_waiting:
            self._problem("no autoscaler learned of a request that waited")
        for task in (*crowd, *watches):
            task.cancel()

    def _players(self, game, checks, tasks):
        share = replace(self._settings, claims=_DEMAND * self._settings.claims / len(self._games))
        ledger = Ledger(game, self._report, game.note, lambda: f"{game.title}, in or after {game.last_move}")
        allocate = self._peers.agones and self._peers.agones.allocate
        random = self._random(f"{game.title} players")
        arguments = ledger, self._report.counts, share, random, tasks, allocate
        return Players(game, *arguments, on_refusal=checks.on_refusal, services=self._services)

    async def _unless_stuck(self, game, moving):
        try:
            await moving
        except Stuck as error:
            self._is_stuck = True
            self._complain(game, "stuck", str(error))

    async def _wind_down(self, moves, players):
        """Deletes one set for good, and keeps the last matches going until nothing more can harm them.

        Then it ends them, and last it deletes all that the operators have applied.
        """
        for matchmaker in players:
            matchmaker.hold()
        with_sets = [(game, mover) for game, mover in zip(self._games, moves, strict=True) if SETS in game.targets]
        for game, mover in with_sets[:1]:
            await self._unless_stuck(game, mover.delete_set_for_good())
        find_unrest = partial(unrest, self._peers.space, self._cluster, self._games)
        is_well = not self._is_stuck and await self._settles("with the last matches going on", find_unrest)
        await asyncio.gather(*(matchmaker.end_all() for matchmaker in players))
        if is_well and await self._settles("after the last match", find_unrest):
            space = self._peers.space
            for resource in (AUTOSCALERS, AGONES_AUTOSCALERS, POOLS, SETS, FLEETS):
                await until_answered(partial(space.client.delete, resource.path(space.name)))
            await self._settles("with everything deleted", partial(left_behind, space), quiet_seconds=0)

    async def _settles(self, when, find_wrongs, quiet_seconds=_QUIET_SECONDS):
        self._note(f"waiting for rest {when}")
        deadline = time.monotonic() + self._settings.patience
        wrongs = []
        right_since = None
        while time.monotonic() < deadline:
            if found := await until_answered(find_wrongs):
                wrongs = found
                right_since = None
            else:
                right_since = right_since or time.monotonic()
                if time.monotonic() - right_since >= quiet_seconds:
                    return True
            await asyncio.sleep(0.5)
        for wrong in wrongs[:_MAX_SHOWN]:
            self._problem(f"rest: {when}, {wrong}")
        return False


def _shortfalls(counts, settings):
    """A run in which little has happened proves nothing. So it goes on for a while, and then fails."""
    lacking = [what for what in _NEEDED if not any(key.startswith(what) for key in counts)]
    sentences = [f"there were no {what}" for what in lacking]
    if counts["claims won"] < settings.claims:
        sentences.append(f"only {counts['claims won']} claims were won, of the {settings.claims} that are needed")
    return sentences


def _services(peers, proxy, settings, logs):
    """Another checkout is tried without a gateway, since it may have none."""
    if settings.source != TODAY:
        return nullcontext()
    log = logs / "gateway.log"
    return running_services(peers.plane, peers.space.client, peers.agones, log, *_GATEWAY_FLAGS, proxy=proxy)


async def run_mixed(seed, settings, logs):
    """Returns the run's report. `logs` is a folder to fill. It is on the real Agones if AGONES names one."""
    real = bool(os.environ.get("AGONES"))
    timeline = Timeline()
    report = Report("mixed", seed, "the real Agones" if real else "a stand-in for Agones")
    async with AsyncExitStack() as stack:
        peers = await stack.enter_async_context(running_peers(settings, real))
        plane = peers.plane
        stack.callback(keep_logs, plane, timeline, logs)
        proxy = await stack.enter_async_context(proxy_to(plane, plane.folder / "proxied"))
        proxy.on_patched = peers.on_patched
        values = {"headroom": {"placeholders": True}, "logFormat": "text"}
        installation = await install_chart(plane, chart=settings.source.chart, **values)
        targets = {resource.path(NAMESPACE, title) for resource in (SETS, FLEETS) for title in TITLES}
        aim = Aim([GAMESERVERS.plural, GAMESERVERS.plural, SETS.plural, FLEETS.plural], targets, peers.stand_ins)
        async with asyncio.TaskGroup() as tasks:
            starting = tasks.create_task(stack.enter_async_context(_services(peers, proxy, settings, logs)))
            replicas = leader_and_standby(peers.space.client, installation, proxy, settings, logs)
            controllers = await stack.enter_async_context(replicas)
        services = starting.result()
        faults = Faults(plane, proxy, controllers, aim, settings, seed, timeline.note, services)
        report.faults = faults.counts
        calm = CalmClock(peers.space.client, installation.lease_path, settings.lease_seconds, faults)
        async with asyncio.TaskGroup() as tasks:
            await _Run(peers, services, faults, calm, report, settings, timeline.note, logs).play(tasks)
        if services:
            report.problems += services.problems()
            report.counts += services.ledger.counts()
    report.problems += [*controllers.problems(), *faults.problems, *_shortfalls(report.counts, settings)]
    return report
