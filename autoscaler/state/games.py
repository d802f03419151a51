"""Adds to each server's record what only its pod, an Event or the passing of time shows of its game.

Agones leaves a GameServer Allocated if its game exits beside another container, or is restarted. So while a target's
release is judged, the GameServers' pods in its namespace are watched. Agones gives them no label of their fleet. A
game that is killed for failing its liveness probe may exit with 0, so the kubelet's Events of that are watched too.

What is learned is kept as a note for as long as the server lasts, and laid over its record on the way to the indexes.
It is only evidence: nothing is removed for it, and no scaling waits for these watches.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from autoscaler.kube.cache import WatchCache
from autoscaler.kube.client import Client
from autoscaler.kube.resources import EVENTS, PODS, ObjectKey
from autoscaler.platforms.registry import servers_of
from autoscaler.state.game_records import (
    AGONES_PODS,
    KILLING_EVENTS,
    PodRecord,
    ProbeKill,
    decode_game_pod,
    decode_probe_kill,
)
from autoscaler.state.informers import InformerManager
from crds.fleetautoscaler import TargetId
from policies.census import Census
from policies.model.hangs import HANG_SECONDS, is_usual_to_be_unready, may_have_players, was_alive
from policies.servers import ALLOCATED, Game, Server
from policies.targets import Target

# Agones's sidecar takes half a second to write a game's Shutdown. A game that crashes on its way out, as some always
# do, has still finished its match.
SHUTDOWN_SECONDS = 2.0


class _Note(msgspec.Struct, frozen=True, gc=False):
    # What a GameServer's pod shows.
    pod: Game | None = None
    # The pod shows a crash that the server's Shutdown may be about to follow.
    awaits_shutdown: bool = False
    # The container that a liveness probe has had killed, and which of the game's exits that would be.
    killed: tuple[str, int] | None = None
    # It has been unready in its match for HANG_SECONDS, and whether that is taken for a hang.
    is_overdue: bool = False
    has_hung: bool = False

    def over(self, server: Server) -> Server:
        if server.dying:
            return server
        game = self.pod or server.game
        if self.awaits_shutdown and server.state == ALLOCATED:
            game = replace(game, exit=None)
        if game.exit and self.killed == (game.exit.container, game.exit.number):
            game = replace(game, exit=replace(game.exit, crashed=True))
        if self.has_hung:
            game = replace(game, has_hung=True)
        return server if game is server.game else replace(server, game=game)


_NO_NOTE = _Note()


class GameWatch:
    """`server_at(key)` gives a target's server without its note, or None.

    `on_change(old, new)` is told when a note alters a server's record.
    """

    def __init__(
        self,
        client: Client,
        index: Census,
        *,
        server_at: Callable[[ObjectKey], Server | None],
        on_change: Callable[[Server, Server], object],
        on_fresh: Callable[[], object],
    ) -> None:
        self.notes: dict[ObjectKey, _Note] = {}
        self._client = client
        self._index = index
        self._server_at = server_at
        self._on_change = on_change
        self._on_fresh = on_fresh
        self._informers = InformerManager()
        # By namespace.
        self._pods: dict[str, WatchCache[PodRecord]] = {}
        self._kills: dict[str, WatchCache[ProbeKill]] = {}
        self._needs: dict[TargetId, tuple[WatchCache[Any], ...]] = {}
        # For each game that has gone unready in a match, until it is overdue.
        self._timers: dict[ObjectKey, asyncio.TimerHandle] = {}
        # The targets whose last overdue game turned out to be alive.
        self._last_was_alive: set[TargetId] = set()

    async def run(self) -> None:
        try:
            await self._informers.run()
        finally:
            for timer in self._timers.values():
                timer.cancel()

    # For whoever judges a release.

    def watch(self, target: Target, *, is_judged: bool) -> None:
        """Starts or stops the watches that this target needs. It costs little to say the same again."""
        if is_judged == (target.id in self._needs):
            return
        if is_judged:
            self._needs[target.id] = self._caches_for(target)
        else:
            del self._needs[target.id]
        self._informers.need(target.id, self._needs.get(target.id, ()))

    def forget(self, target: TargetId) -> None:
        self._needs.pop(target, None)
        self._informers.need(target, ())
        self._last_was_alive.discard(target)

    def is_behind(self, target: TargetId) -> bool:
        """Whether a match that seems to go on may have ended, as its pod has yet to be listed. Not after a refusal."""
        pods = self._pods.get(target.namespace)
        return pods is not None and pods in self._needs.get(target, ()) and not pods.fresh

    def refusal(self, target: TargetId) -> str | None:
        """Returns the API server's words, if it refuses a watch that this target needs."""
        return next((str(cache.refusal) for cache in self._needs.get(target, ()) if cache.refusal), None)

    def _caches_for(self, target: Target) -> tuple[WatchCache[Any], ...]:
        namespace = target.id.namespace
        if namespace not in self._pods:
            cache = partial(
                WatchCache[Any], self._client, on_fresh=self._on_fresh, namespace=namespace, empty_on=(403,)
            )
            self._pods[namespace] = cache(PODS, decode_game_pod, on_change=self._pod_changed, selector=AGONES_PODS)
            self._kills[namespace] = cache(
                EVENTS, decode_probe_kill, on_change=self._kill_reported, fields=KILLING_EVENTS
            )
        if servers_of(target).are_plain_pods:
            return (self._kills[namespace],)
        return self._pods[namespace], self._kills[namespace]

    # The news.

    def server_changed(self, old: Server | None, new: Server | None) -> tuple[Server | None, Server | None]:
        """Takes a change to a server, and returns it with the server's note laid over both records."""
        server = new if new and new.owner else old
        if server is None or server.owner is None:
            return old, new
        key = ObjectKey(server.owner.namespace, server.name)
        note = self.notes.get(key)
        if note:
            old = old and note.over(old)
            new = new and note.over(new)
        new = self._follow_readiness(key, old, new)
        if note and (new is None or new.owner is None):
            self.notes.pop(key, None)
        return old, new

    def _pod_changed(self, old: PodRecord | None, new: PodRecord | None) -> None:
        record = new or old
        assert record is not None
        key = record.key
        cache = self._pods[key.namespace]
        note = self.notes.get(key, _NO_NOTE)
        if new:
            note = self._with_pod(key, note, new.game, is_news=cache.has_listed)
            self._set_note(key, note, is_news=cache.has_listed)
            return
        # The pod is well again, or has gone, or has gone out of sight. A dead game must not seem to come back to life.
        is_over = record.game.exit or record.game.is_removed or (cache.late and note.has_hung)
        if self._server_at(key) is None:
            self.notes.pop(key, None)
        elif not is_over:
            self._set_note(key, replace(note, pod=None))

    def _with_pod(self, key: ObjectKey, note: _Note, game: Game, *, is_news: bool) -> _Note:
        if game.exit is None:
            return replace(note, pod=game)
        known = note.pod.exit if note.pod else None
        if known and known.number == game.exit.number:
            was_watched = known.was_watched
        else:
            was_watched = is_news
            if is_news and game.exit.crashed:
                note = replace(note, awaits_shutdown=True)
                asyncio.get_running_loop().call_later(SHUTDOWN_SECONDS, self._stop_awaiting_shutdown, key)
        if not was_watched:
            game = replace(game, exit=replace(game.exit, was_watched=False))
        return replace(note, pod=game)

    def _stop_awaiting_shutdown(self, key: ObjectKey) -> None:
        if key in self.notes:
            self._set_note(key, replace(self.notes[key], awaits_shutdown=False))

    def _kill_reported(self, _old: ProbeKill | None, kill: ProbeKill | None) -> None:
        if kill is None or not self._kills[kill.pod.namespace].has_listed:
            return
        server = self._server_at(kill.pod)
        if server is None:
            return
        note = self.notes.get(kill.pod, _NO_NOTE)
        last_exit = (note.pod or server.game).exit
        next_exit = last_exit.number + 1 if last_exit else 1
        self._set_note(kill.pod, replace(note, killed=(kill.container, next_exit)))

    def _set_note(self, key: ObjectKey, note: _Note, *, is_news: bool = True) -> None:
        before = self.notes.pop(key, _NO_NOTE)
        if note != _NO_NOTE:
            self.notes[key] = note
        server = self._server_at(key)
        if server is None:
            return
        old = before.over(server)
        new = note.over(server)
        if is_news:
            new = self._follow_readiness(key, old, new) or new
        if new != old:
            self._on_change(old, new)

    # Hangs.

    def _follow_readiness(self, key: ObjectKey, old: Server | None, new: Server | None) -> Server | None:
        """Times how long a game is unready in a match. Returns `new`, which is no longer hung once that is over."""
        if new and new.game.is_unready and may_have_players(new):
            if old and not old.game.is_unready and may_have_players(old) and key not in self._timers:
                self._timers[key] = asyncio.get_running_loop().call_later(HANG_SECONDS, self._become_overdue, key)
            return new
        if timer := self._timers.pop(key, None):
            timer.cancel()
        note = self.notes.get(key, _NO_NOTE)
        if new is None or not note.is_overdue:
            return new
        self.notes[key] = replace(note, is_overdue=False, has_hung=False)
        if new.owner and was_alive(new):
            self._last_was_alive.add(new.owner)
            asyncio.get_running_loop().call_soon(self._doubt_hangs, new.owner)
        return replace(new, game=replace(new.game, has_hung=False)) if new.game.has_hung else new

    def _become_overdue(self, key: ObjectKey) -> None:
        del self._timers[key]
        server = self._server_at(key)
        if server is None or server.owner is None:
            return
        others = (
            other
            for other in self._index.members(server.owner).live()
            if other.name != key.name
            and not other.game.has_hung
            and ObjectKey(key.namespace, other.name) not in self._timers
        )
        has_hung = not is_usual_to_be_unready(others, last_was_alive=server.owner in self._last_was_alive)
        if has_hung:
            self._last_was_alive.discard(server.owner)
        self._set_note(key, replace(self.notes.get(key, _NO_NOTE), is_overdue=True, has_hung=has_hung))

    def _doubt_hangs(self, target: TargetId) -> None:
        """Has the target's hung games count as merely unready, since one like them was alive."""
        for key, note in list(self.notes.items()):
            server = self._server_at(key) if note.has_hung else None
            if server and server.owner == target:
                self._set_note(key, replace(note, has_hung=False))
