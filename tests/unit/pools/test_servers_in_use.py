"""A pool's budget yields to servers in use."""

from autoscaler import load_objects, what_if
from tests.support.manifests import autoscaler, buffer, fleet, pool, servers


def test_a_target_with_more_matches_than_replicas_grows_to_them_though_the_budget_is_spent():
    """A set that is made again starts so. Any fewer replicas would give its matches the marks of overflow."""
    other = fleet(10, "other"), autoscaler(buffer(10), "other", fleetName="other")
    objects = [pool(maxServers=10), fleet(1), *servers(6, "Allocated"), autoscaler(buffer(5)), *other]
    rows = what_if(load_objects(objects)).decisions
    assert next(row.desired_replicas for row in rows if row.name == "scaler") == 6
