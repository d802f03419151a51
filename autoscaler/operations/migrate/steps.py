"""Words the steps by which a set takes over a Fleet's servers, in the order that ends no match."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple


class FleetToAdopt(NamedTuple):
    """Holds the names that the steps for one Fleet need."""

    fleet: str
    set_name: str
    # This is None where the input names none, so that kubectl uses the context's.
    namespace: str | None
    agones_autoscalers: Sequence[str]

    def kubectl(self, *arguments: str) -> str:
        return "     " + shlex.join(["kubectl", *arguments, *(["-n", self.namespace] if self.namespace else [])])


def adoption_steps(adoptions: Sequence[FleetToAdopt], *, to_apply: bool) -> list[str]:
    """Returns the lines of the numbered steps. `to_apply` says whether there are manifests to apply first."""
    if not adoptions:
        return []
    deletions = [
        adoption.kubectl("delete", "fleetautoscalers.autoscaling.agones.dev", *adoption.agones_autoscalers)
        for adoption in adoptions
        if adoption.agones_autoscalers
    ]
    steps = [["Apply these manifests, and leave the Fleet in place."]] if to_apply else []
    if deletions:
        steps.append(["Delete Agones's autoscaler. The set waits until then.", *deletions])
    waits = [
        adoption.kubectl("wait", f"fss/{adoption.set_name}", "--for=condition=Adopted", "--timeout=10m")
        for adoption in adoptions
    ]
    unseen = "" if len(deletions) == len(adoptions) else " It takes none while an Agones autoscaler sizes the Fleet."
    steps.append([f"Wait until the set has taken over the Fleet's servers.{unseen}", *waits])
    steps.append(
        [
            "Only then delete the Fleet, the ordinary way. Deleting or pruning it sooner can end its matches.",
            *(adoption.kubectl("delete", "fleets.agones.dev", adoption.fleet) for adoption in adoptions),
        ]
    )
    lines = ["To move without ending a match:"]
    for number, (text, *commands) in enumerate(steps, 1):
        lines += [f"  {number}. {text}", *commands]
    return lines
