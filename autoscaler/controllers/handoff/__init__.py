"""Shrinks another controller's workload, so that it removes the servers that we chose, the victims, and no others.

`controller` takes the first four steps, and `cleanup` the last two. They share a `Progress` for each target.

1. Each victim is fenced, unless it has changed since it was picked: it gets the label that tells matchmakers to leave
   it alone, and the lowest cost or the opsState WaitToBeDeleted. An annotation keeps what that overwrote.
2. Where costs decide, a probe shows that the platform's controller has seen them. With the last fence goes one harmless
   change, which that controller mends: a ReplicaSet adopts a pod whose owner reference has lost `controller`, and
   Carrier fills in a cleared address. Where no victim can be probed, we wait 1 s. With no answer in 8 s, we give up.
3. The servers are read again, and the decision is made again. Where costs decide, idle servers that are not Ready are
   fenced too, since the controller would take those first.
4. One conditional write, the commit, lowers `replicas` by as many servers as are fenced, and names them where the
   platform allows that. Victims that are new since step 1 wait for the next tick.
5. The fences stay while the controller may still act on that write. It picks its victims once, and a ReplicaSet then
   deletes 20 a second, even if `replicas` has risen again. It is done when it has observed a spec with no surplus.
6. Any fence that did not lead to a removal is undone.

Growth never waits for a hand-off. After a crash, fences are found by their label, even if the autoscaler has been
deleted meanwhile. If the commit got no answer, they stay until it shows, or for the 60 s in which it could still land.
"""
