"""`compare` and `--recorded` as an operator runs them, on a real API server with stand-ins for Agones and players."""

import asyncio
from random import Random

import pytest
import yaml

from autoscaler.kube.background import in_background
from autoscaler.sandbox.agones_stand_in import AgonesStandIn
from autoscaler.sandbox.players_stand_in import PlayersStandIn
from tests.support.cluster import eventually, new_space
from tests.support.installed import installed_controller
from tests.support.manifests import autoscaler, buffer, every, fleet, game_set, set_autoscaler

NOBODY = "http://127.0.0.1:1"
LEAN = autoscaler(buffer(12), "lean", fleetName="whatever")


@pytest.fixture(scope="module")
async def evening(plane, client, tmp_path_factory):
    """Matches have been played on a set for 15 s. Another autoscaler has no target."""
    async with new_space(client) as space, in_background(AgonesStandIn(client, space.name, startup_seconds=1).run()):
        await space.create(game_set(20), set_autoscaler(buffer(20), sync=every(2)))
        await space.create(autoscaler(buffer(1), "lost", fleetName="nowhere"))
        log = tmp_path_factory.mktemp("evening") / "log"
        async with installed_controller(plane, log, watchNamespace=space.name) as controller:
            await eventually(space.states, {"Ready": 20})
            players, random = PlayersStandIn(client, space.name, "game"), Random(1)
            async with asyncio.TaskGroup() as matches:
                for _ in range(24):
                    matches.create_task(players.play(random.uniform(2, 6)))
                    await asyncio.sleep(random.uniform(0, 0.8))
            assert players.served == 24
            yield space, controller.history_url


@pytest.fixture
def run(cli, plane, evening):
    def run(*arguments, url=evening[1], kubeconfig=plane.kubeconfig):
        return asyncio.to_thread(cli, *arguments, "--kubeconfig", kubeconfig, "--controller", url)

    return run


async def test_the_policy_that_ran_replays_to_within_5_percent(run):
    result = await run("compare", "scaler", "-o", "json", "--price", "3600")
    actual, replayed = result.json["runs"]
    print(f"\noff by {result.json['replayError']:+.2%}")
    assert (result.exit_code, actual["name"], replayed["name"]) == (0, "actual", "scaler")
    assert (actual["requests"], replayed["requests"], replayed["warnings"]) == (24, 24, [])
    assert replayed["serverHours"] == pytest.approx(actual["serverHours"], rel=0.05)
    assert actual["cost"] > 20 * 10


async def test_text_ends_with_the_answer_and_the_page_has_it_too(run, write):
    text = (await run("compare", "scaler", "-f", write([LEAN]))).stdout
    assert [line.split()[0] for line in text.splitlines()[:4]] == ["NAME", "actual", "scaler", "lean"]
    assert text.splitlines()[-1].startswith("Yes, lean would have done better")
    page = (await run("compare", "scaler", "-f", write([LEAN]), "-o", "html")).stdout
    assert (page.startswith("<!doctype html>"), "Yes, lean would have done better" in page) == (True, True)


async def test_without_the_cluster_it_needs_a_policy_from_a_file(run, write, tmp_path):
    result = await run("compare", "scaler", kubeconfig=tmp_path / "none")
    assert (result.exit_code, "give one with -f" in result.stderr) == (2, True)
    result = await run("compare", "scaler", "-f", write([LEAN]), "-o", "json", kubeconfig=tmp_path / "none")
    assert (result.exit_code, [each["name"] for each in result.json["runs"]]) == (0, ["actual", "lean"])


async def test_a_broken_file_is_reported_and_the_rest_is_replayed(run, write):
    result = await run("compare", "scaler", "-f", write([LEAN, autoscaler(buffer(-1), "bad")]), "-o", "json")
    assert (result.exit_code, [each["name"] for each in result.json["verdicts"]]) == (1, ["lean"])
    assert "bufferSize" in result.json["runs"][3]["error"]
    result = await run("compare", "scaler", "-f", write([fleet()]))
    assert (result.exit_code, "no FleetAutoscaler in the files" in result.stderr) == (2, True)


async def test_simulate_plays_the_recorded_autoscaler_or_those_of_a_file(run, write):
    async def runs(*flags):
        return (await run("simulate", "--recorded", "scaler", "-o", "json", *flags)).json["runs"]

    assert [(each["name"], each["requests"]) for each in await runs()] == [("scaler", 24)]
    (usual,), (slow,) = await runs("-f", write([LEAN])), await runs("-f", write([LEAN]), "--startup", "1m")
    assert (usual["name"], usual["missed"], slow["missed"] >= 12) == ("lean", 0, True)


async def test_tune_prints_the_recorded_autoscaler_with_another_policy(run, evening):
    manifest = yaml.safe_load((await run("tune", "--recorded", "scaler", "--target", "90%")).stdout)
    assert manifest["metadata"] == {"name": "scaler", "namespace": evening[0].name}
    assert (manifest["spec"]["scaleTargetRef"]["name"], manifest["spec"]["policy"] != buffer(20)) == ("game", True)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["compare", "nobody"], 1, "knows an autoscaler default/nobody"),
        (["compare", "lost"], 2, "nothing is recorded of"),
        (["compare", "scaler", "--since", "2s"], 2, "too short"),
        (["compare", "scaler", "--since", "15d"], 2, "from 1s to 14d"),
        (["compare", "scaler", "-f", "absent.yaml"], 2, "absent.yaml"),
        (["simulate", "--recorded", "nobody"], 1, "knows an autoscaler default/nobody"),
        (["simulate", "--recorded", ""], 2, "not the name of an object"),
        (["simulate", "--recorded", "scaler", "--trace", "a.csv", "--match", "1m"], 2, "go with --trace, --match"),
        (["tune", "--recorded", "scaler", "--last", "15d"], 2, "at most 14d"),
    ],
)
async def test_what_cannot_be_answered_is_refused(run, arguments, code, words):
    result = await run(*arguments)
    assert (result.exit_code, words in result.stderr) == (code, True), result.stderr


async def test_without_a_controller_there_is_nothing_to_replay(run):
    result = await run("compare", "scaler", "-o", "json", url=NOBODY)
    assert (result.exit_code, result.json["runs"]) == (2, [])
    assert "can't reach the controller, which alone has the requests" in result.stderr
