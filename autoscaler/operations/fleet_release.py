"""Reads the release of an Agones Fleet, which its autoscaler's status has, and accepts one for an operator."""

from dataclasses import dataclass

from autoscaler.history.releases.describe import fleet_release
from autoscaler.history.releases.evidence import outcomes_of
from autoscaler.history.releases.view import ReleaseNow
from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import AUTOSCALERS
from autoscaler.operations.refusal import Refused
from autoscaler.operations.release_state import UNSEEN_MESSAGE, ReleaseState, Stage
from autoscaler.platforms.agones import FLEETS
from autoscaler.platforms.fleet_templates import fleet_revision
from autoscaler.platforms.templates import part
from autoscaler.reporting.conditions import find_condition
from autoscaler.state.records import AutoscalerRecord, autoscaler_record
from crds.conditions import OBSERVED_TIME, from_timestamp, stale_seconds
from crds.fields.fleet_release import RELEASE_HEALTHY, FleetRelease, FleetReleaseRules
from crds.fleetautoscaler import TargetId
from crds.labels import PROMOTE
from policies.fleet_release.fleet import last_apply
from policies.model.troubles import CRITICAL, trouble_in

_COUNTS = ("replicas", "readyReplicas", "reservedReplicas", "allocatedReplicas")
_SERVERS = "{replicas} in all, {readyReplicas} Ready and {allocatedReplicas} Allocated"
_PRUNED = "The API server drops the autoscaler's status.release. Apply this version's CRDs."


@dataclass(frozen=True)
class StoredFleet:
    body: Json
    # The one whose status is read.
    autoscaler: AutoscalerRecord

    async def read_again(self, client: Client) -> "StoredFleet":
        body = await client.get(FLEETS.path(self.id.namespace, self.id.name))
        autoscaler = autoscaler_record(await client.get(AUTOSCALERS.path(*self.autoscaler.key)))
        if autoscaler.target != self.id:
            raise Refused(f"the autoscaler {autoscaler.key} no longer names the {self.id}")
        return StoredFleet(body, autoscaler)

    @property
    def id(self) -> TargetId:
        return TargetId.fleet(self.body["metadata"]["namespace"], self.body["metadata"]["name"])

    @property
    def revision(self) -> str:
        return fleet_revision(part(self.body, "spec", "template"))

    @property
    def release(self) -> FleetRelease | None:
        """The stored release, unless that is about an earlier template, or an earlier Fleet of this name."""
        release = FleetRelease.from_status(self.autoscaler.status, self.body["metadata"]["uid"])
        return release if release and release.revision == self.revision else None

    @property
    def _is_pruned(self) -> bool:
        """Whether a controller reports on releases, and an outdated CRD keeps only the condition."""
        status = self.autoscaler.status
        return "release" not in status and bool(find_condition(status, RELEASE_HEALTHY))

    def state(self) -> ReleaseState:
        release = self.release
        status = self.autoscaler.status
        model = self.autoscaler.model
        if release:
            view = fleet_release(self.id, release, status, self.autoscaler.key.name)
        else:
            view = ReleaseNow("Verifying", self.revision, _PRUNED if self._is_pruned else UNSEEN_MESSAGE)
        shown = release or FleetRelease(revision=self.revision, phase="Verifying", message=view.message)
        counts = {key: part(self.body, "status", key) or 0 for key in _COUNTS}
        rules = (model and model.spec.release) or FleetReleaseRules()
        return ReleaseState(
            target=self.id,
            revision=self.revision,
            stage=self._stage(release, counts) if release else Stage.UNSEEN,
            view=view,
            fields=shown.model_dump() | counts | {"autoscaler": self.autoscaler.key.name},
            servers=_SERVERS.format(**counts),
            in_use=counts["allocatedReplicas"],
            outcomes=outcomes_of(status, release.number) if release else None,
            observed_at=from_timestamp(status.get(OBSERVED_TIME)),
            stale_seconds=stale_seconds(status),
            is_watched=shown.watched_until is not None,
            deadline_seconds=rules.progress_deadline_seconds,
            problems=self._problems(),
        )

    def _stage(self, release: FleetRelease, counts: dict[str, int]) -> Stage:
        if release.has_failed or release.phase == "RolledBack":
            model = self.autoscaler.model
            is_promoted = model and model.metadata.annotations.get(PROMOTE) == release.request()
            is_reverted = release.is_reverted(last_apply(self.body["metadata"].get("annotations") or {}))
            return Stage.UNSEEN if is_promoted or is_reverted else Stage.FAILED
        # A manifest may leave the size at 0 for the autoscaler to raise.
        wants_servers = part(self.body, "spec", "replicas") or self.autoscaler.status.get("desiredReplicas")
        if release.phase == "Verifying":
            return Stage.MOVING if wants_servers else Stage.ASLEEP
        if release.phase == "Progressing":
            return Stage.UNPROVEN if release.idle_are_new else Stage.MOVING
        has_serving = counts["readyReplicas"] or counts["reservedReplicas"] or counts["allocatedReplicas"]
        is_untried = wants_servers and not (release.last_good_revision or has_serving)
        return Stage.UNTRIED if is_untried else Stage.RELEASED

    def _problems(self) -> list[str]:
        return [
            condition.get("message", "")
            for condition in self.autoscaler.status.get("conditions", ())
            if trouble_in("FleetAutoscaler", condition).severity == CRITICAL and condition["type"] != RELEASE_HEALTHY
        ]


async def autoscalers_of(client: Client, fleet: TargetId) -> list[AutoscalerRecord]:
    """Returns a Fleet's autoscalers. One that reports a release comes first, and then one that may write."""
    records = map(autoscaler_record, await client.items(AUTOSCALERS.path(fleet.namespace)))
    ours = [record for record in records if record.target == fleet]
    return sorted(ours, key=lambda record: ("release" not in record.status, record.claim is None, record.key))


async def promote_fleet(client: Client, fleet: StoredFleet) -> str:
    """Has every autoscaler of the Fleet take its template for good, since each of them judges it, and may alert."""
    release = fleet.release
    if release is None:
        raise Refused("the controller has not seen this template yet; is `fleetscale run` running?")
    if release.phase == "Complete":
        raise Refused(f"the release waits for nothing, and has not failed. It is Complete: {release.message}")
    for autoscaler in await autoscalers_of(client, fleet.id):
        if judged := StoredFleet(fleet.body, autoscaler).release:
            patch = {"metadata": {"annotations": {PROMOTE: judged.request()}}}
            await client.patch(AUTOSCALERS.path(*autoscaler.key), patch)
    if release.phase == "RolledBack":
        return (
            f"Ending the report of the roll-back of {release.failed_revision}. The Fleet stays on {release.revision}."
        )
    return f"Accepting revision {release.revision} as good. It is no longer judged, and will not be rolled back."
