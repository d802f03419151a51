"""Makes the writes that a set's plan calls for, in an order that is safe if any of them fails."""

import random
from collections.abc import Awaitable
from functools import partial

from autoscaler.context import Context
from autoscaler.controllers.gameserverset.lookup import key_of
from autoscaler.controllers.gameserverset.memory import SetMemory
from autoscaler.kube.client import Json
from autoscaler.kube.conditional import failures, raise_worst
from autoscaler.kube.resources import ClusterError, ObjectKey
from autoscaler.platforms.children import drain_patch, marks_patch, name_prefix, new_child, revision_labels
from autoscaler.platforms.permissions import setting_for, with_remedy
from autoscaler.platforms.pod_children import update_patch
from autoscaler.state.server_writer import Place, ServerWriter, place_of
from crds.fields.release import Release
from crds.fleetautoscaler import TargetId
from policies.decision import Victim
from policies.rollout.plan import SetPlan
from policies.servers import Child, Server
from policies.targets import SetTarget

# The API server's own alphabet for generated names: no vowels, so no words.
_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"


class PlanWriter:
    def __init__(self, context: Context, writer: ServerWriter) -> None:
        self._expectations = context.cluster.expectations
        self._reporter = context.sets.reporter
        self._now = context.clock.now
        self._writer = writer

    async def check_outcomes(self, set_id: TargetId) -> None:
        """Reads each server whose last write is in doubt, so that the next plan counts it rightly."""
        for kind, expectations in self._expectations.items():
            check = partial(self._writer.check_outcome, Place(kind, set_id.namespace))
            raise_worst(await failures(map(check, expectations.due_for_check(set_id, self._now()))))

    def next_check_at(self, set_id: TargetId) -> float:
        return min(expectations.next_check_at(set_id) for expectations in self._expectations.values())

    async def write(self, target: SetTarget, plan: SetPlan, memory: SetMemory) -> None:
        """Raises the first error, once every write has ended."""
        place = place_of(target)
        marks = target.spec.allocation_overflow

        # Removals first: the room for creations counts on them, and one that fails may now be in use.
        memory.removing = {victim.server.name for victim in plan.remove}
        writes: list[Awaitable[None]] = [self._remove(target, victim) for victim in plan.remove]
        writes += [self._update_in_place(target, victim, plan.release, memory) for victim in plan.update]
        errors = await failures(writes)

        writes = []
        if not errors:
            for revision, number in plan.create.items():
                writes.append(self._create(target, memory, plan.release, revision, number))
        writes += [self._drain(target, victim) for victim in plan.drain]
        writes += [self._writer.patch(place, server, drain_patch(None)) for server in plan.undrain]
        if marks:
            writes += [self._writer.patch(place, server, marks_patch(marks)) for server in plan.overflow]
        errors += await failures(writes)
        if errors:
            raise errors[0]

    async def _remove(self, target: SetTarget, victim: Victim) -> None:
        await self._writer.remove(place_of(target), victim.server)
        self._report(target, "Removed", victim)

    async def _drain(self, target: SetTarget, victim: Victim) -> None:
        await self._writer.patch(place_of(target), victim.server, drain_patch(self._now()))
        self._report(target, "Draining", victim)

    async def _update_in_place(self, target: SetTarget, victim: Victim, release: Release, memory: SetMemory) -> None:
        templates = memory.templates

        def patch_for(pod: Json) -> Json:
            old_template = templates.get(victim.server.revision, {})
            labels = revision_labels(release.revision, release)
            return update_patch(pod, old_template, templates[release.revision], labels)

        await self._writer.patch_with_body(place_of(target), victim.server, patch_for)
        self._report(target, "Updating", victim)

    def _report(self, target: SetTarget, action: str, victim: Victim) -> None:
        message = f"{action} {victim.server.name}, {victim.reason}."
        self._reporter.event(key_of(target.id), action, message, limited=False)

    async def _create(self, target: SetTarget, memory: SetMemory, release: Release, revision: str, number: int) -> None:
        backoff = memory.backoffs.of(revision)
        if self._now() < backoff.not_before:
            return
        backoff.trying()
        template = memory.templates.get(revision)
        if template is None:
            backoff.failed(self._now(), "RevisionNotStored", f"The ControllerRevision of {revision} is gone.")
            return
        place = place_of(target)

        def build() -> tuple[Server, Json]:
            name = self._unused_name(target)
            placeholder = Server(
                name=name,
                state="",
                owner=target.id,
                created=self._now(),
                usage=target.template,
                revision=revision,
                child=Child(target.uid),
            )
            return placeholder, new_child(target, name, template, revision, release, memory.protection.namespace)

        was_refused = backoff.reason == "CreationRefused"
        if was_refused:
            number = 1  # One request finds out as much as 64 would.
        errors = await failures(self._writer.create(place, build) for _ in range(number))
        if not errors:
            if was_refused or not backoff.rounds:
                memory.backoffs.clear(revision)
        elif isinstance(errors[0], ClusterError):
            refusal = f"Can't create a server of revision {revision}: {errors[0]}"
            backoff.failed(self._now(), "CreationRefused", with_remedy(refusal, setting_for(target.id, target)))
        else:
            raise errors[0]

    def _unused_name(self, target: SetTarget) -> str:
        """Chooses a new server's name here, so that a creation that got no answer can be asked about."""
        expectations = self._expectations[place_of(target).kind]
        while True:
            name = name_prefix(target.id.name) + "".join(random.choices(_ALPHABET, k=5))
            if not expectations.knows(ObjectKey(target.id.namespace, name)):
                return name
