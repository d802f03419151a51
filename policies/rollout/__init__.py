"""Plans what to create, drain, update and remove in one of our GameServerSets.

`plan.plan_set` plans one pass. It first moves the release on: `use_log` gathers the `evidence`, `judge` may `abort` on
it, `trial` limits the matches at stake, and `release` steps through the `batches`. All of a release's state is in the
set's status. Then `slots` divides the places for idle servers between the revisions, and `planner` brings the servers
into line with that. `moving`, `fleet_sets` and `orphans` decide what happens while servers change owner or have lost
theirs.
"""
