"""Implements `fleetscale release`."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from autoscaler.cli.dry_run import print_json
from autoscaler.cli.options import Context, Format, Kubeconfig, Output
from autoscaler.cli.output.terminal import complain, labelled, say, table
from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey

if TYPE_CHECKING:
    from autoscaler.kube.client import Client

T = TypeVar("T")
SetName = Annotated[str, typer.Argument(metavar="NAME", help="The GameServerSet.")]
Namespace = Annotated[str | None, typer.Option("--namespace", "-n", help="Default: the context's.")]

app = typer.Typer(help="Follow, approve or undo the release of a GameServerSet's template.", no_args_is_help=True)


def _ask(
    request: Callable[["Client", ObjectKey], Awaitable[T]],
    name: str,
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> T:
    import asyncio

    from autoscaler.controllers.gameserverset.release_requests import Refused
    from autoscaler.kube.client import connect
    from autoscaler.kube.connection import Credentials

    async def ask() -> T:
        async with connect(credentials := Credentials(kubeconfig, context)) as client:
            return await request(client, ObjectKey(namespace or credentials.namespace(), name))

    try:
        return asyncio.run(ask())
    except (Refused, ClusterError) as error:
        complain(error)
        raise typer.Exit(1 if isinstance(error, Refused | ApiError) else 2) from None


@app.command()
def status(
    name: SetName,
    output: Output = Format.table,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show where the release stands, and the revisions to go back to."""
    from autoscaler.controllers.gameserverset.release_requests import read_release

    state = _ask(read_release, name, namespace, kubeconfig, context)
    release, stored = state.target.release, state.body.get("status", {})
    if not state.seen:
        release = release.model_copy(update={"phase": "Verifying", "message": "The controller has yet to see it."})
    counts = {key: stored.get(key, 0) for key in ("replicas", "updatedReplicas", "updatedReadyReplicas")}
    if output is Format.json:
        revisions = [{"number": each.number, "revision": each.hash} for each in state.revisions]
        print_json(release.model_dump() | counts | {"revisions": revisions})
        return
    say(f"{state.target.id}: {release.phase}", bold=True)
    labelled("Release", [release.message])
    labelled(
        "Servers",
        ["{updatedReplicas} of {replicas} updated, {updatedReadyReplicas} of them Ready or in use".format(**counts)],
    )
    problems = [
        each["message"]
        for each in stored.get("conditions", ())
        if each["type"] == "AbleToCreate" and each["status"] == "False"
    ]
    labelled("Problem", problems, colour="red")
    roles = {
        release.previous_revision: "previous",
        release.last_good_revision: "last good",
        state.target.revision: "current",
    }
    say()
    table(
        ["REVISION", "HASH", "ROLE"], ([each.number, each.hash, roles.get(each.hash, "")] for each in state.revisions)
    )


@app.command()
def approve(name: SetName, namespace: Namespace = None, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """End the pause that the release is in."""
    from autoscaler.controllers.gameserverset import release_requests

    say(_ask(release_requests.approve, name, namespace, kubeconfig, context))


@app.command()
def undo(
    name: SetName,
    to_revision: Annotated[str | None, typer.Option(help="Its number or hash. Default: the last good one.")] = None,
    in_batches: Annotated[bool, typer.Option("--in-batches", help="Follow strategy.batches, pauses too.")] = False,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Put an earlier template back. Servers that already have it are left alone."""
    from autoscaler.controllers.gameserverset import release_requests

    say(
        _ask(
            partial(release_requests.undo, to=to_revision, in_batches=in_batches), name, namespace, kubeconfig, context
        )
    )
