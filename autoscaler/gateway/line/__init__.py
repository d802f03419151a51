"""The line of requests that wait for a server: a state machine with no I/O and no clock.

Each call of a client is an *attempt*. A *ticket* is the wish for one server, which outlives an attempt, so that a
client that asks again keeps its place and counts once. Tickets that ask for the same kind of server share a *queue*,
and no queue waits for another.

`line.Line` takes events and returns effects. It asks `retries` which ticket an attempt continues, and `pacer` when to
call the allocator for whom. `patience` tells the pacer who is about to hang up. A ticket never has two calls in
flight, and is called again only after a refusal, or if nothing was sent. The exception is a client that hangs up and is
not expected back: its call is withdrawn, so that no server is allocated for nobody.
"""
