"""Implements `fleetscale demo`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from autoscaler import load_objects, what_if
from autoscaler.cli.output.tables import show_what_if
from autoscaler.cli.output.terminal import complain, say
from autoscaler.kube.resources import ClusterError
from autoscaler.sandbox.binaries import SandboxError, UnsupportedPlatform
from autoscaler.sandbox.demo_manifests import AUTOSCALER, SET


def demo(
    seconds: Annotated[int, typer.Option(min=1, max=600, help="How long players keep arriving.")] = 20,
    agones_crds: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="A folder of Agones's CRDs, in place of minimal ones."),
    ] = None,
) -> None:
    """Watch the controller follow a wave of players, on a throwaway API server on this machine."""
    from autoscaler.cli.output.demo_screen import DemoScreen
    from autoscaler.cli.signals import run_until_signalled
    from autoscaler.sandbox.demo import run_demo

    async def show() -> None:
        with DemoScreen() as screen:
            summary = await run_demo(seconds, agones_crds, say, screen.draw)
        screen.sum_up(summary)

    if not find_spec("trustme"):
        complain("the demo needs the sandbox extra: run make demo, or pip install '.[sandbox]', in a checkout")
        raise typer.Exit(1)
    try:
        finished = run_until_signalled(show)
    except UnsupportedPlatform as error:
        say(f"The live demo can't run here: {error}. Here is a what-if instead, with 12 matches running.")
        say()
        show_what_if(what_if(load_objects([SET, AUTOSCALER]), allocated=12))
        return
    except (SandboxError, ClusterError) as error:
        complain(error)
        raise typer.Exit(1) from None
    say("The sandbox is stopped and removed.")
    if not finished:
        raise typer.Exit(130)
