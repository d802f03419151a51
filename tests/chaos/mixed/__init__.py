"""The mixed run: several games in one pool, on which operators use every feature at once, under the usual faults.

A `game` is what its operator has applied. `moves` passes its servers between Fleets and sets, and deletes sets, while
`errands` releases, cordons, drains, holds, pauses and edits. `players` keeps matches going, and `cluster` watches.
`checks` judges every moment of the run, and `rest` the quiet at its end. `run` puts them together,
on the cluster of `peers`.
"""
