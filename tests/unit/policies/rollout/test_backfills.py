"""Which starting servers a release need not wait for. A server is new if its name ends in `+`."""

from msgspec.structs import replace

from crds.fields.release import Release
from crds.fleetautoscaler import TargetId
from crds.gameserverset import GameServerSetSpec
from policies.census import Census
from policies.rollout.backfills import BackfillLog
from policies.servers import ALLOCATED, READY, Server
from policies.snapshot import SnapshotOf
from policies.targets import SetTarget
from tests.support.manifests import template

SPEC = GameServerSetSpec.model_validate({"template": template()})
TARGET = SetTarget(id=TargetId.our_set("ns", "game"), replicas=0, uid="", spec=SPEC, release=Release())
STARTING = "Scheduled"


class Followed:
    def __init__(self):
        self.servers = {}
        self.log = BackfillLog()
        self.put(READY, "a", "b", "x+", "y+")

    def put(self, state, *names):
        """Gives the servers this state, or with None removes them. Returns what the log then says."""
        for name in names:
            revision = TARGET.revision if name.endswith("+") else "old"
            self.servers[name] = Server(name, state, TARGET.id, "node", revision=revision)
        census = Census(server for server in self.servers.values() if server.state)
        self.log.follow(SnapshotOf(TARGET, census.members(TARGET.id), census.nodes))
        return self.log.backfills


def test_one_server_is_excused_for_each_that_is_taken_until_it_is_ready():
    followed = Followed()
    assert followed.put(STARTING, "surge+").names == set()
    followed.put(ALLOCATED, "x+")
    followed.put(STARTING, "1+", "2+")
    followed.put(ALLOCATED, "a")
    assert followed.put(STARTING, "3+")[:2] == ({"1+", "3+"}, {"1+"})
    assert followed.put(READY, "1+")[:2] == ({"3+"}, set())


def test_a_server_that_returns_from_its_match_takes_the_place_of_a_backfill():
    followed = Followed()
    followed.put(ALLOCATED, "x+")
    followed.put(READY, "x+")
    assert followed.put(STARTING, "1+").names == set()


def test_the_replacement_of_an_old_server_is_not_excused_even_if_a_maximum_has_held_a_backfill_back():
    followed = Followed()
    followed.put(ALLOCATED, "x+")
    followed.put(None, "a")
    assert followed.put(STARTING, "1+").names == set()


def test_an_update_in_place_counts_as_the_removal_of_an_old_server():
    followed = Followed()
    followed.put(ALLOCATED, "x+")
    followed.servers["a"] = replace(followed.servers["a"], state=STARTING, revision=TARGET.revision)
    assert followed.put(STARTING, "1+").names == set()


def test_old_servers_count_as_passed_over_after_a_whole_start_up_and_until_one_is_taken():
    followed = Followed()
    followed.put(ALLOCATED, "x+")
    assert not followed.put(STARTING, "1+").are_old_passed_over
    followed.put(ALLOCATED, "a")
    assert not followed.put(READY, "1+").are_old_passed_over

    followed.put(ALLOCATED, "y+")
    followed.put(STARTING, "2+")
    assert followed.put(READY, "2+").are_old_passed_over
    assert not followed.put(ALLOCATED, "b").are_old_passed_over
