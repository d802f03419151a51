"""Implements `fleetscale cordon`, `uncordon` and `drain`."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

import typer

from autoscaler.cli.options import Context, Kubeconfig
from autoscaler.cli.output.terminal import aligned, complain, say, warn
from autoscaler.kube.resources import ApiError, ClusterError
from autoscaler.operations.refusal import Refused
from crds.labels import CORDONED_LABEL, DRAIN_REQUESTED_LABEL
from crds.parsing.durations import parse_duration
from policies.servers import LEAVING_NODE, MANUAL
from policies.wording import counted, listed

if TYPE_CHECKING:
    from autoscaler.operations.cordon import FoundServer, Operator
    from autoscaler.operations.drain_wait import NodeDrain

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

    from autoscaler.kube.client import connect
    from autoscaler.kube.connection import Credentials
    from autoscaler.operations.cordon import Operator

    async def connected() -> None:
        credentials = Credentials(kubeconfig, context)
        async with connect(credentials) as client:
            await work(Operator(client), credentials.namespace())

    try:
        asyncio.run(connected())
    except (Refused, ClusterError) as error:
        complain(error)
        raise typer.Exit(1 if isinstance(error, Refused | ApiError) else 2) from None


async def _warn_of_gaps(operator: "Operator", servers: list["FoundServer"]) -> None:
    """Warns where a cordon alone leaves a buffer short, or does not keep a matchmaker away."""
    from autoscaler.platforms.registry import is_managed_by_us

    unscaled = {found.server.owner for found in servers if not await operator.autoscaler_of(found.server)}
    for target in sorted(filter(None, unscaled)):
        if not is_managed_by_us(target):
            name = f"{target.namespace}/{target.name}"
            warn(f"no autoscaler of ours acts on {name}, so its cordoned servers still count as spare")
    visible = [str(found) for found in servers if not await operator.can_hide(found)]
    if visible:
        warn(f"no label came off {listed(visible)}, so the matchmaker has to pass over the label {CORDONED_LABEL}")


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
        if servers:
            chosen = await operator.named(namespace or default, servers)
        else:
            chosen = await operator.on_node(node or "", namespace)
        for found in chosen:
            removed = await operator.cordon(found, MANUAL)
            if removed is None:
                say(f"{found} has gone")
            elif removed:
                say(f"{found} cordoned, without {listed(list(removed))}")
            else:
                say(f"{found} cordoned")
        await _warn_of_gaps(operator, chosen)
        if not chosen:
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
    """Let servers take players again, and give them their labels back. With --node, this also undoes a drain.

    A rule puts its cordon back while the cause lasts. A node that kubectl has cordoned stays so.
    """
    if [bool(servers), node is not None, everyone].count(True) != 1:
        raise typer.BadParameter("give one of: the names of servers, --node or --all")

    async def work(operator: "Operator", default: str) -> None:
        if servers:
            chosen = await operator.named(namespace or default, servers)
        else:
            candidates = await (operator.everyone(namespace) if node is None else operator.on_node(node, namespace))
            chosen = [found for found in candidates if found.can_be_uncordoned]
        if node and await operator.reopen_node(node):
            say(f"{node} is schedulable again")
        elif node and await operator.is_unschedulable(node):
            warn(
                f"{node} stays unschedulable, as no drain of ours made it so, and its servers go on being replaced. "
                f"`kubectl uncordon {node}` undoes that"
            )
        for found in chosen:
            if found.can_be_uncordoned:
                await operator.uncordon(found)
                say(_uncordoned(found))
            else:
                say(f"{found} is not cordoned")
        if not chosen:
            say("No server is cordoned.")

    _run(work, kubeconfig, context)


def _uncordoned(found: "FoundServer") -> str:
    """Says that a server was uncordoned, and whether a rule will cordon it again."""
    cordon = found.server.cordon
    was_drained = cordon.reason == LEAVING_NODE and DRAIN_REQUESTED_LABEL in found.server.labels
    if cordon.by_user or was_drained or not cordon.reason:
        return f"{found} uncordoned"
    return f"{found} uncordoned; {cordon.reason} will come back while its cause lasts"


def drain(
    node: Annotated[str, typer.Option("--node", help="The node to empty.")],
    now: Annotated[bool, typer.Option("--now", help="Cordon at once, without waiting for replacements.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would happen, and write nothing.")] = False,
    timeout: Annotated[str | None, typer.Option(help="Give up after this, such as 2h. Default: never.")] = None,
    namespace: Annotated[str | None, typer.Option("--namespace", "-n", help="Only its servers. Default: all.")] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Cordon a node, replace its servers, and wait until all of them have gone. It drops no player.

    A server under our autoscaler, or a set's idle one, is replaced first, which needs a running controller. The idle
    servers of a Fleet with no autoscaler of ours, or a paused one, are removed one at a time, so the Fleet lacks one
    spare server at most. Any other server is cordoned at once, and removed when it is idle. One that is marked
    Maintaining is kept, and waited for.

    Exits with 1 after --timeout, or if new servers keep landing on the node. The cordons then stay.
    """
    try:
        seconds = float("inf") if timeout is None else parse_duration(timeout)
    except ValueError as error:
        raise typer.BadParameter(f"{timeout!r} {error}", param_hint="--timeout") from None
    if seconds < 0:
        raise typer.BadParameter(f"{timeout!r} is negative", param_hint="--timeout")

    async def work(operator: "Operator", _: str) -> None:
        from autoscaler.operations.drain import Drainer
        from autoscaler.operations.drain_wait import NodeDrain

        drainer = Drainer(operator, at_once=now)
        found = await operator.on_node(node, namespace)
        if dry_run:
            rows, effects = await drainer.preview(found, await operator.everyone(namespace))
            say(f"{node} would be unschedulable. It has {counted(len(rows), 'server')}.", bold=True)
            for row in aligned(rows):
                say(f"  {row}")
            for effect in effects:
                say(effect)
            await _warn_of_gaps(operator, found)
            return
        if await operator.close_node(node):
            say(f"{node} is unschedulable now")
        await _warn_of_gaps(operator, found)
        if not await _wait_for_drain(NodeDrain(operator, drainer, node, namespace), node, seconds):
            complain(f"{node} is still in use after {timeout}. Its cordons stay; `uncordon --node` undoes them")
            raise typer.Exit(1)
        within = f"In {namespace}, " if namespace else ""
        say(f"{within}{node} has no server in use, and takes no new players.")

    _run(work, kubeconfig, context)


async def _wait_for_drain(drain: "NodeDrain", node: str, seconds: float) -> bool:
    """Returns whether the node came free in time."""
    from autoscaler.cli.output.drain import DrainScreen

    screen = DrainScreen(node)
    async for progress in drain.rounds(_POLL_SECONDS):
        screen.show(progress)
        if progress.seconds >= seconds:
            return False
    return True
