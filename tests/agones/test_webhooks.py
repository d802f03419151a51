"""Both directions. The AGONES folder also needs Agones's example `autoscaler-webhook` and `plugin.wasm`."""

import base64
import hashlib
import os
from pathlib import Path

import pytest

from autoscaler.sandbox.control_plane import answers
from autoscaler.sandbox.process import Process, free_ports
from tests.support.cluster import eventually, new_space
from tests.support.installed import installed_controller
from tests.support.manifests import AGONES_KIND, autoscaler, buffer, chain, every, fleet, wasm, webhook


def example(name):
    path = Path(os.environ["AGONES"]) / name
    if not path.exists():
        pytest.skip(f"needs Agones's example {name}")
    return path


async def test_agones_scales_through_our_server_and_falls_back_when_we_stop(agones, tmp_path):
    plane = agones.plane
    authority = base64.b64encode(plane.authority.read_bytes()).decode()
    async with new_space(agones.client) as space:
        async with installed_controller(plane, tmp_path / "log", webhook={"enabled": True, "tlsSecret": "tls"}) as ours:
            hook = webhook(f"https://127.0.0.1:{ours.webhook_port}/scale", caBundle=authority)
            theirs = autoscaler(chain(fleetscale=hook, fallback=buffer(7)), api_version=AGONES_KIND, sync=every(1))
            await space.create(fleet(), autoscaler(buffer(3), mode="Advise"), theirs)
            await eventually(space.states, {"Ready": 3})
            await agones.allocate(space.name, "game")
            await eventually(space.states, {"Ready": 3, "Allocated": 1})
            assert await space.status(theirs, "lastAppliedPolicy") == "Chain:fleetscale:Webhook"
        await eventually(space.states, {"Ready": 7, "Allocated": 1})
        assert await space.status(theirs, "lastAppliedPolicy") == "Chain:fallback:Buffer"


async def test_agones_example_webhook_drives_us(agones, space, tmp_path):
    (port,) = free_ports(1)
    with Process([example("autoscaler-webhook"), f"--port={port}"], tmp_path / "webhook.log") as process:
        await process.wait_until(lambda: answers(f"http://127.0.0.1:{port}/health"))
        await space.create(fleet(2), autoscaler(webhook(f"http://127.0.0.1:{port}/scale"), sync=every(1)))
        await eventually(space.states, {"Ready": 2})
        matches = [await agones.allocate(space.name, "game") for _ in range(2)]
        await eventually(space.states, {"Ready": 2, "Allocated": 2})  # It doubles above 70% allocated.
        await space.set_status(matches[0], state="Shutdown")
        await eventually(space.replicas, 2)  # And halves below 30%.


async def test_agones_example_plugin_drives_us(agones, space, responder):
    responder.reply = module = example("plugin.wasm").read_bytes()
    policy = wasm(responder.url, config={"buffer_size": "3"}, hash=hashlib.sha256(module).hexdigest())
    await space.create(fleet(), autoscaler(policy, sync=every(1)))
    await eventually(space.states, {"Ready": 3}, seconds=60)
    await agones.allocate(space.name, "game")
    await eventually(space.states, {"Ready": 3, "Allocated": 1})
