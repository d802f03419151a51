"""Implements `fleetscale cordon`, `uncordon` and `drain`."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

import typer

from autoscaler.cli.options import Context, Kubeconfig
from autoscaler.cli.output.terminal import aligned, complain, say
from autoscaler.kube.resources import ApiError, ClusterError
from crds.labels import CORDONED_LABEL, DRAIN_REQUESTED_LABEL
from crds.parsing.durations import parse_duration
from policies.servers import LEAVING_NODE, MANUAL
from policies.wording import counted, lasted, listed

if TYPE_CHECKING:
    from autoscaler.operations.cordon import Found, Operator
    from autoscaler.operations.drain import Drainer

Servers = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SERVER]...", help="Agones GameServers or pods of a set: NAME or NAMESPACE/NAME."),
]
Node = Annotated[str | None, typer.Option("--node", help="Every server on this node.")]
Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", help="Default: the context's for a name, and otherwise all.")
]
_POLL_SECONDS = 1.0
_HINT_SECONDS = 60


def _run(work: Callable[["Operator", str], Awaitable[None]], kubeconfig: str | None, context: str | None) -> None:
    """Connects, and calls `work` with an Operator and the context's namespace."""
    import asyncio

    from autoscaler.kube.client import connect
    from autoscaler.kube.connection import Credentials
    from autoscaler.operations.cordon import Operator, Refused

    async def connected() -> None:
        async with connect(credentials := Credentials(kubeconfig, context)) as client:
            await work(Operator(client), credentials.namespace())

    try:
        asyncio.run(connected())
    except (Refused, ClusterError) as error:
        complain(error)
        raise typer.Exit(1 if isinstance(error, Refused | ApiError) else 2) from None


async def _warn_of_gaps(operator: "Operator", found: list["Found"]) -> None:
    """Warns where a cordon alone leaves a buffer short, or does not keep a matchmaker away."""
    unscaled = {each.server.owner for each in found if not await operator.autoscaler_of(each.server)}
    for target in sorted(filter(None, unscaled)):
        if target.kind == "Fleet":
            name = f"{target.namespace}/{target.name}"
            _warn(f"no autoscaler of ours acts on {name}, so its cordoned servers still count as spare")
    if visible := [str(each) for each in found if not await operator.can_hide(each)]:
        _warn(f"no label came off {listed(visible)}, so the matchmaker has to pass over the label {CORDONED_LABEL}")


def _warn(text: str) -> None:
    say(f"warning: {text}", colour="yellow", err=True)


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
        await _warn_of_gaps(operator, found)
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
            found = [each for each in found if each.can_be_uncordoned]
        if node and await operator.reopen_node(node):
            say(f"{node} is schedulable again")
        elif node and await operator.is_unschedulable(node):
            _warn(
                f"{node} stays unschedulable, as no drain of ours made it so, and its servers go on being replaced. "
                f"`kubectl uncordon {node}` undoes that"
            )
        for each in found:
            if not each.can_be_uncordoned:
                say(f"{each} is not cordoned")
                continue
            await operator.uncordon(each)
            was = each.server.cordon
            was_drained = was.reason == LEAVING_NODE and DRAIN_REQUESTED_LABEL in each.server.labels
            is_over = was.by_user or was_drained or not was.reason
            say(f"{each} uncordoned" + ("" if is_over else f"; {was.reason} will come back while its cause lasts"))
        if not found:
            say("No server is cordoned.")

    _run(work, kubeconfig, context)


def drain(
    node: Annotated[str, typer.Option("--node", help="The node to empty.")],
    now: Annotated[bool, typer.Option("--now", help="Cordon at once, without waiting for replacements.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would happen, and write nothing.")] = False,
    timeout: Annotated[str | None, typer.Option(help="Give up after this, such as 2h. Default: never.")] = None,
    namespace: Annotated[str | None, typer.Option("--namespace", "-n", help="Only its servers. Default: all.")] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Cordon a node, replace its servers, and wait until all of them have gone. It drops no player."""
    try:
        seconds = float("inf") if timeout is None else parse_duration(timeout)
    except ValueError as error:
        raise typer.BadParameter(f"{timeout!r} {error}", param_hint="--timeout") from None
    if seconds < 0:
        raise typer.BadParameter(f"{timeout!r} is negative", param_hint="--timeout")

    async def work(operator: "Operator", _: str) -> None:
        from autoscaler.operations.drain import Drainer

        drainer = Drainer(operator, at_once=now)
        found = await operator.on_node(node, namespace)
        if dry_run:
            rows, effects = await drainer.preview(found, await operator.everyone(namespace))
            say(f"{node} would be unschedulable. It has {counted(len(rows), 'server')}.", bold=True)
            for line in (*(f"  {row}" for row in aligned(rows)), *effects):
                say(line)
        elif await operator.close_node(node):
            say(f"{node} is unschedulable now")
        await _warn_of_gaps(operator, found)
        if not dry_run and not await _Drain(operator, drainer, node, namespace).wait(seconds):
            complain(f"{node} is still in use after {timeout}. Its cordons stay; `uncordon --node` undoes them")
            raise typer.Exit(1)

    _run(work, kubeconfig, context)


@dataclass
class _Drain:
    operator: "Operator"
    drainer: "Drainer"
    node: str
    namespace: str | None
    # The servers that held the node at the last look, each with the reason.
    holders: list[tuple["Found", str]] = field(default_factory=list)
    # The servers of the last full list, and how many lists have shown new ones on the node.
    _known: set[str] | None = None
    _arrivals: int = 0

    async def wait(self, seconds: float) -> bool:
        """Shows the holders whenever they change. Returns whether the node came free in time."""
        import asyncio

        started = time.monotonic()
        was_failing = has_hinted = False
        shown: list[str] = []
        while True:
            try:
                if await self._is_free():
                    return True
                was_failing = False
            except ClusterError as error:
                if isinstance(error, ApiError) and error.status < 500 and error.status != 429:
                    raise
                if not was_failing:  # A drain can take hours, so it has to outlast a restart of the API server.
                    _warn(f"{error}; trying again")
                was_failing = True
            waited = time.monotonic() - started
            if (lines := aligned([each, each.server.state, why] for each, why in self.holders)) != shown:
                say(f"{counted(len(lines), 'server')} on {self.node} after {lasted(waited)}:", bold=True)
                for line in (shown := lines):
                    say(f"  {line}")
            if waited >= _HINT_SECONDS and not has_hinted:
                has_hinted = True
                self._explain_wait()
            if waited >= seconds:
                return False
            await asyncio.sleep(_POLL_SECONDS)

    async def _is_free(self) -> bool:
        """Takes one look, and says so if the node is free."""
        operator = self.operator
        self.drainer.begin_round()
        if await self._any_holds([fresh for each, _ in self.holders if (fresh := await operator.again(each))]):
            return False
        # A server may have landed on the node meanwhile, so it is listed again before it counts as free.
        everyone = await operator.everyone(self.namespace)
        found = [each for each in everyone if each.server.node == self.node]
        self._refuse_if_refilled(found, everyone)
        if await self._any_holds(found):
            return False
        within = f"In {self.namespace}, " if self.namespace else ""
        say(f"{within}{self.node} has no server in use, and takes no new players.")
        return True

    def _refuse_if_refilled(self, on_node: list["Found"], everyone: list["Found"]) -> None:
        """Ends a drain whose replacements land on the node again. Once may be a race with the scheduler."""
        from autoscaler.operations.cordon import Refused

        arrived = [] if self._known is None else [str(found) for found in on_node if str(found) not in self._known]
        self._known = set(map(str, everyone))
        self._arrivals += bool(arrived)
        if self._arrivals > 1:
            raise Refused(
                f"new servers keep landing on {self.node}, such as {arrived[0]}, so replacing them does not help. "
                "Check what their pods tolerate. `uncordon --node` undoes the drain"
            )

    def _explain_wait(self) -> None:
        if any(not found.server.cordon.reason for found, _ in self.holders):
            _warn(
                "some servers still wait for replacements, which takes a running controller. The autoscaler's "
                "condition Retiring says why; --now cordons without them"
            )

    async def _any_holds(self, found: list["Found"]) -> bool:
        holders = [(each, why) for each in found if (why := await self.drainer.step(each))]
        self.holders = holders or self.holders
        return bool(holders)
