"""Drifted nodes, and those that a user names, become empty. In virtual time, with STAND-INS for the cluster."""

import asyncio
import random
from collections import Counter

import pytest

from autoscaler.kube.resources import ApiError
from tests.support.cordons import cordon_of
from tests.support.karpenter import drift_effect, labelled_node, node_claim, node_pool, pooled_node
from tests.support.manifests import autoscaler, buffer, counter, every, fleet, game_set, node, set_autoscaler
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time

PER_NODE = 4
on_all = pytest.mark.parametrize("kind", ["Fleet", "set", "set alone"])


def cluster_of(kind, policy, replicas=4, **spec):
    if kind == "set alone":
        return virtual_cluster(game_set(replicas, capacity=10, **spec))
    target, scaler = (fleet, autoscaler) if kind == "Fleet" else (game_set, set_autoscaler)
    return virtual_cluster(target(replicas, capacity=10), scaler(policy, sync=every(30), **spec))


def load(cluster):
    return Counter(server["status"]["nodeName"] for server in cluster.servers("Ready", "Allocated"))


def effects(cluster):
    return {name: drift_effect(body) for name, body in cluster.api.objects["nodes"].items()}


def closed(cluster):
    return {name for name, effect in effects(cluster).items() if effect == "NoSchedule"}


def spares(cluster):
    return [server for server in cluster.servers("Ready") if not cordon_of(server)]


def degraded(cluster):
    status = cluster.status() if cluster.api.objects["fleetautoscalers"] else cluster.target()["status"]
    found = (condition for condition in status["conditions"] if condition["type"] == "Degraded")
    return next((condition for condition in found if condition["status"] == "True"), {})


class KarpenterStandIn:
    """Packs servers onto nodes, adds a node when none has room, and removes drifted nodes that have no server."""

    def __init__(self, cluster, *budgets):
        self.cluster = cluster
        self.old = set()
        self.added = 0
        cluster.place = self.place
        cluster.api.put("nodepools", node_pool(*budgets))
        for index, server in enumerate(cluster.servers()):
            name = f"old-{index // PER_NODE}"
            self.old.add(name)
            cluster.api.put("nodes", pooled_node(name))
            cluster.api.edit("gameservers", server["metadata"]["name"], {"status": {"nodeName": name}})

    def set_drifted(self, drifted=True):
        for name in self.old:
            self.cluster.api.put("nodeclaims", node_claim(name, drifted))

    def place(self):
        used = load(self.cluster)
        roomy = {name: effect for name, effect in effects(self.cluster).items() if used[name] < PER_NODE}
        usable = [name for name, effect in roomy.items() if effect != "NoSchedule"]
        if usable:
            return min(usable, key=lambda name: (roomy[name] is not None, -used[name], name))
        self.added += 1
        return self.cluster.api.put("nodes", pooled_node(f"new-{self.added}"))["metadata"]["name"]

    def remove_empty(self):
        for name in self.old - load(self.cluster).keys():
            self.old.remove(name)
            self.cluster.api.remove("nodes", name)
            self.cluster.api.remove("nodeclaims", f"claim-{name}")


@pytest.mark.parametrize(
    ("kind", "most", "fewest_spares"),
    [("Fleet", 100, 8), ("set", 100, 8), ("set alone", 12, 8), ("Fleet", 12, 7), ("set", 12, 8)],
    ids=["Fleet", "set", "set alone", "Fleet at its maximum", "set at its maximum"],
)
@in_virtual_time
async def test_when_every_node_drifts_they_are_emptied_in_turn_and_matches_play_on(kind, most, fewest_spares):
    async with cluster_of(kind, buffer(8, maxReplicas=most), replicas=12) as cluster:
        karpenter = KarpenterStandIn(cluster)
        matches = [server["metadata"]["name"] for server in cluster.servers()[::3]]
        for name in matches:
            cluster.api.edit("gameservers", name, {"status": {"state": "Allocated", "counters": None, "lists": None}})
        await asyncio.sleep(60)
        karpenter.set_drifted()
        seen = set()
        for second in range(900):
            await asyncio.sleep(1)
            if second % 100 == 99 and (
                ending := [name for name in matches if node_of(cluster, name) in closed(cluster)]
            ):
                # The stand-in's server is used again, as a match's server may be.
                for name in ending:
                    matches.remove(name)
                    cluster.api.edit("gameservers", name, {"status": {"state": "Ready"}})
            karpenter.remove_empty()
            seen |= cluster.api.objects["gameservers"].keys()
            assert {server["metadata"]["name"] for server in cluster.servers("Allocated")} == set(matches)
            assert len(spares(cluster)) >= fewest_spares
            assert len(closed(cluster)) <= 1
            assert cluster.replicas() <= most
            assert len(cluster.servers()) <= most + 3 * (kind != "Fleet")
        assert (karpenter.old, set(effects(cluster).values()), degraded(cluster)) == (set(), {None}, {})
        assert len(seen) <= 3 * 12


def node_of(cluster, name):
    return cluster.api.objects["gameservers"][name]["status"]["nodeName"]


@pytest.mark.parametrize("kind", ["Fleet", "set"])
@in_virtual_time
async def test_lobbies_that_would_never_empty_leave_drifted_nodes_and_nobody_is_turned_away(kind):
    async with cluster_of(kind, counter(30), replicas=9) as cluster:
        karpenter = KarpenterStandIn(cluster)
        players = [cluster.join() for _ in range(60)]
        karpenter.set_drifted()
        chance = random.Random(1)
        for _ in range(900):
            await asyncio.sleep(2)
            cluster.leave(players.pop(chance.randrange(len(players))))
            players.append(join_an_open_server(cluster))
            karpenter.remove_empty()
            if not karpenter.old:
                break
        assert karpenter.old == set()


def join_an_open_server(cluster):
    def count(server):
        return server["status"]["counters"]["players"]["count"]

    reachable = [server for server in cluster.servers("Allocated", "Ready") if not cordon_of(server)]
    fullest = max((server for server in reachable if count(server) < 10), key=count)
    cluster._seat(fullest, count(fullest) + 1)
    return fullest["metadata"]["name"]


@in_virtual_time
async def test_the_taints_come_off_when_the_drift_is_undone_while_the_controller_is_down_and_others_stay():
    async with cluster_of("Fleet", buffer(8), replicas=8) as cluster:
        karpenter = KarpenterStandIn(cluster)
        theirs = [{"key": "team", "value": "games", "effect": "PreferNoSchedule"}]
        cluster.api.edit("nodes", "old-0", {"spec": {"taints": theirs}})
        karpenter.set_drifted()
        await asyncio.sleep(5)
        assert effects(cluster) == {"old-0": "NoSchedule", "old-1": "PreferNoSchedule"}
        await cluster.stop()
        karpenter.set_drifted(False)
        await cluster.start()
        await asyncio.sleep(5)
        nodes = cluster.api.objects["nodes"]
        assert (nodes["old-0"]["spec"], nodes["old-1"]["spec"]) == ({"taints": theirs}, {})


@in_virtual_time
async def test_no_second_node_is_closed_while_the_watch_of_nodes_lags():
    async with cluster_of("set alone", None, replicas=8) as cluster:
        karpenter = KarpenterStandIn(cluster)
        await asyncio.sleep(5)
        cluster.api.silence_watch("nodes")
        karpenter.set_drifted()
        await asyncio.sleep(5)
        cluster.join()  # Now old-1 looks like the better choice.
        cluster.api.put("nodepools", node_pool({"nodes": "1"}))
        await asyncio.sleep(60)
        assert closed(cluster) == {"old-0"}


@on_all
@in_virtual_time
async def test_nodes_are_opened_again_for_an_hour_when_no_new_node_comes(kind):
    async with cluster_of(kind, buffer(8), replicas=8) as cluster:
        karpenter = KarpenterStandIn(cluster)
        cluster.startups = lambda: 700
        karpenter.set_drifted()
        await asyncio.sleep(590)
        assert (closed(cluster), len(spares(cluster))) == ({"old-0"}, 8)
        await asyncio.sleep(60)
        assert (closed(cluster), len(spares(cluster)), degraded(cluster)["reason"]) == (set(), 8, "NoRoomToMove")
        await asyncio.sleep(3500)
        assert closed(cluster) == set()
        await asyncio.sleep(120)
        assert (len(closed(cluster)), degraded(cluster)) == (1, {})


@pytest.mark.parametrize(
    ("plural", "status", "reason"),
    [("nodeclaims", 403, "CannotSeeDrift"), ("nodeclaims", 404, None), ("nodeclaims", 500, None)],
)
@in_virtual_time
async def test_scaling_goes_on_without_node_claims(plural, status, reason):
    async with cluster_of("Fleet", buffer(4)) as cluster:
        refuse_lists(cluster, plural, status)
        KarpenterStandIn(cluster).set_drifted()
        await asyncio.sleep(5)
        cluster.join()
        await asyncio.sleep(30)
        assert (len(spares(cluster)), closed(cluster), degraded(cluster).get("reason")) == (4, set(), reason)
        assert not reason or "readNodes" in degraded(cluster)["message"]


def refuse_lists(cluster, plural, status):
    scan = cluster.api.scan

    async def refusing(path, *arguments, **settings):
        if path.endswith(plural):
            raise ApiError(status, "refused")
        return await scan(path, *arguments, **settings)

    cluster.api.scan = refusing


@in_virtual_time
async def test_without_karpenter_its_kinds_are_never_asked_for():
    async with cluster_of("Fleet", buffer(4)) as cluster:
        cluster.api.put("nodes", node("n1"))
        await asyncio.sleep(30)
        assert (cluster.api.lists["nodes"], cluster.api.lists["nodeclaims"]) == (1, 0)


@on_all
@pytest.mark.parametrize("named", [{"taints": ["patch"]}, {"labels": ["image=old"]}], ids=["taint", "label"])
@in_virtual_time
async def test_spares_leave_a_node_that_is_named_new_before_old(kind, named):
    async with cluster_of(kind, buffer(4), leaveNodesWith=named) as cluster:
        cluster.place = lambda: "n2"
        cluster.api.put("nodes", labelled_node("n1", {"image": "new"}, taints=[{"key": "patched"}]))
        await asyncio.sleep(60)
        assert load(cluster) == {"n1": 4}
        cluster.api.put("nodes", labelled_node("n1", {"image": "old"}, taints=[{"key": "patch", "value": "now"}]))
        for _ in range(90):
            await asyncio.sleep(1)
            assert len(spares(cluster)) >= 4
        assert (load(cluster), effects(cluster)) == ({"n2": 4}, {"n1": None})


@on_all
@in_virtual_time
async def test_naming_a_label_later_counts_and_replacing_stops_if_servers_land_there_again(kind):
    async with cluster_of(kind, buffer(4)) as cluster:
        cluster.api.put("nodes", labelled_node("n1", {"image": "old"}))
        plural, name = ("gameserversets", "game") if kind == "set alone" else ("fleetautoscalers", "scaler")
        cluster.api.edit(plural, name, {"spec": {"leaveNodesWith": {"labels": ["image"]}}})
        await asyncio.sleep(100)
        settled = set(cluster.api.objects["gameservers"])
        await asyncio.sleep(200)
        assert (set(cluster.api.objects["gameservers"]), len(settled)) == (settled, 4)
        assert (
            "label image are not replaced. Give the template a required node affinity" in degraded(cluster)["message"]
        )


@on_all
@in_virtual_time
async def test_whoever_names_nodes_that_may_not_be_read_is_told_which_value_to_set(kind):
    async with cluster_of(kind, buffer(4), leaveNodesWith={"taints": ["patch"]}) as cluster:
        refuse_lists(cluster, "nodes", 403)
        await cluster.start()
        await asyncio.sleep(5)
        assert (degraded(cluster)["reason"], "readNodes" in degraded(cluster)["message"]) == ("CannotSeeNodes", True)
