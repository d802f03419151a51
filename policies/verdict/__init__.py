"""Judges a release by how its matches end, on any kind of target.

A `log.MatchLog` follows every match of one set or Fleet. It keeps a `record` of each revision, with the `lengths` of
its matches, and lets `node_breaks` tell a game's crash from a node's. It gives `matches.Matches`, a plain value, from
which `judge.judge_matches` makes the verdict. `report` turns the records into status, and back after a restart.

A revision is bad if its matches break more often than the old one's (`breaks`), or end far sooner (`cut_short`). Both
tests number the new matches in the order in which they began, and ask whether so many of the first n could have gone
wrong by chance. A match that still runs, or whose end is unknown, counts as one that went well. That can only weaken
the evidence, so it needs no guess about the match's future or about a report that is late. And young matches dilute
nothing, since they come after the first n.

The question is asked after every event, so each test shares out its rate of false alarms among all the questions that
it can ever ask (`chance`). Each calls at most 1 good release in 1,000 bad, if matches are independent of each other
and the old revision's record is a fair sample of it. `benchmarks/verdicts.py` measures the rate where that is not so.
"""
