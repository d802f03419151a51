"""Implements `fleetscale cordon`, `uncordon` and `drain`."""

import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

import typer

from autoscaler.cli.options import Context, Kubeconfig
from autoscaler.cli.output.terminal import aligned, complain, say
from autoscaler.kube.resources import ApiError, ClusterError
from crds.parsing.durations import parse_duration
from policies.servers import MANUAL, NO_CORDON
from policies.wording import counted, lasted, listed

if TYPE_CHECKING:
    from autoscaler.controllers.retire.requests import Found, Operator

Servers = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SERVER]...", help="Agones GameServers or pods of a set: NAME or NAMESPACE/NAME."),
]
Node = Annotated[str | None, typer.Option("--node", help="Every server on this node.")]
Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", help="Default: the context's for a name, and otherwise all.")
]
_POLL_SECONDS = 1.0


def _run(work: Callable[["Operator", str], Awaitable[None]], kubeconfig: str | None, context: str | None) -> None:
    """Connects, and calls `work` with an Operator and the context's namespace."""
    import asyncio

    from autoscaler.controllers.retire.requests import Operator, Refused
    from autoscaler.kube.client import connect
    from autoscaler.kube.connection import Credentials

    async def connected() -> None:
        async with connect(credentials := Credentials(kubeconfig, context)) as client:
            await work(Operator(client), credentials.namespace())

    try:
        asyncio.run(connected())
    except (Refused, ClusterError) as error:
        complain(error)
        raise typer.Exit(1 if isinstance(error, Refused | ApiError) else 2) from None


def cordon(
    servers: Servers = None,
    node: Node = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Keep new players off servers. Those who are playing stay, and so do the servers."""
    if bool(servers) == (node is not None):
        raise typer.BadParameter("give either the names of servers or --node")

    async def work(operator: "Operator", default: str) -> None:
        found = await (
            operator.named(namespace or default, servers) if servers else operator.on_node(node or "", namespace)
        )
        for each in found:
            removed = await operator.cordon(each, MANUAL)
            without = f", without {listed(list(removed))}" if removed else ""
            say(f"{each} has gone" if removed is None else f"{each} cordoned{without}")
        if not found:
            say(f"{node} has no servers.")

    _run(work, kubeconfig, context)


def uncordon(
    servers: Servers = None,
    node: Node = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every cordoned server, as before an uninstall.")] = False,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Let servers take players again, and give them their labels back. With --node, this also undoes a drain."""
    if [bool(servers), node is not None, everyone].count(True) != 1:
        raise typer.BadParameter("give one of: the names of servers, --node or --all")

    async def work(operator: "Operator", default: str) -> None:
        if servers:
            found = await operator.named(namespace or default, servers)
        else:
            found = await (operator.everyone(namespace) if node is None else operator.on_node(node, namespace))
            found = [each for each in found if each.server.cordon is not NO_CORDON]
        if node and await operator.reopen_node(node):
            say(f"{node} is schedulable again")
        for each in found:
            was = each.server.cordon
            if was is NO_CORDON:
                say(f"{each} is not cordoned")
                continue
            await operator.uncordon(each)
            returns = "" if was.by_user or not was.reason else f"; {was.reason} will come back while its cause lasts"
            say(f"{each} uncordoned{returns}")
        if not found:
            say("No server is cordoned.")

    _run(work, kubeconfig, context)


def drain(
    node: Annotated[str, typer.Option("--node", help="The node to empty.")],
    now: Annotated[
        bool, typer.Option("--now", help="Cordon at once, even where retire.leavingNodes would wait.")
    ] = False,
    timeout: Annotated[str | None, typer.Option(help="Give up after this, such as 2h. Default: never.")] = None,
    namespace: Annotated[str | None, typer.Option("--namespace", "-n", help="Only its servers. Default: all.")] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Cordon a node and its servers, and wait until none of them is in use. It drops no player."""
    import asyncio

    try:
        seconds = float("inf") if timeout is None else parse_duration(timeout)
    except ValueError as error:
        raise typer.BadParameter(f"{timeout!r} {error}", param_hint="--timeout") from None

    async def work(operator: "Operator", _: str) -> None:
        started, shown = time.monotonic(), None
        found = await operator.on_node(node, namespace)
        if await operator.close_node(node):
            say(f"{node} is unschedulable now")
        # A server may have landed on the node meanwhile, so it is listed again before it counts as free.
        while holders := await _holders(operator, found, now) or await _holders(
            operator, await operator.on_node(node, namespace), now
        ):
            lines = aligned([each, each.server.state, why] for each, why in holders)
            if lines != shown:
                say(
                    f"{counted(len(holders), 'server')} on {node} after {lasted(time.monotonic() - started)}:",
                    bold=True,
                )
                for line in (shown := lines):
                    say(f"  {line}")
            if time.monotonic() - started >= seconds:
                complain(f"{node} is still in use after {timeout}. Its cordons stay; `uncordon --node` undoes them")
                raise typer.Exit(1)
            await asyncio.sleep(_POLL_SECONDS)
            found = [fresh for each, _ in holders if (fresh := await operator.again(each))]
        say(f"{node} has no server in use, and takes no new players.")

    _run(work, kubeconfig, context)


async def _holders(operator: "Operator", found: list["Found"], now: bool) -> list[tuple["Found", str]]:
    return [(each, why) for each in found if (why := await operator.drain_step(each, now=now))]
