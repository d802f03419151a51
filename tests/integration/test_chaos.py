"""Short runs of `make chaos`: on the two platforms whose controllers have lost servers, and a mixed one."""

from dataclasses import replace

import pytest

from tests.chaos.mixed.run import MIXED, run_mixed
from tests.chaos.run import run_chaos
from tests.chaos.settings import Settings


@pytest.mark.alone
async def test_no_claim_is_lost_under_every_kind_of_fault(tmp_path):
    settings = Settings(seconds=20, servers=60, claims=30)
    reports = await run_chaos(["Deployment", "OpenKruiseGame"], 1, settings, tmp_path)
    assert [each.passed for each in reports] == [True, True], "\n".join(map(str, reports))
    assert reports[0].faults["leader kills"] == reports[0].faults["API server restarts"] == 1


@pytest.mark.alone
async def test_nothing_goes_wrong_with_every_feature_in_use_at_once(tmp_path):
    report = await run_mixed(1, replace(MIXED, seconds=25, claims=60, games=4), tmp_path)
    assert report.passed, f"{report}\n  logs:   {tmp_path}"
