"""Tickets that go through a real `fleetscale gateway`, while it and what is behind it are killed.

A ticket is one wish for a server. Its id is in the request's metadata, so the allocator writes it on each server that
it allocates for it. A matchmaker `calls` until the ticket has a server, `services` runs and kills the gateway and the
allocator, and the `ledger` compares what the matchmaker was told with what the servers say.

Agones's API has no way to repeat a request safely, unless the gateway has stamped it. So a server can be allocated that
the matchmaker is never told of, with or without a gateway, and its retry then gets a second. The ledger names the cause
of each such server from the times of the calls, the kills and the allocation, and from the allocator's log. A run fails
on any of these:

- Such a server that the gateway has caused, or that has no known cause.
- A call with neither an answer nor a broken connection.
- A broken connection while nothing was killed. A gateway that gets SIGTERM must answer every call.
- An answer with a server that is stamped for another ticket.
"""
