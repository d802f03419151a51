"""Judges a release by how its matches end, on any kind of target.

A `log.MatchLog` follows every match of one set or Fleet. It keeps a `record` of each revision, with the `lengths` of
its matches. `node_breaks` tells a game's crash from a node's, and `resets` finds ends that were forced on all matches.
The log gives `matches.Matches`, a plain value, from which `judge.judge_matches` makes the verdict. `report` turns the
records into status, and back after a restart.

A revision is bad if its matches break more often than the old one's (`breaks`), end far sooner (`cut_short`), or end
early at one and the same age (`one_age`). The tests number the new matches in the order in which they began, and ask
whether so many of n in a row could have gone wrong by chance. A match that still runs, or whose end is unknown, counts
as one that went well. That can only weaken the evidence, so it needs no guess about the match's future or about a
report that is late. And young matches dilute nothing, since they come after those n.

The question is asked after every event, so each test shares out its rate of false alarms among all the questions that
it can ever ask (`chance`). That rate, 1 good release in 1,000, holds for `breaks` if matches are independent, and
either no more than 5% break anyway or the old revision has a record of 100 matches. For lengths it is an aim and no
bound, since they change with the hour and with what people play. `benchmarks/verdicts.py` measures the whole.
"""
