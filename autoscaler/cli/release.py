"""Implements `fleetscale release`."""

from collections.abc import Awaitable, Callable
from functools import partial
from math import inf
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from autoscaler.cli.dry_run import print_json
from autoscaler.cli.options import Context, Format, Kubeconfig, Output
from autoscaler.cli.output.terminal import complain, say
from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey
from crds.parsing.durations import parse_duration

if TYPE_CHECKING:
    from autoscaler.kube.client import Client

T = TypeVar("T")
SetName = Annotated[str, typer.Argument(metavar="NAME", help="The GameServerSet.")]
Namespace = Annotated[str | None, typer.Option("--namespace", "-n", help="Default: the context's.")]

app = typer.Typer(help="Follow, steer or abort the release of a GameServerSet's template.", no_args_is_help=True)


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
        # A pipeline may roll back on 1, so an expired token or an outage must not look like a failed release.
        is_about_the_set = isinstance(error, ApiError) and error.status in (404, 409, 422)
        raise typer.Exit(1 if is_about_the_set or isinstance(error, Refused) else 2) from None


@app.command()
def status(
    name: SetName,
    wait: Annotated[
        bool,
        typer.Option("--wait", help="Wait for the end. Exit 0 if released, 1 if aborted, stalled or superseded."),
    ] = False,
    timeout: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Wait at most this long, such as 10m, and then exit 3.")
    ] = None,
    whole_window: Annotated[
        bool, typer.Option("--whole-window", help="Wait until abortOn.window has passed too.")
    ] = False,
    output: Output = Format.table,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show where the release stands, and the revisions to go back to."""
    from autoscaler.cli.output.release import release_json, show_release
    from autoscaler.controllers.gameserverset.release_requests import read_release
    from autoscaler.controllers.gameserverset.release_wait import Ending, wait_for_release

    if wait or timeout is not None or whole_window:
        tell = partial(say, err=True)
        request = partial(wait_for_release, seconds=_seconds(timeout), whole_window=whole_window, tell=tell)
        state, ending = _ask(request, name, namespace, kubeconfig, context)
    else:
        state, ending = _ask(read_release, name, namespace, kubeconfig, context), Ending.released
    if output is Format.json:
        print_json(release_json(state))
    else:
        show_release(state)
    raise typer.Exit(int(ending))


def _seconds(timeout: str | None) -> float:
    try:
        seconds = inf if timeout is None else parse_duration(timeout)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--timeout") from None
    if seconds < 0:
        raise typer.BadParameter("must not be negative", param_hint="--timeout")
    return seconds


@app.command()
def approve(name: SetName, namespace: Namespace = None, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """End the pause of the batch that the release is in."""
    from autoscaler.controllers.gameserverset import release_requests

    say(_ask(release_requests.approve, name, namespace, kubeconfig, context))


@app.command()
def pause(name: SetName, namespace: Namespace = None, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Keep the release where it is. Both revisions go on serving."""
    from autoscaler.controllers.gameserverset import release_requests

    say(_ask(release_requests.pause, name, namespace, kubeconfig, context))


@app.command()
def resume(name: SetName, namespace: Namespace = None, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Let a release go on that `pause` has stopped."""
    from autoscaler.controllers.gameserverset import release_requests

    say(_ask(release_requests.resume, name, namespace, kubeconfig, context))


@app.command()
def abort(name: SetName, namespace: Namespace = None, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Serve the last good revision again, and leave the template as it is."""
    from autoscaler.controllers.gameserverset import release_requests

    say(_ask(release_requests.abort, name, namespace, kubeconfig, context))


@app.command()
def retry(name: SetName, namespace: Namespace = None, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Release an aborted revision again."""
    from autoscaler.controllers.gameserverset import release_requests

    say(_ask(release_requests.retry, name, namespace, kubeconfig, context))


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
