"""Tells a template that can't start from one whose server is only slow to.

A wait for a node, a volume or a download says nothing of the template, however long it lasts.
"""

from dataclasses import dataclass

from policies.wording import lasted

_MIN_CRASHES = 3
# A game may crash while something that it needs is briefly down, and an image may be pushed just after its manifest.
_CRASHING_SECONDS = 60
_REFUSED_SECONDS = 120


@dataclass(frozen=True)
class StartReport:
    """Holds what is known of the servers of a revision that has yet to give a Ready one."""

    # The scheduler's or the kubelet's reason, or the API server's refusal, as a sentence.
    words: str = ""
    # How often they have ended or restarted before they were Ready, and the time from the first to the last sign.
    crashes: int = 0
    crashing_seconds: float = 0.0
    # Since when the kubelet has been unable to start a container, and whether it has said that trying again is no use.
    refused_since: float | None = None
    is_refusal_final: bool = False
    # Since when all of a pod's containers have been running.
    running_since: float | None = None


def why_it_cannot_start(report: StartReport, deadline_seconds: float, now: float) -> str | None:
    """Says why the template is at fault, or returns None if it may yet start."""

    def has_lasted(since: float | None, seconds: float) -> bool:
        return since is not None and now >= since + min(seconds, deadline_seconds)

    if report.crashes >= _MIN_CRASHES and report.crashing_seconds >= min(_CRASHING_SECONDS, deadline_seconds):
        return f"its game ended {report.crashes} times before it was Ready"
    if has_lasted(report.refused_since, _REFUSED_SECONDS if report.is_refusal_final else deadline_seconds):
        return "its server can't start"
    if has_lasted(report.running_since, deadline_seconds):
        return f"its game has run for {lasted(deadline_seconds)}, and is not Ready"
    return None
