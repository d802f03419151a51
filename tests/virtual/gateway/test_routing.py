"""Which autoscaler a request is for, from the manifests that a user would have."""

import asyncio

import pytest

from autoscaler.gateway.cluster import records
from autoscaler.gateway.demand import NEVER, UNCOUNTED
from autoscaler.gateway.request import Action, CounterFilter, Expression, ListFilter, Selector
from autoscaler.kube.resources import ApiError, ClusterError
from crds.gameserverset import Template
from tests.support.api_stand_in import merged
from tests.support.gateway_cluster import asking, gateway_cluster, of_fleet
from tests.support.manifests import autoscaler, buffer, counter, fleet, game_set, list_policy, set_autoscaler
from tests.support.virtual_time import in_virtual_time, settle
from tests.support.workloads import pod_set


def labelled(target, **labels):
    return merged(target, {"spec": {"template": {"metadata": {"labels": labels}}}})


def with_status(manifest, *conditions, **status):
    listed = [dict(zip(("type", "status", "reason"), condition, strict=False)) for condition in conditions]
    return manifest | {"status": status | {"conditions": listed}}


def scaled(name, **labels):
    """The stand-in's names are unique within a kind, so the two can share one."""
    return labelled(fleet(1, name), **labels), autoscaler(buffer(1), name, fleetName=name)


def by(**labels):
    return Selector(tuple(labels.items()))


def expressed(key, operator, *values):
    return Selector(expressions=(Expression(key, operator, values),))


def chosen(replica, *selectors):
    route = replica.side.route(asking(*selectors))
    return route.autoscaler.name if route.autoscaler else route


@in_virtual_time
async def test_a_selector_is_tried_on_a_new_server_as_agones_would():
    cases = [
        (Selector(), True),
        (of_fleet(), True),
        (of_fleet("other"), False),
        (of_fleet(allocated=True), False),
        (by(mode="duel"), True),
        (by(mode="duel", map="dust"), False),
        (expressed("mode", "In", "duel", "race"), True),
        (expressed("mode", "NotIn", "duel"), False),
        (expressed("map", "NotIn", "dust"), True),
        (expressed("map", "Exists"), False),
        (expressed("fleetscale.dev/cordoned", "DoesNotExist"), True),
        (expressed("agones.dev/gameserverset", "Exists"), True),
        (expressed("agones.dev/gameserverset", "In", "game-old"), False),
        (of_fleet(counters=(CounterFilter("players", min_available=10),)), True),
        (of_fleet(counters=(CounterFilter("players", min_available=11),)), False),
        (of_fleet(counters=(CounterFilter("players", max_available=9),)), False),
        (of_fleet(counters=(CounterFilter("players", min_count=1),)), False),
        (of_fleet(counters=(CounterFilter("players", max_count=1),)), True),
        (of_fleet(counters=(CounterFilter("rooms"),)), False),
        (of_fleet(lists=(ListFilter("players", min_available=10),)), True),
        (of_fleet(lists=(ListFilter("players", min_available=11),)), False),
        (of_fleet(lists=(ListFilter("players", contains="ann"),)), False),
        (of_fleet(lists=(ListFilter("maps", contains="dust"),)), True),
    ]
    maps = {"spec": {"template": {"spec": {"lists": {"maps": {"values": ["dust"]}}}}}}
    target = merged(labelled(fleet(1, capacity=10), mode="duel"), maps)
    async with gateway_cluster(target, autoscaler(buffer(1))) as cluster:
        replica = await cluster.start()
        for selector, is_satisfied in cases:
            assert chosen(replica, selector) == ("scaler" if is_satisfied else NEVER), selector
        assert replica.side.route(asking(namespace="elsewhere")) == NEVER


def lobby(least=0, **options):
    return of_fleet(allocated=True, counters=(CounterFilter("players", min_available=least),), **options)


def joining(players, *selectors):
    return asking(*(selectors or (lobby(players), of_fleet())), counters=(Action("players", players),))


ON_A_MAP = Selector((("map", "dust"),), allocated=True)
ON_THE_LIST = asking(of_fleet(allocated=True), of_fleet(), lists=(Action("players", 3),))


@pytest.mark.parametrize(
    ("policy", "request_", "waiting", "parties"),
    [
        (buffer(1), asking(), 7, None),
        (buffer(1), joining(1), 1, None),
        (buffer(1), joining(4), 4, None),
        (counter(1), joining(1), 7, None),
        (counter(1), joining(4), 28, [{"players": 4, "requests": 7}]),
        (counter(1), asking(lobby(2), of_fleet()), 14, [{"players": 2, "requests": 7}]),
        (list_policy(1), ON_THE_LIST, 21, [{"players": 3, "requests": 7}]),
        # These take only Ready servers, or fill one, or keep to servers of their own.
        (counter(1), joining(4, of_fleet()), 70, [{"players": 10, "requests": 7}]),
        (counter(1), joining(12), 70, [{"players": 10, "requests": 7}]),
        (counter(1), joining(2, ON_A_MAP, of_fleet()), 20, [{"players": 10, "requests": 2}]),
    ],
)
@in_virtual_time
async def test_seven_requests_for_servers_of_ten_count_in_the_autoscalers_unit(policy, request_, waiting, parties):
    async with gateway_cluster(fleet(1, capacity=10), autoscaler(policy)) as cluster:
        (await cluster.start()).hold(7, request_)
        await settle()
        (spec,) = cluster.specs()
        assert (spec["waiting"], spec.get("parties")) == (waiting, parties)


@in_virtual_time
async def test_of_several_fleets_the_first_that_can_grow_is_chosen():
    async with gateway_cluster(*scaled("a", region="eu"), *scaled("b", region="eu"), fleet(1, "theirs")) as cluster:
        replica = await cluster.start()
        assert chosen(replica, by(region="eu")) == "a"
        assert chosen(replica, of_fleet("none"), of_fleet("theirs"), of_fleet("b"), of_fleet("a")) == "b"
        assert chosen(replica, of_fleet("theirs")) == UNCOUNTED

        _, scaler = scaled("a")
        for stuck in (
            merged(scaler, {"metadata": {"annotations": {"fleetscale.dev/paused": "scale-up"}}}),
            with_status(scaler, ("AbleToScale", "False", "Yielding")),
            with_status(merged(scaler, {"spec": {"mode": "Advise"}}), ("Degraded", "True", "NothingScales")),
            merged(scaler, {"spec": {"policy": {"type": "Schedule", "schedule": BAD_SCHEDULE}}}),
        ):
            cluster.add(stuck)
            await settle()
            assert (chosen(replica, of_fleet("a"), of_fleet("b")), chosen(replica, of_fleet("a"))) == ("b", "a")
            cluster.add(scaler)
            await settle()
            assert chosen(replica, of_fleet("a"), of_fleet("b")) == "a"


BAD_SCHEDULE = {"activePeriod": {"startCron": "never"}, "policy": buffer(1)}


@in_virtual_time
async def test_advice_hears_who_waits_unless_another_autoscaler_of_ours_sizes_the_fleet():
    async with gateway_cluster(fleet(1), autoscaler(buffer(1), "adviser", mode="Advise")) as cluster:
        replica = await cluster.start()
        assert chosen(replica) == "adviser"
        cluster.add(autoscaler(buffer(1)))
        await settle()
        assert chosen(replica) == "scaler"


@in_virtual_time
async def test_those_whom_a_maximum_leaves_out_also_count_for_their_next_choice():
    target, scaler = scaled("a")
    async with gateway_cluster(target, scaler, *scaled("b")) as cluster:
        replica = await cluster.start()
        replica.hold(80, asking(of_fleet("a"), of_fleet("b")))
        replica.hold(2, asking(of_fleet("b")))
        await asyncio.sleep(1)
        assert (cluster.fresh("a"), cluster.fresh("b")) == ([80], [2])

        cluster.add(with_status(target, allocatedReplicas=20))
        cluster.add(with_status(scaler, ("AtMaximum", "True"), desiredReplicas=50))
        await asyncio.sleep(1)
        assert (cluster.fresh("a"), cluster.fresh("b")) == ([80], [52])
        cluster.add(with_status(scaled("b")[0], readyReplicas=1))
        await settle()
        assert replica.hints == ["b", "a"]

        replica.serve(80, asking(of_fleet("a")))
        await asyncio.sleep(1)
        assert (cluster.fresh("a"), cluster.fresh("b")) == ([0], [2])


@in_virtual_time
async def test_requests_whose_first_choice_has_changed_never_count_twice():
    request = asking(of_fleet("a"), of_fleet("b"))
    async with gateway_cluster(*scaled("a"), *scaled("b")) as cluster:
        replica = await cluster.start()
        replica.hold(5, request)
        await asyncio.sleep(1)
        cluster.add(with_status(scaled("a")[1], ("AbleToScale", "False", "PolicyFailed")))
        await settle()
        replica.hold(5, request)  # As the line does when it asks again, before it takes them from the other.
        await asyncio.sleep(1)
        assert (cluster.fresh("a"), cluster.fresh("b")) == ([0], [5])


@in_virtual_time
async def test_a_label_that_the_game_sets_counts_if_allocatable_names_it():
    ready = {"agones.dev/sdk-open": "true"}
    async with gateway_cluster(labelled(fleet(1), **dict.fromkeys(ready, "false")), autoscaler(buffer(1))) as cluster:
        replica = await cluster.start()
        assert chosen(replica, by(**ready)) == NEVER
        cluster.add(autoscaler(buffer(1), allocatable={"matchLabels": ready}))
        await settle()
        assert chosen(replica, by(**ready)) == "scaler"


@in_virtual_time
async def test_a_set_answers_for_the_revisions_that_it_makes_servers_of():
    old, new = (labelled(game_set(1), version=version) for version in "12")
    before, after = (Template.model_validate(target["spec"]["template"]).revision for target in (old, new))
    release = {"revision": after, "fromRevision": before, "lastGoodRevision": before}
    async with gateway_cluster(set_autoscaler(buffer(1))) as cluster:
        cluster.api.put(
            "controllerrevisions", {"metadata": {"name": f"game-{before}"}, "data": old["spec"]["template"]}
        )
        replica = await cluster.start()
        for phase, versions in [("Paused", "12"), ("Aborted", "1"), ("Finishing", "2")]:
            cluster.add(with_status(new, release=release | {"phase": phase}))
            await settle()
            for version, revision in (("1", before), ("2", after)):
                wanted = "scaler" if version in versions else NEVER
                ours = {"fleetscale.dev/revision": revision, "fleetscale.dev/gameserverset": "game"}
                assert (chosen(replica, by(version=version)), chosen(replica, by(**ours))) == (wanted, wanted), phase
            assert chosen(replica) == "scaler"


@in_virtual_time
async def test_in_a_move_requests_go_to_the_side_that_is_to_serve():
    ours = autoscaler(buffer(1), "set", scaleTargetRef=set_autoscaler({})["spec"]["scaleTargetRef"] | {"name": "new"})
    adopting = game_set(1, "new", adoptFrom={"fleet": "old"})
    async with gateway_cluster(*scaled("old"), ours) as cluster:
        replica = await cluster.start()
        for target, wanted in [
            (with_status(adopting, fleetLabel="old"), "old"),
            (with_status(adopting, ("Adopted", "True"), fleetLabel="old"), "set"),
            (with_status(game_set(1, "new", handBackTo={"fleet": "old"}), fleetLabel="old"), "old"),
        ]:
            cluster.add(target)
            await settle()
            assert (chosen(replica, of_fleet("old")), chosen(replica, of_fleet("new"))) == (wanted, NEVER)
        cluster.api.remove("fleetautoscalers", "old")
        await settle()
        assert chosen(replica, of_fleet("old")) == "set"


@in_virtual_time
async def test_no_request_waits_for_a_target_that_gives_the_allocator_nothing(caplog):
    async with gateway_cluster(autoscaler(buffer(1)), set_autoscaler(buffer(1), name="set")) as cluster:
        replica = await cluster.start()
        for target in (
            pod_set(1, name="game"),
            merged(fleet(1), {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
            fleet(1) | {"spec": "nonsense"},
            fleet(1, scheduling="nonsense"),
        ):
            cluster.add(target)
            await settle()
            assert chosen(replica, Selector()) == NEVER
        cluster.add(fleet(1))
        await settle()
        assert chosen(replica) == "scaler"
    assert "Traceback" not in caplog.text


@in_virtual_time
async def test_it_refuses_nothing_before_it_has_read_the_cluster_and_keeps_what_it_has_read():
    async with gateway_cluster(fleet(1), autoscaler(buffer(1))) as cluster:
        cluster.api.fail(ApiError(403, "forbidden"), "fleets")
        replica = await cluster.start()
        assert (chosen(replica), chosen(replica, of_fleet("other"))) == (UNCOUNTED, UNCOUNTED)
        for outage in (None, ClusterError("down")):
            cluster.api.fail(outage)
            await asyncio.sleep(60)
            assert (chosen(replica), chosen(replica, of_fleet("other"))) == ("scaler", NEVER)
            assert replica.registry.get_sample_value("fleetscale_gateway_report_failing") == bool(outage)


@in_virtual_time
async def test_allocations_and_resizes_cost_no_parsing_and_no_server_is_read(monkeypatch):
    async with gateway_cluster(fleet(1), autoscaler(buffer(1))) as cluster:
        replica = await cluster.start()
        for decoder in ("decode_target", "decode_autoscaler"):
            monkeypatch.delattr(records, decoder)
        cluster.add(fleet(9, status={"allocatedReplicas": 4}), with_status(autoscaler(buffer(1)), desiredReplicas=9))
        await settle()
        assert (chosen(replica), replica.task.done()) == ("scaler", False)
        assert set(cluster.api.lists) == {"fleets", "gameserversets", "fleetautoscalers", "fleetdemands"}
