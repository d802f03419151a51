"""What the STAND-INS for workload controllers share: owned objects, and a status that follows each pass."""

import asyncio

from autoscaler.sandbox.stand_in import StandIn, is_terminating, name_of


def labels_of(body):
    return body["metadata"].get("labels") or {}


def annotations_of(body):
    return body["metadata"].get("annotations") or {}


def is_ready(pod):
    return any(each["type"] == "Ready" and each["status"] == "True" for each in pod["status"].get("conditions", ()))


def controller_of(body):
    return next((each for each in body["metadata"].get("ownerReferences", ()) if each.get("controller")), {})


def owned(resource, kind, owner, template, *, owner_kind=None, labels=None, **metadata):
    """A new object that `owner` controls, with the metadata and the spec of `template`."""
    reference = {
        "apiVersion": owner.get("apiVersion", "v1"),
        "kind": owner_kind or owner["kind"],
        "name": name_of(owner),
        "uid": owner["metadata"]["uid"],
        "controller": True,
    }
    given = {"metadata": template.get("metadata") or {}}
    metadata |= {
        "labels": labels_of(given) | (labels or {}),
        "annotations": annotations_of(given),
        "ownerReferences": [reference],
    }
    return {"apiVersion": resource.api_version, "kind": kind, "metadata": metadata, "spec": template["spec"]}


class WorkloadStandIn(StandIn):
    """Calls `sync` for each workload, which is its first resource, whenever anything that it watches changes."""

    def __init__(self, space, *resources):
        super().__init__(space.client, space.name, *resources)

    def work_for(self, resource, name):
        return [(self.resources[0], each) for each in self.cached(self.resources[0])]

    async def reconcile(self, resource, name):
        await self.before_pass()
        workload = self.cached(resource).get(name)
        if workload and not is_terminating(workload):
            await self.sync(workload)
        await asyncio.sleep(self.pace.lag)  # A pass reads every server, so one for each event would be costly.

    async def before_pass(self):
        """A controller that waits to see its own writes does so here."""

    def children(self, resource, owner):
        uid = owner["metadata"]["uid"]
        return [each for each in self.cached(resource).values() if controller_of(each).get("uid") == uid]

    async def report(self, workload, *, conditionally=False, **status):
        """End a pass by writing the status, with the generation that the pass acted on."""
        status["observedGeneration"] = workload["metadata"]["generation"]
        if not status.items() <= workload.get("status", {}).items():
            write = self.update if conditionally else self.patch
            await write(self.resources[0], workload, {"status": status}, "status")
