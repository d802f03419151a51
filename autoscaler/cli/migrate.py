"""Implements `fleetscale migrate`."""

from enum import StrEnum
from typing import Annotated

import typer

from autoscaler.cli.inputs import load, reading_input
from autoscaler.cli.options import Context, Files, Kubeconfig, Name, Namespace
from autoscaler.cli.output.terminal import complain, print_json, say, warn
from autoscaler.manifests.writer import to_yaml
from autoscaler.operations import migrate as migration


class ManifestFormat(StrEnum):
    yaml = "yaml"
    json = "json"


def migrate(
    name: Name = None,
    files: Files = None,
    fleets: Annotated[
        bool, typer.Option("--fleets", help="Also turn Fleets into GameServerSets that adopt their servers.")
    ] = False,
    advise: Annotated[
        bool, typer.Option("--advise", help="Print them in Advise mode, to run beside Agones's with no effect.")
    ] = False,
    output: Annotated[ManifestFormat, typer.Option("--output", "-o")] = ManifestFormat.yaml,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Print Agones's autoscalers as fleetscale manifests. Writes nothing to the cluster."""
    with reading_input():
        migration.check_route(fleets=fleets, advise=advise)  # Before any wait for a cluster.
        result = migration.migrate(load(files, namespace, kubeconfig, context), name, fleets=fleets, advise=advise)
    if output is ManifestFormat.json:
        print_json({"apiVersion": "v1", "kind": "List", "items": result.manifests})
    else:
        typer.echo(to_yaml(result.manifests), nl=False)
    for warning in result.warnings:
        warn(warning)
    for note in result.notes:
        say(note, err=True)
    if not (result.manifests or result.notes):
        say("Found nothing to migrate.", err=True)
    for problem in result.errors:
        complain(problem)
    raise typer.Exit(1 if result.errors else 0)
