"""The short form, for CI: build, install, grow, drain and uninstall."""

from tests.cluster.harness.shell import kubectl
from tests.cluster.support import chart
from tests.cluster.support.fixtures import VALUES
from tests.cluster.support.steps import drain_under


async def test_the_image_and_the_chart_scale_a_fleet_through_a_drain_and_leave_nothing(not_installed, games, players):
    await chart.TODAY.install(**VALUES)
    await drain_under(games, players)
    assert "Traceback" not in await chart.save_logs("short")
    await chart.uninstall()
    assert await kubectl("get", "all,leases,pvc,roles,pdb", "-n", chart.NAMESPACE, "-o", "name") == ""
