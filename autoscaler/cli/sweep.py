"""Implements `fleetscale sweep`."""

from typing import TYPE_CHECKING, Annotated

import typer

from autoscaler.cli.options import Context, Kubeconfig
from autoscaler.cli.output.terminal import say
from autoscaler.cli.requests import ask
from policies.wording import counted, listed

if TYPE_CHECKING:
    from autoscaler.kube.client import Client

_ROUND_SECONDS = 0.5
_POLL_SECONDS = 5.0


def sweep(
    wait: Annotated[bool, typer.Option("--wait", help="Go on until the last match has ended.")] = False,
    namespace: Annotated[str | None, typer.Option("--namespace", "-n", help="Default: all.")] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Remove the idle servers of deleted sets, and cordon the rest. A running controller does this by itself."""
    ask(lambda client, _: _sweep(client, namespace, wait=wait), "", namespace, kubeconfig, context)


async def _sweep(client: "Client", namespace: str | None, *, wait: bool) -> None:
    import asyncio

    from autoscaler.operations.sweep import Sweep

    request = Sweep(client, namespace)
    shown: list[str] = []
    while found := await request.round():
        for swept in found:
            if swept.removed:
                say(f"{swept.key}: removing {counted(len(swept.removed), 'idle server')}: {listed(swept.removed)}.")
        if any(swept.removed or swept.is_moving for swept in found):
            await asyncio.sleep(_ROUND_SECONDS)
            continue
        lines = [f"{swept.key}: still in use, and cordoned: {listed(swept.in_use)}." for swept in found if swept.in_use]
        if lines != shown:
            for line in lines:
                say(line)
            shown = lines
        if lines and not wait:
            return
        await asyncio.sleep(_POLL_SECONDS if lines else _ROUND_SECONDS)
    say("No deleted set has anything left.")
