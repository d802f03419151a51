import pytest

from tests.support.decisions import order_of
from tests.support.manifests import fleet, server


def test_packed_goes_by_node_fullness_then_node_then_readiness_then_name():
    row = order_of(
        fleet(),
        server("a", node="full"),
        server("b", node="n2"),
        server("c", node="n1"),
        server("d", "Scheduled", node="n1"),
        server("e", "Starting", node=""),
        server("stranger", "Allocated", node="full", owner=None, namespace="elsewhere"),
        server("busy", "Allocated", node="n3"),
        server("held", "Reserved", node="n3"),
        server("broken", "Unhealthy", node="n3"),
    )
    assert row.order == ["e", "d", "c", "b", "a"]
    assert row.reasons["d"] == "its node has 1 Ready or Allocated (emptiest first); not yet Ready"


def test_distributed_takes_the_oldest_first():
    members = [
        server(name, creationTimestamp=f"2026-01-0{day}T00:00:00Z") for name, day in zip("abc", "312", strict=True)
    ]
    assert order_of(fleet(scheduling="Distributed"), *members).order == ["b", "c", "a"]


@pytest.mark.parametrize("scheduling", ["Packed", "Distributed"])
@pytest.mark.parametrize(("direction", "expected"), [("Ascending", "cba"), ("Descending", "bca")])
def test_priorities_compare_free_capacity_and_a_server_without_the_key_goes_last(scheduling, direction, expected):
    target = fleet(scheduling=scheduling, priorities=[{"type": "List", "key": "players", "order": direction}])
    members = server("a"), server("b", count=5, capacity=10), server("c", count=0, capacity=2)
    assert order_of(target, *members).order == list(expected)
