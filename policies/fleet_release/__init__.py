"""Follows the release of an Agones Fleet, which Agones carries out and we only judge.

A revision is the hash of the Fleet's template, and a release begins when that changes. `fleet` holds what is known of
the Fleet at one moment. `phases` takes the stored `FleetRelease` to the next one, by the template, the servers and the
verdict of `policies.verdict`. `roll_back` says why the last good template may not be put back now, `reservations`
spares players who join once it has been, and `messages` has the sentences. All that a restart needs is in the
`FleetRelease`, which is part of the autoscaler's status, and in a label of the servers that we have reserved.
"""
