"""Keeps the record of what happened to each autoscaler, and reads it back. No decision depends on it.

On the way in, `recorder/` turns the controllers' events into `entries`. The `journal` gathers those in memory, and
every 5 s hands a batch to the `store`, whose thread is alone in using the SQLite file, so that a bad disk costs history
and nothing else. `writing` appends each batch, and every ten minutes sorts them into a compressed block with a row for
each autoscaler. `bounds` drops what is older than 14 days; at the size bound, the oldest requests, charts and decisions
go first, and shortages and changes last. When the clock jumps by over 10 s there is a gap, and a time that comes twice
is recorded once.

On the way out, `queries` makes the `answers` from what `reading` finds, and `serving/` gives them over HTTP. The
commands and the dashboard use `reader`, which asks each shard through `client`, or else reads status. A message that
may quote a template or an address is not in the answers, and `withheld` reads it with the user's own rights. `copying/`
passes the record from pod to pod.

Whatever tells of a range's shortages takes them from `shortages`, which shares out one that the range cuts, and words
them with `summary`. The list of fleets has `last_hour`, with the trace that `faults` keeps in status.

The file's `user_version` is its format. tests/upgrade/record-format-1.sql is a file that every later version must read
whole, and `migration` converts what the last release stored or answered only in words. `waits` are stored as
events of new kinds, and summed up behind a block's minutes, both of which that release passes over.
"""
