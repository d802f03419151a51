"""Judges one game at every moment of a run: its sizes, its overflow marks, and its refusals against its status."""

import asyncio
from collections import deque
from dataclasses import dataclass
from math import ceil

from autoscaler.kube.resources import SETS
from autoscaler.sandbox.agones_stand_in import FLEETS
from autoscaler.sandbox.stand_in import is_terminating, name_of
from tests.chaos.mixed.cluster import OVERFLOW_LABEL, in_use, labels_of
from tests.chaos.mixed.game import GAME_LABEL
from tests.support.cordons import image_of

# What the controller goes by may be this much behind the truth. Only calm time counts, since it can neither see nor
# write during a fault.
LAG_SECONDS = 3
_SAMPLE_SECONDS = 0.1
_SURGE = 0.25


@dataclass(frozen=True)
class _Moment:
    calm_seconds: float
    maximum: int
    open: int
    in_use: int
    # With no servers on the move, an owner had more matches than replicas. That is what overflow marks are for.
    overflows: bool


class Checks:
    def __init__(self, game, calm, counts, complain):
        self._game = game
        self._calm = calm
        self._counts = counts
        self._complain = complain
        # From LAG_SECONDS of calm ago until now.
        self._recent = deque()
        # A lowered maximum counts from when the sizes have come down to it, which a pause or a hold can put off.
        self._maximum = game.maximum
        self._marked = set()
        self._look()
        game.cluster.server_handlers.append(self._server_changed)

    async def run(self):
        while True:
            await asyncio.sleep(_SAMPLE_SECONDS)
            self._look()

    def on_refusal(self):
        """A refusal is wrong if the set's status claims more room than there has been at any time within the lag."""
        self._counts["requests refused"] += 1
        body = self._game.seen(SETS)
        if not body or is_terminating(body):
            return
        status = body.get("status", {})
        claimed = status.get("readyReplicas", 0) - sum(status.get("cordoned", {}).values())
        real = max(moment.open for moment in self._recent)
        if claimed > real:
            self._complain(
                "refusal", f"a request was refused while status had {claimed} spare, and at most {real} were"
            )

    def _server_changed(self, server):
        if labels_of(server)[GAME_LABEL] != self._game.title:
            return
        self._look()
        if OVERFLOW_LABEL in labels_of(server) and name_of(server) not in self._marked:
            self._marked.add(name_of(server))
            self._counts["overflow marks"] += 1
            if not self._deserves_mark(server):
                self._complain("overflow", f"{name_of(server)} has the latest image and room, and got overflow marks")

    def _deserves_mark(self, server):
        if image_of(server) in self._game.superseded:
            return True
        return any(moment.overflows or moment.in_use > moment.maximum for moment in self._recent)

    def _look(self):
        game = self._game
        owners = list(filter(None, map(game.seen, (SETS, FLEETS))))
        servers = [game.cluster.servers_of(owner) for owner in owners]
        replicas = [owner["spec"].get("replicas", 0) for owner in owners]
        # An adoption takes nothing while the Fleet has its autoscaler, which may size it below its matches.
        is_waiting = FLEETS in game.autoscalers and any("adoptFrom" in owner["spec"] for owner in owners)
        is_changing_hands = game.move and len(owners) > 1 and not is_waiting
        overflows = not is_changing_hands and any(
            len(in_use(own)) > size for own, size in zip(servers, replicas, strict=True)
        )
        matches = len(in_use(game.servers()))
        self._recent.append(_Moment(self._calm.seconds, game.maximum, len(game.open_servers()), matches, overflows))
        while self._recent[0].calm_seconds < self._calm.seconds - LAG_SECONDS:
            self._recent.popleft()

        sizes = {}
        for owner, own, size in zip(owners, servers, replicas, strict=True):
            sizes[f"replicas of {owner['kind']} {name_of(owner)}"] = size
            if owner["kind"] != "Fleet":  # How a Fleet gets to its size is Agones's business.
                sizes[f"servers of {owner['kind']} {name_of(owner)}"] = len(own)
        self._check_sizes(sizes)

    def _check_sizes(self, sizes):
        """Matches may outnumber the maximum, since a surge's servers take players too. None of them may be removed."""
        self._maximum = max(self._maximum, self._game.maximum)
        if self._maximum > self._game.maximum and max(sizes.values(), default=0) <= self._game.maximum:
            self._maximum = max(moment.maximum for moment in self._recent)
        for what, size in sizes.items():
            if size <= _with_surge(self._maximum):
                continue
            matches = max(moment.in_use for moment in self._recent)
            if size > _with_surge(matches):
                self._complain("size", f"{size} {what}, with a maximum of {self._maximum} and {matches} matches")


def _with_surge(size):
    return size + ceil(_SURGE * size)
