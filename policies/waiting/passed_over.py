"""Finds room that is of no use to the players who wait, where their reporter does not say why.

Four free slots on four servers seat no party of four, and a matchmaker may want only a server that nobody is on. Either
way, those slots stay free while report after report says that somebody waits.
"""

from collections import deque

# A matchmaker that could use the room would have tried again within this time.
_RETRY_SECONDS = 4.0


class PassedOver:
    def __init__(self) -> None:
        self.slots = 0
        # For each recent report in which somebody waited: when it was counted, and the least room there has been since.
        self._rooms: deque[tuple[float, int]] = deque()

    def note(self, room: int, counted_at: float) -> None:
        """Takes the free slots on the servers in use, and the time of the latest count, while somebody waits."""
        rooms = self._rooms
        if rooms and counted_at <= rooms[-1][0]:
            rooms[-1] = rooms[-1][0], min(rooms[-1][1], room)
        else:
            rooms.append((counted_at, room))
        while len(rooms) > 1 and rooms[1][0] <= counted_at - _RETRY_SECONDS:
            rooms.popleft()
        has_lasted = rooms[0][0] <= counted_at - _RETRY_SECONDS
        self.slots = max(0, min(least for _, least in rooms)) if has_lasted else 0

    def line_ended(self) -> None:
        self._rooms.clear()
        self.slots = 0
