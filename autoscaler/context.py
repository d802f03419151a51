"""Defines the collaborators that all controllers share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from autoscaler.controllers.fleetautoscaler.callouts import Callouts
from autoscaler.controllers.fleetautoscaler.replicas import Replicas
from autoscaler.history.recorder.recorder import Recorder
from autoscaler.kube.client import Client
from autoscaler.kube.clock import Clock
from autoscaler.reporting.reporter import Reporter
from autoscaler.state.cluster import ClusterState
from autoscaler.state.live_read import LiveReader
from autoscaler.state.ownership import Ownership
from webhooks.client.callouts import Caller


class OwnKind(NamedTuple):
    """For one of our own kinds: which objects this process acts on, and the writer of their status and Events."""

    ownership: Ownership
    reporter: Reporter


@dataclass(frozen=True, kw_only=True)
class Context:
    """The manager makes one, and gives it to each controller."""

    client: Client
    clock: Clock
    cluster: ClusterState
    reader: LiveReader
    replicas: Replicas
    recorder: Recorder
    autoscalers: OwnKind
    sets: OwnKind
    pools: OwnKind
    callouts: Callouts
    # Makes a Caller that reads the Secrets of the namespace that it is given.
    caller_for: Callable[[str], Caller]
    # Called with the seconds from a server's event to the API server's accepting the growth.
    on_reaction: Callable[[float], object]
    # Whether this process answers webhooks, for which even a standby has to make callouts.
    advises: bool
