"""The generated CRDs, on a real API server."""

import itertools

import pytest

from autoscaler import load_objects, validate
from autoscaler.kube.resources import ApiError
from autoscaler.manifests.document import Document
from autoscaler.manifests.resources import parse
from crds.fleetautoscaler import FleetAutoscaler
from crds.gameserverset import GameServerSet
from tests.support.cluster import resource_of
from tests.support.manifests import adaptive, autoscaler, buffer, counter, game_set, list_policy, pool, set_autoscaler
from tests.support.shared import vectors
from tests.support.workloads import pod_set

MODELS = {"FleetAutoscaler": FleetAutoscaler, "GameServerSet": GameServerSet}


async def accepted(client, manifest):
    try:
        await client.create(resource_of(manifest).path("default") + "?dryRun=All&fieldValidation=Strict", manifest)
    except ApiError as error:
        assert error.status in (400, 422), error  # noqa: PT017
        assert "evaluating rule" not in str(error)  # noqa: PT017
        return False
    return True


async def disagreements(client, manifests):
    theirs = [await accepted(client, manifest) for manifest in manifests]
    # Cron lines, zones and certificates are beyond a schema, so what must agree is the shape.
    ours = [parse(Document(each), MODELS[each["kind"]]).shape is not None for each in manifests]
    assert set(ours) == {True, False}
    return [manifest["spec"] for manifest, a, b in zip(manifests, theirs, ours, strict=True) if a != b]


async def test_the_api_server_and_validate_agree_on_every_rule(client):
    sizes = [-1, 0, 1, 5, 2**31, "5", "0%", "1%", "+07%", "99%", "100%", "5%\n", True]
    policies = []
    for size, least, most, bounds in itertools.product(
        sizes, [0, 4, 6], [4, 5], [{}, {"minBuffer": 1}, {"minBuffer": 3, "maxBuffer": 2}]
    ):
        policies.append(buffer(size, minReplicas=least, maxReplicas=most, **bounds))
        policies.append(list_policy(size, minCapacity=least, maxCapacity=most, **bounds))
    policies += [{"type": "Counter"}, counter(5, key=""), counter(5, maxCapacity=2**63 - 1), counter(0) | buffer(1)]
    service, source = {"name": "a", "namespace": "b"}, {"url": "http://127.0.0.1/"}
    query = source | {"query": "up", "targetPerServer": 1, "maxReplicas": 5}
    leaves = [
        adaptive(),
        adaptive(targetSuccess="100%"),
        adaptive(minReplicas=2000),
        *(adaptive(maxWait=wait) for wait in ("45s", "1m30s", "45", "", "-1s", "45s\n")),
        buffer(1),
        buffer(0),
        buffer(-1),
        {"type": "Webhook"},
    ]
    leaves += [{"type": "Webhook", "webhook": each} for each in (source, {}, source | {"service": service})]
    leaves += [{"type": "Wasm", "wasm": {"from": {"url": each}}} for each in ({"service": service}, {})]
    leaves += [
        {"type": "Prometheus", "prometheus": query | each}
        for each in ({}, {"bufferSize": -1}, {"bufferSize": "5"}, {"minReplicas": 6})
    ]
    for leaf in leaves:
        scheduled = {"type": "Schedule", "schedule": {"policy": leaf}}
        policies += [leaf, scheduled, {"type": "Chain", "chain": [{"type": "Max", "max": [scheduled]}]}]
    policies += [
        {"type": "Max", "max": [buffer(1) | {"id": each} for each in ids]} for ids in ("", "aa", "ab", ["", ""])
    ]
    target = {"apiVersion": "agones.dev/v1", "kind": "Fleet", "name": "game"}
    specs = [
        {"minReplicas": 3, "maxReplicas": 2},
        {"minReplicas": 2, "maxReplicas": 2},
        {"scaleTargetRef": target},
        {"scaleTargetRef": target, "fleetName": "game"},
        {"fleetName": None},
        {"fleetName": "Game"},
        {"mode": "Watch"},
        {"sync": {"fixedInterval": {"seconds": 0}}},
        {"sync": None},
        {"snyc": {}},
        {"scaleToZero": {"idleSeconds": 5}, "minReplicas": 1},
    ]
    manifests = [autoscaler(policy) for policy in policies] + [autoscaler(buffer(1), **spec) for spec in specs]
    assert await disagreements(client, manifests) == []


async def test_the_api_server_and_validate_agree_on_retire_and_allocatable(client):
    durations = ["90s", "1h30m", "1.5h", "0.999s", "1s", "0s", "0", "", "1d", "-1s", "500ms", "30m1h", "1s\n", 5]
    durations += ["999999h", "1000000h", "999999h999999m999999s", "0.001h", "0.016m", "0.017m", None]
    fields = ("maxAge", "startTimeout", "emptyTimeout", "deadline")
    rules = [{field: each} for field in fields for each in durations]
    keys = ["a", "a.b/c", "", "a b", "a\n", "agones.dev/gameserverset", "fleetscale.dev/state", "x.fleetscale.dev/a"]
    rules += [{"removeLabels": [key]} for key in keys] + [{"removeLabels": list("a" * n)} for n in (0, 20, 21)]
    rules += [{}, {"surplus": True}, {"surplus": "true"}, {"oldRevisions": 1}, {"oldRevision": True}]
    selectors = [{}, {"labels": {}}, *({"matchLabels": {"a": value}} for value in ("", "b", "b c", "v" * 64, 5))]
    selectors += [
        {"matchExpressions": [{"key": key, "operator": operator} | values]}
        for key in ("a", "a b")
        for operator in ("In", "NotIn", "Exists", "DoesNotExist", "Gt")
        for values in ({}, {"values": []}, {"values": ["b"]}, {"values": ["b c"]})
    ]
    manifests = [autoscaler(counter(5), retire=each) for each in rules]
    manifests += [autoscaler(buffer(1), allocatable=each) for each in selectors]
    manifests += [
        autoscaler(policy, retire={"emptyTimeout": "15m"}, **scale_down)
        for policy in (buffer(1), counter(5), list_policy(5), adaptive(), {"type": "Chain", "chain": [buffer(1)]})
        for scale_down in ({}, *({"scaleDown": {"occupiedKeys": keys}} for keys in ([], ["players"])))
    ]
    assert await disagreements(client, manifests) == []


async def test_the_api_server_and_validate_agree_on_the_recorded_cases(client):
    manifests = [
        case["object"] | {"apiVersion": "fleetscale.dev/v1", "metadata": {"name": case["id"]}}
        for case in vectors("validation")
    ]
    assert await disagreements(client, manifests) == []


async def test_the_api_server_and_validate_agree_on_sets(client):
    def labelled(**metadata):
        manifest = game_set(1)
        manifest["spec"]["template"]["metadata"] = metadata
        return manifest

    def batches(*sizes):
        return game_set(strategy={"batches": [{"replicas": size} for size in sizes]})

    good = [
        game_set(name="a" * 63),
        labelled(labels={"a.b/c_d": "", "x": "Y.z"}, annotations={"Example.com/a": "any text"}, finalizers=["a/b"]),
        batches(2, "10%", 5, "100%"),
        game_set(strategy={"rollingUpdate": {"maxSurge": 0}, "failureThreshold": "10%"}),
        game_set(scaleDown={"order": []}, drain={"gates": ["saved"]}),
    ]
    bad = [
        game_set(name="a" * 64),
        game_set(-1),
        *(labelled(labels={key: "v"}) for key in ("a b", "a/b/c", "A.b/c", "-a", "", "k" * 64)),
        *(labelled(labels={"k": value}) for value in ("a b", "v" * 64, "a-", 5)),
        labelled(annotations={"a b": "v"}),
        game_set(allocationOverflow={"labels": {"a b": "v"}}),
        game_set(priorities=[{"type": "Counter"}]),
        game_set(priorities=[{"type": "Gauge", "key": "k"}]),
        game_set(priorities=[{"type": "List", "key": "k", "order": "Up"}]),
        *(
            batches(*sizes)
            for sizes in ([0], ["0%"], ["101%"], ["5"], [5, 4], ["50%", 1, "9%"], ["20%", "10%"], ["1.5%"])
        ),
        game_set(strategy={"rollingUpdate": {"maxSurge": "0%", "maxUnavailable": 0}}),
        game_set(strategy={"failureThreshold": -1}),
        game_set(scaleDown={"order": ["Packing", "Packing"]}),
        game_set(drain={"gates": []}),
        game_set(drain={"gates": ["a b"]}),
    ]
    assert [validate(load_objects([each])).ok for each in good + bad] == [True] * len(good) + [False] * len(bad)
    assert await disagreements(client, good + bad) == []


async def test_the_api_server_and_validate_refuse_the_same_moves_and_abort_rules_in_the_same_words(client):
    def abort_on(**rules):
        return game_set(strategy={"abortOn": rules})

    fleet, gate = {"fleet": "game"}, {"url": "http://127.0.0.1/", "query": "up", "above": 0}
    bad_durations = "", "0", "10", "1d", "-1s", "500ms", "30m1h", "1s\n", "1000000h"
    good = [
        *(game_set(**{field: fleet}) for field in ("adoptFrom", "handBackTo")),
        *(abort_on(trial=each, window=each) for each in ("0s", "1h30m", "0.5s", "999999h999999m999999s")),
        *(abort_on(brokenPercent=each) for each in (1, 100)),
        abort_on(prometheus=gate | {"above": 0.02}),
    ]
    worded = [
        (game_set(adoptFrom=fleet, handBackTo=fleet), "adoptFrom and handBackTo can't both be set"),
        *((pod_set(**{field: fleet}), "need serverKind GameServer") for field in ("adoptFrom", "handBackTo")),
        *(
            (abort_on(**{field: each}), f"{field} must be a duration")
            for field in ("trial", "window")
            for each in bad_durations
        ),
        (abort_on(prometheus=gate | {"service": {"name": "a", "namespace": "b"}}), "exactly one of url and service"),
        (abort_on(prometheus={"query": "up", "above": 0}), "exactly one of url and service"),
    ]
    bad = [
        *(game_set(adoptFrom=each) for each in ({}, {"fleet": ""}, {"fleet": "Game"}, {"fleet": "a" * 64}, "game")),
        *(abort_on(brokenPercent=each) for each in (0, 101, "25%", 2.5)),
        *(abort_on(prometheus=gate | each) for each in ({"above": -1}, {"above": "0.02"}, {"query": ""})),
        abort_on(prometheus={"url": gate["url"], "query": "up"}),
        abort_on(window=30),
    ]
    assert [validate(load_objects([each])).ok for each in good + bad] == [True] * len(good) + [False] * len(bad)
    assert await disagreements(client, good + bad) == []
    for manifest, words in worded:
        assert words in str(validate(load_objects([manifest])).results[0].errors[0])
        with pytest.raises(ApiError, match=words):
            await client.create(resource_of(manifest).path("default") + "?dryRun=All", manifest)


async def test_defaults_are_filled_in(space):
    await space.create(scaler := autoscaler(buffer(2)))
    assert (await space.get(scaler))["spec"] == {
        "fleetName": "game",
        "mode": "Apply",
        "policy": buffer(2, minReplicas=0),
        "sync": {"type": "FixedInterval", "fixedInterval": {"seconds": 30}},
        "scaleDown": {"protectOccupied": True},
        "failureThreshold": 3,
    }


async def test_kubectl_refuses_a_bad_one_readably(kubectl, write):
    result = await kubectl("apply", "-f", write([autoscaler(buffer(5, minReplicas=9, maxReplicas=8))]))
    assert result.returncode == 1
    assert "spec.policy.buffer.minReplicas" in result.stderr
    assert "minReplicas must not be above maxReplicas" in result.stderr


async def test_kubectl_shows_the_columns(kubectl, space):
    await space.create(scaler := autoscaler(buffer(2)))
    condition = {"type": "AbleToScale", "status": "True", "reason": "Ready"}
    status = {"target": "Fleet/game", "currentReplicas": 3, "desiredReplicas": 4, "scalingLimited": False}
    await space.patch(scaler, {"status": status | {"conditions": [condition]}}, "status")
    row = (await kubectl("get", "fsa")).stdout.splitlines()[1]
    assert row.split()[:-1] == ["scaler", "Fleet/game", "Buffer", "Apply", "3", "4", "false", "Ready"]


async def test_kubectl_shows_the_age_of_the_figures(space, kubectl):
    for manifest in (game_set(2), set_autoscaler(buffer(2)), pool()):
        await space.create(manifest)
        await space.patch(manifest, {"status": {"observedTime": "2001-01-01T00:00:00Z"}}, "status")
        listed = await kubectl("get", f"{manifest['kind']}.fleetscale.dev")
        header, row = (line.split() for line in listed.stdout.splitlines())
        assert (header[-2], row[-2][-1]) == ("OBSERVED", "y")
