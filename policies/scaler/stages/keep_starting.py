"""Stops a scale-down short of a server that a waiting player is about to get.

A platform does not remove starting servers by how nearly Ready they are. If it took one that has almost started and
left one that has just been ordered, a player would wait for the better part of a second start-up.
"""

from math import inf

from policies.scaler.draft import Draft
from policies.scaler.stages.stage import Stage, no_growth
from policies.servers import Server

# Servers that were ordered this close together are as good as each other.
_SAME_TIME_SECONDS = 2.0
# One that has been starting for this long is not about to be Ready.
_STUCK_SECONDS = 600.0


def keep_starting(draft: Draft) -> None:
    if not draft.waiting or draft.size >= draft.current or draft.pool_limit:
        return
    view = draft.recommendation.strategy.view
    surplus = view.size - draft.size
    if not 0 < surplus < len(view.order):
        return

    def ordered_at(server: Server) -> float:
        if server.serving:
            return -inf
        return server.created if server.starting and server.created > draft.now - _STUCK_SECONDS else inf

    staying = sorted(map(ordered_at, view.order[surplus:]))
    last_needed = staying[: draft.waiting][-1]
    for removed, server in enumerate(view.order[:surplus]):
        if ordered_at(server) < last_needed - _SAME_TIME_SECONDS and server.name not in draft.outlook.overdue:
            answer = draft.recommendation.answer
            maxima = answer.most if answer else None, draft.autoscaler.spec.max_replicas
            size = min(draft.current, view.size - removed, *(most for most in maxima if most is not None))
            if size > draft.size:
                draft.size = size
                draft.reasons.append(f"Held at {size}: {server.name} would go next, and those who wait are to get it.")
            return


# It goes by idle servers, so the Scaler reuses no tick that would shrink a target while anybody waits.
STAGE = Stage(keep_starting, ceiling=no_growth, reusable=True)
