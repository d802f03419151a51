"""A kubeconfig that can't be read."""

import pytest

from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import ClusterError


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("users:\n\t- token: s3cret\n", "line 2 of config is not YAML"),
        ("s3cret", "not a kubeconfig"),
        pytest.param("s3cret: " + "[" * 600 + "]" * 600, "config nests too deeply", id="deep"),
    ],
)
async def test_a_broken_file_is_refused_without_quoting_it(write, text, cause):
    with pytest.raises(ClusterError, match=cause) as refusal:
        await Credentials(write(text, "config")).load()
    assert "s3cret" not in str(refusal.value)
