"""Resizing an OpenKruiseGame set keeps every server that should stay, whichever pods are missing when it acts."""

from itertools import count, islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoscaler import load_objects
from autoscaler.platforms.kruise_game import KRUISE_SET
from policies.handoff.reservations import holes
from policies.model.ordinals import Ordinals
from tests.support.decisions import decision
from tests.support.manifests import buffer
from tests.support.workloads import kruise_server, kruise_set, scaling

OURS = "fleetscale.dev/reserved-ids"


def stateful_set(replicas, reserved):
    owner = {"apiVersion": "game.kruise.io/v1alpha1", "kind": "GameServerSet", "name": "game", "controller": True}
    return {
        "apiVersion": "apps.kruise.io/v1beta1",
        "kind": "StatefulSet",
        "metadata": {"name": "game", "ownerReferences": [owner]},
        "spec": {"replicas": replicas, "reserveOrdinals": sorted(reserved)},
    }


def with_pods(target, pods):
    return target | {"status": {"currentReplicas": pods}}


IN_USE = [kruise_server(ordinal, "Allocated") for ordinal in (0, 2, 3, 4, 7)]


@pytest.mark.parametrize(
    ("sixth", "others", "spec", "size"),
    [
        (kruise_server(6, state="Deleting"), [], {}, 8),
        (kruise_server(6, state="Deleting"), [], {"maxReplicas": 7}, 6),
        (kruise_server(6, state="Deleting"), [stateful_set(6, [1, 5])], {}, 7),
        (kruise_server(6), [], {}, 7),
    ],
    ids=["up to the highest ordinal", "not at all under a cap", "exactly by the StatefulSet", "exactly with every pod"],
)
def test_a_set_with_holes_grows(sixth, others, spec, size):
    target = with_pods(kruise_set(6), 6)
    assert decision(target, scaling(target, buffer(2), **spec), *IN_USE, sixth, *others).desired_replicas == size


@pytest.mark.parametrize("pods", [0, 5])
def test_nothing_is_handed_over_while_a_server_has_outlived_its_pod(pods):
    target = with_pods(kruise_set(6), pods)
    row = decision(target, scaling(target, buffer(1)), *IN_USE[1:], kruise_server(0), kruise_server(6))
    assert (row.desired_replicas, row.remove) == (6, [])
    assert "do not yet match" in row.reasons[-1]


def first_free(reserved, number):
    return set(islice((each for each in count() if each not in reserved), number))


class Platform:
    """A model of how OpenKruiseGame turns its set's spec into the ordinals that its StatefulSet runs."""

    def __init__(self, replicas, theirs, holes):
        self.target = kruise_set(replicas, reserveGameServerIds=sorted(theirs))
        self.explicit, self.implicit = set(theirs), set(holes) - set(theirs)
        self.running = first_free(self.explicit | self.implicit, replicas)

    def snapshot(self):
        objects = [self.target, stateful_set(len(self.running), self.explicit | self.implicit)]
        inventory = load_objects([*objects, *map(kruise_server, self.running)])
        return inventory.snapshot(inventory.target(next(iter(inventory.targets))))

    def apply(self, patch, missing):
        for part, fields in patch.items():
            merged = self.target[part] | fields
            self.target[part] = {key: value for key, value in merged.items() if value is not None}
        if not self.target["metadata"].get("annotations", {}).get(OURS):
            self.target["metadata"].pop("annotations", None)
        ids, replicas = self.target["spec"].get("reserveGameServerIds", []), self.target["spec"]["replicas"]
        assert len(ids) == len(set(ids))
        self.implicit = (self.implicit | self.explicit) - set(ids)
        self.explicit = set(ids)
        pods = self.running - missing - self.explicit
        assert len(pods) <= replicas, "it would pick victims of its own"
        self.implicit -= first_free(pods | self.explicit, replicas - len(pods))
        self.running = first_free(self.explicit | self.implicit, replicas)


some_ordinals = st.sets(st.integers(0, 14), max_size=6)


@given(
    st.integers(1, 8),
    some_ordinals,
    some_ordinals,
    st.lists(st.tuples(st.integers(0, 3), some_ordinals, some_ordinals), min_size=1, max_size=5),
)
def test_no_write_of_ours_costs_any_server_but_its_victims(replicas, theirs, holes_found, steps):

    platform, hand_off = Platform(replicas, theirs, holes_found), KRUISE_SET.hand_off
    for more, going, missing in steps:
        snapshot, before = platform.snapshot(), set(platform.running)
        victims = [] if more else [each for each in snapshot.members.live() if each.standing.ordinal in going]
        size = len(before) + more - len(victims)
        if more:
            patch = hand_off.grow(platform.target, size, holes(snapshot), ()) or {"spec": {"replicas": size}}
        else:
            patch = hand_off.commit(platform.target, victims, size, holes(snapshot))
        platform.apply(patch, missing)
        stayers = before - {each.standing.ordinal for each in victims}
        assert platform.running & before == stayers
        if patch := hand_off.finish(platform.target, platform.snapshot(), for_good=False):
            platform.apply(patch, missing)
        assert platform.running >= stayers
        # Ordinals are used again, and only those below a server stay reserved.
        assert all(each < max(platform.running, default=0) for each in platform.explicit - theirs)
    if patch := hand_off.finish(platform.target, platform.snapshot()):
        stayers = set(platform.running)
        platform.apply(patch, set())
        assert platform.running == stayers
    assert (platform.explicit, platform.target["metadata"]) == (theirs, {"name": "game"})


def test_growth_opens_the_lowest_ordinals_whose_old_servers_have_gone():
    target = kruise_set(2, reserveGameServerIds=[9, 1, 2, 3, 4])
    target["metadata"]["annotations"] = {OURS: "1,2,3,4,5"}
    patch = KRUISE_SET.hand_off.grow(target, 4, [], {2})
    assert patch == {
        "metadata": {"annotations": {OURS: "2,4"}},
        "spec": {"replicas": 4, "reserveGameServerIds": [9, 2, 4]},
    }


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 5))), st.integers(0, 40))
def test_ranges_of_ordinals_behave_as_the_set_of_their_members(spans, number):

    ranges = [range(start, start + length) for start, length in spans]
    members, ordinals = {each for span in ranges for each in span}, Ordinals.of(ranges)
    assert ordinals.has(number) == (number in members)
    assert {each for gap in ordinals.gaps(number) for each in gap} == set(range(number)) - members
    assert ordinals.end_of_free(number) == max(first_free(members, number), default=-1) + 1
