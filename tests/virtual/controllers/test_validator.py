"""Each of the validator's conditions, for each of its callers. The API server is a stand-in.

A caller decides to take servers out of service, and the cluster is disturbed just before the validator reads it.
"""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import pytest

from autoscaler.controllers.fleetautoscaler.confirm import Confirmer
from autoscaler.kube.resources import ApiError
from autoscaler.state.validator import InvalidReason, NoLongerValid, Validator
from tests.support.lobbies import CORDONED
from tests.support.manifests import (
    AGONES_KIND,
    autoscaler,
    buffer,
    counter,
    every,
    fleet,
    game_set,
    set_autoscaler,
    template,
)
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time
from webhooks import NoAnswer


class Lease:
    """Stands in for the leadership."""

    def __init__(self):
        self.term = 1
        self.on_change = []

    async def run(self, may_lead):
        await asyncio.Event().wait()


def edit_autoscaler(cluster, **spec):
    cluster.api.edit("fleetautoscalers", "scaler", {"spec": spec})


class ScaleDown:
    plural = "fleets"
    manifests = (fleet(4), autoscaler(buffer(4)))

    async def decide(self, cluster):
        edit_autoscaler(cluster, policy=buffer(2))

    def has_acted(self, cluster):
        return bool(cluster.resizes)


class Advice:
    plural = "fleets"
    manifests = (fleet(4), autoscaler(buffer(2), mode="Advise"))
    answer = None

    async def decide(self, cluster):
        request = SimpleNamespace(namespace="ns", name="game", status=SimpleNamespace(replicas=4))
        with suppress(NoAnswer):
            self.answer = await cluster.manager.adviser.advise(request)

    def has_acted(self, cluster):
        return self.answer is not None


class SetPass:
    plural = "gameserversets"
    manifests = (game_set(4, capacity=10),)

    async def decide(self, cluster):
        cluster.api.edit("gameserversets", "game", {"spec": {"replicas": 2}})

    def has_acted(self, cluster):
        return len(cluster.servers("Ready")) < 4


class RetireRule:
    """Its Fleet has four lobbies of one player, and needs the room of only one."""

    plural = "fleets"
    manifests = (fleet(4, capacity=10), autoscaler(counter(36), retire={"surplus": True}, sync=every(30)))

    async def decide(self, cluster):
        for name in list(cluster.api.objects["gameservers"]):
            status = {"state": "Allocated", "counters": {"players": {"count": 1}}}
            cluster.api.edit("gameservers", name, {"status": status})
        edit_autoscaler(cluster, policy=counter(5))

    def has_acted(self, cluster):
        return any(CORDONED in body["metadata"]["labels"] for body in cluster.servers())


async def nothing(cluster, plural, lease):
    pass


async def autoscaler_edited_unseen(cluster, plural, lease):
    cluster.api.silence_watch("fleetautoscalers")
    edit_autoscaler(cluster, minReplicas=4)


async def target_deleted_unseen(cluster, plural, lease):
    cluster.api.silence_watch(plural)
    cluster.api.remove(plural, "game")


async def target_replaced_unseen(cluster, plural, lease):
    cluster.target()["metadata"]["uid"] = "another"


async def template_edited_unseen(cluster, plural, lease):
    cluster.api.silence_watch(plural)
    cluster.api.edit(plural, "game", {"spec": {"template": template("game:2")}})


async def resized_unseen(cluster, plural, lease):
    cluster.api.silence_watch(plural)
    cluster.api.edit(plural, "game", {"spec": {"replicas": 3}})


async def watch_broken(cluster, plural, lease):
    cluster.api.break_watch("gameservers")


async def watch_forbidden(cluster, plural, lease):
    async def forbidden(*arguments, **options):
        raise ApiError(403, "forbidden")

    cluster.api.watch = forbidden
    cluster.api.break_watch("gameservers")


async def rival_created(cluster, plural, lease):
    if plural == "fleets":
        cluster.api.put("rivals", autoscaler(buffer(4), "rival", api_version=AGONES_KIND))
    else:
        cluster.api.put("fleetautoscalers", set_autoscaler(buffer(2)))


async def lease_lost(cluster, plural, lease):
    lease.term = 0


CALLERS = (ScaleDown, Advice, SetPass, RetireRule)
# What comes of each disturbance for each of those callers. None means that the decision stands, or is made again.
OUTCOMES = {
    nothing: (None, None, None, None),
    target_deleted_unseen: ("TARGET_GONE",) * 4,
    target_replaced_unseen: ("TARGET_REPLACED",) * 4,
    template_edited_unseen: ("TARGET_CHANGED", "TARGET_CHANGED", "TARGET_CHANGED", None),
    resized_unseen: ("TARGET_CHANGED", "TARGET_CHANGED", None, None),
    watch_broken: ("CACHE_NOT_FRESH",) * 4,
    watch_forbidden: ("PLATFORM_UNAVAILABLE",) * 4,
    rival_created: ("OTHER_IN_CHARGE", None, "OTHER_IN_CHARGE", "OTHER_IN_CHARGE"),
    lease_lost: ("NOT_OURS", None, "NOT_OURS", "NOT_OURS"),
}
CASES = [
    *((caller, change, name) for change, row in OUTCOMES.items() for caller, name in zip(CALLERS, row, strict=True)),
    *((caller, autoscaler_edited_unseen, "AUTOSCALER_CHANGED") for caller in (ScaleDown, Advice, RetireRule)),
]


def before_first_validation(monkeypatch, disturb):
    """Returns a future of the first validation's InvalidReason, or of None if it passes."""
    outcome = asyncio.get_running_loop().create_future()
    validate = Validator.validate

    async def disturbed(self, premise, servers):
        monkeypatch.setattr(Validator, "validate", validate)
        await disturb()
        await asyncio.sleep(0.5)
        try:
            validated = await validate(self, premise, servers)
        except NoLongerValid as error:
            outcome.set_result(error.reason)
            raise
        outcome.set_result(None)
        return validated

    monkeypatch.setattr(Validator, "validate", disturbed)
    return asyncio.wait_for(outcome, 100)


@pytest.mark.parametrize(("caller_type", "disturb", "expected"), CASES)
@in_virtual_time
async def test_a_decision_is_carried_out_only_while_it_is_valid(monkeypatch, caller_type, disturb, expected):
    caller = caller_type()
    lease = Lease()
    async with virtual_cluster(*caller.manifests, leadership=lease) as cluster:
        await asyncio.sleep(10)
        outcome = before_first_validation(monkeypatch, lambda: disturb(cluster, caller.plural, lease))
        deciding = asyncio.create_task(caller.decide(cluster))

        reason = await outcome
        await asyncio.sleep(0.01)

        assert reason is (InvalidReason[expected] if expected else None)
        assert caller.has_acted(cluster) == (expected is None)
        await deciding


@in_virtual_time
async def test_a_set_spares_what_an_unseen_change_to_its_autoscaler_protects():
    scaler = set_autoscaler(buffer(2), scaleDown={"protectOccupied": False})
    scaler["metadata"]["annotations"] = {"fleetscale.dev/paused": "true"}
    async with virtual_cluster(game_set(4, capacity=10), scaler) as cluster:
        names = list(cluster.api.objects["gameservers"])
        for name in names[:3]:
            cluster.api.edit("gameservers", name, {"status": {"counters": {"players": {"count": 1}}}})
        await asyncio.sleep(10)
        cluster.api.silence_watch("fleetautoscalers")
        edit_autoscaler(cluster, scaleDown=None)

        cluster.api.edit("gameserversets", "game", {"spec": {"replicas": 0}})
        await asyncio.sleep(10)

        assert list(cluster.api.objects["gameservers"]) == names[:3]


def cordoned(cluster):
    return sum(CORDONED in body["metadata"]["labels"] for body in cluster.servers())


async def begin_many_cordons(cluster, request_seconds):
    """Returns once the first eight of about thirty cordons have been written."""
    await asyncio.sleep(10)
    cluster.api.delays["ns"] = request_seconds
    await RetireRule().decide(cluster)
    async with asyncio.timeout(100):
        while not cordoned(cluster):
            await asyncio.sleep(0.05)


MANY_LOBBIES = (fleet(40, capacity=10), autoscaler(counter(360), retire={"surplus": True}, sync=every(30)))


@pytest.mark.parametrize("keeps_lease", [True, False])
@in_virtual_time
async def test_a_plan_of_cordons_stops_when_its_premise_fails_between_two_writes(keeps_lease):
    lease = Lease()
    async with virtual_cluster(*MANY_LOBBIES, leadership=lease) as cluster:
        await begin_many_cordons(cluster, 0.1)

        lease.term = int(keeps_lease)
        await asyncio.sleep(10)

        assert (cordoned(cluster) > 16) == keeps_lease, "without it, only the eight under way may follow"


@in_virtual_time
async def test_a_plan_of_cordons_that_has_grown_old_is_validated_again(monkeypatch):
    async with virtual_cluster(*MANY_LOBBIES) as cluster:
        await begin_many_cordons(cluster, 1.5)
        written = []

        async def note():
            written.append(cordoned(cluster))

        await before_first_validation(monkeypatch, note)

        assert written == [16], "eight take 3 s, and none is begun after 5 s"


@in_virtual_time
async def test_a_scale_down_refuses_a_list_that_has_waited_too_long_for_its_turn():
    async with virtual_cluster(*Advice.manifests) as cluster:
        await asyncio.sleep(10)
        context = cluster.manager.context
        state = context.cluster.states.get(("ns", "scaler"))
        target = context.cluster.target(state.record.target)
        decision = state.preview(context.cluster.snapshot(target.target))
        confirmer = Confirmer(context)
        lists = await confirmer.read_lists(target)
        await confirmer.confirm(state.record, target, decision, lists)

        await asyncio.sleep(6)

        with pytest.raises(NoLongerValid, match=InvalidReason.READ_TOO_OLD.value):
            await confirmer.confirm(state.record, target, decision, lists)
