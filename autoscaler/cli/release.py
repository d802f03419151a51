"""Implements `fleetscale release`."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from math import inf
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from autoscaler.cli.options import Context, Format, Kubeconfig, Output
from autoscaler.cli.output.terminal import print_json, say
from autoscaler.cli.requests import Namespace, ask, split_name
from autoscaler.cli.single_options import SingleOptionsCommand
from crds.parsing.durations import parse_duration

if TYPE_CHECKING:
    from autoscaler.kube.client import Client
    from autoscaler.kube.resources import ObjectKey

T = TypeVar("T")
SetName = Annotated[str, typer.Argument(metavar="NAME", help="The GameServerSet, or its autoscaler.")]
AnyName = Annotated[str, typer.Argument(metavar="NAME", help="The GameServerSet or Fleet, or its autoscaler.")]
FleetOnly = Annotated[bool, typer.Option("--fleet", help="Mean the Fleet, even if a set has the same name.")]

app = typer.Typer(help="Follow the release of a set's or a Fleet's template, and steer a set's.", no_args_is_help=True)


def _ask(
    request: Callable[["Client", "ObjectKey"], Awaitable[T]],
    name: str,
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> T:
    namespace, name = split_name(name, namespace)
    return ask(request, name, namespace, kubeconfig, context)


@app.command(cls=SingleOptionsCommand)
def status(
    name: AnyName,
    wait: Annotated[
        bool,
        typer.Option("--wait", help="Wait for the end. Exit 0 if released, and 1 if it fails or is superseded."),
    ] = False,
    timeout: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION",
            help="Wait at most this long, and then exit 3. Allow for a trial of 30m. Default: an hour for each step, "
            "or more if the spec's trial or deadline needs it, and no limit on a pause.",
        ),
    ] = None,
    whole_window: Annotated[
        bool, typer.Option("--whole-window", help="Wait until abortOn.window has passed too.")
    ] = False,
    fleet: FleetOnly = False,
    output: Output = Format.table,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show what the release waits for, how its matches have ended, and the next step.

    With --wait it waits until matches have proven the release. If too few play, it exits with 0 once every idle server
    is new, or with 3 if a match broke or was short, or an empty Fleet can't try the template. It also exits with 1 if
    the target is missing or invalid, and with 2 if an argument is wrong, the API server refuses you or can't be
    reached, or, without --timeout, no controller sees the change in 5 minutes. It bears an outage of a minute.

    After a Fleet's roll-back it exits with 1 until the next `kubectl apply`, and for an hour at most. With Helm or a
    server-side apply, begin each deploy with `kubectl annotate fleet NAME fleetscale.dev/rolled-back-`.
    """
    from autoscaler.cli.output.release import release_json, show_release
    from autoscaler.operations.release import read_release
    from autoscaler.operations.release_wait import Ending, wait_for_release

    if wait or timeout is not None or whole_window:
        tell = partial(say, err=True)
        request = partial(
            wait_for_release, seconds=_seconds(timeout), whole_window=whole_window, tell=tell, fleet_only=fleet
        )
        state, ending = _ask(request, name, namespace, kubeconfig, context)
    else:
        state = _ask(partial(read_release, fleet_only=fleet), name, namespace, kubeconfig, context)
        ending = Ending.released
    if output is Format.json:
        print_json(release_json(state))
    else:
        show_release(state, time.time())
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

    say(_ask(release_requests.approve, name, namespace, kubeconfig, context))


@app.command(cls=SingleOptionsCommand)
def promote(
    name: AnyName,
    fleet: FleetOnly = False,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """End a set's trial now. Its batches still apply, and bad matches can still abort it.

    On a Fleet it accepts the template as good, whatever its matches show, or ends the report of a roll-back.
    """
    from autoscaler.operations import release as release_requests

    say(_ask(partial(release_requests.promote, fleet_only=fleet), name, namespace, kubeconfig, context))


@app.command(cls=SingleOptionsCommand)
def pause(name: SetName, namespace: Namespace = None, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Keep the release where it is. Both revisions go on serving.

    A paused release can still be aborted.
    """
    from autoscaler.operations import release as release_requests

    say(_ask(release_requests.pause, name, namespace, kubeconfig, context))


@app.command(cls=SingleOptionsCommand)
def resume(name: SetName, namespace: Namespace = None, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Let a release go on that `pause` has stopped."""
    from autoscaler.operations import release as release_requests

    say(_ask(release_requests.resume, name, namespace, kubeconfig, context))


@app.command(cls=SingleOptionsCommand)
def abort(name: SetName, namespace: Namespace = None, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Serve the last good revision again, and leave the template as it is.

    It works on a complete release too.
    """
    from autoscaler.operations import release as release_requests

    say(_ask(release_requests.abort, name, namespace, kubeconfig, context))


@app.command(cls=SingleOptionsCommand)
def retry(name: SetName, namespace: Namespace = None, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Release an aborted revision again."""
    from autoscaler.operations import release as release_requests

    say(_ask(release_requests.retry, name, namespace, kubeconfig, context))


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
    say(_ask(request, name, namespace, kubeconfig, context))
