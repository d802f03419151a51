"""The signs that requests want only the new revision, one at a time. On one node, Packed goes by name."""

from msgspec.structs import replace

from crds.fields.release import Release
from crds.fleetautoscaler import TargetId
from crds.gameserverset import GameServerSetSpec
from policies.census import Census
from policies.servers import ALLOCATED, READY, Key, Server, Usage
from policies.snapshot import SnapshotOf
from policies.targets import SetTarget
from policies.uptake.log import UptakeLog
from tests.support.manifests import template

SPEC = GameServerSetSpec.model_validate({"template": template()})
TARGET = SetTarget(id=TargetId.our_set("ns", "game"), replicas=0, uid="", spec=SPEC, release=Release(proven=True))
PLAYERS = Key("Counter", "players")


class Watched:
    """A set that has had a request each second. A server is new if its name ends in `+`."""

    def __init__(self, *names, starts=range(-32, 0), label="version", **options):
        self.servers, self.now, self.waiting, self.label = {}, 0.0, 0, label
        self.log = UptakeLog(starts, 0, **options)
        self.add(*names)

    def add(self, *names):
        for name in names:
            revision = TARGET.revision if name.endswith("+") else "old"
            labels = {self.label: revision}
            self.servers[name] = Server(name, READY, TARGET.id, "node", revision=revision, labels=labels)
        return self.wait(0)

    def take(self, *names, players=None):
        for name in names:
            usage = {PLAYERS: Usage(players, 8)} if players else {}
            self.servers[name] = replace(self.servers[name], state=ALLOCATED, usage=usage)
            uptake = self.wait(0.01)
        return uptake

    def wait(self, seconds):
        self.now += seconds
        census = Census(self.servers.values())
        snapshot = SnapshotOf(TARGET, census.members(TARGET.id), census.nodes)
        self.log.follow(snapshot, self.now, waiting=self.waiting, seats=[PLAYERS])
        return self.log.uptake


def in_order(*names, **options):
    """Returns a set whose allocator has shown that it goes by name."""
    first = ["0", "1", "2", "3"]
    watched = Watched(*first, *names, **options)
    watched.take(*first)
    return watched


def test_a_run_of_new_servers_that_stood_first_lifts_nothing():
    run = [f"a{number}+" for number in range(10)]
    uptake = in_order(*run, "x", "y", "z").take(*run)
    assert (uptake.wants_new, uptake.extra) == (False, 0)


def test_new_servers_taken_out_of_turn_start_more_and_then_lift_the_limit():
    watched = in_order("a", "b", "c", "x+", "y+", "z+")
    first = watched.take("x+")
    assert (first.wants_new, first.extra >= 8) == (False, True)
    assert watched.take("y+").wants_new


def test_it_takes_more_where_only_our_own_label_tells_the_revisions_apart():
    for label, wants_new in (("version", True), ("fleetscale.dev/revision", False)):
        watched = Watched("a", "b", label=label)
        watched.wait(5.5)
        watched.add("0+")
        assert watched.take("0+").wants_new == wants_new


def test_the_limit_holds_again_once_old_servers_are_taken_after_all():
    old = [f"a{number:02}" for number in range(14)]
    watched = in_order(*old, "w+", "x+", "y+", "z+")
    assert watched.take("w+", "x+", "y+").wants_new
    assert watched.take(old[0]).wants_new  # Some clients may still be old.
    uptake = watched.take(*old[1:12])
    assert (uptake.wants_new, uptake.extra) == (False, 0)


def test_while_it_gives_way_an_old_server_that_nobody_could_have_picked_is_started_afresh():
    watched = in_order("a+", "b+", "x", "y", "z")
    assert watched.take("a+").stale_old is None
    watched.log.uptake = watched.log.uptake._replace(wants_new=True)
    assert watched.take("b+").stale_old == "z"


def test_a_restart_keeps_the_limit_lifted():
    assert Watched("a", "b+", has_given_way=True).wait(60).wants_new


def test_a_silence_starts_new_servers_and_lifts_the_limit_only_once_one_is_taken():
    watched = Watched("a", "b")
    assert (watched.wait(1).extra, watched.log.uptake.changes_at) == (0, 2)
    uptake = watched.wait(7)
    assert (uptake.wants_new, uptake.extra > 100) == (False, True)
    watched.add("0+")
    assert watched.take("0+").wants_new


def test_a_silence_that_leaves_new_servers_idle_too_was_only_a_lull():
    watched = Watched("a", "b")
    watched.wait(8)
    watched.add("0+")
    assert watched.wait(10).extra == 0
    assert not watched.take("0+").wants_new


def test_a_long_silence_wakes_the_set_no_more():
    assert Watched("a", "b").wait(60).changes_at == float("inf")


def test_the_pause_between_two_batches_of_requests_is_no_silence():
    batches = [-30 * ago for ago in (3, 2, 1, 0) for _ in range(8)]
    assert Watched("a", "b", starts=batches).wait(30).extra == 0


def test_the_night_before_a_rush_does_not_hide_a_silence():
    assert Watched("a", "b", starts=[-30_000, *range(-5, 0)]).wait(8).extra > 100


def test_players_who_join_old_lobbies_show_that_those_are_wanted():
    watched = Watched("a", "b")
    watched.take("a", players=1)
    assert watched.wait(5).extra
    assert watched.take("a", players=2).extra == 0


def test_only_new_servers_with_old_ones_ahead_are_sheltered_and_only_under_a_known_order():
    servers = ("a", "b+", "c", "d", "e+", "f+")
    assert in_order(*servers).wait(1).sheltered == ["f+", "e+"]
    at_random = Watched("0", "1", "2", *servers)
    assert at_random.take("2", "1").sheltered == []


def waited_for(*names):
    watched = Watched(*names, starts=())
    watched.waiting = 1
    watched.wait(0)
    return watched


def test_a_line_that_leaves_old_servers_idle_lifts_the_limit():
    watched = waited_for("a", "b")
    assert not watched.wait(2).wants_new
    assert watched.wait(2).wants_new
    assert watched.take("a").wants_new


def test_a_matchmaker_that_was_only_slow_gets_longer_next_time():
    watched = waited_for("a")
    assert watched.wait(4).wants_new
    assert not watched.take("a").wants_new
    watched.add("b")
    assert not watched.wait(4).wants_new


def test_a_line_that_leaves_new_servers_idle_too_waits_for_something_else():
    watched = waited_for("a", "b")
    watched.wait(4)
    assert watched.add("0+").wants_new
    assert not watched.wait(31).wants_new
    watched.take("0+")
    assert not watched.wait(10).wants_new
