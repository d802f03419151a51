"""The generated CRDs, as files."""

import json

from autoscaler import load_objects, validate
from autoscaler.manifests.definitions import GENERATED, definitions, rendered
from tests.support.manifests import game_set


def test_the_checked_in_crds_are_current():
    on_disk = {file.name: file.read_text() for file in GENERATED.iterdir()}
    assert on_disk == rendered(), "run make generate"


def test_a_crd_fits_in_the_annotation_that_a_plain_kubectl_apply_writes():
    assert max(len(json.dumps(crd)) for crd in definitions()) < 240_000


def test_every_field_has_a_description():
    def undescribed(schema, path):
        for name, child in schema.get("properties", schema.get("items", {}).get("properties", {})).items():
            if not child.get("description"):
                yield f"{path}.{name}"
            yield from undescribed(child, f"{path}.{name}")

    for crd in definitions():
        assert list(undescribed(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], "")) == []


def test_a_gate_that_cannot_be_asked_is_only_a_warning():
    gate = {"url": "prometheus:9090", "query": "up", "above": 0}
    (row,) = validate(load_objects([game_set(strategy={"abortOn": {"prometheus": gate}})])).results
    assert (row.errors, row.warnings) == (
        [],
        ["spec.strategy.abortOn.prometheus.url: is not an http or https address, so every release will pause"],
    )
