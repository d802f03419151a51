"""Plans what to create, drain, update and remove in one of our GameServerSets.

`plan.plan_set` plans one pass. It first moves the release on: `judge` may `abort` on the `evidence`, which has the
verdict of `policies.verdict` and any `start_failure`. `trial` limits the matches at stake, `release` steps through the
`batches`, and `messages` says what it waits for. All of a release's state is in the set's status. Then `slots` divides
the places for idle servers between the revisions, and `planner` brings the servers into line with that. Neither a batch
nor the planner waits for `backfills`. `moving`, `fleet_sets` and `orphans` decide what happens while servers change
owner or have lost theirs.
"""
