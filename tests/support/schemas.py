"""Compares the fields that we know of a server with those of a real schema."""

import pytest

from autoscaler import load_objects, validate
from crds.external.server_fields import fields_of
from tests.support.manifests import game_set
from tests.support.shared import AGONES_CRDS

needs_agones = pytest.mark.skipif(AGONES_CRDS is None, reason="needs ../shared/crds/agones")


def warnings_of(template, **spec):
    manifest = game_set(1, **spec)
    manifest["spec"]["template"] = template
    (row,) = validate(load_objects([manifest])).results
    assert row.valid
    return row.warnings


def described(block, schema, resolve=lambda schema: schema, path=""):
    """Yields the path of each block that we describe, our fields there, and the schema's."""
    schema = resolve(schema)
    schema = resolve(schema.get("items", schema))
    if block.startswith("*"):
        block, schema = block[1:], schema["additionalProperties"]
    ours, theirs = fields_of(block), schema["properties"]
    yield path, ours.keys(), theirs.keys()
    for field in ours.keys() & theirs.keys():
        if ours[field]:
            yield from described(ours[field], theirs[field], resolve, f"{path}.{field}")
