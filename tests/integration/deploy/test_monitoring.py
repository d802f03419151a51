"""The alerts and the dashboard, on a real Prometheus that scrapes the real controller."""

import asyncio
import json
import signal
import time
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from itertools import count

import aiohttp
import yaml
from aiohttp import web

from autoscaler.gateway.metrics import SERIES as GATEWAY_SERIES
from autoscaler.kube.background import in_background
from autoscaler.kube.resources import SETS, ObjectKey
from autoscaler.metrics.exporter import HISTOGRAMS
from autoscaler.operations.release import abort
from autoscaler.platforms.owners import reference_to
from autoscaler.reporting.series import SERIES
from autoscaler.sandbox.agones_stand_in import AgonesStandIn
from autoscaler.sandbox.prometheus import running_prometheus
from crds.conditions import to_timestamp
from crds.fleetdemand import to_micro_timestamp
from crds.labels import FLEET_LABEL, LAST_ALLOCATED
from tests.support.cluster import eventually
from tests.support.installed import installed_controller
from tests.support.manifests import (
    SET_REF,
    adaptive,
    autoscaler,
    buffer,
    chain,
    counter,
    demand,
    every,
    fleet,
    game_set,
    pool,
    slots,
    template,
    webhook,
)
from tests.support.proxy import proxy_to, refusal
from tests.support.stand_ins.fleet_stand_in import FLEET_SETS, install_fleet_sets
from tools.chart import CHART

ALERTS = CHART / "files/alerts.yaml"
DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())


class Prometheus:
    def __init__(self, session):
        self._session = session

    async def get(self, path, **query):
        async with self._session.get(f"/api/v1/{path}", params=query) as response:
            body = await response.json()
        assert body["status"] == "success", (query, body)
        return body["data"]

    async def values(self, query):
        return sorted(float(each["value"][1]) for each in (await self.get("query", query=query))["result"])

    async def alerts(self):
        """Pending ones too: the test does not wait out their minutes."""
        alerts = (await self.get("alerts"))["alerts"]
        assert not any("<no value>" in each["annotations"]["summary"] for each in alerts)
        return {each["labels"]["alertname"].removeprefix("Fleetscale") for each in alerts}

    async def shards(self, alert, state="pending|firing"):
        """The namespace and the Lease of each shard that an alert is about."""
        found = await self.get("query", query=f'ALERTS{{alertname="Fleetscale{alert}", alertstate=~"{state}"}}')
        return {(each["metric"].get("namespace"), each["metric"]["shard"]) for each in found["result"]}


@asynccontextmanager
async def scraping(*urls):
    """Yields a Prometheus that has the chart's alerts, and scrapes these."""
    addresses = [url.removeprefix("http://") for url in urls]
    async with running_prometheus(addresses, rules=[ALERTS]) as url, aiohttp.ClientSession(url) as session:
        yield Prometheus(session)


async def release_number(space, game_set):
    return (await space.status(game_set, "release"))["number"]


async def has_good_revision(space, target):
    """A first release is Complete before any server is Ready, and until then an abort has no way back."""
    release = await space.status(target, "release") or {}
    return bool(release.get("lastGoodRevision"))


async def release_what_never_starts(space):
    """Gives a Fleet a template for which only a set is made, in Agones's place. Returns the Fleet's autoscaler."""
    target = fleet(1, "stalling", template=template())
    scaler = autoscaler(buffer(1), "stalling", fleetName="stalling", release={"progressDeadlineSeconds": 1})
    await install_fleet_sets(space.client)
    await space.create(target, scaler)
    await eventually(lambda: has_good_revision(space, scaler))
    await space.patch(target, {"spec": {"template": template("game:2")}})
    body = await space.get(target)
    metadata = {
        "name": "stalling-new",
        "labels": {FLEET_LABEL: "stalling"},
        "ownerReferences": [reference_to(body["apiVersion"], "Fleet", body)],
    }
    its_set = {"metadata": metadata, "spec": {"replicas": 1, "template": body["spec"]["template"]}}
    await space.client.create(
        FLEET_SETS.path(space.name), its_set | {"apiVersion": "agones.dev/v1", "kind": "GameServerSet"}
    )
    return scaler


async def report_long_waits(space, line):
    """Says, twice a second, that nine wait, and that ten more have given up after 200 s."""
    since = to_timestamp(time.time())
    for number in count():
        totals = {"since": since, "gaveUp": [{"seconds": 200, "requests": 10 * number}]}
        spec = {"waiting": 9, "renewTime": to_micro_timestamp(time.time()), "totals": totals}
        await space.patch(line, {"spec": spec})
        await asyncio.sleep(0.5)


def troubled_gateway_page():
    """A STAND-IN for the page of a gateway that is full, and reaches neither the allocator nor the API server."""
    samples = [
        ("fleetscale_gateway_held_limit", {}, 10),
        ("fleetscale_gateway_held_requests", {}, 10),
        ("fleetscale_gateway_not_held_total", {"reason": "full"}, time.monotonic()),
        ("fleetscale_gateway_upstream_calls_total", {"protocol": "rest", "result": "unreachable"}, time.monotonic()),
        ("fleetscale_gateway_report_failing", {}, 1),
    ]
    lines = []
    for name, labels, value in samples:
        assert GATEWAY_SERIES[name].labels == tuple(labels)
        selector = ",".join(f'{label}="{text}"' for label, text in labels.items())
        lines.append(f"{name}{{{selector}}} {value}\n")
    return "".join(lines)


async def test_every_series_panel_and_alert_works(plane, space, responder, tmp_path):
    has_gateway = False

    async def gateway_page(_):
        return web.Response(text=troubled_gateway_page() if has_gateway else "")

    responder.reply = gateway_page
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        proxy = await enter(proxy_to(plane, tmp_path / "kubeconfig"))
        await enter(in_background(AgonesStandIn(space.client, space.name).run()))
        arguments = "--lease-seconds", "6", "--history", tmp_path / "volume/history"
        values = {"watchNamespace": space.name, "headroom": {"capacityBuffers": True}, "rollBackFleets": True}
        controller = await enter(installed_controller(plane, tmp_path / "log", *arguments, proxy=proxy, **values))
        prometheus = await enter(scraping(controller.url, responder.address))
        seen = set()

        async def alerted(*names):
            async def missing():
                seen.update(await prometheus.alerts())
                return set(names) - seen

            await eventually(missing, set())

        async def has_data(query):
            return query, bool(await prometheus.values(query))

        await alerted("HistoryLost")

        # A healthy set with one match raises nothing.
        on_the_set = autoscaler(buffer(2), "arena", scaleTargetRef=SET_REF | {"name": "arena"}, sync=every(1))
        await space.create(game_set(0, "arena", capacity=10), on_the_set)
        await eventually(space.states, {"Ready": 2})
        await space.set_status(min(await space.names()), state="Allocated", **slots(4, 10))
        for query, expected in {
            'agones_fleets_replicas_count{name="arena", type=~"ready|allocated|desired"}': [1, 2, 3],
            'agones_fleet_counters{counter="players", type=~"allocated_count|total_capacity"}': [4, 30],
            'agones_fleet_autoscalers_desired_replicas_count{fleet_name="arena"}': [3],
            'fleetscale_spare_capacity{type="List", key="players"}': [26],
            'fleetscale_decisions_total{result="up"}': [2],
            "fleetscale_reaction_seconds_count": [1],
        }.items():
            await eventually(lambda query=query: prometheus.values(query), expected)
        (tmp_path / "volume").mkdir()
        await eventually(prometheus.alerts, set())

        failing = chain(hook=webhook(), fallback=buffer(1, maxReplicas=1))
        await space.create(fleet(0), autoscaler(failing, sync=every(1)), autoscaler(buffer(1), "second"))
        await space.create(autoscaler(buffer(1), "lost", fleetName="nowhere"), game_set(1))
        await eventually(space.states, {"Ready": 3, "Allocated": 1})
        await space.set_status(next(n for n in await space.names() if n.startswith("game")), state="Allocated")
        await alerted("RanOut", "AtMaximum", "NoSpareServer", "CannotScale", "Conflict", "Degraded", "SetProblem")
        marked = min(name for name in await space.names("Allocated") if name.startswith("arena"))
        await space.annotate(marked, {"fleetscale.dev/ops-state": "Maintaining"})
        await eventually(lambda: prometheus.values('fleetscale_cordoned_servers{reason="Maintaining"}'), [1])
        await space.annotate(marked, {LAST_ALLOCATED: to_timestamp(time.time())})
        await alerted("CordonIgnored")
        stalling = await release_what_never_starts(space)
        await space.create(pool(maxServers=1000, headroom={"method": "CapacityBuffer"}))
        await alerted("PoolProblem")
        on_demand = {"queue": buffer(0, maxReplicas=1), "blind": buffer(0), "patient": adaptive(maxWait="45s")}
        for name, policy in on_demand.items():
            await space.create(fleet(0, name), autoscaler(policy, name, fleetName=name))
        await space.create(line := demand(autoscaler="queue"), demand("lost", "nobody"))
        await enter(in_background(report_long_waits(space, line)))
        has_gateway = True
        await alerted("WaitingBlocked", "NoReportsNoBuffer", "NoReports", "DemandRefused")
        await alerted("LongWaits", "RequestsGiveUp")
        await alerted("GatewayFull", "AllocatorUnreachable", "GatewayNotReporting")
        for name in (*SERIES, *(f"{each}_count" for each in HISTOGRAMS)):
            await eventually(partial(has_data, name), (name, True))  # After one slow scrape, every series is missing.
        for target in (target for panel in DASHBOARD["panels"] for target in panel["targets"]):
            query = target["expr"].replace("$namespace", ".*").replace("$__rate_interval", "1m")
            await eventually(partial(has_data, query), (query, True))  # A rate needs two scrapes.

        await space.create(aborting := game_set(1, "duel"))
        await eventually(lambda: has_good_revision(space, aborting))
        await space.patch(aborting, {"spec": game_set(1, "duel", image="game:2")["spec"]})
        await eventually(lambda: release_number(space, aborting), 2)
        await abort(space.client, ObjectKey(space.name, "duel"))
        await alerted("ReleaseAborted")
        # A Fleet has its name, so this set may create nothing.
        await space.create(fleet(0, "twin"), game_set(0, "twin"))
        await space.create(autoscaler(buffer(1), "twin", scaleTargetRef=SET_REF | {"name": "twin"}))
        await alerted("Starved", "ReleaseUnhealthy")
        await space.patch(stalling, {"spec": {"release": {"rollBack": True}}})
        await alerted("ReleaseRolledBack")

        proxy.delay = lambda request: 1.5 * request.path.endswith("/scale")
        await space.set_status(min(await space.names("Ready")), state="Allocated")
        await eventually(lambda: space.replicas("arena", SETS), 4)
        await alerted("SlowReaction")
        proxy.interfere = lambda request: refusal(500) if request.path.endswith("/status") else None
        await space.patch(on_the_set, {"spec": {"sync": every(2)}})
        await alerted("Retrying")
        proxy.interfere = lambda request: refusal(503)
        proxy.cut_watches()
        await alerted("WatchBroken", "NoLeader")
        await asyncio.to_thread(controller.stop)
        has_gateway = False
        await alerted("Down", "Absent", "GatewayDown")
    rules = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
    assert seen == {each["alert"].removeprefix("Fleetscale") for each in rules}


async def test_no_spare_server_goes_by_the_unit_that_the_policy_buffers(plane, space, tmp_path):
    one_server = buffer(1, maxReplicas=1)
    ten_slots = counter(1, maxCapacity=10)
    # Each fleet's one server is Allocated, with this many players of 10 in its counter, and none in its list.
    fleets = {"matches": (one_server, 4), "lobby": (ten_slots, 4), "full-lobby": (ten_slots, 10)}
    fleets["on-demand"] = buffer(0, minReplicas=1), 4
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        await enter(in_background(AgonesStandIn(space.client, space.name).run()))
        controller = await enter(installed_controller(plane, tmp_path / "log", watchNamespace=space.name))
        prometheus = await enter(scraping(controller.url))
        for name, (policy, _) in fleets.items():
            await space.create(fleet(1, name, capacity=10), autoscaler(policy, f"of-{name}", fleetName=name))
        await space.create(demand(autoscaler="of-on-demand", at=time.time(), waiting=0, ttlSeconds=600))
        await eventually(space.states, {"Ready": 4})
        for name, (_, players) in fleets.items():
            server = next(each for each in await space.names() if each.startswith(name))
            await space.set_status(server, state="Allocated", counters=slots(players, 10)["counters"])
        await eventually(lambda: prometheus.values('fleetscale_servers{state="allocated"}'), [1, 1, 1, 1])

        async def out_of_room():
            found = await prometheus.get("query", query='ALERTS{alertname="FleetscaleNoSpareServer"}')
            return {each["metric"]["name"] for each in found["result"]}

        await eventually(out_of_room, {"matches", "full-lobby"})


async def test_a_shard_that_dies_beside_a_live_one_fires_within_a_minute(plane, space, tmp_path):
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context

        def shard(name):
            values = {"watchNamespace": space.name, "selector": f"shard={name}"}
            return enter(installed_controller(plane, tmp_path / f"{name}.log", release=name, **values))

        controllers = only_a, _, standby_b = await shard("a"), await shard("b"), await shard("b")
        prometheus = await enter(scraping(*(controller.url for controller in controllers)))
        await eventually(lambda: prometheus.values("fleetscale_leader"), [0, 1, 1])
        await eventually(prometheus.alerts, set())

        standby_b.stop(signal.SIGKILL)
        only_a.stop(signal.SIGKILL)
        await eventually(lambda: prometheus.shards("Down", "firing"), {(None, "a-fleetscale")}, seconds=60)

        async def summaries_name_it():
            words = "of a-fleetscale answers. Its sets are not replacing servers"
            return [words in alert["annotations"]["summary"] for alert in (await prometheus.get("alerts"))["alerts"]]

        await eventually(summaries_name_it, [True])  # One slow scrape makes an alert about the other shard pending.


async def test_shards_of_one_name_are_told_apart_and_a_lingering_sample_is_not_believed(responder):
    """The page is like a federated one: its samples have times of their own, so Prometheus never marks them stale."""
    ages = {"live": 0, "leaderless": 0, "gone": 100}

    async def page(_):
        lines = [
            f'fleetscale_leader{{namespace="{namespace}", shard="fleetscale"}} {int(namespace != "leaderless")} '
            f"{int(1000 * (time.time() - age))}\n"
            for namespace, age in ages.items()
        ]
        return web.Response(text="".join(lines))

    responder.reply = page
    async with scraping(responder.address) as prometheus:
        await eventually(lambda: prometheus.shards("Down"), {("gone", "fleetscale")})
        await eventually(lambda: prometheus.shards("NoLeader"), {("leaderless", "fleetscale")})
        await eventually(lambda: prometheus.values('fleetscale_leader{namespace="gone"}'), [1])
        ages["gone"] = 0
        await eventually(lambda: prometheus.shards("Down"), set())


async def test_an_alert_keeps_its_wait_when_the_reason_or_the_leader_changes(responder):
    problems = {
        "Starved": 'fleetscale_autoscaler_problem{condition="Starved",',
        "CannotScale": 'fleetscale_autoscaler_problem{condition="AbleToScale",',
        "Conflict": 'fleetscale_autoscaler_problem{condition="Conflict",',
        "Degraded": 'fleetscale_autoscaler_problem{condition="Degraded",',
        "WaitingBlocked": 'fleetscale_autoscaler_problem{condition="WaitingBlocked",',
        "SetProblem": "fleetscale_set_problem{",
        "PoolProblem": 'fleetscale_pool_problem{condition="HeadroomReady",',
    }
    reason = "First"

    async def page(_):
        labels = f'namespace="games",name="eu",reason="{reason}",pod="leader-{reason}"'
        return web.Response(text="".join(f"{start}{labels}}} 1\n" for start in problems.values()))

    async def waiting_since():
        """Of the alerts whose summaries give the present reason."""
        alerts = (await prometheus.get("alerts"))["alerts"]
        current = [alert for alert in alerts if f" {reason}" in alert["annotations"]["summary"]]
        return {alert["labels"]["alertname"].removeprefix("Fleetscale"): alert["activeAt"] for alert in current}

    async def names():
        return set(await waiting_since())

    responder.reply = page
    async with scraping(responder.address) as prometheus:
        await eventually(names, set(problems))
        before = await waiting_since()
        reason = "Second"
        await eventually(names, set(problems))
        assert await waiting_since() == before
