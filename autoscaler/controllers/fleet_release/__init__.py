"""Judges each release of an Agones Fleet for its autoscalers, in any mode, and rolls a bad one back if asked to.

`controller` feeds the log of matches, and makes a pass when the template, a server of an unknown set or the end of a
match calls for one. `policies.fleet_release` decides. What a pass finds is left in the autoscaler's `FleetWatch`, from
which the autoscaler's reports take it. Agones's GameServerSets are listed only to learn the revision of a new one,
since a watch of them would bring an event for every player.

`good_template` keeps the last good template in a ControllerRevision, as Agones deletes a set once it is empty.
`roll_back` makes the one write to the Fleet, and `reservations` keeps Agones from then removing a server that somebody
joins. A standby does nothing here: it goes on from the stored status, as after a restart.
"""
