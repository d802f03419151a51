"""Records what happens to each autoscaler, finds its shortages, and looks up why its servers do not come.

`Recorder` is a controller that is sent the same events as the others, and each decision. It keeps a `TargetRecorder`
for each autoscaler, which feeds a `ShortageTracker` and appends entries to the journal. Once a second, the targets that
have changed or are in trouble are checked: `Starvation` then reads a pod or an Event to learn why servers don't come,
and `StatusShortages` says whether the autoscaler's status has news. No decision depends on anything here.
"""
