"""Declares what the commands that read the record share: how they reach a controller, and how they fail."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from autoscaler.cli.output.terminal import complain
from autoscaler.cli.requests import split_name
from autoscaler.kube.resources import ClusterError
from crds.parsing.durations import parse_with_days

if TYPE_CHECKING:
    from autoscaler.history.reader import Reader
    from autoscaler.simulation.recorded.fetching import Present, RecordedPeriod

T = TypeVar("T")
MAX_DAYS = 14
AutoscalerName = Annotated[str, typer.Argument(metavar="NAME", help="The autoscaler: NAME or NAMESPACE/NAME.")]
Controller = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        envvar="FLEETSCALE_CONTROLLER",
        help="Its record's address, or its Service as NAMESPACE/NAME. Default: the chart's, through the API server.",
    ),
]


def since_seconds(text: str) -> float:
    try:
        seconds = parse_with_days(text)
    except ValueError:
        raise typer.BadParameter("is not a duration such as 30m, 12h or 7d", param_hint="--since") from None
    if not 1 <= seconds <= MAX_DAYS * 86_400:
        raise typer.BadParameter(f"must be from 1s to {MAX_DAYS}d, which is all that is kept", param_hint="--since")
    return seconds


def read(
    question: Callable[["Reader"], Awaitable[T]], controller: str | None, kubeconfig: str | None, context: str | None
) -> T:
    """Asks a question of the record. It exits with 1 for an unknown autoscaler, and with 2 if nothing can be read."""
    import asyncio

    from autoscaler.history.client import Unknown, Unreachable
    from autoscaler.history.reader import reading
    from autoscaler.kube.connection import Credentials

    async def connected() -> T:
        async with reading(controller, Credentials(kubeconfig, context)) as reader:
            return await question(reader)

    try:
        return asyncio.run(connected())
    except (Unknown, Unreachable, ClusterError) as error:
        complain(error)
        raise typer.Exit(1 if isinstance(error, Unknown) else 2) from None


def read_record(
    name: str,
    namespace: str | None,
    seconds: float,
    controller: str | None,
    kubeconfig: str | None,
    context: str | None,
    seed: int = 0,
    *,
    no_retries: bool = False,
    for_tuning: bool = False,
) -> "tuple[RecordedPeriod, Present]":
    """Fetches the requests to replay, and the autoscaler as it is now. Raises InputError, or exits as `read` does."""
    from autoscaler import InputError
    from autoscaler.history.client import Unknown, Unreachable
    from autoscaler.simulation.recorded.fetching import fetch_past, fetch_present

    namespace, name = split_name(name, namespace)

    async def question(reader: "Reader") -> "tuple[RecordedPeriod, Present]":
        key = await reader.locate(name, namespace)
        try:
            period = await fetch_past(
                reader.controllers, key, seconds, seed, no_retries=no_retries, for_tuning=for_tuning
            )
        except Unreachable as error:
            raise InputError(f"can't reach the controller, which alone has the requests: {error}") from None
        except Unknown as error:
            raise Unknown(f"{error}; to record one of Agones's, see `migrate --advise`") from None
        return period, await fetch_present(reader.cluster, key)

    return read(question, controller, kubeconfig, context)
