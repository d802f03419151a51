"""Puts a shortage into words: what it did, why, and what would have prevented it. It claims only what was seen."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

from crds.conditions import to_timestamp
from crds.fields.shortage import ESTIMATED, LOWER_BOUND, PROJECTED, Shortage
from crds.fields.waits import WaitFigures
from policies.shortages.aftermath import Harm
from policies.shortages.episode import Episode, Reported
from policies.shortages.losses import CONFIDENCE
from policies.wording import counted, lasted

# With fewer requests than this between its stretches, a shortage says nothing of whether their rate went on.
_MIN_FOR_A_RATE = 10


def shortage_of(episode: Episode) -> Shortage:
    harm = episode.harm
    reported = episode.reported
    has_guess = reported is None and episode.guess is not None
    return Shortage.model_construct(
        start=to_timestamp(episode.start),
        end=to_timestamp(episode.end),
        seconds=round(episode.seconds, 2),
        estimated_misses=round(float(harm.misses), 1),
        cause=episode.cause,
        explanation=" ".join(filter(None, _sentences(episode, harm))),
        ongoing=episode.ongoing,
        basis=harm.basis,
        waits=reported.waits.figures(derived=reported.derived) if reported else None,
        most_waiting=reported.most_waiting if reported else None,
        drained=harm.drained or None,
        misses_without_retries=round(_unserved(episode, harm), 1) if has_guess else None,
    )


def _unserved(episode: Episode, harm: Harm) -> float:
    """Estimates the misses if no client retries."""
    return max(harm.misses, harm.projected or episode.guess or 0.0)


def waits_in_words(figures: WaitFigures, *, some_still_wait: bool = False) -> str:
    """Describes the waits of at least one request, in whole sentences."""
    requests = counted(figures.requests, "request")
    if figures.waited:
        gave_up = f", and {figures.gave_up} gave up" if figures.gave_up else ""
        text = (
            f"Of {requests}, {figures.waited} waited{gave_up}. The median wait was {figures.median_seconds} s, "
            f"the 95th percentile {figures.p95_seconds} s and the longest {figures.longest_seconds} s."
        )
    else:
        text = f"Of {requests}, none waited."
    if some_still_wait:
        text += " That leaves out those who still wait."
    return f"{text} That is derived from the line's length and the allocations." if figures.derived else text


def has_open_line(shortages: Sequence[Mapping[str, Any]]) -> bool:
    """Whether a shortage goes on in which requests were reported to wait."""
    return any(shortage.get("ongoing") and shortage.get("mostWaiting") for shortage in shortages)


def harm_in_words(shortages: Sequence[Mapping[str, Any]]) -> str:
    """Sums up the shortages of which no demand was reported, or returns "" if they show no harm."""

    def total(field: str, *bases: str | None) -> int:
        return round(sum(one.get(field, 0) for one in shortages if one.get("basis") in bases))

    parts = []
    if drained := total("drained", LOWER_BOUND, ESTIMATED):
        parts.append(f"{counted(drained, 'request')} probably waited")
    if estimated := total("estimatedMisses", ESTIMATED):
        parts.append(f"at least {counted(estimated, 'request')} turned away")
    # Release 024d518 gave no basis, and went by the rate before.
    if projected := total("missesWithoutRetries", PROJECTED) + total("estimatedMisses", None):
        parts.append(f"about {counted(projected, 'request')} may have waited or left")
    return ", and ".join(parts)


def _sentences(episode: Episode, harm: Harm) -> list[str]:
    opening = f"{'Too little' if episode.had_room else 'Nothing'} free for {_span(episode.seconds)}"
    if episode.reported:
        sentences = [f"{opening}.", *_counted_harm(episode, episode.reported)]
    else:
        sentences = [opening + _unreported_harm(episode, harm)]
    if episode.finding is None:
        sentences += _outrun(episode, harm)
    else:
        sentences.append(episode.finding.why or _at_maximum(episode, harm, episode.finding.replicas))
    if episode.is_cut_short:
        sentences.append("It may have gone on for longer, unobserved.")
    return sentences


def _counted_harm(episode: Episode, reported: Reported) -> list[str]:
    waits = reported.waits
    sentences = []
    if episode.ongoing and reported.waiting:
        # The waits that have ended so far are only the short ones, so their figures would mislead.
        waiting = f"{counted(reported.waiting, 'request')} {'waits' if reported.waiting == 1 else 'wait'}"
        gave_up = f", and {waits.gave_up_requests} gave up" if waits.gave_up else ""
        sentences.append(f"{waiting}, the first for {lasted(reported.waiting_seconds)}{gave_up}.")
    else:
        if reported.most_waiting > waits.waited:
            sentences.append(f"The line was up to {reported.most_waiting} long.")
        if waits.waited or (waits and not sentences):
            sentences.append(waits_in_words(waits.figures(derived=reported.derived)))
    if reported.is_partial:
        sentences.append("A reporter fell silent, and those in its line are not counted.")
    if episode.allowed_wait is not None:
        sentences.append(f"The policy allows a wait of {lasted(round(episode.allowed_wait))}.")
    return sentences or ["Nobody was reported to wait."]


def _unreported_harm(episode: Episode, harm: Harm) -> str:
    """Returns the rest of the first sentence, and any that belong with it."""
    if harm.misses:
        text = f", at least {counted(round(harm.misses), 'request')} turned away, with {CONFIDENCE} confidence"
        if harm.drained:
            return f"{text}. {harm.drained} more took the room as soon as it came, and had probably waited."
        return f"{text}. If none retried, it was about {round(_unserved(episode, harm))}."
    if harm.drained:
        took = f"{counted(harm.drained, 'request')} took the room as soon as it came"
        text = f". {took}, so players were probably waiting. Any who left can't be seen."
        rate = episode.rate
        # Requests that simply kept coming this fast would have looked the same.
        if rate and episode.between.prompt >= _MIN_FOR_A_RATE and not episode.between.proves_line(rate):
            text += f" If clients don't retry, it refused about {rate.a_second:.2g} a second while they kept coming."
        return text
    if episode.guess is None:
        return ", and no earlier request to estimate the misses from."
    if harm.basis == LOWER_BOUND:
        return ". How many found no server can't be seen."
    if harm.projected < 0.5:
        return ", probably no request turned away."
    came = f"About {counted(round(harm.projected), 'request')} came meanwhile, if the rate held"
    return f". {came}. Whether any left for good is not known."


def _at_maximum(episode: Episode, harm: Harm, most: int) -> str:
    reported = episode.reported
    unserved = max(harm.misses, harm.projected)
    if reported:
        unserved = reported.most_with_served - reported.backlog_from - most * episode.slots
    at = f"It was at its maximum of {most}{' servers' if episode.slots > 1 else ''}"
    if unserved < 0.5:
        return f"{at}."
    # In a long shortage, each further server would have served as many as each that was there.
    turns = max(1.0, (episode.served_to - episode.served_from) / max(1, most * episode.slots))
    return f"{at}; {most + ceil(ceil(unserved) / turns / episode.slots)} would have served them."


def _outrun(episode: Episode, harm: Harm) -> list[str]:
    """Explains a shortage that had no cause but demand."""
    startup = _span(episode.startup_seconds)
    at_least = "" if episode.reported else "at least "
    came = f"{at_least}{counted(episode.peak, 'request')} came in the {startup} that a server takes to start"
    cause = episode.cause
    if cause == "ColdStart":
        why = "It was asleep or new, so they had to wait for its first servers. `expected` wakes it in time."
    elif cause == "Surge":
        # With too little history to tell, the usual number is the burst's own.
        has_usual = episode.burst.usual != episode.burst.requests
        usual = f", where {round(episode.burst.usual)} would be usual" if has_usual else ""
        why = f"It was a surge: {came}{usual}."
    elif episode.peak:
        why = f"The buffer was too small for the demand: {came}."
    else:
        why = "Its spare servers were still starting."
    remedy = "" if cause == "ColdStart" else _more_spare(episode, harm)
    behind = "Its own autoscaler was slower to grow it than fleetscale would have been." if episode.was_behind else ""
    return [why, remedy, behind]


def _more_spare(episode: Episode, harm: Harm) -> str:
    """Nobody waits if the buffer lasts for the busiest start-up. It did last for the requests before the shortage."""
    unit = "more spare slot" if episode.slots > 1 else "more spare server"
    reported = episode.reported
    if reported:
        most = max(reported.most_backlog - reported.backlog_from, reported.waits.waited)
        had = 0 if episode.allowed_wait is not None else episode.burst.requests
        lacked = min(most, max(1, episode.peak - had))
        about = "So far, about" if episode.ongoing else "About"
        return f"{about} {counted(lacked, unit)} would have served them at once." if lacked else ""
    if harm.drained:
        return "How many more it needed can't be told unless the gateway or a FleetDemand reports who waits."
    unserved = round(max(harm.misses, harm.projected))
    lacked = ceil(unserved * min(1.0, episode.startup_seconds / max(episode.end - episode.start, 1e-3)))
    return f"About {counted(lacked, unit)} would have served them." if lacked else ""


def _span(seconds: float) -> str:
    if seconds < 0.1:
        return "under 0.1 s"
    return f"{seconds:.1f} s".replace(".0 ", " ") if seconds < 10 else lasted(round(seconds))
