"""A request that uses every field which the gateway reads, and what the gateway should make of it."""

from autoscaler.gateway.request import Action, CounterFilter, Expression, ListFilter, Request, Selector

FULL_JSON = {
    "namespace": "games",
    "multiClusterSetting": {"enabled": True, "policySelector": {"matchLabels": {"region": "west"}}},
    "scheduling": "Distributed",
    "metadata": {"labels": {"match": "7"}},
    "gameServerSelectors": [
        {
            "gameServerState": "ALLOCATED",
            "counters": {"rooms": {"minCount": 1, "maxCount": 2, "minAvailable": 3, "maxAvailable": 4}},
            "lists": {"players": {"containsValue": "ann", "minAvailable": 5, "maxAvailable": 6}},
        },
        {
            "matchLabels": {"mode": "duel", "map": "harbour"},
            "matchExpressions": [{"key": "build", "operator": "NotIn", "values": ["old", "older"]}],
        },
    ],
    "counters": {"rooms": {"action": "Increment", "amount": 2, "capacity": 0}},
    "lists": {"players": {"addValues": ["bo", "cy", "bo"], "capacity": 9, "deleteValues": ["di"]}},
}
FULL_REQUEST = Request(
    namespace="games",
    selectors=(
        Selector(
            allocated=True, counters=(CounterFilter("rooms", 1, 2, 3, 4),), lists=(ListFilter("players", "ann", 5, 6),)
        ),
        Selector(
            labels=(("map", "harbour"), ("mode", "duel")),
            expressions=(Expression("build", "NotIn", ("old", "older")),),
        ),
    ),
    counters=(Action("rooms", 2, 0),),
    lists=(Action("players", 2, 9),),
    multi_cluster=True,
)
