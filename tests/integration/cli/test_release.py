"""`fleetscale release` as an operator or a pipeline uses it, on a real API server with the stand-in for Agones."""

import asyncio
import sys
from contextlib import asynccontextmanager

import pytest

from autoscaler.kube.background import in_background
from autoscaler.sandbox.agones_stand_in import AgonesStandIn
from autoscaler.sandbox.process import LOOPBACK, free_ports
from crds.gameserverset import Template
from tests.support.accounts import ACCOUNTS, token_of
from tests.support.cluster import eventually
from tests.support.installed import installed_controller
from tests.support.manifests import game_set, template

HALF = {"batches": [{"replicas": "50%", "pause": {}}]}
OLD, NEW = (Template.model_validate(template(image)).revision for image in ("game:1", "game:2"))


@pytest.fixture(scope="module")
async def controller(plane, tmp_path_factory):
    """One controller for the whole module. It does not see a set with the label `unseen`."""
    log = tmp_path_factory.mktemp("logs") / "log"
    async with installed_controller(plane, log, selector="!unseen"):
        yield
    assert "Traceback" not in log.read_text()


@pytest.fixture
async def game(controller, space, plane, cli):
    async with in_background(AgonesStandIn(space.client, space.name).run()):
        yield Game(space, plane, cli)


class Game:
    def __init__(self, space, plane, cli):
        self.space, self.plane, self.cli = space, plane, cli

    async def create(self, replicas=2, **spec):
        await self.space.create(game_set(replicas, **spec))
        await eventually(lambda: self.space.status(game_set(), "readyReplicas"), replicas)

    async def change_to(self, image):
        await self.space.patch(game_set(), {"spec": {"template": template(image)}})

    async def stands(self):
        release = await self.space.status(game_set(), "release") or {}
        return release.get("number"), release.get("phase"), release.get("pausedBy")

    async def reaches(self, number, phase, paused_by=None):
        await eventually(self.stands, (number, phase, paused_by))

    async def pause_half_way(self):
        await self.create(strategy=HALF)
        await self.change_to("game:2")
        await self.reaches(2, "Paused")

    async def run(self, command, *flags, kubeconfig=None):
        where = "-n", self.space.name, "--kubeconfig", kubeconfig or self.plane.kubeconfig
        return await asyncio.to_thread(self.cli, "release", command, "game", *flags, *where)

    async def do(self, command, *flags):
        result = await self.run(command, *flags)
        assert result.exit_code == 0, result.stderr

    async def refusal(self, command):
        """Returns the words with which a command is refused, having written nothing."""
        before = (await self.space.get(game_set()))["metadata"].get("annotations")
        result = await self.run(command)
        assert (result.exit_code, result.stdout) == (1, "")
        assert (await self.space.get(game_set()))["metadata"].get("annotations") == before
        return " ".join(result.stderr.split())

    async def wait(self, *flags, timeout="30s"):
        return (await self.run("status", "--wait", "--timeout", timeout, *flags)).exit_code

    @asynccontextmanager
    async def waiting(self):
        """Yields the process of `status --wait`, once it has said what it waits for."""
        command = "-m", "autoscaler", "release", "status", "game", "--wait", "--timeout=30s", "-n", self.space.name
        pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
        process = await asyncio.create_subprocess_exec(
            sys.executable, *command, "--kubeconfig", self.plane.kubeconfig, **pipes
        )
        try:
            assert b"waits for approval" in await process.stderr.readline()
            yield process
        finally:
            if process.returncode is None:
                process.kill()
            await process.communicate()


async def test_wait_exits_with_3_while_a_batch_waits_and_with_0_once_it_is_approved(game):
    await game.pause_half_way()
    late = await game.run("status", "--timeout", "0.1s", "-o", "json")
    assert (late.exit_code, late.json["phase"], "The time is up." in late.stderr) == (3, "Paused", True)
    await game.do("approve")
    assert (await game.wait(), await game.space.images()) == (0, {"Ready game:2": 2})
    assert await game.wait("--whole-window", timeout="0.1s") == 3
    await game.do("abort")
    assert await game.wait("--whole-window") == 1


async def test_wait_exits_with_1_if_the_template_changes_meanwhile(game):
    await game.pause_half_way()
    async with game.waiting() as process:
        await game.change_to("game:1")
        assert await process.wait() == 1
        assert f"changed from {NEW} to {OLD}" in (await process.stderr.read()).decode()


async def test_wait_exits_with_1_if_the_release_stalls(game):
    await game.create(strategy={"progressDeadlineSeconds": 1})
    await game.change_to("never-ready")
    assert (await game.wait(), await game.stands()) == (1, (2, "Stalled", None))


async def test_wait_does_not_pass_a_first_release_whose_servers_never_get_ready(game):
    await game.space.create(game_set(1, image="never-ready"))
    await game.reaches(1, "Complete")
    late = await game.run("status", "--timeout", "0.1s")
    assert (late.exit_code, "has become Ready yet" in late.stderr) == (3, True)
    await game.space.patch(game_set(), {"spec": {"strategy": {"progressDeadlineSeconds": 1}}})
    assert await game.wait() == 1
    await game.space.patch(game_set(), {"spec": {"replicas": 0}})
    assert await game.wait() == 0


async def test_wait_exits_with_2_if_it_cannot_tell_how_the_release_stands(game, space, plane, tmp_path):
    missing = await game.run("status", "--wait")
    assert (missing.exit_code, "not found" in missing.stderr) == (1, True)
    await space.create(game_set(0))
    await space.client.create(ACCOUNTS.path(space.name), {"metadata": {"name": "pipeline"}})
    for user, url, words in [
        ({"token": await token_of(space.client, space.name, "pipeline")}, None, "HTTP 403"),
        ({"token": "expired"}, None, "HTTP 401"),
        ({"token": plane.token}, f"https://{LOOPBACK}:{free_ports(1)[0]}", LOOPBACK),
    ]:
        result = await game.run("status", "--wait", kubeconfig=plane.write_kubeconfig(tmp_path / "k", user, url=url))
        assert (result.exit_code, words in " ".join(result.stderr.split())) == (2, True), result.stderr


async def test_no_request_changes_the_spec_and_a_forced_apply_undoes_none(game, write):
    async def sync(image):
        manifest = write([game_set(2, image=image, strategy=HALF)])
        kubectl = game.plane.programs / "kubectl", "--kubeconfig", game.plane.kubeconfig, "-n", game.space.name
        flags = "--cache-dir", game.plane.folder, "--server-side", "--force-conflicts"
        assert await (await asyncio.create_subprocess_exec(*kubectl, "apply", *flags, "-f", manifest)).wait() == 0
        body = await game.space.get(game_set())
        return body["metadata"]["generation"], body["spec"]

    await game.create(strategy=HALF)
    synced = await sync("game:2")
    await game.reaches(2, "Paused")
    for command, stands in [
        ("pause", (2, "Paused", "Request")),
        ("resume", (2, "Paused")),
        ("abort", (2, "Aborted")),
        ("retry", (3, "Paused")),
        ("approve", (3, "Complete")),
    ]:
        await game.do(command)
        asked = (await game.space.get(game_set()))["metadata"]["annotations"]
        await game.reaches(*stands)
        assert await sync("game:2") == synced, command
        assert (await game.space.get(game_set()))["metadata"]["annotations"] == asked
        await game.reaches(*stands)
    assert await game.space.images() == {"Ready game:2": 2}


async def test_a_request_that_makes_no_sense_is_refused_with_the_reason(game):
    await game.create(strategy=HALF)
    assert "no earlier good revision" in await game.refusal("abort")
    assert "no other revision to keep serving from" in await game.refusal("pause")
    await game.change_to("game:2")
    await game.reaches(2, "Paused")
    assert "not aborted, but Paused" in await game.refusal("retry")
    assert "To end a batch's pause, use `approve`" in await game.refusal("resume")
    await game.do("pause")
    await game.reaches(2, "Paused", "Request")
    assert "until `fleetscale release resume`" in await game.refusal("approve")
    await game.do("abort")
    await game.reaches(2, "Aborted")
    for command in ("approve", "pause", "resume"):
        assert f"Revision {NEW} was aborted" in await game.refusal(command)
    again = await game.run("abort")
    assert (again.exit_code, "already aborted" in again.stdout) == (0, True)


async def test_a_template_that_the_controller_has_not_seen_is_neither_steered_nor_passed(game):
    await game.space.create(game_set(0) | {"metadata": {"name": "game", "labels": {"unseen": ""}}})
    for command in ("abort", "pause", "resume", "retry", "approve", "undo"):
        assert "has not seen this template yet" in await game.refusal(command)
    assert await game.wait(timeout="0.1s") == 3


async def test_undo_after_an_abort_puts_the_good_template_back_and_replaces_no_server(game):
    await game.pause_half_way()
    await game.do("abort")
    await eventually(game.space.images, {"Ready game:1": 2})
    serving, shown = await game.space.names(), " ".join((await game.run("status")).stdout.split())
    assert f"1 {OLD} last good, serving 2 {NEW} current, aborted" in shown
    await game.do("undo")
    assert (await game.wait(), await game.stands()) == (0, (3, "Complete", None))
    assert (await game.space.get(game_set()))["spec"]["template"] == template("game:1")
    assert await game.space.names() == serving
    assert "no earlier good revision" in await game.refusal("abort")


async def test_requests_that_name_an_earlier_release_of_the_same_template_do_nothing(game):
    await game.pause_half_way()
    for command in ("pause", "abort"):
        await game.do(command)
    await game.reaches(2, "Aborted")
    await game.space.patch(game_set(), {"metadata": {"annotations": {"fleetscale.dev/approved": f"2/{NEW}/1"}}})
    await game.change_to("game:1")
    await game.reaches(3, "Complete")
    await game.space.patch(game_set(), {"metadata": {"annotations": {"fleetscale.dev/retry": f"2/{NEW}"}}})
    await game.change_to("game:2")
    await game.reaches(4, "Paused")
    await game.do("abort")
    assert (await game.wait(), await game.stands()) == (1, (4, "Aborted", None))
