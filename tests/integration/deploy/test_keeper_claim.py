"""The keeper's claim, on a real API server. No volume exists, so a test binds a claim by editing it."""

import pytest

from autoscaler.history.copying import claim
from autoscaler.history.copying.claim import CLAIMS, ClaimController, ClaimSettings
from autoscaler.history.store import Store
from autoscaler.kube.background import in_background
from autoscaler.kube.resources import LEASES, ObjectKey, Resource
from tests.support.cluster import eventually
from tools.chart import CHART, helm

NAME = "history-fleetscale-0"


@pytest.fixture
def managing(client, space, monkeypatch):
    monkeypatch.setattr(claim, "_SYNC_SECONDS", 0.05)

    def managing(store, *settings):
        controller = ClaimController(client, ClaimSettings(ObjectKey(space.name, NAME), *settings), store)
        return in_background(controller.run(lambda: True))

    return managing


async def size_and_class(space):
    specs = [found["spec"] for found in await space.client.items(CLAIMS.path(space.name))]
    return [(spec["resources"]["requests"]["storage"], spec.get("storageClassName")) for spec in specs]


async def test_a_claim_that_does_not_bind_is_noted_and_gives_way_to_new_settings(space, managing, monkeypatch):
    monkeypatch.setattr(claim, "_BINDING_SECONDS", -1)
    async with managing(store := Store(), "2Gi", "missing"):
        await eventually(lambda: "has no volume" in str(store.notes))
    async with managing(store, "1Gi", "other"):
        await eventually(lambda: "is being deleted" in str(store.notes))
        # A controller that does not run here takes this finalizer off a claim that no pod uses.
        await space.client.patch(CLAIMS.path(space.name, NAME), {"metadata": {"finalizers": None}})
        await eventually(lambda: size_and_class(space), [("1Gi", "other")])


async def test_a_bound_claim_is_never_deleted_and_grows_only_if_it_may(client, space, managing):
    classes = Resource("storage.k8s.io/v1", "storageclasses")
    await client.create(classes.path(), {"metadata": {"name": space.name}, "provisioner": "example.com/none"})
    async with managing(store := Store(), "2Gi", space.name):
        await eventually(lambda: size_and_class(space), [("2Gi", space.name)])
    await client.patch(CLAIMS.path(space.name, NAME), {"spec": {"volumeName": "volume"}})
    await client.patch(CLAIMS.path(space.name, NAME, "status"), {"status": {"phase": "Bound"}})

    async with managing(store, "1Gi", "other"):
        await eventually(lambda: "keeps its StorageClass" in str(store.notes))
    async with managing(store, "4Gi", space.name):
        await eventually(lambda: "must support resize" in str(store.notes))
        await client.patch(classes.path(None, space.name), {"allowVolumeExpansion": True})
        await eventually(lambda: size_and_class(space), [("4Gi", space.name)])
        await eventually(lambda: store.notes, [])
    assert "deletionTimestamp" not in (await client.get(CLAIMS.path(space.name, NAME)))["metadata"]


async def test_the_keeper_takes_the_claim_of_a_stateful_sets_leader_and_stays_with_it(plane, client, space):
    async def chosen():
        flags = "--dry-run=server", "--kubeconfig", plane.kubeconfig, "--namespace", space.name
        values = {"image": {"repository": "any"}, "history": {"persistence": {"enabled": True}}}
        text = await helm("template", "fleetscale", CHART, *flags, values=values)
        return text.partition('"claimName":"')[2].partition('"')[0]

    lease = {"metadata": {"name": "fleetscale"}, "spec": {"holderIdentity": "fleetscale-1_1_cafe"}}
    await client.create(LEASES.path(space.name), lease)
    assert await chosen() == "history-fleetscale-1"

    settings = ClaimSettings(ObjectKey(space.name, "history-fleetscale-1"), "2Gi")
    await ClaimController(client, settings, Store()).sync()
    await client.patch(LEASES.path(space.name, "fleetscale"), {"spec": {"holderIdentity": "fleetscale-5d-x7_1_cafe"}})
    assert await chosen() == "history-fleetscale-1"
