"""Runs our own GameServerSets: it creates, drains, updates and removes their servers.

`controller` turns events into a set's name on the queue. `reconciler` then stores the template as a revision, does a
round of any move from or to a Fleet (`moves`), and makes a pass. In a pass, `planner` gets a plan from
`policies.rollout`, and gets it again from a direct read if it takes working servers. Status is published, and
`plan_writer` makes the writes. What a set remembers between passes is one `SetMemory`, in which `release_watch` gathers
what a release is judged by. `deleted_sets` is a controller of its own, which winds down what a deleted set leaves.
"""
