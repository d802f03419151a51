"""What the Adaptive policy learns about requests and start-up times, from the past alone.

`learning.Learner` turns each change to a server into requests, freed slots and starts, and feeds them to one `Demand`
for each key. That keeps a `rate.Rate` of requests, tells `batches` from surges, and for lobbies measures the slots that
are `freed`. Time with nothing free is left out, since a refused request can't be seen, and so is time in which a watch
was broken. What it has learned is stored in status, so it survives a restart. `policies.rules.adaptive` turns it into a
buffer.

Where those who wait are reported, a request counts when it comes and not when it is served, so a line that drains is no
surge. Then `bursts` keeps a single burst out of the rate, and `patience` says what a `maxWait` saves. Where they
are not, `backlog` tells such a line as far as it can.
"""

from policies.demand.estimate import Demand

__all__ = ["Demand"]
