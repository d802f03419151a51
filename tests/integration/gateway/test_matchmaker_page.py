"""The example of the matchmaker's page, run as written. Agones and its allocator service are stand-ins."""

import asyncio
import os
import shlex
import subprocess
import sys

from autoscaler.kube.background import in_background
from autoscaler.platforms.agones import FLEETS
from autoscaler.sandbox.agones_stand_in import AgonesStandIn
from autoscaler.sandbox.allocator_stand_in import allocator_stand_in
from tests.support.cluster import sizes_of
from tests.support.gateway import sockets
from tests.support.installed import installed_controller
from tests.support.installed_gateway import installed_gateway
from tests.support.manifests import autoscaler, buffer, fleet
from tests.support.manual import commands
from tests.support.shared import ROOT

TOKEN = "0123456789abcdef0123456789abcdef"


async def test_the_example_wakes_a_fleet_for_its_whole_queue_at_once(plane, space, tmp_path):
    (shown,) = [arguments for arguments in commands("python3") if arguments[0] == "examples/matchmaker.py"]
    await space.create(fleet(0, "duel"), autoscaler(buffer(0), "duel", fleetName="duel"))
    async with (
        installed_controller(plane, tmp_path / "controller.log", watchNamespace=space.name),
        allocator_stand_in(space.client, round_seconds=0.02) as allocator,
        installed_gateway(
            plane, tmp_path / "gateway.log", allocator, watchNamespace=space.name, tokens={space.name: TOKEN}
        ) as gateway,
        in_background(AgonesStandIn(space.client, space.name).run()),
        sizes_of(space, FLEETS) as sizes,
    ):
        own = {"https://localhost:8443": gateway.url, "games": space.name, "tls-ca.crt": gateway.authority}
        own |= dict.fromkeys(("tls.crt", "tls.key"), gateway.client_certificate)
        command = [sys.executable, *(own.get(word, word) for word in shown)]
        environment = os.environ | {"DEMAND_TOKEN": TOKEN, "no_proxy": "*"}
        done = await asyncio.to_thread(
            subprocess.run, command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=90
        )

    assert done.returncode == 0, done.stderr
    servers = {shlex.split(line)[3] for line in done.stdout.splitlines()}
    assert servers == await space.names("Allocated")
    assert len(servers) == 20
    assert next(size for size in sizes if size > 1) >= 20


async def test_the_example_repeats_a_broken_call_with_the_same_key_and_has_a_new_key_for_each_ticket():
    async with sockets.allocator_stand_in() as allocator:
        allocator.free = 2
        allocator.errors.append((14, "the allocator did not answer the gateway"))
        command = [sys.executable, "examples/matchmaker.py", allocator.urls[0], "games", "duel", "--tickets=2"]
        environment = os.environ | {"no_proxy": "*"}
        await asyncio.to_thread(subprocess.run, command, cwd=ROOT, env=environment, check=True, timeout=30)
    first, retry, second = (headers["idempotency-key"] for _, headers in allocator.seen)
    assert first == retry != second
