"""Moves live servers from an Agones Fleet to one of our sets, and back.

A move is a series of rounds, and each reads where things stand, so a crash between any two writes is safe. A round
first brings the Fleet's GameServerSets into line with the table below (`fleet_sets`). Then `adoption` or `hand_back`
does what is particular to its direction, and says how the set is to be planned meanwhile. `withdrawal` ends a move that
no set asks for any more.

The rule
--------
A server in use never has only owners that may be about to go, and no controller goes on counting a server that has left
it. The garbage collector deletes an object once all its owners are gone, or are being deleted in the foreground, and a
finalizer on the owner does not stop the second. So the chain of owners ends at the server's namespace, which exists for
as long as the server can, and leaves nothing to clean up.

- A server of our set is owned by the set, in control, and by the namespace, from its creation on.
- One of a deleted set is owned by the namespace, and keeps the set's label.
- One of a Fleet in a move is owned by Agones's GameServerSet, which has the namespace as its second owner.
- One of any other Fleet is owned by that GameServerSet alone, so deleting the Fleet ends its match, as it always does.

A server changes sides in one patch of its owners and labels, on condition that it has not changed since it was read.

What Agones does, as of 1.61
----------------------------
- A set replaces each server that is taken from it, unless it is being deleted. So we delete it first, with a finalizer.
- A set is not told when a server leaves it, and goes on counting it. So the emptied set goes; the Fleet makes another.
- A Fleet is not told when a set has gone. So we correct the Fleet's status, which also wakes it.
- A Fleet deletes an old set whose status counts no server, whatever it owns by then. So the finalizer stays until both
  count the servers that were given.
- Overflow marks go by a set's status, and the controller crashes if that counts more matches than there are. So
  `allocationOverflow` is taken off the set meanwhile.
- The controller crashes if a set goes while its watch is broken. So a set goes only just after Agones has answered a
  `probe` on it. After 90 s with no answer, Agones is taken to be down.
- Every server of the active set counts as having the Fleet's template. So those of another go to a set for old servers.

Marks
-----
The marks on the Fleet's sets are all of a move's state, so any process can finish or undo it. Only one of our sets at a
time marks a Fleet. Another reports `Refused`, with the first one's name.

- Kept: the label `fleetscale.dev/moving`, with our set's name, and the namespace as a second owner.
- Held: those, and a finalizer of the same name. `allocationOverflow` is parked in an annotation.

A hold does not stop a deletion that has begun, so a set is given servers only once it has been seen held for a second.

A set for old servers is made held, with no replicas, and with the Fleet as an owner that is not yet in control. Its
template is the Fleet's plus an annotation, so it never becomes the active one. The Fleet deletes it once it is empty.
Its servers keep their revision label, since nothing else says what they were made from.

The table
---------
`policies.rollout.fleet_sets.step_for` takes the first row that fits each of the Fleet's sets.

1. Our set adopts, no autoscaler sizes the Fleet, and the set has, wants or counts servers: empty it.
2. It or its Fleet is being deleted: empty it if it is marked, and else leave it.
3. It is held, is for old servers, and its status counts them: attach it, which puts the Fleet in control. Any sooner,
   the Fleet would delete it as empty.
4. Our set has servers to give, and it has the Fleet's template or is for old servers: hold it, and give it servers.
5. It is held, and Agones has yet to count its matches, or (for 90 s at most) has fewer replicas for it: hold it still.
6. Our set waits for the Fleet's autoscaler to go: keep it.
7. It is marked: unmark it, and put its `allocationOverflow` back if it still has the Fleet's template.

To empty a set is to hold it, delete it, take its servers, and take the finalizer off once it has been empty for a
second and Agones has answered the probe. An adoption scales the Fleet to 0 before that last step. Deleting can't be
undone, so a dry run first shows that the servers can be patched. If our set has gone, they get its label and no
controller, and are wound down with the rest.

Sizes
-----
An adoption first raises `replicas` to the number of the Fleet's servers. The set then plans for `replicas` less those
that are still with the Fleet, so together they stay within that size and one surge. A set that already serves first
removes an idle server for each working one that is to come, and leaves surplus starting ones for Agones to remove. A
hand-back keeps as many idle servers as it began with, in `status.spareWhileMoving`, until the Fleet has its own.
"""
