"""Chooses the server that a simulated player joins."""

from enum import StrEnum


class Matchmaker(StrEnum):
    """Sends a player to the fullest server with room, or to the emptiest. A Ready server is the emptiest of all."""

    pack = "pack"
    spread = "spread"

    @property
    def choice(self) -> str:
        return "fullest server with room" if self == Matchmaker.pack else "emptiest server"


class OpenServers:
    """Holds the servers in use that can take another player, by how many they have."""

    def __init__(self, matchmaker: Matchmaker) -> None:
        self._best = max if matchmaker == Matchmaker.pack else min
        self._by_players: dict[int, set[int]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_players)

    def add(self, server: int, players: int) -> None:
        self._by_players.setdefault(players, set()).add(server)

    def discard(self, server: int, players: int) -> None:
        if alike := self._by_players.get(players):
            alike.discard(server)
            if not alike:
                del self._by_players[players]

    def take(self) -> int:
        """Removes and returns the matchmaker's choice. Of equally full servers, that is the oldest."""
        players = self._best(self._by_players)
        server = min(self._by_players[players])
        self.discard(server, players)
        return server
