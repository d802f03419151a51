"""Reads the release of one of our sets."""

from dataclasses import dataclass

from autoscaler.controllers.gameserverset.revisions import Revision, list_revisions
from autoscaler.history.releases.describe import set_release
from autoscaler.history.releases.evidence import outcomes_of
from autoscaler.history.releases.view import ReleaseNow
from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import SETS
from autoscaler.manifests.document import Document
from autoscaler.manifests.resources import parse
from autoscaler.operations.refusal import Refused
from autoscaler.operations.release_state import UNSEEN_MESSAGE, ReleaseState, RevisionRow, Stage
from autoscaler.platforms.gameserverset import read_set
from autoscaler.reporting.conditions import Status, find_condition
from crds.conditions import OBSERVED_TIME, from_timestamp, stale_seconds
from crds.gameserverset import GameServerSet
from policies.model.troubles import CRITICAL, trouble_in
from policies.targets import SetTarget

_COUNTS = ("replicas", "updatedReplicas", "updatedReadyReplicas")
_SERVERS = "{updatedReplicas} of {replicas} updated, {updatedReadyReplicas} of them Ready or in use"


@dataclass(frozen=True)
class StoredSet:
    target: SetTarget
    body: Json
    revisions: list[Revision]

    @classmethod
    async def of(cls, client: Client, body: Json) -> "StoredSet":
        parsed = parse(Document(body), GameServerSet)
        if parsed.model is None:
            raise Refused(f"the set is not valid: {'; '.join(map(str, parsed.errors))}")
        target = read_set(parsed.model)
        return cls(target, body, await list_revisions(client, target.id.namespace, target.id.name))

    async def read_again(self, client: Client) -> "StoredSet":
        return await self.of(client, await client.get(self.path))

    @property
    def path(self) -> str:
        return SETS.path(self.target.id.namespace, self.target.id.name)

    @property
    def status(self) -> Status:
        return self.body.get("status") or {}

    @property
    def seen(self) -> bool:
        """Whether the controller has seen the current template, so that the status is about it."""
        return self.target.release.revision == self.target.revision

    @property
    def adoption_wait(self) -> str:
        """What an adoption waits for, which keeps the release from starting, or ""."""
        adopted = find_condition(self.status, "Adopted")
        return adopted.get("message", "") if adopted.get("status") == "False" else ""

    def state(self) -> ReleaseState:
        target = self.target
        release = target.release
        strategy = target.spec.strategy
        if self.seen:
            view = set_release(target.id, release, self.status)
        else:
            view = ReleaseNow("Verifying", target.revision, self.adoption_wait or UNSEEN_MESSAGE)
        counts = {key: self.status.get(key, 0) for key in _COUNTS}
        fields = release.model_dump() | {"phase": view.phase, "message": view.message} | counts
        return ReleaseState(
            target=target.id,
            revision=target.revision,
            stage=self._stage(),
            view=view,
            fields=fields,
            servers=_SERVERS.format(**counts),
            in_use=self.status.get("allocatedReplicas", 0),
            outcomes=outcomes_of(self.status, release.number) if self.seen else None,
            observed_at=from_timestamp(self.status.get(OBSERVED_TIME)),
            stale_seconds=stale_seconds(self.status),
            is_watched=strategy.abort_on.enabled and release.watched_until is not None,
            deadline_seconds=strategy.progress_deadline_seconds,
            trial_seconds=strategy.abort_on.chosen_trial_seconds or 0,
            batch=release.batch,
            problems=self._problems(),
            notes=self._notes(),
            revisions=self._revision_rows(),
        )

    def _stage(self) -> Stage:
        target = self.target
        release = target.release
        if not self.seen:
            is_reported = self.status.get("observedGeneration") == self.body["metadata"].get("generation")
            return Stage.MOVING if is_reported else Stage.UNSEEN
        # Until the controller has seen a request, status shows what came before it.
        asked = target.retry_request if release.phase == "Aborted" else target.abort_request
        if asked == release.request():
            return Stage.UNSEEN
        if release.phase in ("Aborted", "Stalled"):
            return Stage.FAILED
        if not release.is_released:
            return Stage.PAUSED if release.phase == "Paused" else Stage.MOVING
        if not release.proven and target.replicas:
            return Stage.UNTRIED
        is_trusted = (
            target.promote_request == release.request() or target.spec.strategy.abort_on.chosen_trial_seconds == 0
        )
        return Stage.UNPROVEN if release.awaits_matches and not is_trusted else Stage.RELEASED

    def _problems(self) -> list[str]:
        conditions = self.status.get("conditions", ())
        problems = [
            condition.get("message", "")
            for condition in conditions
            if trouble_in("GameServerSet", condition).severity == CRITICAL and condition["type"] != "Released"
        ]
        if self.seen and self.target.release.gate_fault:
            problems.append(f"The Prometheus gate has no full answer: {self.target.release.gate_fault}.")
        return problems

    def _notes(self) -> list[str]:
        is_moving = self.target.adopting or self.target.spec.hand_back_to
        if is_moving and self.target.spec.fleet == self.target.id.name:
            return ["This is the set. For the Fleet of the same name, add --fleet."]
        return []

    def _revision_rows(self) -> list[RevisionRow]:
        target = self.target
        roles = {
            target.release.previous_revision: "previous",
            target.release.last_good_revision: "last good, serving" if target.is_aborted else "last good",
            **dict.fromkeys(target.quarantined, "aborted"),
            target.revision: "current, aborted" if target.is_aborted else "current",
        }
        return [
            RevisionRow(revision.number, revision.hash, roles.get(revision.hash, "")) for revision in self.revisions
        ]
