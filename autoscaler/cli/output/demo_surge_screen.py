"""Prints the demo's surge, one line a second, with the two fleets side by side."""

from statistics import median

from rich.console import Console
from rich.text import Text

from autoscaler.cli.output.terminal import labelled, say
from autoscaler.sandbox.demo_surge import RETRY_SECONDS, SURGE_BUFFER, TICKETS, Line, SurgeFrame

_INTRODUCTION = (
    f"Now {TICKETS} tickets come at once for each of two fleets that keep {SURGE_BUFFER} servers spare.",
    f"A refused ticket is tried again every {RETRY_SECONDS} s. One matchmaker goes through `fleetscale gateway`.",
)
_SIDE = "DESIRED  " + "# playing  ! waiting".ljust(TICKETS)


def _side(line: Line) -> Text:
    to_come = TICKETS - len(line.waits) - line.waiting
    return Text.assemble(
        f"{line.desired:7}  ", ("#" * len(line.waits), "cyan"), ("!" * line.waiting, "red"), " " * to_come
    )


class SurgeScreen:
    def __init__(self) -> None:
        self._console = Console(highlight=False)
        self._seconds_shown = -1

    def draw(self, frame: SurgeFrame) -> None:
        if self._seconds_shown < 0:
            for line in (*_INTRODUCTION, ""):
                say(line)
            say(f"       {'WITHOUT THE GATEWAY':{len(_SIDE)}}   WITH IT", bold=True)
            say(f" TIME  {_SIDE}   {_SIDE.rstrip()}", bold=True)
        if int(frame.seconds) > self._seconds_shown:
            self._seconds_shown = int(frame.seconds)
            row = Text.assemble(f"{self._seconds_shown:3} s  ", _side(frame.direct), "   ", _side(frame.gated))
            self._console.print(row, soft_wrap=True)


def sum_up_surge(frames: list[SurgeFrame]) -> None:
    say()
    say("Summary", bold=True)
    for label, lines in (("Without", [frame.direct for frame in frames]), ("With", [frame.gated for frame in frames])):
        waits = lines[-1].waits
        peak = max(line.desired for line in lines)
        waited = f"a median wait of {median(waits):.1f} s, and {max(waits):.1f} s at most"
        labelled(label, [f"{waited}; up to {peak} servers"])
    say()
