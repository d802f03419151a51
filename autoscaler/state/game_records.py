"""Decodes the pods and Events that show a game's end. Most of either show nothing, and are not kept."""

from typing import NamedTuple

import msgspec

from autoscaler.kube.cache import Decoded
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.game_exits import read_agones_game
from autoscaler.state.decoding import decode_as, identity_only
from crds.external.gameserver import ServerMetadata, Struct
from crds.external.pod import Pod
from policies.servers import NO_GAME, Game

AGONES_PODS = "agones.dev/role=gameserver"
# The kubelet sends such an Event whenever it stops a container.
KILLING_EVENTS = "reason=Killing,involvedObject.kind=Pod"


class PodRecord(NamedTuple):
    key: ObjectKey
    game: Game


class ProbeKill(NamedTuple):
    """Says that the kubelet is stopping a container that has failed its liveness probe. No pod's status shows that."""

    pod: ObjectKey
    container: str
    # The Event is written again when the same happens again.
    version: str


class _Reference(Struct):
    name: str = ""
    field_path: str = ""


class _Event(Struct):
    metadata: ServerMetadata
    involved_object: _Reference
    message: str = ""


def decode_game_pod(raw: msgspec.Raw) -> Decoded[PodRecord]:
    try:
        pod = decode_as(raw, Pod)
    except msgspec.ValidationError:
        pod = msgspec.convert(identity_only(raw), Pod)
    key = ObjectKey(pod.metadata.namespace or "", pod.metadata.name)
    game = read_agones_game(pod)
    return Decoded(key, pod.metadata.resource_version, None if game is NO_GAME else PodRecord(key, game))


def decode_probe_kill(raw: msgspec.Raw) -> Decoded[ProbeKill]:
    event = decode_as(raw, _Event)
    namespace = event.metadata.namespace or ""
    version = event.metadata.resource_version
    kill = None
    if "failed liveness probe" in event.message:
        container = event.involved_object.field_path.removeprefix("spec.containers{").removesuffix("}")
        kill = ProbeKill(ObjectKey(namespace, event.involved_object.name), container, version)
    return Decoded(ObjectKey(namespace, event.metadata.name), version, kill)
