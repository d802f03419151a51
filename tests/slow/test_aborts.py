"""How releases are judged, by the whole controller in virtual time. tests/agones has the same under the real Agones."""

import asyncio
from fractions import Fraction

import pytest

from tests.support.cordons import cordon_of, image_of
from tests.support.manifests import template
from tests.support.matches import CRASHING, crashing_after
from tests.support.virtual_matches import virtual_matches
from tests.support.virtual_time import in_virtual_time
from webhooks.client.errors import CalloutError
from webhooks.client.partial import PartialNumber

HALF = {"batches": [{"replicas": "50%", "pause": {}}]}
GATE = {"abortOn": {"prometheus": {"url": "http://127.0.0.1:1", "query": "errors{r='$revision'}", "above": 0.02}}}


def breaking(share, **by_image):
    """Returns a fate in which this share of matches dies, at any point."""

    def fate(image, random):
        length, dies = random.uniform(10, 30), random.random() < by_image.get(image, share)
        return length * (random.random() if dies else 1), dies

    return fate


def endless(image, random):
    return 10**6, False


def events(matches, reason):
    return [each for each in matches.cluster.api.objects["events"].values() if each["reason"] == reason]


@pytest.mark.parametrize(
    ("seed", "startup", "batch", "strategy"),
    [
        *((seed, startup, 1, {}) for seed in (1, 2) for startup in (0.2, 3, 8)),
        (1, 3, 5, {}),
        (1, 3, 1, HALF),
        (1, 3, 1, {"rollingUpdate": {"maxSurge": "100%"}}),
        (1, 3, 1, {"rollingUpdate": {"maxSurge": 0}}),
    ],
)
@in_virtual_time
async def test_an_image_that_crashes_in_every_match_costs_at_most_five(seed, startup, batch, strategy):
    async with virtual_matches(crashing_after(4), spare=14, startup_seconds=startup, seed=seed, strategy=strategy) as m:
        await m.play(25, gap=batch, batch=batch)
        await m.release(CRASHING)
        await m.play(60, gap=batch, batch=batch)
        assert (m.phase, m.status["release"]["abortReason"], m.refused) == ("Aborted", "ServersBroke", 0)
        assert 3 <= m.died[CRASHING] == m.started[CRASHING] <= 5
        assert m.images().keys() == {"game:1"}
        assert m.cluster.target()["spec"]["template"] == template(CRASHING)
        assert [each["type"] for each in events(m, "ReleaseAborted")] == ["Warning"]


@in_virtual_time
async def test_an_abort_outlasts_a_restart_and_ends_with_a_retry_or_a_new_template():
    async with virtual_matches(crashing_after(4)) as m:
        await m.play(10)
        await m.release(CRASHING)
        await m.play(40)
        await m.cluster.start()
        before = m.started[CRASHING]
        await m.play(15)
        assert (m.phase, m.started[CRASHING]) == ("Aborted", before)
        await m.ask("retry")
        assert m.phase == "Verifying"
        await m.play(40)
        assert (m.phase, m.status["release"]["number"]) == ("Aborted", 3)
        assert before < m.started[CRASHING] <= before + 5
        await m.release("game:2")
        await m.play(120, until=lambda: m.phase == "Complete")
        assert (m.phase, m.images().keys(), m.refused) == ("Complete", {"game:2"}, 0)
        assert "quarantined" not in m.status["release"]


@in_virtual_time
async def test_breaks_add_up_across_a_restart():
    async with virtual_matches(crashing_after(4)) as m:
        await m.release(CRASHING)
        await asyncio.sleep(30)
        for phase in ("Complete", "Complete", "Aborted"):
            await m.cluster.start()
            await m.play(10, gap=10)
            assert m.phase == phase


@pytest.mark.parametrize(("window", "phase"), [("30m", "Aborted"), ("1m", "Complete"), ("0s", "Complete")])
@in_virtual_time
async def test_a_proven_revision_is_watched_for_its_window(window, phase):
    async with virtual_matches(breaking(0), strategy={"abortOn": {"window": window}}) as m:
        await m.play(200, gap=20)
        await m.release(CRASHING)
        await m.play(100, gap=20)
        await asyncio.sleep(120)
        assert "awaitsMatches" not in m.status["release"]
        m.fate = crashing_after(4)
        assert (m.phase, m.images()) == ("Complete", {CRASHING: 10})
        await m.play(60, gap=5)
        assert (m.phase, m.images("Ready").keys()) == (phase, {"game:1" if phase == "Aborted" else CRASHING})


@pytest.mark.parametrize(
    ("rules", "phase"), [({}, "Aborted"), ({"brokenPercent": 70}, None), ({"enabled": False}, None)]
)
@in_virtual_time
async def test_the_share_that_may_break_can_be_set(rules, phase):
    async with virtual_matches(breaking(0, new=0.45), seed=3, strategy={"abortOn": rules}) as m:
        await m.play(10)
        await m.release("new")
        await m.play(150, until=lambda: m.phase == "Aborted")
        assert m.phase == (phase or "Complete")


@pytest.mark.parametrize("seed", range(3))
@in_virtual_time
async def test_a_revision_that_breaks_as_often_as_the_old_one_is_released(seed):
    async with virtual_matches(breaking(0.4), seed=seed) as m:
        await m.play(60)
        await m.release("game:2")
        await m.play(60)
        await m.cluster.start()  # What the old revision did is no longer to be seen, and has to come from status.
        await m.play(60)
        assert (m.phase, m.died["game:2"] > 0.25 * m.started["game:2"]) == ("Complete", True)


@pytest.mark.parametrize("sign", ["taint", "deletion", "none"])
@in_virtual_time
async def test_a_lost_node_is_not_the_fault_of_the_revision(sign):
    async with virtual_matches(endless) as m:
        await m.release("game:2")
        await asyncio.sleep(30)
        await m.play(4)
        m.lose_node(sign)
        await asyncio.sleep(10)
        assert (m.phase, m.images("Allocated")) == ("Complete", {})
        assert m.status["outcomes"]["new"]["broken"] == (sign == "none")


@in_virtual_time
async def test_servers_that_broke_while_the_controller_was_down_count_for_nothing():
    """It finds every broken one, and none of the many more that ended well."""
    async with virtual_matches(breaking(0.15), spare=40) as m:
        await m.release("game:2")
        await asyncio.sleep(60)
        await m.cluster.stop()
        await m.play(80, gap=2)
        await asyncio.sleep(30)
        assert m.images("Unhealthy")["game:2"] >= 3
        await m.cluster.start()
        await asyncio.sleep(10)
        assert (m.phase, m.images("Ready")) == ("Complete", {"game:2": 40})


@in_virtual_time
async def test_an_abort_on_request_closes_the_servers_once_good_ones_are_ready_and_ends_no_match():
    async with virtual_matches(endless, startup_seconds=20) as m:
        await m.release("game:2")
        await asyncio.sleep(120)
        match = m.allocate()
        await asyncio.sleep(30)
        await m.ask("abort")
        assert (m.phase, m.images("Starting")) == ("Aborted", {"game:1": 10})
        for _ in range(30):
            assert m.images("Ready").total() >= 10
            await asyncio.sleep(1)
        (server,) = m.cluster.servers("Allocated")
        assert (server["metadata"]["name"], cordon_of(server), m.images("Ready")) == (match, "Aborted", {"game:1": 10})
        assert "agones.dev/fleet" not in server["metadata"]["labels"]

        await m.release("game:3")
        await asyncio.sleep(120)
        assert [cordon_of(each) for each in m.cluster.servers("Allocated")] == ["Aborted"]
        await m.release("game:2")
        (server,) = m.cluster.servers("Allocated")
        assert (cordon_of(server), server["metadata"]["labels"]["agones.dev/fleet"]) == (None, "game")


@in_virtual_time
async def test_nothing_is_aborted_once_the_good_template_is_gone():
    async with virtual_matches(crashing_after(4)) as m:
        await m.release(CRASHING)
        await asyncio.sleep(30)
        m.cluster.api.remove("controllerrevisions", f"game-{m.status['release']['previousRevision']}")
        await m.cluster.start()
        await m.play(30, gap=2)
        assert (m.phase, m.refused) == ("Complete", 0)


@in_virtual_time
async def test_a_pause_keeps_both_revisions_serving_until_it_is_resumed():
    async with virtual_matches(breaking(0), strategy={"abortOn": {"trial": "0s"}}) as m:
        await m.release("game:2")
        await asyncio.sleep(4)
        await m.ask("pause-release", "pause")
        await m.edit({"metadata": {"annotations": None}})
        await m.cluster.start()
        await m.play(90)
        await asyncio.sleep(60)
        assert (m.phase, m.images("Ready").keys(), m.refused) == ("Paused", {"game:1", "game:2"}, 0)
        await m.ask("pause-release", "resume")
        await asyncio.sleep(30)
        assert (m.phase, m.images()) == ("Complete", {"game:2": 10})


@pytest.mark.parametrize(("spare", "wanted"), [(10, "game:1"), (10, "game:2"), (1, "game:1"), (1, "game:2")])
@in_virtual_time
async def test_each_revision_keeps_its_share_of_the_spare_servers_whichever_is_asked_for(spare, wanted):
    async with virtual_matches(breaking(0), spare=spare, startup_seconds=1, strategy=HALF) as m:
        await m.release("game:2")
        await asyncio.sleep(20)
        for _ in range(40):
            m.allocate(wanted)
            await asyncio.sleep(1.5)
            ready = m.images("Ready")
            assert min(ready["game:1"], ready["game:2"]) >= max(1, spare // 2 - 1), ready
            assert m.phase == "Paused"
        assert m.refused == 0


class Gate:
    """Stands in for Prometheus. Its `answer` is a number, an error, or None to hang."""

    def __init__(self, answer):
        self.answer, self.queries = answer, []

    async def __call__(self, gate):
        self.queries.append(gate.query)
        if self.answer is None:
            await asyncio.Event().wait()
        if isinstance(self.answer, Exception):
            raise self.answer
        return self.answer


def partial_zero():
    number = PartialNumber(0)
    number.partial = "Prometheus marks its reply as partial."
    return number


@pytest.mark.parametrize("answer", [CalloutError("the query gives no result"), partial_zero(), KeyError("odd")])
@in_virtual_time
async def test_a_gate_with_no_full_answer_pauses_the_release(answer):
    gate = Gate(answer)
    async with virtual_matches(endless, answer=gate, strategy=GATE) as m:
        assert gate.queries == []
        await m.release("game:2")
        await asyncio.sleep(300)
        assert (m.phase, m.status["release"]["pausedBy"]) == ("Paused", "Prometheus")
        assert m.images("Ready")["game:1"] >= 7
        assert set(gate.queries) == {f"errors{{r='{m.status['release']['revision']}'}}"}
        assert [each["type"] for each in events(m, "ReleasePaused")] == ["Warning"]
        gate.answer = Fraction(2, 100)
        await asyncio.sleep(60)
        assert m.phase == "Complete"
        gate.answer = Fraction(3, 100)
        await asyncio.sleep(60)
        assert (m.status["release"]["abortReason"], m.images()) == ("Prometheus", {"game:1": 10})
        assert "gave 0.03, which is above 0.02" in m.status["release"]["message"]


@in_virtual_time
async def test_an_answer_that_has_grown_old_passes_no_batch():
    gate = Gate(Fraction(0))
    strategy = GATE | {"batches": [{"replicas": "50%", "pause": {"seconds": 120}}]}
    async with virtual_matches(endless, answer=gate, strategy=strategy) as m:
        await m.release("game:2")
        await asyncio.sleep(30)
        gate.answer = None
        await asyncio.sleep(300)
        assert (m.phase, m.images()) == ("Paused", {"game:1": 5, "game:2": 5})
        assert "too old" in m.status["release"]["gateFault"]


@in_virtual_time
async def test_the_window_does_not_close_while_the_gate_is_silent():
    gate = Gate(Fraction(0))
    async with virtual_matches(endless, answer=gate, strategy={"abortOn": GATE["abortOn"] | {"window": "1m"}}) as m:
        await m.release("game:2")
        await asyncio.sleep(30)
        gate.answer = CalloutError("no route")
        await asyncio.sleep(300)
        assert (m.phase, "stays under watch" in m.status["release"]["message"]) == ("Complete", True)
        gate.answer = Fraction(0)
        await asyncio.sleep(20)
        asked = len(gate.queries)
        await asyncio.sleep(100)
        assert ("watchedUntil" in m.status["release"], len(gate.queries)) == (False, asked)


@in_virtual_time
async def test_the_gate_does_not_abort_a_revert_but_does_abort_a_second_try():
    gate = Gate(Fraction(0))
    async with virtual_matches(endless, answer=gate, strategy={"abortOn": GATE["abortOn"] | {"window": "0s"}}) as m:
        await m.release("game:2")
        await asyncio.sleep(60)
        gate.answer = Fraction(1)
        for image, phase in (("game:1", "Complete"), ("game:2", "Aborted")):
            await m.release(image)
            await asyncio.sleep(60)
            assert (m.phase, {image_of(each) for each in m.cluster.servers()}) == (phase, {"game:1"})
