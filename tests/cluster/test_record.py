"""Who can read the record, and what it outlasts. The volumes are local ones, in folders that both nodes see."""

import json
import sys
import time

import aiohttp
import pytest

from autoscaler.history.copying.peers import CopyPeer, Peers
from autoscaler.kube.resources import ObjectKey
from autoscaler.sandbox.control_plane import answers
from autoscaler.sandbox.process import LOOPBACK, Process, free_ports
from tests.cluster.harness.downloads import Downloads
from tests.cluster.harness.images import build_fleetscale
from tests.cluster.harness.layout import KUBECONFIG, LOGS, REGISTRY
from tests.cluster.harness.nodes import NODES
from tests.cluster.harness.shell import apply, get, kubectl, run
from tests.cluster.support import chart
from tests.cluster.support.fixtures import VALUES
from tests.cluster.support.games import PodGame, game_image
from tests.cluster.support.steps import eventually

HOME = ("--namespace", chart.NAMESPACE)
KEEPERS = ("pods", *HOME, "--selector", "app.kubernetes.io/name=fleetscale-keeper")
ASK_EACH_URL = """
import sys, urllib.error, urllib.request
for url in sys.argv[1:]:
    try:
        print(urllib.request.urlopen(url, timeout=10).status)
    except urllib.error.HTTPError as error:
        print(error.code)
    except urllib.error.URLError as error:
        print(type(error.reason).__name__)
"""


class Past:
    """Has a fleet that ran out once, and what `why` said of it before anything was done to the controller."""

    def __init__(self, space):
        self.game = PodGame(space, "rooms")
        self._place = ("--namespace", space.name)
        self._told = None

    async def make(self, players, version):
        await self.game.release(await game_image())
        await self.game.autoscale(1, maximum=1)
        await players.start(self.game)
        await eventually(lambda: self._has_a_shortage(ongoing=True))
        await self.game.autoscale(1, maximum=3)
        await eventually(lambda: self._has_a_shortage(ongoing=False))
        # That version's own command asks through the service proxy.
        command = ("env", f"PYTHONPATH={version.source}", sys.executable, "-m", "autoscaler")
        self._told = json.loads(await run(*command, "why", "rooms", *self._place, "-o", "json", cwd=version.source))
        assert any(decision["applied"] for decision in self._told["decisions"])
        assert self._told["marks"]

    async def _has_a_shortage(self, ongoing):
        status = await self.game.space.status(self.game.autoscaler) or {}
        return [shortage.get("ongoing", False) for shortage in status.get("shortages", ())][-1:] == [ongoing]

    async def why(self, *flags):
        return json.loads(await run("fleetscale", "why", "rooms", *self._place, "-o", "json", *flags))

    async def lost(self, *flags):
        """Returns what `why` no longer says."""
        story = await self.why(*flags)
        kinds = ("shortages", "decisions", "marks")
        return [entry for kind in kinds for entry in self._told[kind] if entry not in story[kind]]


async def only_new_replicas_are_left(count):
    async def terminating():
        return ["deletionTimestamp" in pod["metadata"] for pod in await chart.replicas()]

    await eventually(terminating, [False] * count)
    await eventually(chart.has_leader)


async def names(*arguments):
    return [found["metadata"]["name"] for found in (await get(*arguments))["items"]]


async def answers_to_a_pod_with_no_rights(space, urls):
    image = f"{REGISTRY}/fleetscale:{await build_fleetscale(chart.TODAY.source)}"
    command = ["/opt/fleetscale/bin/python", "-c", ASK_EACH_URL, *urls]
    await kubectl(
        "run", "stranger", "-n", space.name, f"--image={image}", "--restart=Never", "--command", "--", *command
    )
    await kubectl("wait", "pod/stranger", "-n", space.name, "--for=jsonpath={.status.phase}=Succeeded", "--timeout=2m")
    return (await kubectl("logs", "stranger", "-n", space.name)).split()


async def prometheus_scrapes_the_replicas(folder):
    """Waits until a real Prometheus has seen a leader and a standby."""
    address = f"{LOOPBACK}:{free_ports(1)[0]}"
    targets = [f"{pod['status']['podIP']}:8080" for pod in await chart.replicas()]
    job = {"job_name": "fleetscale", "scrape_interval": "1s", "static_configs": [{"targets": targets}]}
    (folder / "prometheus.json").write_text(json.dumps({"scrape_configs": [job]}))
    flags = [f"--config.file={folder}/prometheus.json", f"--storage.tsdb.path={folder}/data"]
    command = [Downloads.from_environment().prometheus / "prometheus", *flags, f"--web.listen-address={address}"]

    async def leaders():
        try:
            async with aiohttp.request("GET", f"http://{address}/api/v1/query?query=fleetscale_leader") as response:
                return sorted(float(series["value"][1]) for series in (await response.json())["data"]["result"])
        except aiohttp.ClientError:
            return []

    with Process(command, LOGS / "prometheus.log"):
        await eventually(leaders, [0, 1])


async def other_commands_read_it(space, flags):
    """The user may read no autoscaler, so none of this can come from status."""
    assert f"{space.name}/rooms" in await run("fleetscale", "status", *flags)
    (port,) = free_ports(1)
    with Process(["fleetscale", "dashboard", f"--port={port}", *flags], LOGS / "dashboard.log") as dashboard:
        await dashboard.wait_until(lambda: answers(f"http://{LOOPBACK}:{port}/"))
        async with aiohttp.request("GET", f"http://{LOOPBACK}:{port}/fleets/{space.name}/rooms") as response:
            assert "maximum of 1" in await response.text()


async def seconds_that_compare_replays(space):
    """It also reads the autoscaler, so it runs as the administrator. Its exit status 1 is a verdict, and no failure."""
    report = await run("sh", "-c", f"fleetscale compare {space.name}/rooms -o json || test $? = 1")
    return json.loads(report)["observedSeconds"]


async def kubeconfig_of(space, account, folder):
    await kubectl("create", "serviceaccount", account, "-n", space.name)
    config = json.loads(KUBECONFIG.read_text())
    config["users"][0]["user"] = {"token": (await kubectl("create", "token", account, "-n", space.name)).strip()}
    (folder / account).write_text(json.dumps(config))
    return folder / account


async def test_by_default_the_record_is_closed_and_outlasts_every_upgrade(not_installed, space, players, tmp_path):
    past = Past(space)
    await chart.released().install(**VALUES)
    await past.make(players, chart.released())

    reader = {"kind": "ServiceAccount", "name": "reader", "namespace": space.name}
    await chart.TODAY.install("--reset-then-reuse-values", history={"readers": [reader]})
    await only_new_replicas_are_left(2)
    as_reader = ("--kubeconfig", await kubeconfig_of(space, "reader", tmp_path))
    assert await past.lost(*as_reader) == []
    await other_commands_read_it(space, as_reader)
    assert await seconds_that_compare_replays(space) > 5
    # New CRDs break the old controller's watches, which is a true gap. The copy must add none after it.
    containers = [pod["status"]["containerStatuses"][0] for pod in await chart.replicas()]
    first_started = min(container["state"]["running"]["startedAt"] for container in containers)
    assert [gap for gap in (await past.why())["unobserved"] if gap["start"] >= first_started] == []

    service = f"http://fleetscale-metrics.{chart.NAMESPACE}.svc.cluster.local"
    urls = [
        f"{service}:8080/metrics",
        f"{service}:8080/history/v1/autoscalers",
        f"{service}:8081/history/v1/autoscalers",
    ]
    assert await answers_to_a_pod_with_no_rights(space, urls) == ["200", "404", "ConnectionRefusedError"]
    await prometheus_scrapes_the_replicas(tmp_path)

    # There is no StorageClass, so this claim never binds.
    history = {"sizeMiB": 10**12, "persistence": {"enabled": True}}
    await chart.TODAY.install("--reset-then-reuse-values", replicas=1, history=history)
    await only_new_replicas_are_left(1)
    assert await past.lost() == []
    assert [pod["status"]["phase"] for pod in (await get(*KEEPERS))["items"]] == ["Pending"]

    await kubectl("delete", "pod", *HOME, (await chart.leader())["metadata"]["name"])
    await only_new_replicas_are_left(1)
    assert await past.lost() == []

    await chart.roll_back()
    await only_new_replicas_are_left(2)
    assert await past.lost() == []

    await chart.uninstall()
    await eventually(lambda: names("leases", *HOME), [])
    await kubectl("delete", "pvc", *HOME, "history-fleetscale-0")


async def keeper_holds(client, moment):
    peers = Peers(client, [ObjectKey(chart.NAMESPACE, "fleetscale-keeper")])
    (keeper,) = await peers.find()
    async with peers.connect(keeper) as get_from_keeper:
        offer = await CopyPeer().offer(get_from_keeper)
    return any(start < moment < end for start, end in offer.held)


@pytest.fixture
async def storage_class(tmp_path):
    """Has two volumes, and can't grow one."""
    nodes = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node.name for node in NODES]}
    manifests = [{"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "local"}}]
    manifests[0] |= {"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        spec = {"storageClassName": "local", "capacity": {"storage": "2Gi"}, "accessModes": ["ReadWriteOnce"]}
        spec["local"] = {"path": str(tmp_path / name)}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [nodes]}]}}
        manifests.append({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})
    await apply(*manifests)
    yield "local"
    await kubectl("delete", "pvc", *HOME, "--all")
    await kubectl("delete", "pv/first", "pv/second", "storageclass/local")


async def test_a_volume_carries_the_record_over_the_loss_of_every_replica(storage_class, not_installed, space, players):
    past = Past(space)
    persistence = {"enabled": True, "storageClassName": storage_class}
    await chart.released().install(**VALUES, history={"persistence": persistence})
    if (await chart.leader())["metadata"]["name"] == "fleetscale-0":  # Its claim would be taken anyway.
        await kubectl("delete", "pod", "fleetscale-0", *HOME)
    await only_new_replicas_are_left(2)
    await past.make(players, chart.released())

    await chart.TODAY.install("--reset-then-reuse-values", history={"persistence": {"size": "4Gi"}})
    await past.game.autoscale(1, maximum=4)
    changed_at = time.time()
    await only_new_replicas_are_left(2)
    await eventually(past.lost, [])
    await eventually(lambda: keeper_holds(space.client, changed_at + 1))

    await chart.uninstall()
    assert await names("pvc", *HOME) == ["history-fleetscale-0", "history-fleetscale-1"]
    await chart.TODAY.install(**VALUES, history={"persistence": persistence})
    await eventually(past.lost, [])
    assert len((await past.why())["marks"]) == 2, "the second change is one that the keeper has copied"


async def test_a_release_with_the_longest_name_and_a_dot_runs(not_installed):
    release = "fleetscale.eu-" + "a" * 39
    tag = await build_fleetscale(chart.TODAY.source)
    values = f"image.repository={REGISTRY}/fleetscale,image.tag={tag},replicas=1,history.persistence.enabled=true"
    try:
        await run("helm", "install", release, chart.TODAY.chart, *HOME, "--create-namespace", "--wait", "--set", values)
        assert "Can't reach" not in await run("fleetscale", "status")
        assert len(await names(*KEEPERS)) == 1
    finally:
        await run("helm", "uninstall", release, *HOME, "--wait", "--ignore-not-found")
        await kubectl("delete", "pvc", *HOME, "--all")
