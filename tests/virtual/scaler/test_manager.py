"""The manager's list of controllers, and the way that an event takes through it."""

import asyncio
import random
import sys
from collections import Counter
from itertools import groupby
from pathlib import Path

import pytest

import autoscaler as package
from autoscaler.sandbox.agones_stand_in import state_of
from autoscaler.state.events import Controller, Dispatcher
from tests.support.holds import annotation, hold
from tests.support.manifests import (
    SET_REF,
    adaptive,
    autoscaler,
    buffer,
    counter,
    every,
    fleet,
    game_set,
    node,
    pool,
    template,
)
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time, run_virtually, settle

ROOT = Path(package.__file__).parent.parent
TARGETS = "game", "lobbies", "duels"


async def play(arrange):
    """Plays four minutes with a set, two Fleets and a pool, and returns all that can be seen of the outcome."""
    random.seed(0)
    dice = random.Random(1)
    manifests = (
        game_set(3),
        autoscaler(buffer(3), "of-set", scaleTargetRef=SET_REF, sync=every(10)),
        fleet(4, "lobbies", capacity=4),
        autoscaler(counter(6), "of-lobbies", fleetName="lobbies", sync=every(10), retire={"surplus": True}),
        fleet(2, "duels"),
        autoscaler(adaptive(), "of-duels", fleetName="duels", sync=every(10)),
        pool(maxServers=45, headroom={"servers": 0}),
    )
    async with virtual_cluster(*manifests, arrange=arrange) as cluster:
        api = cluster.api
        changes = {
            40: lambda: api.edit("fleetautoscalers", "of-duels", annotation(hold(9, until=90))),
            70: lambda: api.edit("gameserversets", "game", {"spec": {"template": template("game:2")}}),
            100: lambda: api.break_watch("gameservers"),
            105: lambda: api.mend_watch("gameservers"),
            130: lambda: api.put("nodes", node("n2", unschedulable=True)),
            160: lambda: api.edit("fleetautoscalers", "of-lobbies", {"spec": {"policy": counter(2)}}),
            200: lambda: api.remove("fleetautoscalers", "of-duels"),
        }
        players = []
        for second in range(240):
            # No two steps are whole seconds apart. A timer that one of them sets, such as a start-up or a trial's
            # next look, would else be due together with a later one, and asyncio runs such timers in any order.
            await cluster.clock.until(second + 0.37 + second / 997)
            changes.get(second, lambda: None)()
            if dice.random() < (0.8 if second < 120 else 0.2):
                players.append(cluster.join(dice.choice(TARGETS)))
            if players and dice.random() < 0.45:
                name = players.pop(dice.randrange(len(players)))
                if name in api.objects["gameservers"]:
                    cluster.leave(name)
        await asyncio.sleep(5.5)
        return {
            "resizes": sorted(cluster.resizes),
            "servers": {target: Counter(map(state_of, cluster.servers(owner=target))) for target in TARGETS},
            "statuses": {name: cluster.status(name) for name in api.objects["fleetautoscalers"]},
            "pool": api.objects["fleetpools"]["eu"]["status"],
            "events": Counter(
                (event["involvedObject"]["name"], event["reason"], event["firstTimestamp"])
                for event in api.objects["events"].values()
            ),
        }


@pytest.fixture(scope="module")
def as_listed():
    outcome = run_virtually(play(lambda controllers: None))
    reasons = {reason for _, reason, _ in outcome["events"]}
    assert reasons >= {"ScaledUp", "ScaledDown", "HoldStarted", "Cordoned", "RanOut"}
    return outcome


# Between the list and its reverse, each pair of controllers is tried in both orders.
@pytest.mark.parametrize("arrange", [list.reverse, random.Random(2).shuffle], ids=["reversed", "shuffled"])
def test_the_order_of_the_controllers_does_not_matter(as_listed, arrange):
    assert run_virtually(play(arrange)) == as_listed


def calls_during(action):
    """Returns the names of the Python functions that `action` calls."""
    names = []
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_qualname))
    try:
        action()
    finally:
        sys.setprofile(None)
    return names[1:]


def test_a_controller_is_not_called_for_an_event_that_it_does_not_handle():
    class Listener(Controller):
        def drift_changed(self):
            pass

    dispatcher = Dispatcher()
    dispatcher.set_handlers([Controller(), Listener(), Controller()])
    calls = calls_during(lambda: dispatcher.send(Controller.drift_changed, None))
    assert calls == ["Dispatcher.send", Listener.drift_changed.__qualname__]


def files_on_the_stack(frame):
    """Returns our source files on the stack, outermost first, and once for each time that control enters them."""
    paths = []
    while frame:
        path = Path(frame.f_code.co_filename)
        if path.is_relative_to(ROOT / "autoscaler") or path.is_relative_to(ROOT / "policies"):
            paths.append(str(path.relative_to(ROOT)))
        frame = frame.f_back
    return [path for path, _ in groupby(reversed(paths))]


@in_virtual_time
async def test_an_allocation_reaches_the_write_through_at_most_ten_files_and_enters_none_twice():
    """It counts the files that pass control on: those on the stack at the enqueueing, the decision and the write."""
    stacks = {"WorkQueue.add": None, "Scaler.step": None, "ApiStandIn.patch": None}

    def note(frame, event, _):
        name = frame.f_code.co_qualname
        if event == "call" and name in stacks and stacks[name] is None:
            stacks[name] = files_on_the_stack(frame)

    async with virtual_cluster(fleet(2), autoscaler(buffer(2), sync=every(3600))) as cluster:
        await cluster.clock.until(10.5)
        cluster.join()
        sys.setprofile(note)
        try:
            await settle()
        finally:
            sys.setprofile(None)
    assert [size for *_, size in cluster.resizes] == [3]
    to_queue, to_decision, to_write = stacks.values()
    assert to_queue[0] == "autoscaler/kube/cache.py"
    assert to_queue[-1] == to_decision[0] == to_write[0] == "autoscaler/kube/queue.py"
    walk = [*to_queue, *to_decision[1:], *to_write[len(to_decision) - 1 :]]
    assert len(set(walk)) == len(walk) <= 10, walk
