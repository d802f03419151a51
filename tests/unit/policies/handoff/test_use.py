"""OpenKruiseGame's probes can change what an opsState means."""

import pytest

from autoscaler import load_objects, order, validate
from tests.support.decisions import decision
from tests.support.manifests import buffer, webhook
from tests.support.workloads import kruise_server, kruise_set, scaling, squad

WAITING = "WaitToBeDeleted"
NONE_MEANS_PLAYERS = {"opsState": "None"}


def probed_set(replicas, *ops_states):
    actions = [{"state": not index, "opsState": each} for index, each in enumerate(ops_states or (WAITING, "None"))]
    return kruise_set(replicas, serviceQualities=[{"name": "idle", "serviceQualityAction": actions}])


def probed(server, result):
    server["status"]["serviceQualitiesConditions"] = [{"name": "idle"} | ({"status": result} if result else {})]
    return server


SERVERS = [*map(kruise_server, range(3)), *(kruise_server(ordinal, WAITING) for ordinal in range(3, 7))]


@pytest.mark.parametrize("policy", [buffer(2), webhook()])
@pytest.mark.parametrize("ops_states", [(WAITING, "None"), (WAITING, "Playing", "Maintaining"), ("{{.Result}}",)])
def test_a_probe_that_may_hide_players_is_refused_until_use_is_named(policy, ops_states):
    target = probed_set(7, *ops_states)
    inventory = load_objects([target, scaling(target, policy), *SERVERS])
    row = decision(target, scaling(target, policy), *SERVERS)
    assert (row.desired_replicas, row.remove) == (7, [])
    assert "spec.inUse.opsState" in row.error
    assert "spec.inUse.opsState" in validate(inventory).results[0].warnings[-1]
    assert "may be among these" in order(inventory).orders[0].warnings[-1]


@pytest.mark.parametrize("ops_states", [(WAITING,), ("Maintaining", "None"), ("None", "Allocated", WAITING)])
def test_other_probes_leave_none_meaning_free(ops_states):
    target = probed_set(7, *ops_states)
    assert decision(target, scaling(target, buffer(2)), *SERVERS).desired_replicas == 2


def test_where_none_means_players_the_waiting_servers_are_the_buffer():
    row = decision(probed_set(7), scaling(probed_set(7), buffer(2), inUse=NONE_MEANS_PLAYERS), *SERVERS)
    assert (row.desired_replicas, row.remove) == (5, ["game-6", "game-5"])


def test_a_server_that_has_not_been_probed_is_kept_and_orders_no_more():
    servers = [
        probed(kruise_server(0, state="NotReady"), "False"),
        probed(kruise_server(1), ""),
        kruise_server(2, state="Creating"),
    ]
    scaler = scaling(probed_set(3), buffer(2), inUse=NONE_MEANS_PLAYERS)
    assert decision(probed_set(3), scaler, *servers).desired_replicas == 3
    assert decision(probed_set(3), scaler, *servers, changes={"maxReplicas": 0}).remove == ["game-2"]


@pytest.mark.parametrize("sign", [{"label": "busy"}, {"condition": "idle", "value": "False"}, {"opsState": "Playing"}])
def test_any_sign_of_use_spares_a_server(sign):
    busy = probed(kruise_server(2, "Playing"), "False")
    busy["metadata"]["labels"]["busy"] = "true"
    row = decision(probed_set(3), scaling(probed_set(3), buffer(1), inUse=sign), *SERVERS[:2], busy)
    assert row.remove == ["game-1"]


def test_carrier_has_no_ops_state_to_name():
    (row, *_) = validate(load_objects([scaling(squad(1), buffer(1), inUse=NONE_MEANS_PLAYERS)])).results
    assert "opsState for OpenKruiseGame only" in row.errors[0].message
