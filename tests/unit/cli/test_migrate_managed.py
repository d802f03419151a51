"""`migrate` warns about objects that something else manages, and does not pass that claim on."""

import pytest

from tests.support.manifests import AGONES_KIND, autoscaler, buffer, fleet

OWNER = {"apiVersion": "example.com/v1", "kind": "ServerGroup", "name": "arena", "uid": "u", "controller": True}
HELM = {
    "labels": {"app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/instance": "eu", "helm.sh/chart": "g-1"},
    "annotations": {"meta.helm.sh/release-name": "eu", "meta.helm.sh/release-namespace": "ns"},
}
MANAGED = {
    "its owner ServerGroup arena": {"ownerReferences": [OWNER]},
    "the Helm release eu": HELM,
    "Helm": {"labels": HELM["labels"]},
    "the Argo CD application eu": {
        "annotations": {
            "argocd.argoproj.io/tracking-id": "eu:agones.dev/Fleet:ns/game",
            "argocd.argoproj.io/installation-id": "1",
        }
    },
    "the Argo CD application us": {"labels": {"argocd.argoproj.io/instance": "us"}},
    "whatever set its label app.kubernetes.io/instance": {"labels": {"app.kubernetes.io/instance": "eu"}},
    "the Flux Kustomization eu": {
        "labels": {"kustomize.toolkit.fluxcd.io/name": "eu", "kustomize.toolkit.fluxcd.io/namespace": "flux"}
    },
    "the Flux HelmRelease eu and the Helm release eu": HELM | {"labels": {"helm.toolkit.fluxcd.io/name": "eu"}},
    "a kubectl apply set": {"labels": {"applyset.kubernetes.io/part-of": "applyset-x-v1"}},
}


def marked(metadata, api_version=AGONES_KIND):
    manifests = [fleet(), autoscaler(buffer(2), api_version=api_version)]
    return [each | {"metadata": each["metadata"] | metadata} for each in manifests]


def warnings_in(result):
    return [line.removeprefix("warning: ") for line in result.stderr.splitlines() if line.startswith("warning: ")]


@pytest.mark.parametrize("manager", MANAGED)
def test_the_manager_is_named_and_its_marks_are_not_copied(cli, write, manager):
    result = cli("migrate", "--fleets", "-f", write(marked(MANAGED[manager])), "-o", "json")
    assert sorted(each.partition(",")[0] for each in warnings_in(result)) == [
        f"Agones's FleetAutoscaler default/scaler is managed by {manager}",
        f"Fleet default/game is managed by {manager}",
    ]
    assert [each["metadata"] for each in result.json["items"]] == [{"name": "game"}, {"name": "scaler"}]
    assert [key for key in MANAGED[manager].get("labels", ()) if result.stderr.count(key) < 2] == []
    assert result.exit_code == 0


def test_a_fleet_that_stays_draws_no_warning(cli, write):
    (warning,) = warnings_in(cli("migrate", "-f", write(marked(HELM))))
    assert warning.startswith("Agones's FleetAutoscaler default/scaler is managed by the Helm release eu")


def test_other_marks_and_guards_against_pruning_are_kept(cli, write):
    guards = {
        "argocd.argoproj.io/sync-options": "Prune=false",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
        "helm.sh/resource-policy": "keep",
    }
    metadata = {"labels": {"app.kubernetes.io/name": "game", "shard": "a"}, "annotations": guards}
    result = cli("migrate", "--fleets", "-f", write(marked(metadata)), "-o", "json")
    assert (result.json["items"][0]["metadata"], warnings_in(result)) == ({"name": "game"} | metadata, [])


def test_our_own_autoscaler_stays_its_managers(cli, write):
    result = cli("migrate", "--fleets", "-f", write(marked(HELM, "fleetscale.dev/v1")), "-o", "json")
    assert result.json["items"][1]["metadata"] == {"name": "scaler"} | HELM
    assert "the Helm release eu, which may point it back at the Fleet" in result.stderr


@pytest.mark.parametrize("references", ["text", [None, 3, {"kind": "A"}], {"kind": "A", "name": "b"}])
def test_malformed_owners_name_nobody(cli, write, references):
    result = cli("migrate", "--fleets", "-f", write(marked({"ownerReferences": references})))
    assert (result.exit_code, warnings_in(result)) == (0, [])


def test_an_owners_name_cannot_steer_the_terminal(cli, write):
    result = cli("migrate", "-f", write(marked({"ownerReferences": [OWNER | {"name": "a\x1b[2J\nb"}]})))
    assert "ServerGroup a\\x1b[2J\\nb," in result.stderr
