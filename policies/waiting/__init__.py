"""Works out, from FleetDemands, how many requests wait for a server now and how many are about to come.

Every driver turns a FleetDemand into a `report.Report`, and gives it to the Scaler. Its `tracker.WaitingTracker` joins
the reports with what happens to the servers. The `ledger` adds them up, and takes off the requests that were served
since. `expected` says who is due within the measured `startup` time. The result is an `outlook.Outlook`, in the
autoscaler's `unit`, which the Scaler's stage `waiting` turns into servers with the help of `seating`. It leaves
out the room that is of no use to them: slots that are `passed_over`, and servers whose start is `overdue`.

Reports and servers come on different watches, so the true number is seldom known exactly. An outlook has two: a target
grows only for those who surely wait, and does not shrink below what those who may wait need.

Adaptive keeps fewer spare servers where it can count on the reports. `coverage` checks that they miss nobody, and
`lateness` that those who wait are served in time. A quiet fleet gives `coverage` too little to go by, so the gateway
also says when it can no longer vouch for its reports, by the rule in `silence`. One spare server then finds out.
"""
