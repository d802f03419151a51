"""Says why a Fleet's last good template may not be put back now."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from crds.fields.fleet_release import FleetRelease
from crds.fleetautoscaler import FleetAutoscaler
from policies.fleet_release.fleet import AgonesSet
from policies.model.use import is_in_use
from policies.servers import READY, UNREADABLE, Key, Server
from policies.snapshot import Snapshot

# Agones removes Ready servers over the whole of a rolling update, and can do so before a join shows. So a Fleet whose
# Ready servers take players is left alone. That is a trait of the game, which a quiet night does not disprove.
REMEMBERED_SECONDS = 7 * 86400
# If a Fleet gets two templates within moments, Agones may delete the first one's set along with a match.
SETTLE_SECONDS = 10
_REVERT = "Revert the Fleet's template"


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    """Holds what else has a say about the Fleet."""

    # Another autoscaler, ours or Agones's, is in charge of it.
    yields: bool
    # The name of our set that takes its servers or gives it some, or "".
    moving_set: str
    is_deleting: bool


def why_not_asked(release: FleetRelease, autoscaler: FleetAutoscaler | None, around: Surroundings) -> str | None:
    """Says why this autoscaler does not roll a failed release back, and what to do. None if it should."""
    if not release.last_good_revision:
        return "No earlier template is known to be good."
    if release.revision in (release.rolled_back or ()):
        return (
            "It was rolled back once, and something has put it back, as a GitOps tool does. It stays: revert it where "
            "the manifest is kept."
        )
    if autoscaler is None:
        return f"{_REVERT}."
    if not (autoscaler.spec.release and autoscaler.spec.release.roll_back):
        return f"{_REVERT}, or set spec.release.rollBack."
    if autoscaler.spec.mode == "Advise":
        return f"{_REVERT}: rollBack does nothing in Advise mode."
    if around.yields:
        return f"{_REVERT}: rollBack does nothing while another autoscaler is in charge."
    if autoscaler.paused_directions:
        return "The roll-back waits, since the autoscaler is paused."
    if around.moving_set:
        return f"The roll-back waits for the move of the set {around.moving_set}."
    if around.is_deleting:
        return "The Fleet is being deleted, so it is not rolled back."
    return None


def why_never_safe(joined_at: float, now: float) -> str | None:
    """`joined_at` is when a player was seen to have joined a Ready server."""
    if now >= joined_at + REMEMBERED_SECONDS:
        return None
    return (
        "rollBack does nothing, since the Fleet's Ready servers take players, and Agones would remove those servers. "
        "Revert a bad template yourself, or have servers Allocated before players join."
    )


def why_unsafe(snapshot: Snapshot, keys: Collection[Key], *, changed_at: float, now: float) -> str | None:
    """Says how a rolling update that began now could end a match. `changed_at` is when the template last changed."""
    members = snapshot.members
    if members.states[UNREADABLE]:
        return "The roll-back waits, since a server can't be read."
    if any(_occupied(snapshot, keys)):
        return (
            "The roll-back waits while a Ready server has players, since Agones would remove that server. "
            f"{_REVERT} to go back regardless."
        )
    if 0 <= now - changed_at < SETTLE_SECONDS:
        return "The roll-back waits for Agones to settle on the present template."
    return None


def why_sets_unsafe(release: FleetRelease, sets: Sequence[AgonesSet], snapshot: Snapshot) -> str | None:
    """Says what speaks against a roll-back in a direct read of the Fleet's sets and servers."""
    new_sets = {listed.name for listed in sets if listed.revision == release.revision}
    has_started = any(server.serving and server.revision in new_sets for server in snapshot.members.live())
    if release.phase == "Stalled" and has_started:
        return "The roll-back waits, since a new server has just got Ready."
    # Agones deletes an old set whose status counts no server, with all the servers that it has.
    if any(snapshot.members.revisions[listed.name] and not listed.counted for listed in sets):
        return "The roll-back waits for Agones to count the Fleet's servers."
    return None


def shows_joins(snapshot: Snapshot, keys: Collection[Key]) -> bool:
    """Whether a Ready server has players who are not just left from a match for which it was Allocated."""
    return any(server.serving and not server.last_allocated for server in _occupied(snapshot, keys))


def _occupied(snapshot: Snapshot, keys: Collection[Key]) -> Iterator[Server]:
    unprotected = snapshot.members.deletable.values()
    return (server for server in unprotected if is_in_use(server, snapshot.target, keys, even_unprotected=True))


def may_show_a_join(old: Server | None, new: Server) -> bool:
    """Whether any players on this server are outside Agones's protection, and not just left from a match."""
    if new.state != READY:
        return False
    if not new.last_allocated:
        return new.has_tracked_players or any(usage.used for usage in new.usage.values())
    if old is None or old.pinned:
        return False
    has_risen = any(key in old.usage and usage.used > old.usage[key].used for key, usage in new.usage.items())
    return has_risen or (new.has_tracked_players and not old.has_tracked_players)
