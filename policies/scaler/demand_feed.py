"""Passes each change to a server, and each report, to the two that follow demand, so that no request counts twice.

The tracker knows who waits and who is expected. Adaptive's learner is told of a request once, when it comes: by the
report if it has to wait, and otherwise by its server. It is not told of one that was expected.
"""

import msgspec

from crds.fleetautoscaler import FleetAutoscaler
from policies.demand.learning import Learner, requests_between
from policies.scaler import events
from policies.snapshot import Snapshot
from policies.waiting.outlook import NO_OUTLOOK, Outlook
from policies.waiting.tracker import WaitingTracker
from policies.waiting.unit import demand_unit


class DemandFeed:
    def __init__(self, tracker: WaitingTracker) -> None:
        self.learner = Learner()
        self.tracker = tracker

    def outlook(self, now: float) -> Outlook:
        """Returns who waits and who is expected at this time, and tells the learner what it may count on."""
        tracker = self.tracker
        if not (tracker.is_active or self.learner.promise):
            return NO_OUTLOOK
        outlook = tracker.outlook(now)
        if tracker.promise is not self.learner.promise:
            self.learner.follow_reports(tracker.unit, tracker.promise, now)
        return outlook

    def follow(self, autoscaler: FleetAutoscaler, snapshot: Snapshot, now: float) -> None:
        """Shows the tracker the target."""
        self.tracker.set_unit(demand_unit(autoscaler.spec.policy, snapshot.target.template))
        if self.tracker.is_active:
            self.tracker.follow(snapshot.members, now)
            self.outlook(now)

    def server_updated(self, event: events.ServerUpdated) -> None:
        tracker = self.tracker
        keys = self.learner.keys.values()
        if event.late:  # A backlog would look like a surge, so nothing is learned from it.
            served = requests_between(event.old, event.new, [tracker.unit]).get(tracker.unit)
            if served and tracker.is_active:
                tracker.served(served, event.at)
        elif keys or tracker.is_active or event.old.starting:
            units = {tracker.unit, *keys} if tracker.is_active else keys
            self.seen(self.learner.read(event.old, event.new, event.members, event.at, units))

    def seen(self, seen: events.DemandSeen) -> None:
        tracker = self.tracker
        if seen.startup_seconds is not None:
            tracker.started(seen.startup_seconds)
        served = seen.requests.get(tracker.unit) if tracker.is_active else None
        if not served:
            self.learner.observe(seen)
            return
        new = tracker.served(served, seen.at)
        if new != served:
            seen = msgspec.structs.replace(seen, requests={**seen.requests, tracker.unit: new})
        self.learner.observe(seen)
        if new:
            tracker.note_rate(self.learner.demand_in(tracker.unit), seen.at)

    def reported(self, event: events.DemandReported) -> Outlook:
        tracker = self.tracker
        new = tracker.report(event.name, event.report, event.at, late=event.late)
        outlook = self.outlook(event.at)
        if new and not event.late:
            self.learner.joined_line(tracker.unit, new, event.at)
            tracker.note_rate(self.learner.demand_in(tracker.unit), event.at)
        return outlook
