"""Says what somebody on call can do about a fleet's troubles. A release and a leaving node have steps of their own."""

from math import ceil

from autoscaler.history.answers import AutoscalerNow

_CANNOT_START = {"Starved", "ServersFailing", "CreationRefused"}


def next_steps(row: AutoscalerNow) -> list[str]:
    """Returns sentences, with commands between backticks. A shortage that has passed needs none."""
    of_release = row.release.trouble if row.release else ""
    reasons = {trouble.reason for trouble in row.troubles} - {"RanOut", of_release}
    name = f"{row.namespace}/{row.name}"
    size = max(row.current_replicas or 0, row.desired_replicas or 0)
    floor = max(1, ceil(size * 1.5))
    if "AtMaximum" not in reasons:  # Without --force, a hold above the maximum is refused.
        floor = min(floor, row.max_replicas or floor)
    hold = f"fleetscale hold {name} --min {floor} --for 2h"
    events = f"kubectl get events -n {row.namespace} --field-selector type=Warning"
    # A hold does nothing for an autoscaler that only advises, or is paused.
    can_hold = row.mode != "Advise" and "Paused" not in reasons
    steps = []
    if "Paused" in reasons:
        resume = f"kubectl annotate fsa -n {row.namespace} {row.name} fleetscale.dev/paused-"
        steps.append(f"To let it grow again: `{resume}`")
    if reasons & _CANNOT_START:
        steps.append(f"Asking for more servers will not help until they can start. See what stops them: `{events}`")
    elif can_hold and "AtMaximum" in reasons:
        steps.append(f"Raise the maximum in its spec, or go past it for a while, such as by half: `{hold} --force`")
    elif can_hold and reasons & {"NothingFree", "PolicyFailed"}:
        steps.append(f"To grow it meanwhile, whatever the policy says: `{hold}`")
    if reasons == {"Recovered"}:
        steps.append(f"To read the Events of what has passed: `{events}`")
    elif reasons and not steps:
        steps.append(f"To see how it decides, or to try a change first: `fleetscale what-if {name}`")
    return steps
