"""Builders for lobby fleets: servers of ten players, with cordons, ages and revisions."""

from datetime import UTC, datetime, timedelta

from tests.support.manifests import autoscaler, counter, fleet, server

NOW = datetime(2026, 1, 10, 12, tzinfo=UTC)
CORDONED, REMOVED = "fleetscale.dev/cordoned", "fleetscale.dev/removed-labels"


def ago(**span):
    return (NOW - timedelta(**span)).strftime("%Y-%m-%dT%H:%M:%SZ")


def lobby(name, players=0, node="n1", *, state=None, age=1, revision=None, labels=None, **settings):
    """Returns a Fleet's server that is `age` hours old. It is Allocated if it has players."""
    labels = (labels or {}) | ({"agones.dev/gameserverset": revision} if revision else {})
    state, created = state or ("Allocated" if players else "Ready"), ago(hours=age)
    return server(name, state, node, count=players, capacity=10, labels=labels, creationTimestamp=created, **settings)


def cordoned(body, reason, minutes=5, by="controller"):
    """Returns the server as it is after a cordon that long ago."""
    metadata = body["metadata"]
    name = metadata["labels"].pop("agones.dev/fleet", None)
    metadata["labels"][CORDONED] = reason
    ours = {"fleetscale.dev/cordoned-since": ago(minutes=minutes), "fleetscale.dev/cordoned-by": by}
    saved = {REMOVED: f'{{"agones.dev/fleet": "{name}"}}'} if name else {}
    metadata["annotations"] = metadata.get("annotations", {}) | ours | saved
    return body


def lobbies(buffer_size, servers, retire, *, most=1000, **spec):
    """Returns a Fleet with these servers, and its autoscaler with a Counter policy."""
    scaler = autoscaler(
        counter(buffer_size, maxCapacity=most), **({} if retire is None else {"retire": retire}), **spec
    )
    return scaler, fleet(len(servers), capacity=10), *servers
