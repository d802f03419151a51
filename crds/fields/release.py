"""Defines how a GameServerSet moves to a new template, and the status that says how far it has come."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field

from crds.base import INT32_MAX, ExternalModel, Model, Rule, int_or_percent
from crds.conditions import Timestamp
from crds.fields.abort_on import AbortOn

_PERCENT = "^(100|[1-9]?[0-9])%$"
IntOrPercent = Annotated[int | str, *int_or_percent(_PERCENT)]


def _amount_rule(field: str, least: int) -> Rule:
    """Returns the rule that a field is a number or a percentage, of at least `least`."""

    def holds(model: Model) -> bool:
        value = model.written(field)
        if isinstance(value, str):
            return re.fullmatch(_PERCENT, value) is not None and int(value[:-1]) >= least
        return value is None or value >= least

    not_zero = f" && self.{field} != '0%'" if least else ""
    return Rule(
        field,
        f"{field} must be a percentage from {least}% to 100%, or a number of at least {least} that is not quoted",
        f"!has(self.{field}) || (type(self.{field}) == int ? self.{field} >= {least} : "
        f"self.{field}.endsWith('%'){not_zero})",
        holds,
    )


class RollingUpdate(Model):
    max_surge: IntOrPercent = Field(
        "25%", description="Servers allowed above replicas. A percentage is of replicas, rounded up."
    )
    max_unavailable: IntOrPercent = Field(
        "25%",
        description="How far Ready servers may fall short. A percentage is of Ready servers, rounded down. While only "
        "new servers are taken, those that start in their place count as Ready.",
    )

    rules = (
        _amount_rule("maxSurge", 0),
        _amount_rule("maxUnavailable", 0),
        Rule(
            "maxSurge",
            "maxSurge and maxUnavailable can't both be 0",
            "!(string(self.maxSurge) in ['0', '0%'] && string(self.maxUnavailable) in ['0', '0%'])",
            lambda rolling: not {rolling.max_surge, rolling.max_unavailable} <= {0, "0%"},
        ),
    )


class Pause(Model):
    seconds: int | None = Field(None, ge=0, le=INT32_MAX, description="How long. If absent, until approved.")


class Batch(Model):
    replicas: IntOrPercent = Field(
        description="Servers on the new template by the end of this batch, in total. A percentage is of replicas, "
        "rounded up."
    )
    pause: Pause | None = Field(None, description="A wait once this batch is ready. {} waits for approval.")

    rules = (_amount_rule("replicas", 1),)


def _never_shrinks(strategy: Any) -> bool:
    sizes = [batch.replicas for batch in strategy.batches or ()]
    numbers = [size for size in sizes if isinstance(size, int)]
    percents = [int(size[:-1]) for size in sizes if isinstance(size, str)]
    return numbers == sorted(numbers) and percents == sorted(percents)


class Strategy(Model):
    type: Literal["RollingUpdate", "Recreate", "InPlace"] = Field(
        "RollingUpdate",
        description="RollingUpdate starts new servers first. Recreate removes the old idle ones first, and so gives "
        "up the buffer; it has no trial, and if it stalls, the last good revision refills all but one place. "
        "InPlace gives idle pods their new images, labels and annotations without rescheduling, after any drain "
        "gates: maxUnavailable at a time, and one until the revision has been Ready. It needs serverKind Pod, and "
        "replaces a pod that differs otherwise, is not Ready, or has a restartPolicy other than Always.",
    )
    rolling_update: RollingUpdate = Field(default_factory=RollingUpdate, description="The pace of a RollingUpdate.")
    batches: list[Batch] | None = Field(
        None,
        max_length=20,
        description="Shares of the servers at which a release can pause. They are cumulative, and a last one of "
        "100% is implied. The spare servers are shared in the same ratio, and each revision keeps at least one.",
    )
    failure_threshold: IntOrPercent = Field(
        0,
        description="A batch is ready once all but this many of its servers, and at least one, are Ready, Reserved "
        "or Allocated. A percentage is of new servers, rounded up.",
    )
    progress_deadline_seconds: int = Field(
        600,
        ge=1,
        le=INT32_MAX,
        description="A new template with no Ready server after this is reported as Stalled. It goes on if one gets "
        "Ready. An empty set tries a template on one server, and aborts one that the kubelet shows can't start.",
    )
    abort_on: AbortOn = Field(default_factory=AbortOn, description="When the set goes back to the last good revision.")

    rules = (
        _amount_rule("failureThreshold", 0),
        Rule(
            "batches",
            "batches are cumulative, so none may be smaller than an earlier one",
            "!has(self.batches) || "
            # The percentages are compared as text, by length first: reading them as numbers would cost too much.
            "(self.batches.map(b, type(b.replicas) == int, int(b.replicas)).isSorted() && "
            "self.batches.map(b, type(b.replicas) == string, size(b.replicas)).isSorted() && "
            "[2, 3].all(n, self.batches.map(b, type(b.replicas) == string && size(b.replicas) == n, "
            "b.replicas).isSorted()))",
            _never_shrinks,
        ),
    )

    def cautions(self) -> Iterator[tuple[str, str]]:
        if any(batch.replicas == "100%" and batch.pause for batch in self.batches or ()):
            yield "batches", "a pause after 100% has no effect: nothing is left to hold back"


Phase = Literal["Complete", "Verifying", "Stalled", "Progressing", "Paused", "Finishing", "Aborted"]
AbortReason = Literal["ServersBroke", "MatchesCutShort", "FailedToStart", "Prometheus", "Requested"]


class Release(ExternalModel):
    number: int = Field(0, description="Counts changes of the template.")
    revision: str = Field("", description="The hash of the template being released.")
    from_revision: str = Field("", description="What servers outside the release's share are made from.")
    last_good_revision: str = Field("", description="The last one that was released in full, and proven by matches.")
    previous_revision: str = Field("", description="The one before that.")
    proven: bool = Field(False, description="Whether the revision has produced a Ready server.")
    skip_batches: bool = Field(True, description="Whether this release goes straight to 100%.")
    already_updated: int = Field(0, description="In an undo in batches, servers that needed no change.")
    batch: int = Field(1, description="The batch in progress, from 1.")
    batches: int = Field(1, description="How many batches there are.")
    started_at: Timestamp | None = Field(None, description="When the template changed.")
    batch_ready_at: Timestamp | None = Field(None, description="When this batch first became ready.")
    phase: Phase = Field(
        "Complete",
        description="Verifying: no new server has been Ready yet. Stalled: the same, after progressDeadlineSeconds. "
        "Progressing: the trial or a batch is under way. Paused: a batch waits for its time or for approval, or "
        "see pausedBy. Finishing: every idle server is new, and old matches still run. Complete: every server is "
        "new, but see awaitsMatches. Aborted: the set serves the last good revision.",
    )
    message: str = Field("", description="Where the release stands and what it waits for, for people.")
    # The rest is absent unless it applies.
    on_trial: bool | None = Field(None, description="The new servers in use are limited by their matches' age.")
    trial_since: Timestamp | None = Field(None, description="When the trial had its first Ready server.")
    trial_limit: int | None = Field(None, description="How many new servers may be in use for now.")
    trial_gave_way: bool | None = Field(None, description="The limit is lifted, as requests want only new servers.")
    paused_until: Timestamp | None = Field(None, description="When a batch's timed pause ends.")
    gate_fault: str | None = Field(None, description="Why the Prometheus gate has no full answer.")
    paused_by: Literal["Request", "Prometheus"] | None = Field(None, description="What keeps it from going further.")
    paused_percent: int | None = Field(None, description="The new revision's share of the spare servers until then.")
    exempt: bool | None = Field(None, description="It returns to an earlier revision, so abortOn does not apply.")
    awaits_matches: bool | None = Field(
        None, description="It is released, but no matches have proven it yet. Until they do, it can be aborted."
    )
    watched_until: Timestamp | None = Field(None, description="When abortOn stops applying, unless it awaitsMatches.")
    aborted_at: Timestamp | None = Field(None, description="When it was aborted.")
    abort_reason: AbortReason | None = Field(None, description="Why it was aborted.")
    quarantined: list[str] | None = Field(None, description="Aborted revisions, whose servers take no new players.")
    awaits_replacements: bool | None = Field(None, description="The aborted servers stay open while good ones start.")

    @property
    def fallback_revision(self) -> str:
        """The revision that an abort goes back to, or "" if there is none."""
        if self.last_good_revision and self.last_good_revision != self.revision:
            return self.last_good_revision
        return self.previous_revision

    @property
    def is_released(self) -> bool:
        """Whether every idle server has the revision."""
        return self.phase in ("Finishing", "Complete")

    @property
    def is_moving(self) -> bool:
        """Whether the release has got far enough for servers in use of another revision to be marked or cordoned."""
        return self.phase == "Aborted" or (self.proven and not (self.on_trial or self.paused_by))

    def without_trial(self) -> "Release":
        return self.model_copy(update=dict.fromkeys(("on_trial", "trial_since", "trial_limit", "trial_gave_way")))

    def request(self, verb: str = "") -> str:
        """Returns the value of an annotation that asks something of this release, and of no other."""
        return "/".join(filter(None, [str(self.number), self.revision, verb]))

    def retry_abort_request(self) -> str:
        """Returns the value of the abort annotation that applies to the release that a retry of this one starts."""
        return f"{self.number + 1}/{self.revision}"

    def approval(self) -> str:
        """Returns the value of the approval annotation that ends this batch's pause, and no other."""
        return f"{self.number}/{self.revision}/{self.batch}"

    def undo_request(self, revision: str, *, in_batches: bool) -> str:
        """Returns the value of the undo annotation that applies to the next release, if that is of `revision`."""
        return f"{self.number}/{revision}/{'in-batches' if in_batches else 'at-once'}"
