"""Holds the one model of a server that policies, scale-downs, cordons, pools, status, metrics and the record share.

Each question has one answer. `Server.takes_players` says whether a server can be given a player, and `use` whether it
is in use. `roles` builds on those to say whether it may go, on any platform. `room` sums the room on servers, and
`capacity_view` presents that to the policies. `leaving` tells which nodes have to be left, and `troubles` which status
conditions are reported as trouble. Where two callers need different answers, the difference is a named argument.
"""
