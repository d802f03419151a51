"""Holds what this process remembers of each set, from the set's creation to its deletion."""

from collections.abc import Collection
from dataclasses import dataclass, field

from autoscaler.context import OwnKind
from autoscaler.controllers.gameserverset.creation_backoff import CreationBackoffs
from autoscaler.controllers.gameserverset.moves.run import Mover
from autoscaler.controllers.gameserverset.protection import Protection
from autoscaler.controllers.gameserverset.release_watch import ReleaseWatch
from autoscaler.kube.client import Json
from autoscaler.kube.resources import ObjectKey
from autoscaler.state.records import TargetRecord
from crds.fields.release import Release


@dataclass
class SetMemory:
    """Holds a set's state between passes. What has to survive a restart, above all `release`, is in status."""

    release: Release | None = None
    # The revision that is known to be stored, and every stored template by its revision.
    stored_revision: str = ""
    templates: dict[str, Json] = field(default_factory=dict)
    # For a revision that came with a Fleet's servers, the set's own that says the same.
    aliases: dict[str, str] = field(default_factory=dict)
    backoffs: CreationBackoffs = field(default_factory=CreationBackoffs)
    # The servers that the last pass removed. The watch may show that before the API server has answered us.
    removing: Collection[str] = ()
    protection: Protection = field(default_factory=Protection)
    watch: ReleaseWatch | None = None
    mover: Mover | None = None
    # The unreadable annotations that have been warned of.
    complaints: set[str] = field(default_factory=set)

    def stop_watching(self) -> None:
        if self.watch:
            self.watch.close()
            self.watch = None


class SetMemories:
    """Has a memory for each set in the cache, and starts it anew whenever this process takes the set over."""

    def __init__(self, sets: OwnKind) -> None:
        self._ownership = sets.ownership
        self._reporter = sets.reporter
        self.by_key: dict[ObjectKey, SetMemory] = {}

    def add(self, key: ObjectKey) -> None:
        self.by_key[key] = SetMemory()

    def drop(self, key: ObjectKey) -> None:
        self._release(key)
        self.by_key.pop(key, None)

    def sync_ownership(self, key: ObjectKey, record: TargetRecord | None) -> SetMemory | None:
        """Acquires or releases a set, as needed. Returns its memory if this process acts on it."""
        if record is None or not self._ownership.acts_on(key):
            self._release(key)
            return None
        if self._ownership.acquire(key):
            self._stop_watching(key)
            self.add(key)
            self._reporter.track(key, record.uid, record.status)
        return self.by_key[key]

    def _release(self, key: ObjectKey) -> None:
        self._ownership.release(key)
        self._reporter.forget(key)
        self._stop_watching(key)

    def _stop_watching(self, key: ObjectKey) -> None:
        if key in self.by_key:
            self.by_key[key].stop_watching()
