"""Puts a Fleet's last good template back. Long before that, it stores the template and checks that it may."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import inf

from autoscaler.context import Context
from autoscaler.controllers.fleet_release.agones_sets import list_sets
from autoscaler.controllers.fleet_release.good_template import keep_templates
from autoscaler.kube.client import Json
from autoscaler.kube.conditional import as_operations, is_refusal, outdated_if_changed
from autoscaler.kube.resources import ApiError
from autoscaler.platforms.agones import FLEETS
from autoscaler.platforms.fleet_templates import fleet_revision
from autoscaler.platforms.permissions import is_not_authorized, with_remedy
from autoscaler.platforms.registry import AGONES_FLEET
from autoscaler.reporting.conditions import find_condition
from autoscaler.state.autoscalers import AutoscalerState
from autoscaler.state.fleet_watch import FleetWatch
from autoscaler.state.records import TargetRecord, target_record
from autoscaler.state.validator import InvalidReason, NoLongerValid, Premise, Validator
from crds.conditions import from_timestamp
from crds.fields.fleet_release import FleetRelease
from crds.fleetautoscaler import TargetId
from policies.fleet_release.fleet import ROLLED_BACK_MARK, roll_back_mark
from policies.fleet_release.roll_back import (
    REMEMBERED_SECONDS,
    Surroundings,
    shows_joins,
    why_never_safe,
    why_not_asked,
    why_sets_unsafe,
    why_unsafe,
)
from policies.snapshot import Snapshot
from policies.targets import Target

log = logging.getLogger(__name__)
_SETTING = "rollBackFleets: true"
# How soon a roll-back that waits is tried again, and a request that was refused.
_WAIT_SECONDS = 2.0
_REFUSED_SECONDS = 10.0
_TEMPLATE_LOST = "Revert the Fleet's template: the last good one had gone before rollBack could store it."


def mark_on(fleet: Target) -> str:
    return str(fleet.annotations.get(ROLLED_BACK_MARK, ""))


class RollBacks:
    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._cluster = context.cluster
        self._clock = context.clock
        self._ownership = context.autoscalers.ownership
        self._validator = Validator(context.cluster, context.reader)

    def next_step(self, state: AutoscalerState, watch: FleetWatch, release: FleetRelease, snapshot: Snapshot) -> str:
        """Says what becomes of a release that has failed, or what would keep any other from being rolled back."""
        if not release.has_failed:
            never = why_never_safe(watch.joined_at, self._clock.now()) if _is_wanted(state) else None
            return never or ("" if watch.lacks_permission else watch.refusal)  # MissingPermission says the former.
        return (
            self._why_not_asked(state, release, snapshot.target)
            or watch.refusal
            or self._why_unsafe(state, watch, release, snapshot)
            or watch.obstacle
            or f"The Fleet is being rolled back to {release.last_good_revision}."
        )

    def retry_at(self, state: AutoscalerState, watch: FleetWatch) -> float:
        if watch.refusal:
            return max(watch.refused_at, self._clock.now()) + _REFUSED_SECONDS
        forgets_joins_at = watch.joined_at + REMEMBERED_SECONDS
        if _is_wanted(state) and self._clock.now() < forgets_joins_at:
            return forgets_joins_at
        release = watch.release
        if release and release.has_failed and _is_wanted(state) and release.revision not in (release.rolled_back or ()):
            return self._clock.now() + _WAIT_SECONDS
        return inf

    async def sync(self, state: AutoscalerState, watch: FleetWatch, fleet: TargetRecord) -> TargetRecord | None:
        """Does what `spec.release.rollBack` calls for. Returns the Fleet as written, if it has been rolled back."""
        now = self._clock.now()
        if watch.refusal and _is_wanted(state) and 0 <= now - watch.refused_at < _REFUSED_SECONDS:
            return None
        written = None
        refusals: list[ApiError] = []
        with _collecting(refusals):
            await self._prepare(state, watch, fleet)
        with _collecting(refusals):  # A template that could not be stored may still be at hand.
            written = await self._roll_back_if_due(state, watch, fleet)
        if refusals and _is_wanted(state):
            _note_refusal(state, watch, refusals[-1], now)
            return written
        if refusals:  # What could not be deleted goes with the autoscaler.
            watch.kept = frozenset()
        watch.refusal = ""
        watch.lacks_permission = False
        return written

    async def drop_templates(self, state: AutoscalerState) -> None:
        """Deletes the stored templates of an autoscaler that is being deleted.

        Under `--cascade=orphan` it would never go: the API server refuses the garbage collector's patch of them.
        """
        with _collecting([]):
            await keep_templates(self._client, state.record, {})

    async def _prepare(self, state: AutoscalerState, watch: FleetWatch, fleet: TargetRecord) -> None:
        """Stores the templates that may be needed. A missing permission then shows before a release depends on it."""
        release = watch.release
        assert release is not None
        if state.record.model is None:  # A mistake in the spec must not cost the template.
            return
        wanted = set()
        if _is_wanted(state):
            # A proven revision becomes the last good one with the next template, which may come while we are down.
            wanted = {release.last_good_revision, release.revision if release.is_proven else ""} - {""}
        if wanted == watch.kept and not (wanted and watch.lacks_permission):
            return
        if wanted:
            with outdated_if_changed():
                await self._client.patch(f"{_path(fleet)}?dryRun=All", [_test("/metadata/uid", fleet.uid)])
        templates = watch.templates
        if wanted - templates.keys():
            templates = (await list_sets(self._client, fleet, watch.revisions)).templates | templates
        stored = await keep_templates(self._client, state.record, {name: templates.get(name) for name in wanted})
        watch.templates = stored | watch.templates
        watch.kept = frozenset(wanted)

    async def _roll_back_if_due(
        self, state: AutoscalerState, watch: FleetWatch, fleet: TargetRecord
    ) -> TargetRecord | None:
        release = watch.release
        record = state.record
        assert release is not None
        assert fleet.target is not None
        if not release.has_failed or self._why_not_asked(state, release, fleet.target):
            watch.obstacle = ""
            return None
        template = watch.templates.get(release.last_good_revision)
        if template is None:
            watch.obstacle = _TEMPLATE_LOST
            return None
        if self._why_unsafe(state, watch, release, self._cluster.snapshot(fleet.target)):
            return None

        is_ours = partial(self._ownership.acts_on, state.key)
        premise = Premise(target=fleet, relies_on=_relied_on, autoscaler=record, in_charge=record, is_ours=is_ours)
        listed = await list_sets(self._client, fleet, watch.revisions)
        live = (await self._validator.validate(premise, None)).live
        if shows_joins(live.snapshot, record.protected):
            watch.note_join(self._clock.now())
        watch.obstacle = (
            self._why_not_asked(state, release, live.snapshot.target)
            or self._why_unsafe(state, watch, release, live.snapshot)
            or why_sets_unsafe(release, listed.sets, live.snapshot)
            or ""
        )
        if watch.obstacle:
            return None
        body = await self._write(premise, template, roll_back_mark(release.revision, release.last_good_revision))
        written = target_record(AGONES_FLEET, body)
        watch.written_generation = written.generation
        if written.target:  # A mutating webhook may have changed it. As a new release, it could be rolled back again.
            stored = fleet_revision(written.target.whole_template)
            watch.release = release.model_copy(update={"last_good_revision": stored})
        return written

    async def _write(self, premise: Premise, template: Json, mark: str) -> Json:
        """Writes on condition of the generation, from a read just before, since every resize changes that.

        A test of the template itself would fail for ever if it has a character that Go escapes, such as `&`.
        """
        path = _path(premise.target)
        with outdated_if_changed():
            body = await self._client.get(path)
            found = target_record(AGONES_FLEET, body)
            if found.uid != premise.target.uid or _relied_on(found) != _relied_on(premise.target):
                raise NoLongerValid(InvalidReason.TARGET_CHANGED)
            self._validator.check(premise)
            operations = [
                _test("/metadata/uid", found.uid),
                _test("/metadata/generation", found.generation),
                {"op": "replace", "path": "/spec/template", "value": template},
                *as_operations(body, {"metadata": {"annotations": {ROLLED_BACK_MARK: mark}}}),
            ]
            return await self._client.patch(path, operations)

    def _why_not_asked(self, state: AutoscalerState, release: FleetRelease, fleet: Target) -> str | None:
        around = Surroundings(
            yields=self._cluster.states.acting_on(fleet.id) is not state,
            moving_set=self._moving_set(fleet.id),
            is_deleting=fleet.deleting,
        )
        return why_not_asked(release, state.record.model, around)

    def _why_unsafe(
        self, state: AutoscalerState, watch: FleetWatch, release: FleetRelease, snapshot: Snapshot
    ) -> str | None:
        now = self._clock.now()
        changed_at = from_timestamp(release.started_at) or -inf
        never = why_never_safe(watch.joined_at, now)
        return never or why_unsafe(snapshot, state.record.protected, changed_at=changed_at, now=now)

    def _moving_set(self, fleet: TargetId) -> str:
        """Returns the name of a set that adopts the Fleet or has done so, or that still gives it servers."""
        for key in sorted(self._cluster.sets_by_fleet.naming(fleet)):
            record = self._cluster.target(TargetId.our_set(*key))
            if record is None or record.target is None:
                continue
            has_handed_back = find_condition(record.status, "HandedBack").get("status") == "True"
            if not (record.target.handing_back_to and has_handed_back):
                return key.name
        return ""


@contextmanager
def _collecting(refusals: list[ApiError]) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if not is_refusal(error):
            raise
        refusals.append(error)


def _is_wanted(state: AutoscalerState) -> bool:
    spec = state.record.model.spec if state.record.model else None
    return bool(spec and spec.release and spec.release.roll_back and spec.mode == "Apply")


def _note_refusal(state: AutoscalerState, watch: FleetWatch, error: ApiError, now: float) -> None:
    """Only the authorizer's words go into status. An admission policy's may quote the template."""
    watch.lacks_permission = is_not_authorized(error)
    watch.refused_at = now
    if watch.lacks_permission:
        watch.refusal = with_remedy(str(error), _SETTING)
        return
    if not watch.refusal:
        log.warning("FleetAutoscaler %s: can't roll back: %s", state.key, error)
    watch.refusal = f"A request that rollBack needs was refused with {error.status}. The controller's log says why."


def _relied_on(fleet: TargetRecord) -> object:
    return fleet.target and (fleet.target.whole_template, mark_on(fleet.target))


def _path(fleet: TargetRecord) -> str:
    return FLEETS.path(fleet.id.namespace, fleet.id.name)


def _test(path: str, value: object) -> Json:
    return {"op": "test", "path": path, "value": value}
