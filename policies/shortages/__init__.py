"""Finds the stretches in which a target had nothing free, what caused each, and who waited or was turned away.

A `ShortageTracker` is told of every change to one target's servers. Its `occupancy` keeps the spare room, in the
`units` that the policy keeps spare, and a stretch begins when that reaches zero. Each second of it is put down to one
of the `causes`, from what the autoscaler decided and how the `supply` of servers went. Stretches that follow each other
closely are joined into an `episode`, as are all those of one rush at the `maximum`, so that it has one remedy. The
`log` keeps the latest, and `explanation` words them. Once they are stored, every sum and rank comes from `figures`. No
decision depends on any of this.

Where FleetDemands report who waits, the `line` counts the `waits`: from the reporters' `totals`, or else by a `queue`
that is worked out from the line's length. Too little room for those who wait is then a shortage too. But where the
policy's `plan` is to let requests wait, there is one only while they wait too long. Where nothing is reported, only the
`requests` that were served can be seen. The `aftermath` then tells whether a line seems to have drained, and `losses`
how many requests were turned away at least.

A target that is new, or waking from zero, has nothing free by design. That is a shortage only if someone waits, or its
servers can't be scheduled or created, fail, or are slow to start. While servers move between a Fleet and a set, one of
the two has a shortage only if it has servers and the other has no Ready one. A target that is being deleted has none.
"""
