"""These tests need real programs: an API server, Helm, Prometheus or a browser. Each worker shares one API server."""

from contextlib import nullcontext

import pytest

from tests.support.browser import browser_tab, may_skip
from tests.support.cluster import new_space
from tests.support.planes import kubectl, plane_and_client  # noqa: F401
from tests.support.platforms import platforms_installed

plane, client = plane_and_client("session")


@pytest.fixture(scope="session")
async def other_platforms(plane, client):
    """Their CRDs, Kubernetes's real controllers for Deployments and ReplicaSets, and any others that are at hand."""
    async with platforms_installed(plane, client):
        yield


@pytest.fixture
async def space(client):
    async with new_space(client) as space:
        yield space


@pytest.fixture(scope="module")
async def tab():
    async with nullcontext() if may_skip() else browser_tab() as tab:
        yield tab
