"""Works out how far another controller's workload can shrink safely, and when it has finished.

In a hand-off we mark the servers that should go, and then lower `replicas` so that the platform's controller removes
them. The mark is called a fence, and the write that lowers `replicas` is called the commit. `victims` says how many of
ours the controller would really take, and `progress` when it is done. `reservations` has what OpenKruiseGame's numbered
servers need on top, and `in_use` reads the signs of use on platforms that have no Allocated state.
"""
