"""Implements `fleetscale crds`."""

import typer

from autoscaler.manifests.definitions import GENERATED


def crds() -> None:
    """Print the CustomResourceDefinitions, for `kubectl apply --server-side -f -`."""
    files = sorted(GENERATED.glob("*.yaml"))
    typer.echo("---\n".join(file.read_text(encoding="utf-8") for file in files), nl=False)
