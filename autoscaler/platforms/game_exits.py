"""Reads whether a pod's game is unready or has exited, and whether an exit came before or after its claim.

Under `restartPolicy: Always`, or beside a sidecar, a pod goes on running when its game exits. The kubelet reports when
that happened, and managedFields say when the claim was written. So the order is known even if nobody was watching.
Both times are in whole seconds, so an exit in the very second of the claim does not count as after it.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from autoscaler.platforms.pods import claimed_as, status_of
from autoscaler.platforms.steering import annotation
from crds.conditions import from_timestamp
from crds.external.pod import ContainerStatus, FieldManager, Pod, Termination
from crds.labels import COUNTER_PREFIX, GAME_CONTAINER, LIST_PREFIX
from policies.servers import NO_GAME, Game, GameExit

DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
AGONES_GAME_CONTAINER = "agones.dev/container"
_USUAL_NAMES = ("game", "gameserver", "game-server")
# A write this soon after an exit may have been made before the kubelet had reported that exit.
_REPORT_SECONDS = 2
# The reasons of an exit that the node did not see, as when it has rebooted. The exit code is then made up.
_LOST_BY_THE_NODE = ("Unknown", "ContainerStatusUnknown")
_UNKNOWN_GAME = f"a container has exited, but {GAME_CONTAINER} names none as the game, so the pod stays claimed"


def read_game(pod: Pod) -> tuple[Game, tuple[str, ...]]:
    """Returns what a plain pod shows of its game, and a warning if a container has exited that may be the game."""
    troubled = _troubled_containers(pod)
    if not troubled or annotation(pod.metadata, GAME_CONTAINER) == "":
        return NO_GAME, ()
    name = _game_container(pod)
    if name is None and claimed_as(pod.metadata) and any(map(_exits, troubled)):
        return NO_GAME, (_UNKNOWN_GAME,)
    return _read_game(pod, name, troubled), ()


def read_agones_game(pod: Pod) -> Game:
    """Returns what a GameServer's pod shows of its game."""
    if pod.metadata.deletion_timestamp is not None:
        return Game(is_removed=True)
    return _read_game(pod, annotation(pod.metadata, AGONES_GAME_CONTAINER), _troubled_containers(pod))


def _troubled_containers(pod: Pod) -> list[ContainerStatus]:
    return [status for status in status_of(pod).container_statuses or () if _exits(status) or _is_unready(status)]


def _read_game(pod: Pod, name: str | None, containers: Iterable[ContainerStatus]) -> Game:
    for status in containers:
        if status.name == name:
            return Game(_read_exit(pod, status) if _exits(status) else None, _is_unready(status))
    return NO_GAME


def _is_unready(status: ContainerStatus) -> bool:
    """Goes by the container. The pod's own readiness also falls with a sidecar's, and with its node."""
    return not status.ready and status.state is not None and status.state.running is not None


def _game_container(pod: Pod) -> str | None:
    """Returns the name of the game's container. It does not guess by position, since a sidecar may come first."""
    names = [container.name for container in pod.spec.containers or ()] if pod.spec else []
    named = annotation(pod.metadata, GAME_CONTAINER)
    if named is not None:
        return named if named in names else None
    if len(names) == 1:
        return names[0]
    usual = [name for name in names if name in _USUAL_NAMES]
    if len(usual) == 1:
        return usual[0]
    default = annotation(pod.metadata, DEFAULT_CONTAINER)
    return default if default in names else None


def _exits(status: ContainerStatus) -> int:
    """Counts a container's exits. Its restartCount lacks the last one until it runs again."""
    is_down = status.state is not None and status.state.running is None and _termination(status) is not None
    return status.restart_count + is_down


def _termination(status: ContainerStatus) -> Termination | None:
    return next((state.terminated for state in (status.state, status.last_state) if state and state.terminated), None)


def _read_exit(pod: Pod, status: ContainerStatus) -> GameExit:
    termination = _termination(status) or Termination()
    managers = pod.metadata.managed_fields or ()
    exited_at = _by_the_api_servers_clock(pod, from_timestamp(termination.finished_at))
    game_exit = GameExit(
        number=_exits(status),
        crashed=termination.exit_code != 0,
        container=status.name,
        is_final=_stays_down(pod, status),
        was_watched=termination.reason not in _LOST_BY_THE_NODE,
    )
    if exited_at is None:
        return game_exit
    claimed_at = _last_write(filter(_wrote_claim, managers))
    counted_at = _last_write(filter(_wrote_counts, managers))
    return replace(
        game_exit,
        after_claim=claimed_at is not None and exited_at > claimed_at,
        before_claim=claimed_at is not None and exited_at + _REPORT_SECONDS < claimed_at,
        after_counts=counted_at is not None and exited_at > counted_at,
        before_counts=counted_at is not None and exited_at < counted_at,
        at=exited_at,
    )


def _stays_down(pod: Pod, status: ContainerStatus) -> bool:
    termination = status.state.terminated if status.state else None
    if termination is None or pod.spec is None:
        return False
    policy = pod.spec.restart_policy
    return policy == "Never" or (policy == "OnFailure" and termination.exit_code == 0)


def _by_the_api_servers_clock(pod: Pod, node_time: float | None) -> float | None:
    """Corrects a time in the pod's status for a node whose clock is ahead, which would put an exit after a claim.

    Nothing in the status can have happened later than the status was written.
    """
    written_at = _last_write(entry for entry in pod.metadata.managed_fields or () if entry.subresource == "status")
    if node_time is None or written_at is None:
        return None
    transitions = (from_timestamp(condition.last_transition_time) for condition in status_of(pod).conditions or ())
    latest = max([node_time, *filter(None, transitions)])
    if latest <= written_at:
        return node_time
    # The status took a while to be written, and the clock is that much further ahead than it seems.
    return node_time - (latest - written_at) - _REPORT_SECONDS


def _last_write(managers: Iterable[FieldManager]) -> float | None:
    """Returns when any of these last wrote to the pod. A field that one of them holds was written no later."""
    return max(filter(None, (from_timestamp(entry.time) for entry in managers)), default=None)


def _wrote_claim(manager: FieldManager) -> bool:
    metadata = manager.fields_v1 and manager.fields_v1.metadata
    return bool(metadata and metadata.labels and metadata.labels.state)


def _wrote_counts(manager: FieldManager) -> bool:
    metadata = manager.fields_v1 and manager.fields_v1.metadata
    keys = (metadata.annotations or ()) if metadata else ()
    return any(key.removeprefix("f:").startswith((COUNTER_PREFIX, LIST_PREFIX)) for key in keys)
