import json

from tests.cluster.harness.images import build_fleetscale, size_of
from tests.cluster.harness.shell import kubectl
from tests.cluster.support import chart
from tests.cluster.support.steps import in_play

# Prints each place on the pod's own disks in which a file can be made.
WRITABLE = """
import json, os
import extism, webhooks.client.prometheus
places = [place for place, folders, _ in os.walk("/") if not place.startswith(("/proc", "/sys", "/dev"))]
print(json.dumps([os.getuid(), [place for place in places if os.access(place, os.W_OK)]]))
"""


async def test_the_image_is_small():
    assert await size_of(await build_fleetscale(chart.TODAY.source)) <= 290e6


async def test_it_runs_as_any_user_with_nothing_writable_but_its_record(not_installed, games, players):
    await chart.TODAY.install(platforms={"pods": True}, podSecurityContext={"runAsUser": 54321, "runAsGroup": 0})
    await in_play(games[:1], players, matches=1)
    python = ["/opt/fleetscale/bin/python", "-c", WRITABLE]
    output = await kubectl("exec", "-n", chart.NAMESPACE, "deployment/fleetscale", "--", *python)
    assert json.loads(output) == [54321, ["/history"]]
