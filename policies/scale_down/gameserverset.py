"""Our set's servers as the policies' arithmetic sees them."""

from collections.abc import Collection

from policies.rollout.roles import classify
from policies.scale_down.set_order import Orderer
from policies.servers import Key
from policies.snapshot import SetSnapshot
from policies.state.capacity_view import CapacityView, adjusted_view


def line_up_set(snapshot: SetSnapshot, protected: Collection[Key]) -> CapacityView:
    roles = classify(snapshot, protected)
    return adjusted_view(
        snapshot,
        [server for server in Orderer(snapshot, roles.idle, roles.finished).order() if not server.child.draining],
        gone=[*roles.finished, *(server for server in roles.idle if server.child.draining)],
        unallocatable=roles.unallocatable,
        protected=roles.protected,
    )
