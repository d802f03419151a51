import json

import yaml

from tests.support.manifests import AGONES_KIND, SET_REF, autoscaler, buffer, fleet, server


def dumped():
    scaler, target = autoscaler(buffer(2), api_version=AGONES_KIND, namespace="ns"), fleet(7, namespace="ns", status={})
    target["spec"]["template"]["metadata"] = {"creationTimestamp": None, "labels": {"build": "1e3", "flag": "y"}}
    for each in (scaler, target):
        annotations = {"kubectl.kubernetes.io/last-applied-configuration": "{}", "team": "a"}
        each["metadata"] |= {"uid": "u", "resourceVersion": "9", "annotations": annotations}
    return {"kind": "List", "items": [scaler, target, server("s")]}


def test_an_autoscaler_keeps_its_spec_and_loses_what_the_cluster_added(cli, write):
    result = cli("migrate", "-f", write(json.dumps(dumped())))
    expected = autoscaler(buffer(2), namespace="ns")
    expected["metadata"]["annotations"] = {"team": "a"}
    assert (result.exit_code, list(yaml.safe_load_all(result.stdout))) == (0, [expected])
    assert "yields until you delete" in result.stderr


def test_a_fleet_becomes_a_set_that_its_autoscaler_targets(cli, write):
    result = cli("migrate", "--fleets", "-f", write(json.dumps(dumped())))
    new_set, scaler = yaml.safe_load_all(result.stdout)
    assert (new_set["kind"], "replicas" in new_set["spec"], "status" in new_set) == ("GameServerSet", False, False)
    assert scaler["spec"] == {"scaleTargetRef": SET_REF, "policy": buffer(2)}
    assert "build: '1e3'" in result.stdout
    assert "flag: 'y'" in result.stdout
    assert cli("what-if", "-f", write(result.stdout), "-o", "json").json["sets"][0]["create"] == 2


def test_a_fleet_with_no_autoscaler_keeps_its_size(cli, write):
    assert cli("migrate", "--fleets", "-f", write([fleet(7)]), "-o", "json").json["items"][0]["spec"]["replicas"] == 7


def test_a_bad_one_is_an_error_that_hides_no_other(cli, write):
    scalers = [autoscaler(buffer(size), f"s{size}", api_version=AGONES_KIND) for size in (0, 1)]
    result = cli("migrate", "-f", write(scalers), "-o", "json")
    assert (result.exit_code, [each["metadata"]["name"] for each in result.json["items"]]) == (1, ["s1"])
    assert "bufferSize must be at least 1" in result.stderr
