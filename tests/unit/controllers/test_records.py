"""Objects that an API server with a looser CRD could hold."""

import msgspec

from autoscaler.controllers.fleetautoscaler.status import Outcome, status_of
from autoscaler.platforms.registry import AGONES_FLEET
from autoscaler.state.records import decode_autoscaler, decode_server, decode_target
from tests.support.manifests import autoscaler, buffer, fleet, server


def stored(manifest):
    manifest["metadata"] |= {"namespace": "ns", "uid": "u", "generation": 3, "resourceVersion": "7"}
    return msgspec.Raw(msgspec.json.encode(manifest))


def test_an_undecodable_server_stays_a_member_that_is_never_a_victim():
    key, version, record = decode_server(stored(server("odd", "Hibernating")))
    assert (key, version, record.owner.name, record.pinned) == (("ns", "odd"), "7", "game", True)


def test_an_undecodable_fleet_names_the_field():
    record = decode_target(AGONES_FLEET, stored(fleet("many"))).record
    assert (record.target, record.error) == (None, 'spec.replicas: must be a whole number, not "many"')


def test_an_invalid_autoscaler_claims_no_target_and_says_why():
    record = decode_autoscaler(stored(autoscaler(buffer(-1)))).record
    status = status_of(record, Outcome(blocker=("InvalidSpec", record.error)), None)
    assert (record.claim, status["ableToScale"], status["observedGeneration"]) == (None, False, 3)
    assert status["reason"] == "spec.policy.buffer.bufferSize: bufferSize can't be negative"
