"""Holds all that depends on the kind of target, behind one interface.

Each kind that can be scaled is a `Platform` (`adapter`): how its objects are read into the records that policies use,
how its servers are made to go, which watches it needs, and which permissions (`rbac`). `registry` lists them, and the
watches, the dry run and the chart follow from that list. Other packages ask a platform what it can do, and never which
one it is.

A platform is one module, with its own models: `agones`, `gameserverset`, `kruise_game`, `carrier`, `deployment` and
`clone_set`. The rest is what they share. `workloads` and `pod_workloads` serve any workload that another controller
runs. `steering`, `cordons`, `pods`, `game_exits`, `starts` and `placement` read our conventions off servers and
templates. `children`, `pod_children`, `owners`, `fleet_sets` and `fleet_templates` build what our own set writes.
Nothing here makes a request.
"""
