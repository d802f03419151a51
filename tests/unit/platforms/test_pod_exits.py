"""Which exit of which container ends a pod's match, from the pod alone."""

import pytest

from autoscaler.platforms.pod_children import CHILD_PODS, pod_parts
from autoscaler.platforms.starts import start_annotation
from autoscaler.state.records import server_record
from tests.support.workloads import PLAYERS, STATE, pod

GAME = "fleetscale.dev/game-container"


def at(second):
    return f"2026-01-01T00:00:{second:02}Z"


def restarted(container="game", *, containers=("game",), claimed=10, exited=20, reported=21, code=0, annotations=None):
    """A claimed pod of our set, one of whose containers has exited and runs again. Times are seconds."""
    manifest = pod("p", "Allocated", of="GameServerSet", annotations=annotations)
    manifest["spec"]["containers"] = [{"name": name} for name in containers]
    ended = {"terminated": {"exitCode": code, "finishedAt": at(exited)}}
    status = {"name": container, "restartCount": 1, "state": {"running": {}}, "lastState": ended}
    manifest["status"]["containerStatuses"] = [status]
    manifest["metadata"]["managedFields"] = [
        {"time": at(claimed), "fieldsV1": {"f:metadata": {"f:labels": {f"f:{STATE}": {}}}}},
        {"time": at(reported), "subresource": "status", "fieldsV1": {"f:status": {}}},
    ]
    return manifest


def counts_written(second):
    return {"time": at(second), "fieldsV1": {"f:metadata": {"f:annotations": {f"f:{PLAYERS}": {}}}}}


def read(manifest):
    return server_record(manifest, CHILD_PODS)


@pytest.mark.parametrize(
    ("facts", "state"),
    [
        ({}, "Exited"),
        ({"code": 139}, "Unhealthy"),
        ({"exited": 5}, "Allocated"),
        ({"exited": 10}, "Allocated"),
        ({"exited": 40, "reported": 6}, "Allocated"),  # The node's clock is ahead.
        ({"exited": 40, "reported": 11}, "Allocated"),  # And the report took a moment.
        ({"exited": 50, "reported": 21}, "Exited"),
        ({"container": "logs", "containers": ["logs", "game"]}, "Allocated"),
        ({"containers": ["logs", "game"]}, "Exited"),
        ({"container": "arena", "containers": ["arena"]}, "Exited"),
        ({"container": "b", "containers": ["game", "b"], "annotations": {GAME: "b"}}, "Exited"),
        ({"containers": ["game", "b"], "annotations": {GAME: "b"}}, "Allocated"),
        ({"annotations": {GAME: ""}}, "Allocated"),
        (
            {"container": "b", "containers": "ab", "annotations": {"kubectl.kubernetes.io/default-container": "b"}},
            "Exited",
        ),
    ],
)
def test_only_an_exit_of_the_game_after_the_claim_ends_the_match(facts, state):
    server = read(restarted(**facts))
    assert (server.state, server.child.complaints) == (state, ())


@pytest.mark.parametrize("annotations", [{}, {GAME: "misspelt"}])
def test_where_the_game_is_not_known_the_pod_stays_and_the_annotation_is_named(annotations):
    server = read(restarted("a", containers="ab", annotations=annotations))
    assert server.state == "Allocated"
    assert GAME in server.child.complaints[0]


@pytest.mark.parametrize("managed_fields", [None, [], [{"time": "soon"}], [{"time": 5, "subresource": "status"}]])
def test_without_the_time_of_the_claim_the_pod_stays(managed_fields):
    manifest = restarted()
    manifest["metadata"]["managedFields"] = managed_fields
    assert read(manifest).state == "Allocated"


@pytest.mark.parametrize(("counted", "state"), [(15, "Exited"), (25, "Allocated")])
def test_players_who_were_reported_after_the_exit_keep_the_pod(counted, state):
    manifest = restarted(annotations={PLAYERS: "3/10"})
    manifest["metadata"]["managedFields"].append(counts_written(counted))
    assert read(manifest).state == state


@pytest.mark.parametrize(("players", "counted", "state"), [(3, 15, "Exited"), (3, 25, "Ready"), (2, 15, "Ready")])
def test_an_unclaimed_pod_has_ended_if_its_players_were_counted_before_the_exit(players, counted, state):
    start = start_annotation({"metadata": {"annotations": {PLAYERS: "2/10"}}})
    manifest = restarted(annotations=start | {PLAYERS: f"{players}/10"})
    del manifest["metadata"]["labels"][STATE]
    manifest["metadata"]["managedFields"][0] = counts_written(counted)
    assert read(manifest).state == state


def test_a_set_names_its_templates_only_container_before_a_sidecar_is_injected():
    class Distributed:
        packed = False

    annotations, _ = pod_parts(Distributed, {"spec": {"containers": [{"name": "arena"}]}})
    assert read(restarted("arena", containers=["proxy", "arena"], annotations=annotations)).state == "Exited"
