"""What a new platform gets from the parts that all platforms share."""

import msgspec
import pytest

from autoscaler.platforms.deployment import DEPLOYMENT
from autoscaler.platforms.registry import PLATFORMS, SERVER_KINDS, WORKLOAD_PODS
from autoscaler.platforms.steering import read_child
from autoscaler.state.records import server_record
from crds.external.gameserver import ServerMetadata
from policies.servers import READY, Server
from tests.support.workloads import pod


def test_a_fence_does_not_make_a_server_draining():
    """A draining server is no victim, so the commit would lower replicas and name nobody."""
    fence = DEPLOYMENT.hand_off.fence(Server("a", READY))
    assert not read_child(msgspec.convert(fence["metadata"], ServerMetadata)).draining


def test_no_two_kinds_of_server_watch_the_same_objects():
    watched = [(kind.resource, kind.selector) for kind in SERVER_KINDS]
    assert len(set(watched)) == len(watched)


@pytest.mark.parametrize("kind", ["Deployment", "CloneSet"])
def test_the_one_watch_of_pods_gives_each_to_its_own_workload(kind):
    owner = server_record(pod("p", of=kind), WORKLOAD_PODS).owner
    assert owner.kind == kind
    assert PLATFORMS[owner.group, owner.kind].servers is WORKLOAD_PODS
