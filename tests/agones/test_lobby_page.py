"""Follows docs/guide/lobbies.md in a shell, under steady joins. Only the name of the fleet differs."""

import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from tests.support.cluster import eventually
from tests.support.cordons import cordon_of
from tests.support.manifests import fleet
from tests.support.players import READY_FIRST, Players, image_of
from tests.support.shared import ROOT

COMMANDS = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs/guide/lobbies.md").read_text(), re.DOTALL | re.MULTILINE)


def renamed(text):
    return re.sub(r"\bhub\b", "game", text)


async def test_the_page_takes_a_fleet_through_a_patch_and_a_drain(agones, space, tmp_path):
    (tmp_path / "examples").mkdir()
    (tmp_path / "examples/game.yaml").write_text(renamed((ROOT / "examples/hub.yaml").read_text()))
    config = yaml.safe_load(agones.plane.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = space.name
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    path = os.pathsep.join([str(Path(sys.executable).parent), str(agones.plane.programs), os.defpath])
    variables = os.environ | {"PATH": path, "KUBECONFIG": str(tmp_path / "kubeconfig"), "KUBECACHEDIR": str(tmp_path)}

    async def type_in(command):
        options = {"cwd": tmp_path, "env": variables, "capture_output": True, "text": True, "timeout": 180}
        done = await asyncio.to_thread(subprocess.run, ["bash", "-ec", renamed(command)], **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    apply, patch, look, drain, uncordon, _ = COMMANDS
    await type_in(apply)
    await eventually(space.states, {"Ready": 2})
    async with Players(agones, space, READY_FIRST).playing() as players:
        await eventually(lambda: len(players.joined) >= 30)
        await type_in(patch)
        await eventually(lambda: any(cordon_of(each) == "OldRevision" for each in players.live.values()), seconds=60)
        assert "OldRevision" in await type_in(look)
        await eventually(lambda: set(map(image_of, players.live.values())), {"game:2"}, seconds=180)

        node = next(each["status"]["nodeName"] for each in players.live.values() if each["status"].get("nodeName"))
        shown = await type_in(drain.replace("node-1", node))
        assert shown.splitlines()[-1] == f"{node} has no server in use, and takes no new players."
        assert "schedulable again" in await type_in(uncordon.replace("node-1", node))
    assert players.harm() == {}
    await space.delete(fleet())
