"""Puts a shortage into words: what it did, why, and what would have prevented it. It claims only what was seen."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

from crds.conditions import to_timestamp
from crds.fields.shortage import LOWER_BOUND, Shortage
from crds.fields.waits import WaitFigures
from policies.shortages.aftermath import Harm
from policies.shortages.episode import Episode
from policies.shortages.figures import spanned
from policies.shortages.losses import CONFIDENCE
from policies.shortages.maximum import needed_maximum
from policies.shortages.reported import Reported
from policies.wording import counted, lasted

# With fewer requests than this between its stretches, a shortage says nothing of whether their rate went on.
_MIN_FOR_A_RATE = 10
# A lesser cause is named if it applied for this long.
_MIN_SECONDS_TO_TELL = 10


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
        affected=episode.affected,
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


def opening_of(episode: Episode) -> str:
    """Says why a shortage has begun. It gives no size to aim for, which only the whole of it can tell."""
    finding = episode.finding
    opening = f"{_nothing_free(episode)}{' so far' if episode.ongoing else ''}."
    if finding is None:
        return f"{opening} {_why_outrun(episode)}"
    return f"{opening} {finding.why or _at(episode, finding.replicas) + '.'}"


def _nothing_free(episode: Episode) -> str:
    return f"{'Too little' if episode.had_room else 'Nothing'} free for {spanned(episode.seconds)}"


def _sentences(episode: Episode, harm: Harm) -> list[str]:
    opening = _nothing_free(episode)
    if episode.reported:
        sentences = [f"{opening}.", *_counted_harm(episode, episode.reported)]
    else:
        sentences = [opening + _unreported_harm(episode, harm)]
    finding = episode.finding
    if finding is None:
        sentences += _outrun(episode, harm)
    else:
        sentences.append(finding.why or _at_maximum(episode, finding.replicas))
    for other, seconds in episode.found:
        if other is not finding and seconds >= _MIN_SECONDS_TO_TELL:
            sentences.append(f"For {spanned(seconds)} of it, the cause was {other.cause}.")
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
        guess = ", going by a guess at a start-up" if episode.is_wait_guessed else ""
        sentences.append(f"The policy allows a wait of {lasted(round(episode.allowed_wait))}{guess}.")
    return sentences or ["Nobody was reported to wait."]


def _unreported_harm(episode: Episode, harm: Harm) -> str:
    """Returns the rest of the first sentence, and any that belong with it."""
    affected = episode.affected
    came = f"About {counted(affected, 'request')} came meanwhile, if the rate held"
    if harm.misses:
        text = f", at least {counted(round(harm.misses), 'request')} turned away, with {CONFIDENCE} confidence."
        if harm.drained:
            text += f" {harm.drained} more took the room as soon as it came, and had probably waited."
        return f"{text} {came}." if affected > harm.misses + harm.drained else text
    if 0 < harm.drained < affected:
        return f". {came}, and at least {harm.drained} probably waited."
    if harm.drained:
        took = f"{counted(harm.drained, 'request')} took the room as soon as it came"
        text = f". {took}, so players were probably waiting. Any who left can't be seen."
        rate = episode.rate
        # Requests that simply kept coming this fast would have looked the same.
        if rate and episode.between.prompt >= _MIN_FOR_A_RATE and not episode.between.proves_line(rate):
            text += f" If clients don't retry, it refused about {rate.a_second:.2g} a second while they kept coming."
        return text
    if affected:
        return f". {came}. Whether any left for good is not known."
    if episode.guess is None:
        return ", and no earlier request to estimate the misses from."
    if harm.basis == LOWER_BOUND:
        return ". How many found no server can't be seen."
    return ", probably no request turned away."


def _at(episode: Episode, most: int) -> str:
    return f"It was at its maximum of {most}{' servers' if episode.slots > 1 else ''}"


def _at_maximum(episode: Episode, most: int) -> str:
    needed = needed_maximum(episode, most)
    if needed <= most:
        return f"{_at(episode, most)}."
    if episode.reported:
        return f"{_at(episode, most)}; {needed} would have served them."
    return f"{_at(episode, most)}; {needed} may have served them, at a rough guess."


def _outrun(episode: Episode, harm: Harm) -> list[str]:
    """Explains a shortage that had no cause but demand."""
    remedy = "" if episode.cause == "ColdStart" else _more_spare(episode, harm)
    behind = "Its own autoscaler was slower to grow it than fleetscale would have been." if episode.was_behind else ""
    return [_why_outrun(episode), remedy, behind]


def _why_outrun(episode: Episode) -> str:
    startup = f"the {spanned(episode.startup_seconds)} that a server takes to start"
    guess = ""
    if episode.is_startup_guessed:
        startup = spanned(episode.startup_seconds)
        guess = " That time is a guess at a start-up, as no server had been seen to start."
    at_least = "" if episode.reported else "at least "
    came = f"{at_least}{counted(episode.peak, 'request')} came in {startup}"
    if episode.cause == "ColdStart":
        return "It was asleep or new, so they had to wait for its first servers. `expected` wakes it in time."
    if episode.cause == "Surge":
        # With too little history to tell, the usual number is the burst's own.
        has_usual = episode.burst.usual != episode.burst.requests
        usual = f", where {round(episode.burst.usual)} would be usual" if has_usual else ""
        return f"It was a surge: {came}{usual}.{guess}"
    if episode.peak:
        return f"The buffer was too small for the demand: {came}.{guess}"
    return "Its spare servers were still starting."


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
