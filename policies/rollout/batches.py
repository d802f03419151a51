"""Works out the size of each batch of a release, its share of the spare servers, and when a batch is ready."""

from collections.abc import Sequence
from typing import NamedTuple

from crds.fields.release import Batch, Release, Strategy
from policies.rules.arithmetic import divide_up


def scaled(amount: int | str, total: int, *, round_up: bool = True) -> int:
    """Returns a number as it is, and a percentage as that share of `total`."""
    if isinstance(amount, int):
        return amount
    hundredths = int(amount.removesuffix("%")) * total
    return divide_up(hundredths, 100) if round_up else hundredths // 100


def batch_goal(amount: int | str, replicas: int, already_updated: int = 0) -> int:
    """Returns how many servers are on the new revision when a batch ends. Those that needed no update come on top.

    20% of 20 servers, 10 of which need no update, is 10 + 2.
    """
    rest = max(0, replicas - already_updated)
    return replicas - rest + min(rest, scaled(amount, rest))


def batch_ready(goal: int, updated: int, updated_ready: int, failure_threshold: int | str, backfills: int = 0) -> bool:
    """Whether a batch has its servers, and all but `failureThreshold` of them are Ready or in use.

    It does not wait for `backfills`, since the servers that they stand for have been Ready.
    """
    awaited = min(goal, updated - backfills) - scaled(failure_threshold, updated)
    return goal == 0 or (updated >= goal and updated_ready >= max(1, awaited))


def partial_batches(strategy: Strategy, release: Release) -> Sequence[Batch]:
    """Returns the batches before the last, which is always 100% and never pauses."""
    if release.skip_batches:
        return []
    return [batch for batch in strategy.batches or () if batch.replicas != "100%"]


def updated_share(strategy: Strategy, release: Release, replicas: int) -> int:
    """Returns how many of `replicas` servers should be on the new revision now."""
    batches = partial_batches(strategy, release)
    if release.batch > len(batches):
        return replicas
    # Where numbers and percentages are mixed, a later batch can work out smaller. Nothing is rolled back for that.
    so_far = batches[: max(1, release.batch)]
    return max(batch_goal(batch.replicas, replicas, release.already_updated) for batch in so_far)


class Spare(NamedTuple):
    """Describes a set's idle servers: how many are wanted, and how many there are of the old and the new revision."""

    slots: int
    old: int
    new: int
    # Of the servers that are not idle, those on the new revision.
    pinned_updated: int
    # Of the idle servers, those that start in the place of a new one that was taken.
    backfills: int = 0


def is_shared(strategy: Strategy, release: Release, replicas: int) -> bool:
    """Whether the release stops short of 100% for now, so that two revisions serve side by side."""
    batches = partial_batches(strategy, release)
    size: int | str = replicas
    if batches and release.batch <= len(batches):
        size = batches[max(1, release.batch) - 1].replicas
    stops_short = release.paused_by is not None or isinstance(size, str) or size < replicas
    return bool(release.from_revision) and stops_short


def spare_share(strategy: Strategy, release: Release, replicas: int, slots: int) -> int:
    """Returns how many of the `slots` for idle servers are the new revision's. Each revision has one, if there are two.

    A share of 5 in 10 replicas, 6 of them in use, is 2 of the 4 slots, whichever revision those 6 are on.
    """
    if not (slots and is_shared(strategy, release, replicas)):
        return slots
    share = updated_share(strategy, release, replicas) / replicas
    if release.paused_percent is not None:
        share = min(share, release.paused_percent / 100)
    return max(1, min(int(slots * share + 0.5), slots - 1))
