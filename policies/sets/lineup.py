"""Our set's servers as the policies' arithmetic sees them."""

from collections.abc import Collection

from policies.lineup import Lineup, adjusted_count
from policies.servers import Key
from policies.sets.order import Orderer
from policies.sets.roles import sort_out
from policies.snapshot import SetSnapshot


def line_up_set(snapshot: SetSnapshot, protected: Collection[Key]) -> Lineup:
    roles = sort_out(snapshot, protected)
    return adjusted_count(
        snapshot,
        [server for server in Orderer(snapshot, roles.idle, roles.finished).order() if not server.child.draining],
        gone=[*roles.finished, *(server for server in roles.idle if server.child.draining)],
        withdrawn=roles.withdrawn,
        protected=roles.protected,
    )
