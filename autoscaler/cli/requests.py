"""Runs an operator's request about one object, and turns its failure into a message and an exit status."""

import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from autoscaler.cli.output.terminal import complain
from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey
from autoscaler.operations.refusal import Refused
from crds.base import LABEL_PATTERN, NAME_PATTERN

if TYPE_CHECKING:
    from autoscaler.kube.client import Client

T = TypeVar("T")
Namespace = Annotated[str | None, typer.Option("--namespace", "-n", help="Default: the context's.")]


def split_name(text: str, given: str | None) -> tuple[str | None, str]:
    """Splits NAME or NAMESPACE/NAME. `given` is the value of --namespace."""
    namespace, slash, name = text.rpartition("/")
    if not re.fullmatch(NAME_PATTERN, name) or (slash and not re.fullmatch(LABEL_PATTERN, namespace)):
        raise typer.BadParameter(f"{text!r} is not the name of an object", param_hint="NAME")
    if namespace and given and namespace != given:
        raise typer.BadParameter(f"is in {namespace}, but --namespace is {given!r}", param_hint="NAME")
    return namespace or given, name


def ask(
    request: Callable[["Client", ObjectKey], Awaitable[T]],
    name: str,
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> T:
    """Connects, and runs the request. It exits with 1 if that is refused, and with 2 if the cluster can't be used."""
    import asyncio

    from autoscaler.kube.client import connect
    from autoscaler.kube.connection import Credentials

    async def connected() -> T:
        credentials = Credentials(kubeconfig, context)
        async with connect(credentials) as client:
            return await request(client, ObjectKey(namespace or credentials.namespace(), name))

    try:
        return asyncio.run(connected())
    except (Refused, ClusterError) as error:
        complain(error)
        # A pipeline may roll back on 1, so an expired token or an outage must not look like a failed release.
        is_about_the_object = isinstance(error, ApiError) and error.status in (404, 409, 422)
        raise typer.Exit(1 if is_about_the_object or isinstance(error, Refused) else 2) from None
