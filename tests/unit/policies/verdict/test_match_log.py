"""The log of matches and the verdict on it, on stories told one server at a time."""

import json

import pytest
from msgspec.structs import replace

from autoscaler.manifests.definitions import structural_schema
from crds.conditions import to_timestamp
from crds.external.node import CORDONED, NodeState, Taint
from crds.fields.abort_on import AbortOn, Outcomes
from policies.census import Census
from policies.servers import (
    ALLOCATED,
    OLD_REVISION,
    READY,
    SHUTDOWN,
    UNHEALTHY,
    UNREADABLE,
    Cordon,
    Game,
    GameExit,
    Server,
    Usage,
)
from policies.snapshot import SnapshotOf
from policies.verdict.judge import judge_matches
from policies.verdict.log import MatchLog
from policies.verdict.matches import Comparison, Counts
from policies.verdict.rules import Rules, report_seconds
from tests.support.simulated_releases import PLAYERS, TARGET, UNREACHABLE


class Story:
    """Each server has a node of its own, unless one is named."""

    def __init__(self):
        self.now = 1_800_000_000.0
        self.census = Census()
        self.servers = {}
        self.made = 0
        self.comparison = Comparison(1, "a")
        self.status = {}
        self.start()

    @property
    def snapshot(self):
        return SnapshotOf(TARGET, self.census.members(TARGET.id), self.census.nodes)

    def start(self):
        self.log = MatchLog(self.snapshot, self.comparison, Outcomes.from_status(self.status), self.now)

    def stop(self, *, in_release=True):
        self.status = {"outcomes": json.loads(json.dumps(self.outcomes(in_release=in_release).to_status()))}
        self.log = None

    def release(self, new="b", old="a"):
        self.comparison = Comparison(self.comparison.number + 1, new, old)
        self.log.follow(self.snapshot, self.comparison, self.now)

    def put(self, name, server, **how):
        self.census.replace(self.servers.pop(name, None), server)
        if server:
            self.servers[name] = server
        if self.log:
            self.log.observe(name, server, self.now, **how)

    def begin(self, matches, revision="b", **fields):
        names = [f"s{self.made + index}" for index in range(matches)]
        self.made += matches
        for name in names:
            usual = {"state": ALLOCATED, "node": name, "created": self.now, "last_allocated": to_timestamp(self.now)}
            self.put(name, Server(name, owner=TARGET.id, revision=revision, **usual | fields))
        return names

    def change(self, names, **fields):
        for name in names:
            self.put(name, replace(self.servers[name], **fields))

    def play(self, matches, seconds, revision="b", **end):
        names = self.begin(matches, revision)
        self.now += seconds
        self.change(names, **end or {"state": SHUTDOWN})
        self.now += 1

    def outcomes(self, *, in_release=True):
        return self.log.outcomes(self.now, in_release=in_release)

    @property
    def matches(self):
        return self.log.matches(self.now)

    def verdict(self, **rules):
        return judge_matches(self.matches, Rules(**rules), self.now)


@pytest.fixture
def story():
    """A release of b, after 40 matches of 5 minutes on a."""
    story = Story()
    story.play(40, 300, "a")
    story.release()
    return story


def test_three_crashes_are_enough_with_no_history_and_two_are_not():
    story = Story()
    story.release()
    story.play(2, 60, state=UNHEALTHY)
    assert story.verdict().fault is None
    story.play(1, 60, state=UNHEALTHY)
    assert story.verdict().fault == ("ServersBroke", "3 of its first 3 matches broke")


def test_young_matches_do_not_dilute_the_breaks_of_older_ones(story):
    oldest = story.begin(3)
    story.begin(200)
    story.change(oldest, state=UNHEALTHY)
    story.now += 1
    assert story.verdict().fault.why == "3 of its first 3 matches broke, against 0 of 40 on a"


@pytest.mark.parametrize(("percent", "is_bad"), [(25, False), (10, True)])
def test_a_share_of_breaks_below_broken_percent_is_no_fault_however_sure(story, percent, is_bad):
    story.play(400, 300, "a")
    story.change(story.begin(600)[5::6], state=UNHEALTHY)
    story.now += 1
    assert bool(story.verdict(broken_percent=percent).fault) == is_bad


def test_a_revision_that_breaks_only_after_a_thousand_good_matches_is_bad(story):
    story.play(1000, 300)
    assert story.verdict().fault is None
    story.play(25, 60, state=UNHEALTHY)
    assert story.verdict().fault.why.startswith("25 of 25 of its matches in a row broke")


@pytest.mark.parametrize("when", ["before", "during"])
def test_breaks_that_the_old_revision_has_too_are_not_the_releases(when):
    story = Story()
    story.play(2000 if when == "during" else 1, 300, "a")
    for step in ("before", "release", "during"):
        if step == when:
            story.play(30, 60, "a", state=UNHEALTHY)
        elif step == "release":
            story.release()
    story.play(6, 60, state=UNHEALTHY)
    assert (story.matches.new.counts.broken, story.verdict().fault) == (6, None)


def test_a_failed_node_is_one_break_and_a_deleted_node_is_none(story):
    story.change(story.begin(8, node="failed"), state=UNHEALTHY)
    assert (story.matches.new.unsettled, story.log.settles_at) == (8, story.now + 0.5)
    story.census.nodes.deleted.append("deleted")
    story.change(story.begin(8, node="deleted"), state=UNHEALTHY)
    story.now += 1
    assert story.matches.new.counts == Counts(broken=1, unknown=15)


@pytest.mark.parametrize(
    "end", [{"state": SHUTDOWN}, {"state": READY}, {"game": Game(GameExit(1))}], ids=["shutdown", "ready", "exit 0"]
)
def test_matches_that_end_half_way_are_cut_short(story, end):
    story.play(6, 150, **end)
    reason, why = story.verdict().fault
    assert reason == "MatchesCutShort"
    assert why == "4 of its first 4 matches ended within 2 min, while those on a usually last 5 min"


@pytest.mark.parametrize(
    "end",
    [{"terminating": True}, {"state": SHUTDOWN, "cordon": Cordon(OLD_REVISION)}, {"game": Game(is_removed=True)}],
    ids=["deleted", "cordoned", "pod deleted"],
)
def test_matches_that_somebody_ends_are_not_cut_short(story, end):
    story.play(20, 30, **end)
    assert (story.matches.new.counts.running, story.verdict().fault) == (0, None)


def test_matches_that_are_30_percent_shorter_prove_a_revision_after_one_usual_match(story):
    began = story.now
    story.play(100, 210)
    verdict = story.verdict()
    assert (verdict.fault, verdict.is_proven) == (None, False)
    assert verdict.proven_at == began + verdict.usual_seconds + 20
    story.now = verdict.proven_at
    assert story.verdict().is_proven


def test_a_return_to_the_usual_length_is_no_fault():
    story = Story()
    story.play(40, 30, "a")
    story.release()
    story.play(40, 300)
    assert (story.verdict().fault, story.verdict().is_proven) == (None, True)


@pytest.mark.parametrize(("end", "is_bad"), [({"state": SHUTDOWN}, True), ({"state": READY}, False)])
def test_beside_lobbies_that_never_ended_an_exit_is_a_fault_and_emptying_is_not(end, is_bad):
    story = Story()
    story.log = None
    story.begin(80, "a", usage={PLAYERS: Usage(4, 10)})
    story.now += 86400
    story.start()
    story.release()
    story.now += 60
    story.play(6, 120, **end)
    assert bool(story.verdict().fault) == is_bad


@pytest.mark.parametrize(("old_ones_end", "is_bad"), [(0, True), (70, False)])
def test_an_ebb_that_ends_the_old_lobbies_too_is_no_fault(old_ones_end, is_bad):
    story = Story()
    old = story.begin(80, "a")
    story.now += 7200
    story.release()
    new = story.begin(10)
    story.now += 600
    story.change(old[:old_ones_end] + new, state=SHUTDOWN)
    assert bool(story.verdict().fault) == is_bad


def test_an_ebb_that_began_before_the_release_is_no_fault():
    story = Story()
    story.play(200, 1200, "a")
    story.play(8, 500, "a")
    story.release()
    story.play(20, 450)
    assert story.verdict().fault is None


def test_age_is_that_of_three_matches_less_the_time_that_a_hang_takes_to_be_reported(story):
    story.begin(2)
    story.now += 100
    assert story.verdict().reached_seconds == 0
    story.begin(1)
    story.now += 60
    assert story.verdict().reached_seconds == 40
    story.now += story.verdict().usual_seconds - 41
    assert (story.verdict().is_proven, story.verdict().matches_needed) == (False, 1)
    story.now += 2
    assert story.verdict().is_proven


def test_one_lobby_proves_a_revision_in_half_an_hour_and_no_match_never_does():
    story = Story()
    story.release()
    story.now += 86400
    assert (story.verdict().is_proven, story.verdict().proven_at) == (False, None)
    story.begin(1)
    assert story.verdict().proven_at == story.now + 1820


def test_the_usual_length_is_learned_from_a_backend_that_ends_each_match_by_deleting_it():
    story = Story()
    for _ in range(4):
        story.play(5, 300, "a", terminating=True)
    story.release()
    story.play(10, 300, terminating=True)
    story.now += 30
    assert story.verdict().usual_seconds == pytest.approx(300, rel=0.1)
    assert story.verdict().is_proven


def test_a_server_has_a_match_each_time_that_it_is_used(story):
    names = story.begin(1, state=READY, usage={PLAYERS: Usage(0, 10)})
    for players in (1, 5, 5, 0, 2, 0, 3):
        story.change(names, usage={PLAYERS: Usage(players, 10)})
    story.change(names, state=UNREADABLE)
    assert story.matches.new.counts == Counts(running=1, ended=2)


def test_a_dead_game_on_a_server_that_stays_allocated_is_one_match(story):
    names = story.begin(1)
    for _ in range(3):
        story.change(names, game=Game(GameExit(1, crashed=True)))
    story.now += 1
    assert story.matches.new.counts == Counts(broken=1)


def test_late_news_makes_no_match_look_short(story):
    names = story.begin(10, state=READY)
    story.now += 280
    for state in (ALLOCATED, SHUTDOWN):
        for name in names:
            story.put(name, replace(story.servers[name], state=state), late=state == ALLOCATED)
        story.now += 20
    assert (story.matches.new.counts.ended, story.verdict().fault) == (10, None)


def test_a_retry_starts_its_counts_afresh(story):
    story.play(3, 60, state=UNHEALTHY)
    story.begin(1)
    story.release()
    assert (story.matches.new.counts, story.verdict().fault) == (Counts(running=1), None)


def test_breaks_and_ages_survive_a_restart(story):
    names = story.begin(12)
    story.now += 100
    story.change(names[:2], state=UNHEALTHY)
    story.now += 1
    story.stop()
    story.start()
    assert story.verdict().reached_seconds == 81
    story.change(names[2:3], state=UNHEALTHY)
    story.now += 1
    assert story.verdict().fault.why == "3 of its first 3 matches broke, against 0 of 40 on a"


def test_what_ended_while_nobody_watched_is_unknown(story):
    names = story.begin(12)
    story.stop()
    story.change(names[:5], state=UNHEALTHY)
    story.change(names[5:10], state=SHUTDOWN)
    story.start()
    story.change(names[:5], version=2)
    story.now += 1
    assert (story.matches.new.counts, story.verdict().fault) == (Counts(running=2, unknown=10), None)


def test_a_lobby_that_was_allocated_again_just_before_a_restart_does_not_look_short(story):
    names = story.begin(10)
    story.now += 280
    story.change(names, last_allocated=to_timestamp(story.now))
    story.stop()
    story.start()
    story.now += 20
    story.change(names, state=SHUTDOWN)
    assert (story.matches.new.counts.ended, story.verdict().fault) == (10, None)


def test_the_last_good_revision_is_remembered_through_other_releases_and_restarts(story):
    for revision in "cdefghij":
        story.release(revision)
        story.play(1, 10, revision)
    story.stop(in_release=False)
    assert set(story.status["outcomes"]) == {"release", "usualSeconds", "saved"}
    story.comparison = Comparison(99, "k", "a")
    story.start()
    story.play(6, 100, "k")
    assert story.verdict().fault.reason == "MatchesCutShort"


def test_between_releases_status_is_small_and_seldom_changes():
    story = Story()
    assert story.outcomes(in_release=False) is None
    written = set()
    for _ in range(200):
        story.play(10, 30, "a")
        written.add(json.dumps(story.outcomes(in_release=False).to_status()))
    assert len(written) <= 10
    assert max(map(len, written)) < 1000
    assert story.outcomes(in_release=False).usual_seconds == pytest.approx(30, rel=0.1)


def test_status_shows_matches_by_age_and_does_not_change_with_the_clock(story):
    story.play(2, 45, state=UNHEALTHY)
    story.begin(3)
    story.now += 130
    status = story.outcomes().to_status()
    assert status["new"]["byAge"] == [
        {"fromSeconds": 30, "toSeconds": 60, "inUse": 0, "ended": 0, "broken": 2, "unknown": 0},
        {"fromSeconds": 120, "toSeconds": 300, "inUse": 3, "ended": 0, "broken": 0, "unknown": 0},
    ]
    assert (status["old"]["revision"], status["old"]["ended"]) == ("a", 40)
    story.now += 100
    assert story.outcomes().to_status() == status


def test_a_status_of_an_earlier_version_keeps_its_counts(story):
    story.status = {"outcomes": {"release": 2, "new": {"inUse": 0, "broken": 2}, "old": {"ended": 30}}}
    story.start()
    story.play(1, 60, state=UNHEALTHY)
    assert story.verdict().fault.why == "3 of its first 3 matches broke, against 0 of 30 on a"


@pytest.mark.parametrize(
    "saved",
    [
        "",
        "[" * 5000,
        {"lengths": {"watched": [1, 2], "ended": [1]}},
        {"lengths": {"all_seconds": -1}},
        {"evidence": {"bands": {"broken": [9]}}},
        {"evidence": {"started": 3, "broken_numbers": [0, 0, 0]}},
        {"evidence": {"first_started_at": 1e300}},
        {"during": {"ended_before": 10**6, "broken_before": 10**6, "expected_ends": -1}},
    ],
    ids=range(8),
)
def test_a_saved_record_that_is_damaged_is_left_out(story, saved):
    if isinstance(saved, dict):
        saved = json.dumps(dict.fromkeys("ab", {"evidence": {}, "during": {}, "lengths": {}} | saved))
    story.status = {"outcomes": {"release": 2, "saved": saved}}
    story.start()
    story.play(3, 60, state=UNHEALTHY)
    assert story.verdict().fault.why == "3 of its first 3 matches broke"
    assert story.outcomes().new.broken == 3


@pytest.mark.parametrize(
    ("health", "seconds"),
    [(None, 20), ({"disabled": True}, 6), ({"periodSeconds": 30}, 120), ({"failureThreshold": "x"}, 20)],
)
def test_the_time_that_a_report_takes_follows_the_templates_health(health, seconds):
    assert report_seconds(health) == seconds


@pytest.mark.parametrize(("trial", "seconds"), [(None, None), ("10s", None), ("0m10s", 10), ("0s", 0)])
def test_the_trial_that_earlier_versions_wrote_into_every_set_counts_as_absent(trial, seconds):
    assert AbortOn(trial=trial).chosen_trial_seconds == seconds


def test_a_match_on_a_server_whose_game_had_already_crashed_for_good_is_broken(story):
    story.begin(1, game=Game(GameExit(1, crashed=True, is_final=True)))
    story.now += 1
    assert story.matches.new.counts == Counts(broken=1)


def test_short_matches_hours_after_the_old_ones_have_gone_are_no_fault_and_end_the_wait_for_proof():
    story = Story()
    for seconds in range(100, 2100, 50):
        story.play(1, seconds, "a")
    story.release()
    for _ in range(60):
        story.play(1, 550)
        story.now += 600
        if story.matches.new.counts.ended == 12:
            assert story.verdict().is_proven
    assert story.verdict().fault is None


def test_an_end_that_is_heard_of_late_has_no_length(story):
    for name in story.begin(3):
        story.now += 1000
        story.put(name, replace(story.servers[name], state=SHUTDOWN), late=True)
    assert (story.matches.new.counts, story.verdict().is_proven) == (Counts(unknown=3), False)


def test_the_api_server_adds_no_counts_to_the_status_between_releases():
    fields = structural_schema(Outcomes)["properties"]
    assert [name for name, field in fields.items() if "default" in field] == ["release"]
    assert "byAge" in fields["new"]["properties"]


def crash_alone_on_watched_nodes(story, matches):
    names = story.begin(matches)
    for name in names:
        story.census.nodes.set_node(name, NodeState(name))
    story.now += 100
    story.change(names, state=UNHEALTHY)
    story.now += 1
    return names


@pytest.mark.parametrize(
    ("signs", "is_bad"),
    [([UNREACHABLE], False), ([None], False), ([], True), ([Taint(CORDONED), None], True)],
    ids=["tainted", "deleted", "no sign", "removed for being empty"],
)
def test_a_break_that_empties_its_node_waits_a_minute_for_a_sign_that_the_node_was_lost(story, signs, is_bad):
    nodes = crash_alone_on_watched_nodes(story, 3)
    assert (story.verdict().fault, story.log.settles_at) == (None, story.now + 59)
    for taint in signs:
        story.now += 25
        for node in nodes:
            story.census.nodes.set_node(node, taint and NodeState(node, (taint,)))
        story.outcomes()
    story.now += 60
    assert story.matches.new.counts == (Counts(broken=3) if is_bad else Counts(unknown=3))
    assert (bool(story.verdict().fault), story.log.settles_at) == (is_bad, None)


def test_breaks_wait_for_no_sign_once_their_nodes_show_life_or_there_are_four(story):
    for node in crash_alone_on_watched_nodes(story, 3):
        assert story.verdict().fault is None
        story.begin(1, node=node, state=READY)
    assert story.verdict().fault
    story.release("c")
    story.release("b")
    crash_alone_on_watched_nodes(story, 4)
    assert story.verdict().fault


def test_a_node_that_loses_matches_of_different_ages_at_once_has_failed(story):
    names = story.begin(1, node="small")
    story.now += 50
    story.change(names + story.begin(1, node="small"), state=UNHEALTHY)
    story.now += 1
    assert story.matches.new.counts == Counts(unknown=2)


@pytest.mark.parametrize("tests", [4, 15])
def test_smoke_tests_are_no_fault(story, tests):
    story.play(tests, 5)
    assert story.verdict().fault is None


def test_a_game_that_exits_at_once_is_bad_by_its_fifth_match(story):
    for _ in range(5):
        story.play(1, 5)
    assert story.verdict().fault.why.startswith("5 of its first 5 matches ended within 5 s")


@pytest.mark.parametrize(("old_seconds", "is_bad"), [(100, False), (300, True)])
def test_short_matches_are_no_fault_if_the_old_ones_that_began_beside_them_are_short_too(old_seconds, is_bad):
    story = Story()
    story.play(400, 300, "a")
    story.release()
    story.begin(400, "a")
    story.now += 20
    old = story.begin(5, "a")
    new = story.begin(5)
    story.now += 100
    story.change(old * (old_seconds == 100) + new, state=SHUTDOWN)
    assert bool(story.verdict().fault) == is_bad


def test_a_reset_that_ends_all_matches_is_no_fault(story):
    names = []
    for _ in range(8):
        names += story.begin(1)
        story.now += 20
    for name in names:
        story.change([name], state=SHUTDOWN)
        assert story.verdict().fault is None


def test_the_sample_of_later_matches_survives_a_restart(story):
    story.play(100, 300)
    for played in range(25):
        assert story.verdict().fault is None
        story.play(1, 100)
        if played == 20:
            story.stop()
            story.start()
    assert story.verdict().fault.why.startswith("25 of a sample of 25 of its matches ended after about 100 s")
