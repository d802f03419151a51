"""`release undo` changes only its own keys, whatever others write between its read and its write."""

import pytest

from autoscaler.controllers.gameserverset.revisions import store_revision
from autoscaler.kube.resources import SETS, ObjectKey
from autoscaler.operations.refusal import Refused
from autoscaler.operations.release import undo
from autoscaler.platforms.gameserverset import read_set
from crds.fields.release import Release
from crds.gameserverset import GameServerSet
from crds.labels import UNDO
from tests.support.manifests import game_set, template


class Raced:
    """A client before whose first patch somebody else's patch arrives."""

    def __init__(self, client, rival):
        self._client = client
        self._rivals = [rival]

    def __getattr__(self, name):
        return getattr(self._client, name)

    async def patch(self, path, patch):
        if self._rivals:
            await self._client.patch(path, self._rivals.pop() or patch)
        return await self._client.patch(path, patch)


async def undo_raced_by(space, rival, annotations=None, bad="game:2"):
    """Undoes a release of game:2, and returns the set. With no `rival`, the undo's own patch arrives twice."""
    path = SETS.path(space.name, "game")
    await space.create(game_set(0))
    revisions = []
    for image in ("game:1", bad):
        change = {"metadata": {"annotations": annotations}, "spec": {"template": template(image)}}
        target = read_set(GameServerSet.model_validate(await space.client.patch(path, change)))
        await store_revision(space.client, target, set(revisions))
        revisions.append(target.revision)
    release = Release.model_validate({"number": 2, "revision": revisions[1], "lastGoodRevision": revisions[0]})
    await space.client.patch(f"{path}/status", {"status": {"release": release.model_dump(exclude_none=True)}})

    await undo(Raced(space.client, rival), ObjectKey(space.name, "game"), to=None, in_batches=False)
    return await space.client.get(path)


@pytest.mark.parametrize("before", [None, {"changed": "old", "removed": "old"}])
async def test_other_annotations_stay_as_others_wrote_them(space, before):
    rival = {"metadata": {"annotations": {"changed": "new", "removed": None, "added": "new"}}}

    body = await undo_raced_by(space, rival, before)

    assert body["metadata"]["annotations"].pop(UNDO)
    assert body["metadata"]["annotations"] == {"changed": "new", "added": "new"}
    assert body["spec"]["template"] == template("game:1")


async def test_a_template_that_was_applied_meanwhile_stays(space):
    with pytest.raises(Refused, match="has changed meanwhile"):
        await undo_raced_by(space, {"spec": {"template": template("game:3")}})

    body = await space.client.get(SETS.path(space.name, "game"))
    assert body["spec"]["template"] == template("game:3")
    assert "annotations" not in body["metadata"]


@pytest.mark.parametrize("text", ["a && b", "é"])
async def test_a_template_whose_text_the_api_server_escapes_is_undone_during_a_resize(space, text):
    body = await undo_raced_by(space, {"spec": {"replicas": 3}}, bad=text)
    assert (body["spec"]["template"], body["spec"]["replicas"]) == (template("game:1"), 3)


async def test_a_patch_that_arrives_twice_is_a_success(space):
    assert (await undo_raced_by(space, None))["spec"]["template"] == template("game:1")
