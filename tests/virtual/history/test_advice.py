"""What `tune` and `compare` make of records in which some players were not seen, or waited. In virtual time."""

import asyncio

import pytest

from autoscaler.simulation.recorded.fetching import fetch_past, fetch_present
from tests.support.manifests import autoscaler, buffer
from tests.support.record import KEY, controllers_of
from tests.support.virtual_time import in_virtual_time
from tests.virtual.history.test_waits import matchmaking


@pytest.fixture
def surge(monkeypatch):
    """Records 30 tickets in 5 s on a buffer of 10, and has the commands read that record."""

    @in_virtual_time
    async def surge(reports, **settings):
        async with matchmaking(buffer(10), reports, **settings) as (cluster, tickets):
            await tickets.come(30, over=5)
            await asyncio.sleep(120)
            present = await fetch_present(cluster.api, KEY)
            past = {
                for_tuning: await fetch_past(controllers_of(cluster), KEY, 3600, for_tuning=for_tuning)
                for for_tuning in (False, True)
            }
        for command in ("compare", "simulate"):
            monkeypatch.setattr(
                f"autoscaler.cli.{command}.read_record", lambda *_, for_tuning=False, **__: (past[for_tuning], present)
            )

    return surge


def tuned_buffer(tuning):
    sizes = [candidate["policy"].get("buffer", {}).get("bufferSize") for candidate in tuning["candidates"]]
    return next(size for size in sizes if isinstance(size, int))


@pytest.mark.parametrize("reports", ["totals", None])
def test_tune_finds_the_buffer_that_a_line_needed_and_allows_no_wait_unasked(cli, surge, reports):
    surge(reports)
    tuning = cli("tune", "--recorded", "scaler", "--no-best-buffer", "-o", "json").json
    assert (tuned_buffer(tuning), tuning["today"]["requests"]) == (30, 30)
    assert "maxWait" not in str(tuning["candidates"])


@in_virtual_time
async def test_tune_does_not_take_a_line_that_grew_for_minutes_to_have_come_at_once():
    async with matchmaking(buffer(4), None, stay=60) as (cluster, tickets):
        await tickets.come(60, over=180)
        await asyncio.sleep(6)
        (workload,) = (await fetch_past(controllers_of(cluster), KEY, 3600, for_tuning=True)).recording.played
    assert max(tickets.served) > 60
    assert [at - workload.arrivals[0] for at in workload.arrivals] == pytest.approx(range(0, 180, 3), abs=10)


def test_tune_does_not_call_a_buffer_enough_that_turned_players_away_unseen(cli, surge):
    surge(None, patience=0)
    tuning = cli("tune", "--recorded", "scaler", "--no-best-buffer", "-o", "json").json
    assert (tuned_buffer(tuning) >= 30, tuning["today"]["missed"] >= 20) == (True, True)


def test_tune_does_not_say_that_a_setting_holds_on_no_request(cli, surge):
    surge(None)
    text = cli("tune", "--recorded", "scaler", "--no-best-buffer").stdout
    assert ("could not be checked" in text, "so it holds" in text) == (True, False)


def test_compare_owns_up_to_a_short_shortage_in_which_it_saw_nobody(cli, surge, write):
    surge(None, patience=0)
    found = cli("compare", "scaler", "--no-best-buffer", "-f", write([autoscaler(buffer(30), "roomy")]), "-o", "json")
    (verdict,) = found.json["verdicts"]
    assert (verdict["outcome"], "can't be told" in verdict["sentence"]) == ("TradeOff", True)


@pytest.mark.parametrize(("reports", "flags"), [(None, ["--wait", "45s"]), ("totals", ["--no-demand"])])
def test_compare_tries_a_reporter_or_none_and_checks_itself_on_what_ran(cli, surge, write, reports, flags):
    surge(reports)
    none = write([autoscaler(buffer(0), "none")])
    found = cli("compare", "scaler", "--no-best-buffer", "-f", none, "-o", "json", *flags).json
    assert (found["checkPassed"], [verdict["name"] for verdict in found["verdicts"]]) == (True, ["scaler", "none"])
    assert found["runs"][2]["missed"] == (30 if reports else 0)


def test_no_demand_is_refused_where_nobody_waits(cli, surge):
    surge(None, patience=0)
    for command in (["compare"], ["simulate", "--recorded"], ["tune", "--recorded"]):
        result = cli(*command, "scaler", "--no-demand")
        assert (result.exit_code, "--no-demand needs --wait" in result.stderr) == (2, True)
