"""Stands in front of Agones's allocator service, holds the requests that find no server, and reports them as demand.

A call passes through these parts, as a `Message`:

- `serving` accepts the connection, checks its certificate, and speaks REST or gRPC.
- `reading` says what kind of server it asks for, and by what key its retry will be known.
- `driver` gives it to the `line`, a state machine that says when to call the allocator and when to answer.
- `recovery` adds `stamps` to a request that has an Idempotency-Key. The bytes of any other are never changed.
- `upstream` makes each call, once.

`cluster` says which autoscaler a request is for, and writes the FleetDemands. `demand` is all that it and the line know
of each other, so either works while the other fails. `process` starts and stops the parts. Nothing is stored, and
replicas share nothing.
"""
