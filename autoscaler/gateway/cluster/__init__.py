"""Finds the autoscaler for each request, and writes FleetDemands. `side` joins the parts for the line.

Which autoscaler
----------------
A request waits for a server that does not exist yet, so the question is whether a new one would match. That follows
from templates alone, and no server is watched. `watches` keeps the small `records` of autoscalers, Fleets and sets,
and keeps them while the API server is down. `matching` and `directory` decide from those, and are pure. So is
`counting`, which turns the requests that wait into `waiting`.

What is written
---------------
- `line_reports` keeps one object for each autoscaler and replica, with who waits here and the totals of waits.
  `matchmakers` tells it whether requests still come this way.
- `put_demand` keeps one for each matchmaker that reports its own queue, whichever replica it reaches. `grants` says
  who may.

`objects` names, reads and writes both kinds. Each replica watches them all. From that it learns whether another is
renewing an idle report, which matchmakers have asked the others, whether a matchmaker counts the request that it holds,
and what `cleanup` can delete.
"""
