"""An operator who keeps giving cause for cordons, and takes each cause back after a few seconds."""

import asyncio
from contextlib import suppress
from functools import partial
from random import Random

from autoscaler.kube.resources import NODES, ApiError, ClusterError
from autoscaler.operations.cordon import Operator
from autoscaler.operations.refusal import Refused
from autoscaler.sandbox.stand_in import name_of
from tests.chaos.ledger import until_answered, way_out
from tests.support.cordons import cordon_of, retiring
from tests.support.manifests import node
from tests.support.workloads import scaling

_CAUSE_SECONDS, _EFFECT_SECONDS = (1, 5), 15
# A free server that has to be kept holds up a Fleet's scale-downs, of which a run needs many.
_KEEPS_FREE = 0.4
_OPS_STATE = "fleetscale.dev/ops-state"


class BusyOperator:
    """Never sets `deadline` or `emptyTimeout`, so nothing that it does allows a claimed server to be removed."""

    def __init__(self, report, game, view, ledger, settings, seed, note):
        self._game, self._view, self._ledger, self._settings = game, view, ledger, settings
        self._space, self._seed, self._random, self._note = game.space, seed, Random(seed), note
        self._seen = report.cordons
        self.rules = retiring(report.platform, oldRevisions=True, leavingNodes=True, maxAge="12h", startTimeout="1m")
        self._tasks, self._finishing = [], asyncio.Event()

    def begin(self, tasks):
        """The causes of one list take turns, and the lists overlap."""
        lists = (
            [self._cordon_nodes, self._taint_nodes],
            [self._cordon_by_hand, self._mark],
            [self._release_and_roll_back, self._shorten_lives, self._drop_rules],
        )
        self._tasks = [tasks.create_task(self._take_turns(each)) for each in lists]

    async def finish(self):
        """Returns once every cause has been taken back."""
        self._finishing.set()
        await asyncio.gather(*self._tasks)

    async def _take_turns(self, causes):
        random = Random(f"{self._seed} {causes[0].__name__}")
        while True:
            for cause in random.sample(causes, len(causes)):
                await self._pause(random)
                if self._finishing.is_set():
                    return
                name = cause.__name__.strip("_").replace("_", " ")
                self._note(f"the operator begins: {name}")
                await cause(partial(self._pause, random))
                self._note(f"the operator has undone: {name}")

    async def _pause(self, random, until=None):
        """With `until`, it first waits a while for a cordon of that reason, which a fault may be holding up."""
        before = self._seen[until]
        for _ in range(10 * _EFFECT_SECONDS if until else 0):
            if self._seen[until] > before or self._finishing.is_set():
                break
            await asyncio.sleep(0.1)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._finishing.wait(), self._settings.shortened(random.uniform(*_CAUSE_SECONDS)))

    def _some(self, chance_of_free=1.0):
        """Picks two servers in a match, and perhaps two free ones."""
        groups = self._view.in_use(), self._view.free() if self._random.random() < chance_of_free else []
        return [each for group in groups for each in self._random.sample(group, min(2, len(group)))]

    async def _patch(self, path, patch):
        await until_answered(lambda: self._space.client.patch(path, patch))

    async def _meanwhile(self, pause, paths, patch, undo):
        await asyncio.gather(*(self._patch(each, patch) for each in paths))
        await pause()
        await asyncio.gather(*(self._patch(each, undo) for each in paths))

    async def _cordon_nodes(self, pause):
        await self._change_nodes(pause, {"unschedulable": True})

    async def _taint_nodes(self, pause):
        await self._change_nodes(pause, {"taints": [{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]})

    async def _change_nodes(self, pause, spec):
        names = {each["spec"].get("nodeName") or each["status"]["nodeName"] for each in self._some()}
        for name in names:
            with suppress(ApiError):  # It exists, unless the stand-in for Agones made the name up.
                await until_answered(lambda name=name: self._space.client.create(NODES.path(), node(name)))
        paths = [NODES.path(None, name) for name in names]
        await self._meanwhile(partial(pause, "LeavingNode"), paths, {"spec": spec}, {"spec": dict.fromkeys(spec)})

    async def _mark(self, pause):
        paths = [self._game.platform.servers.path(self._space.name, name_of(each)) for each in self._some(_KEEPS_FREE)]
        marks = self._random.choice(["Maintaining", "WaitToBeDeleted"]), None
        await self._meanwhile(pause, paths, *({"metadata": {"annotations": {_OPS_STATE: each}}} for each in marks))

    async def _cordon_by_hand(self, pause):
        operator, names = Operator(self._space.client), list(map(name_of, self._some(_KEEPS_FREE)))
        for name in names:
            with suppress(ClusterError, Refused):
                await operator.cordon(*await operator.named(self._space.name, [name]), "Manual")
        await pause()
        for name in names:
            while (server := await self._ledger.read(self._game.platform.servers, name)) and not way_out(server):
                if cordon_of(server) != "Manual":
                    break
                with suppress(ClusterError, Refused):
                    await operator.uncordon(*await operator.named(self._space.name, [name]))
                await asyncio.sleep(0.1)

    async def _release_and_roll_back(self, pause):
        def with_image(image):
            pod = {"spec": {"containers": [{"name": "game", "image": image}]}}
            if self._game.target["spec"].get("serverKind") != "Pod":
                return {"spec": {"template": {"spec": {"template": pod}}}}
            return {"spec": {"template": pod, "strategy": {"type": self._random.choice(["RollingUpdate", "InPlace"])}}}

        paths = [self._space.path(self._game.target)]
        await self._meanwhile(partial(pause, "OldRevision"), paths, with_image("game:2"), with_image("game:1"))

    async def _shorten_lives(self, pause):
        await self._change_rules(partial(pause, "MaxAge"), {"maxAge": f"{self._settings.shortened(20):.0f}s"})

    async def _drop_rules(self, pause):
        await self._change_rules(pause, None)

    async def _change_rules(self, pause, rules):
        path = self._space.path(scaling(self._game.target, {}))
        await self._meanwhile(pause, [path], {"spec": {"retire": rules}}, {"spec": {"retire": self.rules}})
