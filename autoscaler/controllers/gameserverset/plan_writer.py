"""Makes the writes that a set's plan calls for, in an order that is safe if any of them fails."""

from collections.abc import Callable, Mapping

from autoscaler.controllers.gameserverset.child_writer import ChildWriter
from autoscaler.controllers.gameserverset.memory import SetMemory
from autoscaler.controllers.writes import Write, failures
from autoscaler.kube.resources import ClusterError, ObjectKey
from autoscaler.platforms.adapter import ServerKind
from autoscaler.platforms.children import drain_patch, marks_patch
from autoscaler.platforms.permissions import setting_for, with_remedy
from autoscaler.platforms.registry import servers_of
from autoscaler.reporting.reporter import Reporter
from crds.fields.release import Release
from policies.decision import Victim
from policies.rollout.plan import SetPlan
from policies.servers import Server
from policies.snapshot import SetTarget


class PlanWriter:
    def __init__(
        self, writers: Mapping[ServerKind, ChildWriter], reporter: Reporter, clock: Callable[[], float]
    ) -> None:
        self._writers = writers
        self._reporter = reporter
        self._clock = clock

    async def write(self, key: ObjectKey, target: SetTarget, plan: SetPlan, memory: SetMemory) -> None:
        """Raises the first error, once every write has ended."""
        writer, release = self._writers[servers_of(target)], plan.release

        async def reported(action: str, victim: Victim, write: Callable[[Server], Write]) -> None:
            await write(victim.server)
            self._reporter.event(key, action, f"{action} {victim.server.name}, {victim.reason}.", limited=False)

        def update(server: Server) -> Write:
            return writer.update_in_place(server, memory.templates, release)

        def drain(server: Server) -> Write:
            return writer.change(server, drain_patch(self._clock()))

        # Removals first: the room for creations counts on them, and one that fails may now be in use.
        errors = await failures(
            [
                *(reported("Removed", each, writer.remove) for each in plan.remove),
                *(reported("Updating", each, update) for each in plan.update),
            ]
        )
        marks = target.spec.allocation_overflow
        errors += await failures(
            [
                *([] if errors else (self._create(target, memory, release, *each) for each in plan.create.items())),
                *(reported("Draining", each, drain) for each in plan.drain),
                *(writer.change(server, drain_patch(None)) for server in plan.undrain),
                *(writer.change(server, marks_patch(marks)) for server in plan.overflow if marks),
            ]
        )
        if errors:
            raise errors[0]

    async def _create(self, target: SetTarget, memory: SetMemory, release: Release, revision: str, number: int) -> None:
        backoff = memory.backoffs[revision]
        if self._clock() < backoff.not_before:
            return
        backoff.trying()
        template = memory.templates.get(revision)
        if template is None:
            backoff.failed(self._clock(), "RevisionNotStored", f"The ControllerRevision of {revision} is gone.")
            return
        refused_before = backoff.reason == "CreationRefused"
        # After a refusal, one request finds out as much as 64 would.
        writes = (
            self._writers[servers_of(target)].create(target, template, revision, release, memory.namespace)
            for _ in range(1 if refused_before else number)
        )
        errors = await failures(writes)
        if errors and not isinstance(errors[0], ClusterError):
            raise errors[0]
        if errors:
            refusal = f"Can't create a server of revision {revision}: {errors[0]}"
            backoff.failed(self._clock(), "CreationRefused", with_remedy(refusal, setting_for(target.id, target)))
        elif refused_before or not backoff.rounds:
            memory.backoffs.pop(revision, None)
