"""Builds a lobby fleet of any size, in which a rule of `retire` has work in proportion to that size."""

from tests.support.lobbies import ago, cordoned, lobby
from tests.support.manifests import autoscaler, counter, fleet, game_set, node, set_autoscaler

RULES = {
    "maxAge": {"maxAge": "12h"},
    "oldRevisions": {"oldRevisions": True},
    "leavingNodes": {"leavingNodes": True},
    "surplus": {"surplus": True},
    "startTimeout": {"startTimeout": "10m"},
    "emptyTimeout": {"emptyTimeout": "10m"},
    "deadline": {"maxAge": "12h", "deadline": "1m"},
}
RULES["every rule"] = {key: value for rule in RULES.values() for key, value in rule.items()}
_SERVERS_A_NODE = 25


def retiring_fleet(size, rule, *, on_a_set=False):
    """Returns the manifests. The first half of the servers is old, and on cordoned nodes where a rule goes by that."""
    rules = RULES[rule]
    target, scaler = (game_set, set_autoscaler) if on_a_set else (fleet, autoscaler)
    servers = [_server(index, size, rules, on_a_set) for index in range(size)]
    leaving = size // 2 // _SERVERS_A_NODE if "leavingNodes" in rules else 0
    nodes = [node(f"node-{number}", unschedulable=True) for number in range(leaving)]
    policy = counter(size // 2, maxCapacity=10**8)
    return [target(size, capacity=10), scaler(policy, retire=rules), *servers, *nodes]


def _server(index, size, rules, on_a_set):
    is_old, kind = index < size // 2, index % 10
    settings = {"node": f"node-{index // _SERVERS_A_NODE}", "age": 13 if is_old else 1}
    if on_a_set:
        revision = {"fleetscale.dev/revision": "old"} if is_old and "oldRevisions" in rules else {}
        settings["labels"] = {"fleetscale.dev/gameserverset": "game"} | revision
    elif "oldRevisions" in rules:
        settings["revision"] = "old" if is_old else "new"
    name = f"server-{index}"
    if kind == 0 and "startTimeout" in rules:
        return lobby(name, state="Scheduled", **settings)
    if kind == 1 and "emptyTimeout" in rules:
        return lobby(name, state="Allocated", annotations={"agones.dev/last-allocated": ago(hours=1)}, **settings)
    body = lobby(name, 1 + index % 4, **settings)
    if kind == 2 and is_old and "deadline" in rules:
        return cordoned(body, "OldRevision" if "oldRevisions" in rules else "MaxAge")
    if kind == 3 and is_old and "surplus" in rules:
        return cordoned(body, "Surplus")
    return body
