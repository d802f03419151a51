"""Warns of servers that a decision counts as on their way, though they have long had no node."""

from policies.snapshot import Snapshot
from policies.wording import counted, lasted, listed

# A new node usually takes less than this.
_NO_NODE_SECONDS = 300


def stuck_warnings(snapshot: Snapshot, now: float) -> list[str]:
    starting = (server for server in snapshot.members.live() if server.starting)
    stuck = [server for server in starting if not server.node and 0 < server.created < now - _NO_NODE_SECONDS]
    if not stuck:
        return []
    waited = lasted(now - min(server.created for server in stuck))
    names = listed(sorted(server.name for server in stuck))
    return [
        f"{counted(len(stuck), 'server')} that can take no player had no node after up to {waited}: {names}. "
        "A larger size would not help. The Events of their pods say why; add nodes, or keep room on them."
    ]
