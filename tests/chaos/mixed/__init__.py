"""The mixed run: several games in one pool, on which operators use every feature at once, under the usual faults.

The garbage collector is real. So is Agones if `AGONES` is set. Operators keep doing all of this:

- Adopting, with a newer image, `allocationOverflow`, and moves that are withdrawn or repeated.
- Handing back, with a new image in the same apply, a Fleet that comes late or under another name, and moves that are
  withdrawn or turned back.
- Deleting sets and emptied Fleets, in the foreground and the background. A deleted set is made again.
- Releasing good images, and ones that crash or never get Ready, with aborts, undos and pauses.
- Cordons, drains, taints, holds, paused autoscalers, changes of the pool's budget, and edits of the specs.

Most tickets go through `fleetscale gateway`, some in surges, and it and the allocator are killed too. The allocator
service is real if Agones is, and only then is gRPC used beside REST.

The run fails on any of these:

- A match that loses its server.
- A ticket with a second server by the gateway's fault, or a call with no answer, as `tests/chaos/tickets` has it.
- A set's servers or `replicas`, or a Fleet's `replicas`, above the maximum and one surge, unless matches outnumber the
  maximum. A lowered maximum counts once it has been reached.
- A refused request while the set's status has more spare servers than there are, beyond a lag of 3 s. Time counts only
  while no fault is under way and the leader renews its Lease.
- Overflow marks on a match, unless its image has been superseded, or matches outnumber replicas while no servers
  change hands.
- A peer's controller that exits. Agones crashes at a deletion that its watch missed during a restart of the API server,
  and that is only counted if fleetscale has let no set go since. Agones can also crash by itself in a rolling update
  with `allocationOverflow`, so such a Fleet gets a new image only while it is empty.
- After two minutes, a move that has not ended, or at rest a wrong size, a false status, a trace of a move, or
  demand that has not lapsed.
- Any object but an Event that is left two minutes after everything was deleted.

`--source DIR` tries the controller, chart and CRDs of another checkout. A run needs about one core. With less, lower
`--games` and raise `--lease-seconds`. In the logs, `timeline.log` has every act, fault and change.

A `game` is what its operator has applied. `moves` passes its servers between Fleets and sets, and deletes sets, while
`errands` releases, cordons, drains, holds, pauses and edits. `players` keeps matches going, and `cluster` watches.
`checks` judges every moment of the run, and `rest` the quiet at its end. `run` puts them together,
on the cluster of `peers`.
"""
