"""Whether adopted servers count as made from the set's template. If so, no release replaces them."""

import pytest

from autoscaler.platforms.fleet_templates import as_template, fleet_revision, is_same_template, is_stripped_copy
from crds.gameserverset import Template


def template(*, container=None, pod=None, metadata=None, **spec):
    containers = [{"name": "game", "image": "game:1"} | (container or {})]
    return {"metadata": metadata or {}, "spec": {"template": {"spec": {"containers": containers} | (pod or {})}} | spec}


def is_same(ours, theirs):
    return is_same_template(Template.model_validate(ours), as_template(theirs))


def cpu(amount):
    return template(container={"resources": {"requests": {"cpu": amount}}})


def env(**fields):
    return template(container={"env": [{"name": "A"} | fields]})


def cpu_limit(**fields):
    return env(valueFrom={"resourceFieldRef": {"resource": "limits.cpu"} | fields})


def scratch(**fields):
    return template(pod={"volumes": [{"name": "scratch", "emptyDir": fields}]})


COPIES = {
    "empty structs": (
        template(),
        template(container={"resources": {}}, metadata={"creationTimestamp": None}, health={}, sdkServer={}),
    ),
    "the CRD's own field": (template(), template(immutableReplicas=1)),
    "a counter's defaults": (
        template(counters={"rooms": {}}),
        template(counters={"rooms": {"count": 0, "capacity": 1000}}),
    ),
    "a list's defaults": (
        template(lists={"players": {}}),
        template(lists={"players": {"values": [], "capacity": 1000}}),
    ),
    "false": (template(health={"disabled": False}, pod={"hostNetwork": False}), template(health={})),
    "empty text": (env(value=""), env()),
    "empty collections": (template(ports=[], counters={}, metadata={"labels": {}}), template()),
    "a fraction of a core": (cpu(0.5), cpu("500m")),
    "a whole core": (cpu(1), cpu("1")),
    "a volume's size": (scratch(sizeLimit="1024Mi"), scratch(sizeLimit="1Gi")),
    "a divisor": (cpu_limit(), cpu_limit(divisor="0")),
}
CHANGES = {
    "the image": (template(), template(container={"image": "game:2"})),
    "an amount": (cpu(0.5), cpu("501m")),
    "a request": (template(), cpu("500m")),
    "a divisor": (cpu_limit(), cpu_limit(divisor="1m")),
    "text that looks like an amount": (env(value="0.5"), env(value="500m")),
    "the order of arguments": (template(container={"args": ["a", "b"]}), template(container={"args": ["b", "a"]})),
    "one more argument": (template(container={"args": ["a"]}), template(container={"args": ["a", ""]})),
    "a capacity": (template(lists={"players": {}}), template(lists={"players": {"capacity": 10}})),
    "a capacity of 0": (template(counters={"rooms": {}}), template(counters={"rooms": {"capacity": 0}})),
    "a new counter": (template(), template(counters={"rooms": {"count": 0, "capacity": 1000}})),
    "a new list": (template(), template(lists={"players": {}})),
    "an empty label": (template(), template(metadata={"labels": {"canary": ""}})),
    "an empty node selector": (template(), template(pod={"nodeSelector": {"node-role.kubernetes.io/game": ""}})),
    "no token": (template(), template(pod={"automountServiceAccountToken": False})),
    "no grace period": (template(), template(pod={"terminationGracePeriodSeconds": 0})),
    "no escalation": (template(), template(container={"securityContext": {"allowPrivilegeEscalation": False}})),
    "running as root": (template(), template(pod={"securityContext": {"runAsUser": 0}})),
}


@pytest.mark.parametrize("case", COPIES)
def test_what_agones_fills_in_or_drops_is_no_change(case):
    written, copied = COPIES[case]
    assert is_same(written, copied)
    assert is_same(copied, copied)


@pytest.mark.parametrize("case", CHANGES)
def test_what_makes_a_server_differ_is_a_change(case):
    one, other = CHANGES[case]
    assert (is_same(one, other), is_same(other, one)) == (False, False)
    assert is_same(other, other)


def test_a_template_to_fall_back_on_lacks_the_field_that_the_crd_adds():
    assert as_template(template(immutableReplicas=1)).content == {"spec": template()["spec"]}


@pytest.mark.parametrize("stored", [None, {}, {"spec": None}, {"spec": []}, template(metadata={"labels": {"a b": ""}})])
def test_a_template_that_makes_no_server_is_none(stored):
    assert as_template(stored) is None


@pytest.mark.parametrize(("pairs", "is_kept"), [(COPIES, True), (CHANGES, False)])
def test_a_fleets_revision_changes_only_with_what_its_template_says(pairs, is_kept):
    for case, (one, other) in pairs.items():
        assert (fleet_revision(one) == fleet_revision(other)) == is_kept, case


def test_a_stored_revision_keeps_its_hash():
    assert fleet_revision(cpu("500m")) == "4d27de6208"


def test_a_stripped_copy_lacks_fields_and_changes_none():
    original = template(container={"newInKubernetes": True})
    assert is_stripped_copy(template(health={}), original)
    assert not is_stripped_copy(template(container={"image": "game:2"}), original)
    assert not is_stripped_copy(original, template())
