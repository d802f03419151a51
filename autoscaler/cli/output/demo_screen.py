"""Prints the demo's progress, one line a second. A terminal also shows the fleet's present state below that."""

from collections.abc import Sequence
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from autoscaler.cli.output.terminal import labelled, say
from autoscaler.cli.output.why import show_why
from autoscaler.history.answers import History
from autoscaler.sandbox.demo import KEY, MATCH_SECONDS, STARTUP_SECONDS, TOURNAMENT_MATCHES, Frame, Summary
from autoscaler.sandbox.demo_manifests import BUFFER, MAXIMUM, SYNC_SECONDS

WAVE = (
    f"A GameServerSet keeps {BUFFER} servers spare. It grows at once, and shrinks every {SYNC_SECONDS} s.",
    f"A server takes {STARTUP_SECONDS:.0f} s to start, and a match lasts {MATCH_SECONDS:.0f} s.",
)
TOURNAMENT = (f"Now a tournament needs {TOURNAMENT_MATCHES} servers at once, but maxReplicas is {MAXIMUM}.",)


def _line(frame: Frame) -> Text:
    figures = f"{frame.seconds:3.0f} s {frame.desired:8} {frame.allocated:8} {frame.ready:6} {frame.starting:9}  "
    return Text.assemble(
        figures,
        ("#" * frame.allocated, "cyan"),
        ("+" * frame.ready, "green"),
        ("." * frame.starting, "yellow"),
    )


class DemoScreen:
    def __init__(self, introduction: Sequence[str]) -> None:
        self._introduction = introduction
        self._console = Console(highlight=False)
        self._live = Live(console=self._console, transient=True, auto_refresh=False)
        self._seconds_shown = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def draw(self, frame: Frame) -> None:
        if self._seconds_shown < 0:
            for line in ("", *self._introduction, ""):
                say(line)
            say(" TIME  DESIRED  PLAYING  READY  STARTING  # playing  + ready  . starting", bold=True)
            if self._console.is_terminal:
                self._live.start()
        if int(frame.seconds) > self._seconds_shown:
            self._seconds_shown = int(frame.seconds)
            self._console.print(_line(frame), soft_wrap=True)
        self._live.update(Group(_line(frame), Text(f"      why: {frame.reason}", "dim")), refresh=True)


def _matches(summary: Summary) -> None:
    say()
    say("Summary", bold=True)
    counts = f"{summary.served} served, {summary.turned_away} turned away, {summary.interrupted} interrupted"
    labelled("Matches", [counts])


def sum_up_wave(summary: Summary) -> None:
    sizes = [frame.allocated + frame.ready + frame.starting for frame in summary.frames]
    saving = 1 - sum(sizes) / (max(sizes) * len(sizes))
    _matches(summary)
    labelled("Fleet", [f"{sizes[0]} servers, up to {max(sizes)}, and back to {sizes[-1]}"])
    labelled("Cost", [f"{saving:.0%} fewer server-seconds than a fleet fixed at that peak"])


def sum_up_tournament(summary: Summary, history: History, since: str) -> None:
    _matches(summary)
    say()
    say(f"The controller never sees a refused request, but it keeps a record. From `fleetscale why {KEY.name}`:")
    say()
    show_why(KEY, History(history.shortages), [], None, since)
    say()
