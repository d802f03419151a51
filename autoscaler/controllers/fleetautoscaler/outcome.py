"""Finds an autoscaler's target, and adds to a decision whatever keeps the autoscaler from acting on it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from autoscaler.context import Context
from autoscaler.platforms.permissions import setting_for, with_remedy
from autoscaler.platforms.registry import platform_of, unsupported
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from policies.decision import Decision
from policies.model.conflicts import Conflict, conflict_for
from policies.scale_down.strategies import strategy_for
from policies.snapshot import Snapshot


class TargetLookup(NamedTuple):
    """Holds an autoscaler's cached target, or else why there is none, as a condition's reason and message."""

    target: TargetRecord | None = None
    snapshot: Snapshot | None = None
    blocker: tuple[str, str] | None = None


@dataclass(frozen=True)
class Outcome:
    """What one pass has come to."""

    decision: Decision | None = None
    servers: int = 0
    # What keeps the autoscaler from acting, as a condition's reason and message.
    blocker: tuple[str, str] | None = None
    conflict: Conflict | None = None
    other_writer: str | None = None
    # How many servers are cordoned, by reason.
    cordoned: Mapping[str, int] = field(default_factory=dict)
    # It only advises, and nothing that we can see sizes its target.
    is_unscaled: bool = False

    @property
    def grows(self) -> bool:
        return self.decision is not None and self.decision.desired > self.decision.current

    @property
    def yields(self) -> bool:
        """Whether another autoscaler of the same target comes first."""
        return self.conflict is not None and self.conflict.yields

    @property
    def may_write(self) -> bool:
        """Whether the decision may be written. A failing policy does not stop the growth that a hold asks for."""
        if self.blocker is None:
            return True
        return self.grows and self.problem == "PolicyFailed" and not self.yields

    @property
    def problem(self) -> str:
        """The reason for which AbleToScale is false, if it is."""
        return self.blocker[0] if self.blocker else ""

    def describe(self) -> str:
        sentences = []
        if self.decision:
            sentences += [f"{self.decision.current} to {self.decision.desired}.", *self.decision.reasons]
        if self.blocker:
            sentences.append(": ".join(self.blocker))
        return " ".join(sentences)


def find_target(context: Context, record: AutoscalerRecord) -> TargetLookup:
    cluster = context.cluster
    if record.model is None or record.target is None:
        return TargetLookup(blocker=("InvalidSpec", record.error))
    if why := unsupported(record.target):
        return TargetLookup(blocker=("UnsupportedTarget", why))
    found = context.replicas.target(record.target)
    if why := cluster.unavailable(record.target):
        setting = setting_for(record.target, found.target if found else None)
        return TargetLookup(blocker=("PlatformUnavailable", with_remedy(why, setting)))
    if found is None:
        return TargetLookup(blocker=("TargetNotFound", f"{record.target} does not exist."))
    if found.target is None:
        return TargetLookup(blocker=("TargetUnreadable", f"{record.target}: {found.error}"))
    return TargetLookup(found, cluster.snapshot(found.target))


def outcome_of(context: Context, record: AutoscalerRecord, found: TargetLookup, decision: Decision | None) -> Outcome:
    snapshot = found.snapshot
    if found.target is None or snapshot is None or decision is None or record.model is None:
        return Outcome(blocker=found.blocker)
    target = snapshot.target.id
    claims = context.cluster.claims_on(target)
    conflict = conflict_for(record.claim, claims) if record.claim else None
    # A hold may grow the target before the first replies are in, and their absence is no failure.
    grows_before_replies = decision.unanswered and decision.desired > decision.current
    blocker = None
    if snapshot.target.deleting:
        blocker = "TargetDeleting", f"{target} is being deleted."
    elif decision.error and not grows_before_replies:
        blocker = strategy_for(snapshot).refusal(record.model.spec) or ("PolicyFailed", decision.error)
    elif conflict and conflict.yields:
        blocker = "Yielding", conflict.message
    return Outcome(
        decision,
        servers=snapshot.members.size,
        blocker=blocker,
        conflict=conflict,
        other_writer=context.replicas.other_writer(target) if record.claim and not record.paused else None,
        cordoned=dict(snapshot.members.cordon_reasons),
        is_unscaled=record.claim is None and not claims and not _may_have_unseen_autoscaler(found.target),
    )


def _may_have_unseen_autoscaler(target: TargetRecord) -> bool:
    """Whether an autoscaler that we don't watch may size this target, such as an HPA."""
    has_hpa = "kube-controller-manager" in target.replica_writers
    return has_hpa or not platform_of(target.id).sees_other_autoscalers
