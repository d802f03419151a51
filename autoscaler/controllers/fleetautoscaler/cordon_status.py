"""Builds the conditions that tell how a target's cordons stand."""

from collections.abc import Mapping

from autoscaler.reporting.conditions import condition
from crds.conditions import Condition
from crds.labels import CORDONED_LABEL
from policies.model.leaving import REPLACEMENTS_LEAVING
from policies.retire.plan import RetirePlan
from policies.servers import RETIRING_REASONS, Server
from policies.wording import counted, listed

# A player who was seated on a pod just before its cordon may be counted this much later.
_LATE_SECONDS = 60


def retiring(cordoned: Mapping[str, int], plan: RetirePlan | None) -> Condition:
    """Returns Retiring, which is true while servers are on their way out of service for any reason but Surplus."""
    if plan and plan.stopped and plan.stopped.reason == REPLACEMENTS_LEAVING:
        return condition("Retiring", True, *plan.stopped)
    if plan and plan.delay:
        return condition("Retiring", True, *plan.delay)
    number = sum(cordoned.get(reason, 0) for reason in RETIRING_REASONS)
    if plan:
        number += len(plan.cordon)
    if number:
        return condition("Retiring", True, "Emptying", f"{counted(number, 'cordoned server')} to go once empty.")
    return condition("Retiring", False, "NothingToRetire")


def cordon_ignored(message: str | None) -> Condition:
    if message:
        return condition("CordonIgnored", True, "CordonedServerAllocated", message)
    return condition("CordonIgnored", False, "AsExpected")


def allocation_despite_cordon(old: Server, new: Server | None, now: float) -> str | None:
    """Says which selector the matchmaker needs, if this change gave players to a server that was already cordoned."""
    if not (new and old.cordon.reason and new.cordon.reason and new.cordon == old.cordon):
        return None
    if not _was_allocated(old, new, now):
        return None
    removed = f", or select by {listed(sorted(new.cordon.removed))}" if new.cordon.removed else ""
    return (
        f"{new.name} was allocated although it is cordoned ({new.cordon.reason}). The matchmaker's selector needs "
        f"{{key: {CORDONED_LABEL}, operator: DoesNotExist}}{removed}; or name one of its labels in retire.removeLabels."
    )


def _was_allocated(old: Server, new: Server, now: float) -> bool:
    """Goes by the time of the last allocation where the platform records one, and otherwise by state and counts."""
    if new.last_allocated:
        return new.last_allocated != old.last_allocated
    if new.pinned and old.serving and not old.pinned:
        return True
    has_risen = any(key in old.usage and usage.used > old.usage[key].used for key, usage in new.usage.items())
    return has_risen and now > (new.cordon.since or now) + _LATE_SECONDS
