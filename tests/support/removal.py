"""Runs the install page's commands, on a Fleet and a set that each have a match."""

import re

from tests.support.cluster import eventually
from tests.support.manifests import SET_REF, autoscaler, buffer, fleet, game_set
from tests.support.shared import ROOT

ARENA = game_set(None, "arena")
SCALERS = autoscaler(buffer(2)), autoscaler(buffer(3), "arena", scaleTargetRef=SET_REF | {"name": "arena"})


def from_the_page(start):
    text = (ROOT / "docs/guide/install.md").read_text().replace("\\\n", "")
    (line,) = re.findall(rf"^ *({re.escape(start)}.*)", text, re.MULTILINE)
    return line


async def names(space, owner, state=None):
    return sorted(name for name in await space.names(state) if name.startswith(owner))


async def status_of_the_set(space):
    status = await space.status(ARENA)
    return status.get("readyReplicas"), status.get("allocatedReplicas")


async def start_a_match_on_each(space):
    await space.create(fleet(0), ARENA, *SCALERS)
    await eventually(space.states, {"Ready": 5})
    matches = [(await names(space, owner))[0] for owner in ("game", "arena")]
    for name in matches:
        await space.set_status(name, state="Allocated")
    await eventually(space.states, {"Ready": 5, "Allocated": 2})
    await eventually(lambda: status_of_the_set(space), (3, 1))
    return matches
