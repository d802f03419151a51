"""Merges a revision that came with a Fleet's servers into one of the set's own, once the two say the same.

Agones's copy of a template has defaults filled in, and so another hash. An adoption gives a server the set's own
revision if the set has had that template. If the set gets it only later, the servers are relabelled here, before the
plan that would take them for old ones. The stored revisions say all that this needs, so a restart loses nothing.
"""

from collections.abc import Mapping

from autoscaler.kube.client import Json
from autoscaler.platforms.fleet_templates import same_revision
from autoscaler.platforms.owners import revision_patch
from autoscaler.state.server_writer import ServerWriter, place_of
from policies.servers import Server
from policies.snapshot import SetSnapshot


def find_aliases(own: Mapping[str, Json], adopted: Mapping[str, Json]) -> dict[str, str]:
    """Returns, for each adopted revision that has one, the own revision that says the same. `own` is oldest first."""
    found = {revision: same_revision(template, own) for revision, template in adopted.items()}
    return {revision: same for revision, same in found.items() if same}


async def relabel(writer: ServerWriter, snapshot: SetSnapshot, aliases: Mapping[str, str]) -> int:
    """Gives the servers of adopted revisions the set's own. Returns the newest version that was written, or 0."""
    if not any(snapshot.members.revisions[revision] for revision in aliases):
        return 0
    servers = [server for server in snapshot.members.live() if server.revision in aliases]

    def patch_for(_: Server, metadata: Json) -> Json | None:
        return revision_patch(metadata, aliases)

    return await writer.set_owners(place_of(snapshot.target), servers, patch_for)
