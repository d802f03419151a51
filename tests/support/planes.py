"""Fixtures for a real etcd and kube-apiserver, with Agones's real CRDs if they are at hand, and for a client."""

import asyncio
import fcntl
import os
import subprocess

import pytest

from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import CRDS
from autoscaler.sandbox.control_plane import control_plane
from autoscaler.sandbox.definitions import install_crds, wait_until_served
from tests.support.cluster import eventually
from tests.support.shared import AGONES_CRDS


async def _not_established(client):
    def is_established(crd):
        conditions = crd["status"]["conditions"] or ()
        return any(found["type"] == "Established" and found["status"] == "True" for found in conditions)

    return [crd["metadata"]["name"] for crd in await client.items(CRDS.path()) if not is_established(crd)]


async def _saved_with_crds(tmp_path_factory):
    """Installs the CRDs once for the whole run, since that costs twice as much as starting an API server."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    saved = folder / "etcd-with-crds"
    with saved.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not saved.exists():
            async with control_plane() as plane:
                async with connect(Credentials(plane.kubeconfig)) as client:
                    await install_crds(client, AGONES_CRDS)
                    # A CRD is served a moment before it is marked so, and the next API server would never mark it.
                    await eventually(lambda: _not_established(client), [])
                plane.stop_and_save(saved)
    return saved


async def _plane(tmp_path_factory):
    async with control_plane(saved=await _saved_with_crds(tmp_path_factory)) as plane:
        async with connect(Credentials(plane.kubeconfig)) as client:
            for crd in await client.items(CRDS.path()):
                await wait_until_served(client, crd)
        yield plane


async def _client(plane):
    async with connect(Credentials(plane.kubeconfig)) as client:
        yield client


def plane_and_client(scope="module"):
    """A test module that assigns these gets an API server of its own."""
    return pytest.fixture(scope=scope, name="plane")(_plane), pytest.fixture(scope=scope, name="client")(_client)


@pytest.fixture
def kubectl(plane, space):
    """Runs kubectl in the test's namespace."""

    def kubectl(*arguments):
        command = [plane.programs / "kubectl", "--kubeconfig", plane.kubeconfig, "--cache-dir", plane.folder]
        return asyncio.to_thread(
            subprocess.run, [*command, "-n", space.name, *arguments], capture_output=True, text=True
        )

    return kubectl
