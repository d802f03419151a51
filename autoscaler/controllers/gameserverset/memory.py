"""Defines what the set controller remembers of each set."""

from collections import defaultdict
from dataclasses import dataclass, field

from autoscaler.controllers.gameserverset.creation_backoff import CreationBackoff
from autoscaler.controllers.gameserverset.moves.move import MoveMemory
from autoscaler.controllers.gameserverset.release_watch import ReleaseWatch
from autoscaler.kube.client import Json
from crds.fields.release import Release


@dataclass
class SetMemory:
    """Holds a set's state between passes. What has to survive a restart, above all `release`, is in status."""

    release: Release | None = None
    stored_revision: str = ""
    templates: dict[str, Json] = field(default_factory=dict)
    backoffs: dict[str, CreationBackoff] = field(default_factory=lambda: defaultdict(CreationBackoff))
    complaints: set[str] = field(default_factory=set)
    watch: ReleaseWatch | None = None
    move: MoveMemory = field(default_factory=MoveMemory)
    # The `adoptFrom` and `handBackTo` that `move` is about.
    move_fields: tuple[object, object] = (None, None)
    # The reference to the namespace, which is the second owner of each server.
    namespace: Json | None = None
    # Why some servers lack that owner, if they do, and when to try again.
    unprotected: str = ""
    protect_at: float = 0.0
