"""Finds the stretches in which a target had nothing free, what caused each, and how many requests it turned away.

A `ShortageTracker` is told of every change to one target's servers. Its `occupancy` keeps the spare room, in the
`units` that the policy keeps spare, and a stretch begins when that reaches zero. Each second of it is put down to one
of the `causes`, from what the autoscaler decided and how the `supply` of servers went. Stretches that follow each other
closely are joined into an `episode`. No decision depends on any of this.

A target that is new, or waking from zero, has nothing free by design. That is a shortage only if its servers can't be
scheduled or created, fail, or are slow to start. While servers move between a Fleet and a set, one of the two has a
shortage only if it has servers and the other has no Ready one. A target that is being deleted has none.
"""
