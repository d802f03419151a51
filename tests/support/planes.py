"""Fixtures for a real etcd and kube-apiserver, with Agones's real CRDs if they are at hand, and for a client."""

import asyncio
import subprocess

import pytest

from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.sandbox.control_plane import control_plane
from autoscaler.sandbox.definitions import install_crds
from tests.support.shared import AGONES_CRDS


async def _plane():
    async with control_plane() as plane:
        async with connect(Credentials(plane.kubeconfig)) as client:
            await install_crds(client, AGONES_CRDS)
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
