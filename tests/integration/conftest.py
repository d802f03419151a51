"""These tests need real programs: an API server, Helm, Prometheus or a browser. Each worker shares one API server."""

import signal
from contextlib import nullcontext
from pathlib import Path

import pytest

from tests.support import installed
from tests.support.browser import browser_tab, may_skip
from tests.support.cluster import new_space
from tests.support.planes import kubectl, plane_and_client  # noqa: F401
from tests.support.platforms import platforms_installed

# A worker takes a file at a time. These take longest, so they go first and none is left to run on its own at the end.
LONGEST = (
    "test_moves.py",
    "test_interruptions.py",
    "test_monitoring.py",
    "test_hand_offs.py",
    "test_on_nodes.py",
)

plane, client = plane_and_client("session")


def pytest_collection_modifyitems(items):
    here = Path(__file__).parent
    items.sort(key=lambda item: not (item.path.name in LONGEST and here in item.path.parents))


@pytest.fixture(scope="session", autouse=True)
def forked_controllers():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(installed, "DEFAULT_PROGRAM", installed.FORKED)
        yield


@pytest.fixture(scope="session", autouse=True)
def children_get_ctrl_c():
    """A shell's background job ignores SIGINT, and our children would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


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
