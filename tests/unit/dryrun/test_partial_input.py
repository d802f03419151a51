"""Input that is incomplete, too large, or has more than our own kinds."""

import pytest

from autoscaler import InputError, load_objects, validate, what_if
from tests.support.decisions import decision
from tests.support.manifests import autoscaler, buffer, fleet, server

FLEET_REF = {"apiVersion": "agones.dev/v1", "kind": "Fleet", "name": "game"}


@pytest.mark.parametrize("kind", ["autoscaling/v2 HorizontalPodAutoscaler", "keda.sh/v1alpha1 ScaledObject"])
@pytest.mark.parametrize(("name", "mode", "warns"), [("game", "Apply", 1), ("game", "Advise", 0), ("x", "Apply", 0)])
def test_another_kind_of_autoscaler_on_the_same_target_is_a_conflict(kind, name, mode, warns):
    other = dict(zip(("apiVersion", "kind"), kind.split(), strict=True))
    other |= {"metadata": {"name": "theirs"}, "spec": {"scaleTargetRef": FLEET_REF | {"name": name}}}
    (row,) = validate(load_objects([fleet(1), autoscaler(buffer(2), mode=mode), other])).results
    assert sum(f"{other['kind']} theirs also scales" in each for each in row.warnings) == warns


def test_a_generated_name_is_valid():
    assert validate(load_objects([autoscaler(buffer(2)) | {"metadata": {"generateName": "game-"}}])).ok


def test_servers_without_their_fleet_are_enough():
    assert decision(autoscaler(buffer(2)), server("a", "Allocated"), server("b")).desired_replicas == 3


def test_assumed_servers_are_limited_in_all(monkeypatch):
    monkeypatch.setattr("autoscaler.dryrun.assumptions.MAX_ASSUMED_IN_ALL", 50)
    objects = [each for name in "abc" for each in (fleet(20, name), autoscaler(buffer(2), name, fleetName=name))]
    with pytest.raises(InputError, match="over 50 assumed servers in all"):
        what_if(load_objects(objects))
    assert what_if(load_objects(objects), "a").ok
