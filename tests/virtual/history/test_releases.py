"""The dashboard, `status` and `why` say of a release what `release status` says. The API server is a stand-in."""

import asyncio
import html
import re
import shlex

import msgspec
import pytest

from autoscaler.cli.output.release import show_release
from autoscaler.cli.output.status import show_status
from autoscaler.cli.output.why import show_why, why_json
from autoscaler.history.client import Controllers, Unreachable, When
from autoscaler.history.reader import Reader
from autoscaler.history.releases.past import present_release, releases_in
from autoscaler.history.why import history_at
from autoscaler.kube.resources import ObjectKey
from autoscaler.operations import release as requests
from autoscaler.web.dashboard import pages  # noqa: F401 (It gives the templates their filters.)
from autoscaler.web.rendering import TEMPLATES
from policies.model.troubles import CRITICAL
from tests.support.manifests import buffer
from tests.support.matches import CRASHING, crashing_after
from tests.support.record import KEY, controllers_of
from tests.support.virtual_fleets import virtual_fleet
from tests.support.virtual_matches import virtual_matches
from tests.support.virtual_time import in_virtual_time
from webhooks.client.errors import CalloutError

GAME = ObjectKey("ns", "game")
FATE = crashing_after(6, length=(50, 70))
GATE = {"url": "http://prometheus.secret:9090", "query": "secret_total", "above": 1}


def plain(text):
    return " ".join(text.replace("`", "").split())


def reader_of(cluster, *, is_down=False):
    async def find():
        raise Unreachable("it is down")

    return Reader(Controllers(find) if is_down else controllers_of(cluster), cluster.api, "ns")


def section_of(row):
    page = TEMPLATES.get_template("dashboard/release.html").render(row=row, CRITICAL=CRITICAL)
    return plain(html.unescape(re.sub(r"<[^>]+>", " ", re.sub(r"</?code>", "", page))))


async def shown_alike(matches, capsys, words, verb):
    """Checks the page against `release status`, live and from status, and returns the first step's words."""
    cluster = matches.cluster
    await asyncio.sleep(1)
    state = await requests.read_release(cluster.api, GAME)
    capsys.readouterr()
    show_release(state, cluster.clock.now())
    printed = plain(capsys.readouterr().out)
    live = await controllers_of(cluster).detail(KEY)
    stored, _ = await reader_of(cluster).stored_fleet(KEY, When(0))
    command = state.view.steps[0].command
    assert words in plain(state.view.message)
    assert verb in command
    assert shlex.split(command)[-2:] == ["-n", "ns"]
    for text in (printed, section_of(live.autoscaler), section_of(stored.autoscaler)):
        assert plain(state.view.message) in text
        assert command in text
        for revision in state.view.matches:
            assert " ".join(map(str, ["All", *revision.total.figures])) in text
    return printed, msgspec.json.encode(live).decode()


@in_virtual_time
async def test_each_pause_and_an_abort_has_its_own_sentence_and_step(capsys):
    batches = [{"replicas": "25%", "pause": {"seconds": 20}}, {"replicas": "50%", "pause": {}}]
    async with virtual_matches(FATE, spare=4, strategy={"batches": batches}) as matches:
        await matches.release("game:2")
        await asyncio.sleep(8)
        await shown_alike(matches, capsys, "is ready, and waits until 20", "release approve game")
        await asyncio.sleep(30)
        await shown_alike(matches, capsys, "waits for approval", "release approve game")
        await requests.pause(matches.cluster.api, GAME)
        await shown_alike(matches, capsys, "An operator paused it", "release resume game")
        await requests.abort(matches.cluster.api, GAME)
        await shown_alike(matches, capsys, "an operator asked for it", "release undo game")


@in_virtual_time
async def test_a_trial_and_a_stall(capsys):
    async with virtual_matches(FATE, spare=2, strategy={"progressDeadlineSeconds": 10}) as matches:
        await matches.play(40, gap=4)
        await matches.release("game:2")
        await matches.play(12, gap=4)
        printed, _ = await shown_alike(matches, capsys, "is on trial", "release promote game")
        assert "(new) All" in printed
        matches.cluster.startups = lambda: 1000
        await matches.release("game:3")
        await asyncio.sleep(12)
        assert matches.phase == "Stalled"
        await shown_alike(matches, capsys, "has become Ready", "kubectl describe gameservers.agones.dev -l")


@in_virtual_time
async def test_only_release_status_quotes_a_gates_fault(capsys):
    async def answer(gate):
        raise CalloutError(f"{gate.url} refused {gate.query}")

    async with virtual_matches(FATE, spare=2, answer=answer, strategy={"abortOn": {"prometheus": GATE}}) as matches:
        await matches.release("game:2")
        await asyncio.sleep(10)
        printed, served = await shown_alike(matches, capsys, "the Prometheus gate", "release status game")
        assert ("secret" in printed, "secret" in served) == (True, False)

        await matches.cluster.stop()
        former = "It waits for a full answer from the Prometheus gate"
        matches.status["release"]["message"] = f"{former}: http://prometheus.secret:9090 refused."
        assert (await present_release(reader_of(matches.cluster, is_down=True), KEY)).message == f"{former}."


async def why(reader, capsys, moment=None):
    history = (await history_at(reader, KEY, moment))[0] if moment else await reader.history(KEY, When(3600))
    releases = releases_in(history, await present_release(reader, KEY), moment)
    capsys.readouterr()
    show_why(KEY, history, [], moment, "1h", releases)
    printed = plain(capsys.readouterr().out)
    assert ("releases" in why_json(KEY, history, [], releases)) == ("failed" in printed)
    return printed


@pytest.mark.parametrize(
    ("target", "phase"),
    [
        (lambda: virtual_matches(FATE, spare=2), "Aborted"),
        (lambda: virtual_fleet(FATE, policy=buffer(2)), "Unhealthy"),
        (lambda: virtual_fleet(FATE, policy=buffer(2), release={"rollBack": True}), "RolledBack"),
    ],
)
@in_virtual_time
async def test_a_failed_release_is_told_with_its_matches_even_after_the_next_one(capsys, target, phase):
    async with target() as matches:
        cluster = matches.cluster
        reader = reader_of(cluster)
        before = cluster.clock.now()
        await matches.play(80, gap=8)
        await matches.release(CRASHING)
        await matches.play(120, gap=4, until=lambda: matches.phase == phase)
        await asyncio.sleep(200)
        during = cluster.clock.now()
        printed, _ = await shown_alike(matches, capsys, "broke", "game")
        row = f"(new) All 0 0 {matches.died[CRASHING]} 0"
        assert row in printed
        show_status(await reader.overview(None))
        assert row in plain(capsys.readouterr().out)
        for source in (reader, reader_of(cluster, is_down=True)):
            told = await why(source, capsys)
            assert f"has failed, and is {phase}" in told
            assert (row in told, "became " + phase in told) == (True, False)

        await asyncio.sleep(70)
        await matches.release("game:1" if phase != "RolledBack" else "game:2")
        await asyncio.sleep(130)
        for moment in (None, during):
            told = await why(reader, capsys, moment)
            assert "A release had failed" in told
            assert re.search(rf"became {phase}\. .* new revision \w+: \d broke \(\d at ", told)
        assert "failed" not in await why(reader, capsys, before)
        if phase != "RolledBack":
            assert "failed" not in await why(reader, capsys, cluster.clock.now())
