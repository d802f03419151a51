"""Says for how long a gateway can vouch for `waiting: 0`. The gateway and the simulator's both go by this.

A fleet with no spare server shows nothing of a request that goes round the gateway, and a quiet fleet's own silence
proves nothing for hours. But a matchmaker that goes round does so for all its fleets. So its requests for the busy ones
vouch for the quiet ones, until it falls silent, or one of its fleets is seen to be allocated without the gateway.
"""

# With one request an hour, at random, one gap in 55 is longer. The gateway then stops reporting on that fleet.
REMEMBER_SECONDS = 4 * 3600.0
_MATCHMAKER_SILENCE_SECONDS = 600.0
# A fleet's own request vouches for it this long, whatever becomes of the others.
OWN_SILENCE_SECONDS = 60.0


def vouched_until(last_request: float, heard_at: float, went_round_at: float = 0.0) -> float:
    """Returns when a report starts to say that it may miss requests, if no more come.

    `last_request` is the fleet's. The others are of the matchmaker that sent it, and of any of its fleets: when it last
    asked the gateway, and when a server was last allocated without it.
    """
    if went_round_at > last_request:
        return last_request + OWN_SILENCE_SECONDS
    return max(last_request, heard_at) + _MATCHMAKER_SILENCE_SECONDS
