"""Implements `fleetscale hold`."""

import time
from functools import partial
from typing import Annotated

import typer

from autoscaler.cli.options import Context, Kubeconfig
from autoscaler.cli.output.terminal import say, warn
from autoscaler.cli.requests import Namespace, ask, split_name
from crds.base import INT32_MAX
from crds.fields.hold import MAX_HOURS, MAX_REASON_CHARACTERS
from crds.parsing.durations import parse_duration
from crds.parsing.text import printable


def hold(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The autoscaler: NAME or NAMESPACE/NAME.")],
    servers: Annotated[int | None, typer.Option("--min", metavar="N", help="The fewest servers.")] = None,
    duration: Annotated[
        str | None,
        typer.Option("--for", metavar="DURATION", help=f"How long, such as 90m. At most {MAX_HOURS}h."),
    ] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for status and Events.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Let it pass the autoscaler's maximum.")] = False,
    release: Annotated[bool, typer.Option("--release", help="End the hold now.")] = False,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Keep at least so many servers for a while, whatever the policy says. It survives a GitOps sync.

    A new hold replaces the old one. It needs the rights to get and patch the autoscaler. It waits 5 s for a controller
    to confirm the hold. If none does, or the autoscaler is paused or blocked, it warns and still exits with 0.
    """
    from autoscaler.operations.hold import release_hold, start_hold

    namespace, name = split_name(name, namespace)
    if release:
        if force or (servers, duration, reason) != (None, None, None):
            raise typer.BadParameter("--release takes none of --min, --for, --reason and --force")
        request = partial(release_hold, now=time.time())
    elif servers is None or duration is None:
        raise typer.BadParameter("give both --min and --for, or --release")
    elif not 1 <= servers <= INT32_MAX:
        raise typer.BadParameter(f"must be from 1 to {INT32_MAX}; to end a hold, use --release", param_hint="--min")
    else:
        seconds = _seconds(duration)
        reason = _reason(reason or "")
        request = partial(start_hold, servers=servers, seconds=seconds, reason=reason, force=force, now=time.time())
    message, warnings = ask(request, name, namespace, kubeconfig, context)
    say(message)
    for warning in warnings:
        warn(warning)


def _seconds(duration: str) -> float:
    try:
        seconds = parse_duration(duration)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--for") from None
    if not 1 <= seconds <= MAX_HOURS * 3600:
        message = f"must be from 1s to {MAX_HOURS}h, which is 7 days; for a lasting floor, set spec.minReplicas"
        raise typer.BadParameter(message, param_hint="--for")
    return seconds


def _reason(text: str) -> str:
    text = printable(text)
    if len(text) > MAX_REASON_CHARACTERS:
        message = f"may have {MAX_REASON_CHARACTERS} characters, and has {len(text)}"
        raise typer.BadParameter(message, param_hint="--reason")
    return text
