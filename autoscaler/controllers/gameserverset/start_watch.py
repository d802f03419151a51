"""Finds out why a new revision has given no Ready server. It reads one pod now and then, so none has to be watched."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from math import inf

from autoscaler.history.recorder import kubelet
from autoscaler.history.recorder.blockers import read_starting_pod, scheduler_words
from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import ClusterError
from policies.rollout.start_failure import StartReport
from policies.servers import EXITED, UNHEALTHY, Server
from policies.snapshot import SetSnapshot

# Most servers are Ready before the first read. A release may stay Stalled for days, and is then read less often.
_READ_SECONDS = 10
_STALLED_READ_SECONDS = 60


class StartWatch:
    """Follows the starts of one release's servers. `on_news` is called when a read has changed the `report`."""

    def __init__(self, revision: str, client: Client, clock: Callable[[], float], on_news: Callable[[], object]):
        self.report = StartReport()
        self._revision = revision
        self._client = client
        self._clock = clock
        self._on_news = on_news
        self._ended = 0
        self._first_crash_at = inf
        self._read_at = -inf
        self._reading: asyncio.Task[None] | None = None

    def note_start(self, old: Server, new: Server | None) -> None:
        """Takes a change to a server that was starting. Error is left out, as a full quota causes it too."""
        if old.revision == self._revision and new and new.state in (UNHEALTHY, EXITED):
            self._ended += 1
            self.report = self._with_crashes(StartReport(), self._ended)  # What its pod showed is over.

    def follow(self, snapshot: SetSnapshot) -> float:
        """Reads the pod of the oldest starting server, if that is due. Returns when to call again."""
        now = self._clock()
        idle = snapshot.members.deletable.values()
        starting = [server for server in idle if server.starting and server.revision == self._revision]
        oldest = min(starting, key=lambda server: (server.created, server.name), default=None)
        gap = _STALLED_READ_SECONDS if snapshot.target.release.phase == "Stalled" else _READ_SECONDS
        if oldest is None:
            return inf
        due = max(self._read_at + gap, oldest.created + _READ_SECONDS)
        if now < due:
            return due
        if not self._reading:
            self._read_at = now
            self._reading = asyncio.create_task(self._read(snapshot.target.id.namespace, oldest.name))
        return now + gap

    def close(self) -> None:
        if self._reading:
            self._reading.cancel()

    async def _read(self, namespace: str, name: str) -> None:
        before = self.report
        try:
            pod, failure = await read_starting_pod(self._client, namespace, name)
        except ClusterError:
            pod, failure = {}, None  # What can't be seen to go on must not abort a release.
        finally:
            self._reading = None
        self.report = self._with_pod(pod, failure)
        if self.report != before:
            self._on_news()

    def _with_pod(self, pod: Json, failure: str | None) -> StartReport:
        report = self._with_crashes(self.report, kubelet.crashes(pod))
        refusal = kubelet.refusal(pod)
        return replace(
            report,
            words=scheduler_words(pod) or failure or "",
            refused_since=(report.refused_since or self._clock()) if refusal else None,
            # The kubelet gives the cause only now and then. In between, it says that it is backing off.
            is_refusal_final=bool(refusal) and (report.is_refusal_final or kubelet.is_final(refusal)),
            running_since=kubelet.running_since(pod),
        )

    def _with_crashes(self, report: StartReport, crashes: int) -> StartReport:
        if not crashes:
            return report
        now = self._clock()
        self._first_crash_at = min(self._first_crash_at, now)
        return replace(report, crashes=max(crashes, self._ended), crashing_seconds=now - self._first_crash_at)
