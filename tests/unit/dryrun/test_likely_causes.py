"""The cause that is named when YAML can't be parsed."""

import pytest

from autoscaler.manifests.sources import read_bytes


@pytest.mark.parametrize("alias", ["other", "limit"])
def test_the_likely_cause_does_not_depend_on_what_an_alias_is_called(alias):
    (problem,) = read_bytes(f"a: *{alias}\nb:\n\tc: 1\n".encode(), "f.yaml")
    assert "indented with a tab" in problem.message


def test_a_document_over_a_limit_is_not_blamed_on_anything_else():
    (problem,) = read_bytes(b"a: '{{ x }}'\nb: " + b"[" * 200 + b"]" * 200, "f.yaml")
    assert "deeper than the limit" in problem.message
