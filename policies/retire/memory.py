"""Holds what the rules of `retire` have to remember, because no server shows it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from math import inf

from policies.model.use import is_empty
from policies.servers import Key, Server
from policies.targets import Target


@dataclass
class RetireMemory:
    """Holds times by the name of a server. Losing them can bring a cordon forward, but only delays a removal."""

    # No change to a server has been missed since then.
    watching_since: float = inf
    # When a server's last player left, or it began to start on a node.
    changed_at: dict[str, float] = field(default_factory=dict)
    # When a server was first counted as full, and so its replacement asked for.
    retiring_since: dict[str, float] = field(default_factory=dict)
    # When one of those last went.
    retired_at: float = -inf
    reopened_at: dict[str, float] = field(default_factory=dict)
    # An uncordon has failed, so until then no room is expected from reopening a server.
    cannot_reopen_until: float = -inf

    def server_changed(
        self, old: Server, new: Server | None, target: Target, keys: Collection[Key], now: float
    ) -> None:
        if new is None:
            self.changed_at.pop(old.name, None)
            self.reopened_at.pop(old.name, None)
            return
        began_starting = new.starting and new.node and not (old.starting and old.node)
        emptied = is_empty(new, target, keys) and (new.state != old.state or not is_empty(old, target, keys))
        if began_starting or (emptied and new.pinned):
            self.changed_at[new.name] = now
        if old.cordon.reason and not new.cordon.reason:
            self.reopened_at[new.name] = now

    def note_retiring(self, names: Iterable[str], now: float) -> None:
        before = self.retiring_since
        self.retiring_since = {name: before.get(name, now) for name in names}
        if before.keys() - self.retiring_since.keys():
            self.retired_at = now
