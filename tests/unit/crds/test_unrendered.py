"""Files that Kustomize or Helm would change are refused, since they would give the answer for other objects."""

import pytest
import yaml

from tests.support.manifests import autoscaler, buffer, fleet

PATCH = {"target": {"kind": "FleetAutoscaler"}, "patch": "- {op: add, path: /spec/minReplicas, value: 30}"}


@pytest.fixture
def save(tmp_path):
    def save(path, *documents):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(yaml.safe_dump_all(documents))

    save("base/game.yaml", fleet(), autoscaler(buffer(2)))
    save("base/kustomization.yaml", {"resources": ["./game.yaml"]})
    return save


@pytest.mark.parametrize("command", ["what-if", "order", "validate", "migrate"])
@pytest.mark.parametrize("path", ["", "prod", "prod/kustomization.yaml"])
def test_an_overlay_is_refused_with_the_command_that_renders_it(save, cli, tmp_path, command, path):
    save("prod/kustomization.yaml", {"resources": ["../base"], "patches": [PATCH]})

    result = cli(command, "-f", tmp_path / path)

    assert (result.exit_code, result.stdout) == (2, "")
    assert f"kubectl kustomize {tmp_path / 'prod'}" in result.stderr


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("kustomization.yaml", {"resources": ["game.yaml"], "namespace": "games"}),
        ("kustomization.yaml", {"resources": ["game.yaml", "../more"]}),
        ("kustomization.yaml", {"resources": []}),
        ("kustomization.yml", {"resources": ["game.yaml"], "patchesStrategicMerge": ["size.yaml"]}),
        ("Kustomization", {"resources": ["game.yaml"], "components": ["../large"]}),
        ("kustomization.yaml", "not a mapping"),
    ],
)
def test_so_is_any_kustomization_that_changes_adds_or_leaves_out(save, cli, tmp_path, name, content):
    (tmp_path / "base/kustomization.yaml").unlink()
    save(f"base/{name}", content)

    assert "kubectl kustomize" in cli("what-if", "-f", tmp_path / "base").stderr


@pytest.mark.parametrize("path", ["", "base", "base/game.yaml"])
def test_kustomizations_that_only_list_the_files_are_read(save, cli, tmp_path, path):
    save("kustomization.yaml", {"apiVersion": "kustomize.config.k8s.io/v1beta1", "resources": ["base"]})

    assert cli("what-if", "-f", tmp_path / path, "-o", "json").json["decisions"][0]["desiredReplicas"] == 2


def test_a_helm_chart_is_refused(save, cli, tmp_path):
    save("chart/Chart.yaml", {"apiVersion": "v2", "name": "game"})
    save("chart/templates/game.yaml", fleet(), autoscaler(buffer(2)))

    result = cli("what-if", "-f", tmp_path / "chart")

    assert result.exit_code == 2
    assert f"helm template {tmp_path / 'chart'}" in result.stderr
