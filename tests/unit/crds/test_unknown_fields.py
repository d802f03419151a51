"""`validate` names the fields of a set's template that its servers would silently lack."""

import pytest
import yaml

from autoscaler import load_objects, validate
from tests.support.manifests import POD, game_set
from tests.support.schemas import described, needs_agones, warnings_of
from tests.support.shared import AGONES_CRDS

DROPPED = "unknown field, so every server is made without it"


def with_container(**fields):
    return {"containers": [{"name": "game", "image": "game:1"} | fields]}


@pytest.mark.parametrize(
    ("fields", "path", "advice"),
    [
        ({"prots": [{"containerPort": 7777}]}, "prots", "did you mean ports?"),
        ({"ports": [{}, {"portpolicy": "Static"}]}, "ports[1].portpolicy", "did you mean portPolicy?"),
        ({"health": {"disable": True}}, "health.disable", "did you mean disabled?"),
        ({"sdkServer": {"log_level": "Debug"}}, "sdkServer.log_level", "did you mean logLevel?"),
        ({"counters": {"any": {"capactiy": 4}}}, "counters.any.capactiy", "did you mean capacity?"),
        ({"lists": {"any": {"value": ["a"]}}}, "lists.any.value", "did you mean values?"),
        ({"eviction": {"save": "Never"}}, "eviction.save", "did you mean safe?"),
        ({"periodSeconds": 5}, "periodSeconds", "it belongs inside health"),
        ({"nodeSelector": {"a": "b"}}, "nodeSelector", "it belongs inside template.spec"),
        ({"containers": []}, "containers", "it belongs inside template.spec, or did you mean container?"),
        ({"health": {"ports": []}}, "health.ports", "it belongs beside health, so check its indentation"),
        (
            {"template": {"spec": with_container(resources={"limit": {"cpu": 1}})}},
            "template.spec.containers[0].resources.limit",
            "did you mean limits?",
        ),
        (
            {"template": {"spec": POD["spec"] | {"health": {}}}},
            "template.spec.health",
            "it belongs in a GameServer's spec, and this is a pod's",
        ),
        ({"zzz": 1}, "zzz", "ignore this if your cluster has the field, as a newer Agones or Kubernetes may"),
    ],
)
def test_an_unknown_field_of_a_gameserver_is_named_with_advice(fields, path, advice):
    assert warnings_of({"spec": {"template": POD} | fields}) == [f"spec.template.spec.{path}: {DROPPED}; {advice}"]


def test_a_set_of_pods_is_checked_as_pods():
    spec = with_container(comand=["run"], env=[{"name": "A", "value": "b"}]) | {"nodeSelecter": {"any": "key"}}
    assert warnings_of({"spec": spec}, serverKind="Pod") == [
        f"spec.template.spec.containers[0].comand: {DROPPED}; did you mean command?",
        f"spec.template.spec.nodeSelecter: {DROPPED}; did you mean nodeSelector?",
    ]


@pytest.mark.parametrize(("kind", "spec"), [("GameServer", {"template": POD}), ("Pod", POD["spec"])])
def test_the_templates_own_metadata_is_checked(kind, spec):
    template = {"metadata": {"lables": {"a": "b"}, "finalizers": ["a.example/b"]}, "spec": spec}
    (warning,) = warnings_of(template, serverKind=kind)
    assert warning == f"spec.template.metadata.lables: {DROPPED}; did you mean labels?"


def test_nulls_free_keys_and_wrong_types_are_not_unknown_fields():
    pod = with_container(resources={"limits": {"example.com/gpu": 1}}, ports=7) | {"nodeSelector": {"zzz": "a"}}
    assert warnings_of({"spec": {"zzz": None, "health": "off", "ports": [3], "template": {"spec": pod}}}) == []


def test_a_flood_of_unknown_fields_is_cut_short():
    warnings = warnings_of({"spec": {"template": POD} | {f"zzz{index}": 1 for index in range(5000)}})
    assert warnings[20:] == ["spec.template.spec: has more unknown fields than these 20"]


def test_the_warning_has_the_line_and_cannot_steer_the_terminal(cli, write):
    manifest = game_set()
    manifest["spec"]["template"]["spec"]["ports\x1b"] = []
    text = yaml.safe_dump(manifest, sort_keys=False)
    result = cli("validate", "-f", write(text))
    assert f"input.yaml:{len(text.splitlines())}: spec.template.spec.ports\\x1b: unknown" in result.stdout
    assert (result.exit_code, "\x1b" in result.stdout) == (0, False)


@needs_agones
def test_the_fields_are_those_of_agoness_crd():
    crd = yaml.load((AGONES_CRDS / "gameservers.agones.dev.yaml").read_text(), yaml.CSafeLoader)
    spec = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    blocks = list(described("GameServer", spec))
    assert {path: ours ^ theirs for path, ours, theirs in blocks if ours != theirs} == {}
    # Each block of Agones's own is described.
    assert {path.split(".")[1] for path, _, _ in blocks if path} == {
        field for field, schema in spec["properties"].items() if schema["type"] in ("object", "array")
    }


def test_a_set_whose_kind_is_beyond_guessing_is_not_passed_over():
    (row,) = validate(load_objects([game_set(1) | {"kind": "Servers"}])).results
    assert [str(each) for each in row.errors] == ['kind: must be GameServerSet, not "Servers"']
