"""Implements `fleetscale release`."""

from functools import partial
from math import inf
from typing import Annotated

import typer

from autoscaler.cli.options import Context, Format, Kubeconfig, Output
from autoscaler.cli.output.terminal import print_json, say
from autoscaler.cli.requests import Namespace, ask
from autoscaler.cli.single_options import SingleOptionsCommand
from crds.parsing.durations import parse_duration

SetName = Annotated[str, typer.Argument(metavar="NAME", help="The GameServerSet.")]

app = typer.Typer(help="Follow, steer or abort the release of a GameServerSet's template.", no_args_is_help=True)


@app.command(cls=SingleOptionsCommand)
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
    """Show where the release stands, and the revisions to go back to.

    With --wait it also exits with 1 if the set is missing or invalid, and with 2 if an argument is wrong or the API
    server refuses you or can't be reached. Once it waits, it bears an outage of a minute.
    """
    from autoscaler.cli.output.release import release_json, show_release
    from autoscaler.operations.release import read_release
    from autoscaler.operations.release_wait import Ending, wait_for_release

    if wait or timeout is not None or whole_window:
        tell = partial(say, err=True)
        request = partial(wait_for_release, seconds=_seconds(timeout), whole_window=whole_window, tell=tell)
        state, ending = ask(request, name, namespace, kubeconfig, context)
    else:
        state = ask(read_release, name, namespace, kubeconfig, context)
        ending = Ending.released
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


@app.command(cls=SingleOptionsCommand)
def approve(name: SetName, namespace: Namespace = None, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """End the pause of the batch that the release is in."""
    from autoscaler.operations import release as release_requests

    say(ask(release_requests.approve, name, namespace, kubeconfig, context))


@app.command(cls=SingleOptionsCommand)
def pause(name: SetName, namespace: Namespace = None, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Keep the release where it is. Both revisions go on serving.

    A paused release can still be aborted.
    """
    from autoscaler.operations import release as release_requests

    say(ask(release_requests.pause, name, namespace, kubeconfig, context))


@app.command(cls=SingleOptionsCommand)
def resume(name: SetName, namespace: Namespace = None, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Let a release go on that `pause` has stopped."""
    from autoscaler.operations import release as release_requests

    say(ask(release_requests.resume, name, namespace, kubeconfig, context))


@app.command(cls=SingleOptionsCommand)
def abort(name: SetName, namespace: Namespace = None, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Serve the last good revision again, and leave the template as it is.

    It works on a complete release too.
    """
    from autoscaler.operations import release as release_requests

    say(ask(release_requests.abort, name, namespace, kubeconfig, context))


@app.command(cls=SingleOptionsCommand)
def retry(name: SetName, namespace: Namespace = None, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Release an aborted revision again."""
    from autoscaler.operations import release as release_requests

    say(ask(release_requests.retry, name, namespace, kubeconfig, context))


@app.command(cls=SingleOptionsCommand)
def undo(
    name: SetName,
    to_revision: Annotated[str | None, typer.Option(help="Its number or hash. Default: the last good one.")] = None,
    in_batches: Annotated[bool, typer.Option("--in-batches", help="Follow strategy.batches, pauses too.")] = False,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Put an earlier template back. Servers that already have it are left alone.

    It rewrites spec.template, so change your source manifest too, or use abort. It skips the batches, but keeps to
    maxSurge and maxUnavailable.
    """
    from autoscaler.operations import release as release_requests

    request = partial(release_requests.undo, to=to_revision, in_batches=in_batches)
    say(ask(request, name, namespace, kubeconfig, context))
