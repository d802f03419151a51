"""Records what happens to each autoscaler, finds its shortages, and looks up why its servers do not come.

`Recorder` is a controller that is sent the same events as the others, and each decision. It keeps a `TargetRecorder`
for each autoscaler, which feeds a `ShortageTracker` and appends entries to the journal. Once a second, the targets that
have changed or are in trouble are checked: `Starvation` then reads a pod or an Event to learn why servers don't come,
and `StatusShortages` says whether the autoscaler's status has news. `announcing` gives its shortages their Events.
No decision depends on anything here.

FleetDemands go to the tracker too. Its counts of waits are the only ones: status, the metrics and the record all have
them from there. `recent_waits` puts them into status with a checkpoint, from which `catching_up` bridges a restart.
"""
