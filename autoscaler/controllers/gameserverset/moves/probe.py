"""Finds out whether Agones is watching one of its GameServerSets, before a move lets that set go.

Agones's controller crashes if a set disappears while its watch is broken, as it is for up to a minute after the API
server has restarted. So we spoil a harmless count in the set's status, and change `replicas`, which makes Agones count
again. Its write succeeds only on the set's latest version, so it shows that the watch delivers.
"""

import asyncio

from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import monotonic
from autoscaler.kube.conditional import get_if_there, outdated_if_changed
from autoscaler.platforms.agones import FLEET_SETS
from autoscaler.platforms.fleet_sets import count_of, is_terminating, replicas_of

_ANSWER_SECONDS = 1.0
_POLL_SECONDS = 0.05
# A Fleet does not add this one to its own status.
_COUNT = "shutdownReplicas"


async def agones_answers(client: Client, body: Json) -> bool:
    """Probes an empty set that is being deleted, in which no value of `replicas` starts or removes a server."""
    assert is_terminating(body)
    namespace = body["metadata"]["namespace"]
    name = body["metadata"]["name"]
    path = FLEET_SETS.path(namespace, name)
    spoilt = 2 if count_of(body, _COUNT) == 1 else 1
    with outdated_if_changed():
        latest = await client.patch(FLEET_SETS.path(namespace, name, "status"), {"status": {_COUNT: spoilt}})
        await client.patch(path, {"spec": {"replicas": 0 if replicas_of(latest) else 1}})
    deadline = monotonic() + _ANSWER_SECONDS
    while monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
        found = await get_if_there(client, path)
        if found is None or count_of(found, _COUNT) != spoilt:
            return True
    return False
