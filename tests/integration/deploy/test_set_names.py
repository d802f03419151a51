"""Several projects have a kind called GameServerSet. The manual's names for them are tried with the real kubectl."""

import re

from tests.support.shared import ROOT

GROUPS = {"fleetscale": "fleetscale.dev", "OpenKruiseGame": "game.kruise.io", "Carrier": "carrier.ocgi.dev"}


async def test_each_name_in_the_manual_lists_its_own_projects_sets(other_platforms, kubectl, tmp_path):
    page = (ROOT / "docs/reference/gameserverset.md").read_text()
    names = dict(re.findall(r"^\| (\w+) \| `kubectl get (\S+)` \|$", page, re.MULTILINE))
    for project, group in GROUPS.items():
        log = (await kubectl("get", names[project], "-v=6", "--cache-dir", tmp_path)).stderr
        assert re.findall(r"/apis/([^/]+)/\S+/gameserversets", log) == [group]
