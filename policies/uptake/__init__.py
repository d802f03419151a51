"""Tells from the servers that get taken whether requests want only a set's new revision.

Nobody tells us of a request's selector, nor of its refusal. A trial that keeps new servers scarce would thus refuse
every player after a forced update of the clients, and never know. Yet a run of new servers being taken proves nothing:
Packed allocation takes the latest arrivals first, whatever is asked for.

During a trial, `log.UptakeLog` looks at the set once in each pass, and weighs three signs:

- A new server is taken ahead of old ones. `order` learns how the allocator picks, and says how odd that is.
- No new server is free, and the old ones are no longer taken at the usual rate.
- A FleetDemand says that somebody waits while old servers stand idle. `idle_while_waiting` follows that.

The result is an `Uptake`. A weak sign starts a few new servers beyond the limit. Those cost no match while they start,
and they go again if an old server is taken meanwhile. A strong sign lifts the limit.

All of that takes a start-up, so `reserve` finds the new servers that can stand by until then, with no match at stake.
"""
