"""What operators do to a game beside its moves, and with no regard for them. Each errand ends by tidying up."""

import asyncio
import time
from contextlib import suppress

from autoscaler.kube.resources import AUTOSCALERS, NODES, SETS, ClusterError, ObjectKey
from autoscaler.operations import release as release_requests
from autoscaler.operations.hold import release_hold, start_hold
from autoscaler.operations.refusal import Refused
from autoscaler.sandbox.agones_stand_in import GAMESERVERS
from autoscaler.sandbox.process import Process
from autoscaler.sandbox.stand_in import name_of
from tests.chaos.ledger import until_answered
from tests.chaos.mixed.cluster import in_use
from tests.chaos.mixed.game import CRASHING, NEVER_READY, is_good
from tests.chaos.waiting import within
from tests.support.cordons import image_of

_PAUSED = "fleetscale.dev/paused"
_OPS_STATE = "fleetscale.dev/ops-state"
_TRIES = 10


class CommandLine:
    """Runs `fleetscale` as the cluster's administrator."""

    def __init__(self, program, kubeconfig, log):
        self._program = program
        self._kubeconfig = kubeconfig
        self._log = log

    async def run(self, *arguments):
        """Returns whether the command succeeded."""
        with Process([*self._program, *arguments, "--kubeconfig", self._kubeconfig], self._log) as command:
            await within(60, command.has_exited)
            return command.stop() == 0


class Errands:
    """Never sets `deadline` or `emptyTimeout`, so nothing here allows a server in use to be removed."""

    def __init__(self, game, decks, random, settings, counts, command_line):
        self._game = game
        self._client = game.space.client
        self._deal = decks.deal
        self._random = random
        self._settings = settings
        self._counts = counts
        self._command_line = command_line

    async def play(self, finishing):
        """Runs a release and another errand at a time, until the event is set."""
        releases = (self._good_release, self._undone_release, self._paused_release, self._bad_release, self._crashes)
        others = (self._cordon, self._drain, self._mark, self._taint, self._hold, self._pause_autoscaler)
        edits = (self._edit_policy, self._edit_rules, self._edit_set)
        await asyncio.gather(
            self._take_turns("release", releases, (4, 30), finishing),
            self._take_turns("errand", others + edits, (2, 8), finishing),
        )

    async def _take_turns(self, deck, errands, gap, finishing):
        while not await within(self._seconds(*gap), finishing.is_set):
            errand = errands[self._deal(deck, *range(len(errands)))]
            words = errand.__name__.strip("_").replace("_", " ")
            self._game.note(f"errand begins: {words}")
            await errand()
            self._game.note(f"errand ends: {words}")

    async def _good_release(self):
        await self._release(self._game.new_image(), "good releases")

    async def _undone_release(self):
        await self._good_release()
        await self._pause()
        await self._undo()

    async def _paused_release(self):
        await self._good_release()
        if await self._request(release_requests.pause, "paused releases"):
            await self._pause()
            if not await self._request(release_requests.resume, "resumed releases"):
                await self._good_release()

    async def _bad_release(self):
        await self._release(NEVER_READY, "releases that never get Ready")
        await self._pause()
        if self._deal("the way out", "abort", "undo") == "undo":
            await self._undo()
        else:
            await self._request(release_requests.abort, "aborts")
            await self._pause()
            # A set that a move made meanwhile has the good image. Once that is aborted, it takes a new one.
            body = self._game.seen(SETS)
            if body and is_good(image_of(body["spec"]["template"])):
                self._game.take_up(self._game.new_image())
        await self._game.release(self._game.image)

    async def _crashes(self):
        await self._release(self._game.new_image(CRASHING), "releases that crash")
        await self._pause()
        await self._request(release_requests.abort, "aborts")
        await self._pause()
        await self._good_release()

    async def _release(self, image, words):
        if await self._game.release(image):
            self._counts[words] += 1

    async def _undo(self):
        """Undoes the release, and then changes the source manifests to match, as the manual says."""
        game = self._game

        def undo(client, key):
            game.superseded.add(game.image)
            return release_requests.undo(client, key, to=None, in_batches=False)

        await self._request(undo, "undos")
        await self._pause()
        body = game.seen(SETS)
        image = image_of(body["spec"]["template"]) if body else game.image
        await game.release(image if is_good(image) else game.image)

    async def _request(self, request, words):
        """Makes a request of `fleetscale release`, if the game has a set. Returns whether it was taken."""
        for _ in range(_TRIES):
            await asyncio.sleep(0.3)
            if SETS in self._game.targets:
                with suppress(Refused, ClusterError):
                    self._game.note(await request(self._client, ObjectKey(self._game.space.name, self._game.name)))
                    self._counts[words] += 1
                    return True
        return False

    async def _cordon(self):
        names = [name_of(server) for server in self._some_servers()]
        namespace = "--namespace", self._game.space.name
        if names and await self._command_line.run("cordon", *names, *namespace):
            self._counts["cordons by hand"] += 1
        await self._pause()
        for _ in range(_TRIES):
            names = [name for name in names if name in self._game.cluster.servers]
            if not names or await self._command_line.run("uncordon", *names, *namespace):
                return
            await asyncio.sleep(2)

    async def _drain(self):
        for node in self._a_node():
            await self._command_line.run("drain", "--node", node, "--timeout", f"{self._seconds(3, 8):.0f}s")
            self._counts["drains"] += 1
            for _ in range(_TRIES):
                if await self._command_line.run("uncordon", "--node", node):
                    break
                await asyncio.sleep(2)

    async def _taint(self):
        taint = {"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}
        paths = [NODES.path(None, node) for node in self._a_node()]
        await self._for_a_while(paths, lambda taints: {"spec": {"taints": taints}}, [taint], "tainted nodes")

    async def _mark(self):
        paths = [GAMESERVERS.path(self._game.space.name, name_of(server)) for server in self._some_servers()]
        mark = self._random.choice(["Maintaining", "WaitToBeDeleted"])
        await self._for_a_while(paths, _annotation(_OPS_STATE), mark, "marked servers")

    async def _pause_autoscaler(self):
        paths = [AUTOSCALERS.path(self._game.space.name, name) for name in self._game.our_autoscalers()]
        direction = self._random.choice(["true", "scale-up", "scale-down"])
        await self._for_a_while(paths, _annotation(_PAUSED), direction, "paused autoscalers")

    async def _for_a_while(self, paths, patch_for, value, words):
        async def patch_all(patch):
            for path in paths:
                await until_answered(lambda path=path: self._client.patch(path, patch))

        await patch_all(patch_for(value))
        self._counts[words] += len(paths)
        await self._pause()
        await patch_all(patch_for(None))

    async def _hold(self):
        """Half of the holds are released, and the others run out."""
        game = self._game
        for name in game.our_autoscalers()[:1]:
            key = ObjectKey(game.space.name, name)
            hold = {"servers": game.maximum, "seconds": self._seconds(4, 10), "reason": "chaos", "force": False}
            with suppress(Refused, ClusterError):
                await start_hold(self._client, key, **hold, now=time.time())
                self._counts["holds"] += 1
                await self._pause()
                if self._random.random() < 0.5:
                    await release_hold(self._client, key, now=time.time())

    async def _edit_policy(self):
        self._game.buffer = self._random.randint(3, 7)
        self._game.maximum = self._random.randint(10, 14)
        await self._game.apply_autoscalers()
        self._counts["edits of a spec"] += 1

    async def _edit_rules(self):
        rules = {"oldRevisions": True, "leavingNodes": True, "maxAge": f"{self._seconds(15, 30):.0f}s"}
        self._game.retire = rules
        await self._game.apply_autoscalers()
        await self._pause()
        self._game.retire = self._random.choice([None, rules | {"maxAge": "12h"}])
        await self._game.apply_autoscalers()
        self._counts["edits of a spec"] += 1

    async def _edit_set(self):
        choice = self._random.choice
        strategy = {
            "type": choice(["RollingUpdate", "RollingUpdate", "Recreate"]),
            "batches": choice([None, [{"replicas": "50%", "pause": {"seconds": 2}}]]),
        }
        spec = {"strategy": strategy, "scheduling": choice(["Packed", "Distributed"]), "burst": choice([2, 64])}
        if await self._game.patch(SETS, self._game.name, {"spec": spec}):
            self._game.note(f"the set gets {spec}")
            self._counts["edits of a spec"] += 1

    def _some_servers(self):
        """One in a match and one that is free, as far as there are any."""
        groups = in_use(self._game.servers()), self._game.open_servers()
        return [self._random.choice(group) for group in groups if group]

    def _a_node(self):
        return [server["status"]["nodeName"] for server in self._some_servers()[:1]]

    def _seconds(self, least, most):
        return self._settings.shortened(self._random.uniform(least, most))

    def _pause(self):
        return asyncio.sleep(self._seconds(2, 6))


def _annotation(key):
    return lambda value: {"metadata": {"annotations": {key: value}}}
