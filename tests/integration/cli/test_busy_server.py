"""Commands against a real API server that asks them to try again."""

import asyncio

import pytest

from tests.support.manifests import autoscaler, buffer, fleet, game_set, server
from tests.support.proxy import proxy_to, refusal


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["release", "status", "game"], 429),
        (["cordon", "lobby"], 429),
        (["uncordon", "lobby"], 503),
        (["what-if", "scaler"], 429),
        (["status"], 429),
    ],
)
async def test_a_command_goes_on_after_each_request_is_refused_once(command, status, plane, space, cli, tmp_path):
    cordoned = server("lobby", labels={"fleetscale.dev/cordoned": "Manual"})
    await space.create(fleet(0, "old"), autoscaler(buffer(1), fleetName="old"), game_set(0), cordoned)
    refused = set()

    def refuse_once(request):
        if (request.method, request.path_qs) in refused:
            return None
        refused.add((request.method, request.path_qs))
        return refusal(status, **{"Retry-After": "0"})

    async with proxy_to(plane, tmp_path / "kubeconfig") as proxy:
        proxy.interfere = refuse_once
        result = await asyncio.to_thread(cli, *command, "-n", space.name, "--kubeconfig", proxy.kubeconfig)

    assert result.exit_code == 0, result.stderr
    assert refused
    assert "refused by the test" not in result.output
