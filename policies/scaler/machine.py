"""The Scaler under its earlier names, for drivers that have yet to switch to `policies.scaler.scaler`."""

from math import inf
from typing import Any

from crds.fields.policy import Node
from policies.decision import Decision
from policies.pools.members import Claim
from policies.retire.plan import RetirePlan
from policies.scaler import events, scaler
from policies.snapshot import Snapshot

_IN_STATUS = {"last_decision": "decision", "seat": "membership", "is_newly_seated": "is_new_member"}


class _Stepped(tuple[Decision | None, bool, bool, RetirePlan | None]):
    decision = property(lambda self: self[0])


class Scaler(scaler.Scaler):
    claim: Claim | None

    def __getattr__(self, name: str) -> Any:
        if name == "autoscaler":
            return self._setup and self._setup.autoscaler
        if name == "known_keys":
            return (self._setup and self._setup.retire_keys) or []
        if name in ("learner", "retire_memory", "ticks"):
            return self.__dict__[f"_{name}"]
        return getattr(self.status, _IN_STATUS.get(name, name))

    def step(self, snapshot: Snapshot | None, now: float) -> _Stepped:  # type: ignore[override]
        self.wake_at = -inf
        step = super().step(snapshot, now)
        assert step is not None
        return _Stepped((step.decision, step.tick, step.callouts_due, step.retirement))

    def take_over(self, status: object) -> None:
        self.observe(events.TookOver(status))

    def hold_at(self, now: float) -> Any:
        return self._hold_latch.in_force_at(now)

    def preview(self, snapshot: Snapshot, now: float, *, at_least: int = 0) -> Decision:  # type: ignore[override]
        return scaler.to_decision(self._trial(snapshot, now, at_least=at_least))  # type: ignore[attr-defined]

    def retirement(self, snapshot: Snapshot, now: float, *, tick: bool) -> RetirePlan:
        return super().preview(snapshot, now, tick=tick).retirement

    def unanswered(self, snapshot: Snapshot, now: float, replies: Any) -> tuple[Node, ...]:
        return super().preview(snapshot, now, replies=replies).decision.unanswered

    def may_need_scale_up(self, size: int, snapshot: Snapshot, now: float) -> bool:
        return self.may_need_more(snapshot, now, than=size)

    def reply_margin(self, live: Snapshot, now: float) -> int | None:
        return self._last_round.margin(self.autoscaler.spec.policy, live, now) if self._last_round else 0
