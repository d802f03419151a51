"""Implements `fleetscale demo`."""

import sys
import time
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from autoscaler import load_objects, what_if
from autoscaler.cli.output.tables import show_what_if
from autoscaler.cli.output.terminal import complain, say
from autoscaler.kube.resources import ClusterError
from autoscaler.sandbox.binaries import SandboxError, UnsupportedPlatform
from autoscaler.sandbox.demo_manifests import AUTOSCALER, SET

if TYPE_CHECKING:
    from autoscaler.history.reader import Reader
    from autoscaler.sandbox.demo import RunningDemo


def demo(
    seconds: Annotated[int, typer.Option(min=1, max=600, help="How long the wave of players lasts.")] = 20,
    agones_crds: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="A folder of Agones's CRDs, in place of minimal ones."),
    ] = None,
) -> None:
    """Watch the controller follow a wave of players, explain a shortage and meet a surge, on a throwaway API server.

    On a terminal, its dashboard then stays up until Ctrl-C.
    """
    import asyncio

    from autoscaler.cli.signals import run_until_signalled
    from autoscaler.history.client import Unknown, Unreachable
    from autoscaler.history.reader import reading
    from autoscaler.kube.connection import Credentials
    from autoscaler.sandbox.demo import demo_fleet
    from autoscaler.web.dashboard.server import serving

    has_played = False

    async def show() -> None:
        nonlocal has_played
        async with (
            demo_fleet(agones_crds, say) as stage,
            reading(stage.controller_url, Credentials(stage.kubeconfig)) as reader,
            serving(reader, 0) as url,
        ):
            link = await _play(stage, reader, url, seconds)
            has_played = True
            if sys.stdout.isatty():
                say(f"See it in the dashboard: {link}", bold=True)
                say("Ctrl-C ends the demo.")
                await asyncio.Event().wait()
            say("On a terminal, the demo would now keep its dashboard up until Ctrl-C.")

    if not find_spec("trustme"):
        complain("the demo needs the sandbox extra: run make demo, or pip install '.[sandbox]', in a checkout")
        raise typer.Exit(1)
    try:
        run_until_signalled(show)
    except UnsupportedPlatform as error:
        say(f"The live demo can't run here: {error}. Here is a what-if instead, with 12 matches running.")
        say()
        show_what_if(what_if(load_objects([SET, AUTOSCALER]), allocated=12))
        return
    except (SandboxError, ClusterError, Unknown, Unreachable) as error:
        complain(error)
        raise typer.Exit(1) from None
    say("The sandbox is stopped and removed.")
    if not has_played:
        raise typer.Exit(130)


async def _play(stage: "RunningDemo", reader: "Reader", url: str, seconds: int) -> str:
    """Plays and prints the three parts, and returns the link to the first two in the dashboard at `url`."""
    from autoscaler.cli.output.demo_screen import TOURNAMENT, WAVE, DemoScreen, sum_up_tournament, sum_up_wave
    from autoscaler.cli.output.demo_surge_screen import SurgeScreen, sum_up_surge
    from autoscaler.history.client import When
    from autoscaler.sandbox.demo import KEY, tournament, wave
    from autoscaler.sandbox.demo_surge import surge
    from autoscaler.web.dashboard.pages import path_of
    from autoscaler.web.dashboard.ranges import Range

    page = url + path_of(KEY)
    began = time.time()
    say(f"Follow it in a browser: {page}{Range('', began).query()}")
    with DemoScreen(WAVE) as screen:
        summary = await wave(stage.client, seconds, screen.draw)
    sum_up_wave(summary)
    with DemoScreen(TOURNAMENT) as screen:
        summary = await tournament(stage.client, screen.draw)
    lasted = round(time.time() - began)
    sum_up_tournament(summary, await reader.history(KEY, When(lasted)), f"{lasted}s")
    sum_up_surge(await surge(stage, SurgeScreen().draw))
    return page + Range("", began, began + lasted + 2).query()
