"""The release command with the real buildah and registry, and what it publishes on real nodes."""

import json
import platform
import sys
import tarfile

import pytest
import yaml

from tests.cluster.harness.layout import REGISTRY
from tests.cluster.harness.shell import CommandFailed, kubectl, run
from tests.cluster.support import chart
from tests.cluster.support.steps import eventually
from tests.support.release import git, tagged_checkout

OWN_PLATFORM = {"x86_64": "linux/amd64", "aarch64": "linux/arm64"}[platform.machine()]
NAMESPACE = ("--namespace", chart.NAMESPACE)


async def release(checkout, *options):
    command = [sys.executable, "-m", "tools.release", f"--registry={REGISTRY}/Acme", "--build-flag=--pull=never"]
    await run(*command, *options, cwd=checkout)


def platforms_in(archive):
    """Returns the platforms of the archive's one manifest list, each of whose layers must be there."""
    with tarfile.open(archive) as tar:

        def blob(descriptor):
            return tar.extractfile("blobs/" + descriptor["digest"].replace(":", "/"))

        (manifest_list,) = json.load(tar.extractfile("index.json"))["manifests"]
        images = json.load(blob(manifest_list))["manifests"]
        for image in images:
            assert all(blob(layer) for layer in json.load(blob(image))["layers"])
    return [f"linux/{image['platform']['architecture']}" for image in images]


async def runs_the_release():
    pods = await chart.replicas()
    images = {container["image"] for pod in pods for container in pod["spec"]["containers"]}
    assert images == {f"{REGISTRY}/acme/fleetscale:1.2.0-rc.1"}
    await eventually(chart.has_leader, True)
    program = ["/opt/fleetscale/bin/fleetscale", "--version"]
    assert await kubectl("exec", *NAMESPACE, pods[0]["metadata"]["name"], "--", *program) == "fleetscale 1.2.0rc1\n"


async def test_the_published_chart_and_the_manifest_install_as_they_are(not_installed, tmp_path):
    checkout = tagged_checkout(tmp_path / "checkout", "1.2.0rc1", "v1.2.0-rc.1")
    options = [f"--platforms={OWN_PLATFORM}", "--tag=v1.2.0-rc.1", "--push", "--plain-http"]
    await release(checkout, *options)
    folder = checkout / "dist/1.2.0-rc.1"
    await run("sha256sum", "--check", "--strict", "SHA256SUMS", cwd=folder)
    assert platforms_in(folder / "fleetscale-1.2.0-rc.1.oci.tar") == [OWN_PLATFORM]
    with pytest.raises(CommandFailed, match="is already in oci://"):
        await release(checkout, *options)

    published = [f"oci://{REGISTRY}/acme/charts/fleetscale", "--version=1.2.0-rc.1", "--plain-http"]
    await run("helm", "install", "fleetscale", *published, *NAMESPACE, "--create-namespace", "--wait", "--timeout=3m")
    await runs_the_release()
    await chart.uninstall()
    await kubectl("delete", "lease", "fleetscale", *NAMESPACE, "--ignore-not-found")

    manifest = folder / "fleetscale.yaml"
    try:
        await kubectl("apply", "--server-side", "--force-conflicts", "-f", manifest)
        await kubectl("rollout", "status", "deployment/fleetscale", *NAMESPACE, "--timeout=3m")
        await runs_the_release()
    finally:
        # As with Helm, the CRDs and the namespace stay for the next test.
        objects = filter(None, yaml.safe_load_all(manifest.read_text()))
        rest = [item for item in objects if item["kind"] not in ("CustomResourceDefinition", "Namespace")]
        await kubectl("delete", "--ignore-not-found", "-f", "-", stdin=yaml.safe_dump_all(rest))


async def test_two_platforms_go_into_one_list_however_often_it_is_built(tmp_path):
    """The Dockerfile is a stand-in that runs nothing, since there is no emulator here."""
    checkout = tagged_checkout(tmp_path / "checkout", "1.3.0", "v1.3.0")
    (checkout / "deploy/Dockerfile").write_text("FROM scratch\nCOPY README.md /\n")
    git(checkout, "commit", "--all", "--message=Run nothing")
    for _ in range(2):
        await release(checkout)
        assert platforms_in(checkout / "dist/1.3.0/fleetscale-1.3.0.oci.tar") == ["linux/amd64", "linux/arm64"]
    assert "fleetscale-release" not in await run("buildah", "images")
