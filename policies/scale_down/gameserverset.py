"""Our set's servers as the policies' arithmetic sees them."""

from collections.abc import Collection

from policies.rollout.roles import sort_out
from policies.scale_down.set_order import Orderer
from policies.servers import Key
from policies.snapshot import SetSnapshot
from policies.state.capacity_view import Lineup, adjusted_count


def line_up_set(snapshot: SetSnapshot, protected: Collection[Key]) -> Lineup:
    roles = sort_out(snapshot, protected)
    return adjusted_count(
        snapshot,
        [server for server in Orderer(snapshot, roles.idle, roles.finished).order() if not server.child.draining],
        gone=[*roles.finished, *(server for server in roles.idle if server.child.draining)],
        withdrawn=roles.withdrawn,
        protected=roles.protected,
    )
