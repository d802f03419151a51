"""Declares the options that several commands share."""

from enum import StrEnum
from typing import Annotated

import typer


class Format(StrEnum):
    table = "table"
    json = "json"


class ReportFormat(StrEnum):
    table = "table"
    json = "json"
    html = "html"


Files = Annotated[
    list[str] | None,
    typer.Option(
        "--filename", "-f", help="A file, a folder or - for standard input. Repeatable. Default: the cluster."
    ),
]
Output = Annotated[Format, typer.Option("--output", "-o", help="A table for people, or JSON for programs.")]
ReportOutput = Annotated[ReportFormat, typer.Option("--output", "-o", help="html is one whole page.")]
Namespace = Annotated[
    str | None,
    typer.Option("--namespace", "-n", help="Only this namespace, which is also given to manifests without one."),
]
Kubeconfig = Annotated[
    str | None, typer.Option(help="Default: $KUBECONFIG, the pod's service account, or ~/.kube/config.")
]
Context = Annotated[str | None, typer.Option(help="The kubeconfig context. Default: the current one.")]
Name = Annotated[str | None, typer.Argument(metavar="[NAME]", help="Only this one: NAME or NAMESPACE/NAME.")]
CalloutHosts = Annotated[
    list[str] | None,
    typer.Option(
        "--allow-callout-host",
        metavar="PATTERN",
        help="Let callouts reach only this: a name with wildcards, an address or a network. Repeatable.",
    ),
]
