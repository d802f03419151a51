"""The Dockerfile's own steps, in a folder that stands for the image. No image is built."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.cluster import eventually
from tests.support.installed import installed_controller
from tests.support.manifests import autoscaler, buffer, fleet
from tools.chart import ROOT

# Compiling every module of the dependencies would take half a minute more.
_NO_BYTECODE = {"PIP_COMPILE": "false"}


def follow_the_dockerfile(image):
    """Returns the entry point."""
    lines = re.sub(r"(?<=[ \"])(/src|/opt)\b", rf"{image}\1", (ROOT / "deploy/Dockerfile").read_text()).splitlines()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for instruction, _, rest in (line.partition(" ") for line in lines):
        if instruction == "WORKDIR":
            (folder := Path(rest)).mkdir()
        elif instruction == "COPY" and not rest.startswith("--from"):
            *sources, target = rest.split()
            for source in sources:
                (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(ROOT / source, target)
        elif instruction == "RUN":
            subprocess.run(rest, shell=True, cwd=folder, check=True, env=os.environ | {"PATH": path} | _NO_BYTECODE)
        elif instruction == "ENTRYPOINT":
            entry_point = json.loads(rest)
    shutil.rmtree(folder)  # The last stage has only the environment.
    return entry_point


async def test_its_install_steps_and_entry_point_give_a_working_controller(plane, space, tmp_path):
    entry_point = await asyncio.to_thread(follow_the_dockerfile, tmp_path)
    assert entry_point[0].startswith(str(tmp_path))
    python = Path(entry_point[0]).with_name("python")
    subprocess.run([python, "-c", "import extism, webhooks.prometheus"], cwd=tmp_path, check=True)
    await space.create(fleet(), autoscaler(buffer(3)))
    async with installed_controller(
        plane, tmp_path / "log", program=entry_point, watchNamespace=space.name
    ) as controller:
        await eventually(space.replicas, 3)
        assert controller.stop() == 0
