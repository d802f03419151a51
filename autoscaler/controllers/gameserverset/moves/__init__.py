"""Moves live servers from an Agones Fleet to a set, and back. docs/ownership.md has the design.

A move is a series of rounds, and each reads where things stand, so a crash between any two writes is safe. A round
first brings the Fleet's GameServerSets into line with the table in `policies.rollout.fleet_sets`. Then `adoption` or
`hand_back` does what is particular to its direction, and says how the set is to be planned meanwhile.
"""
