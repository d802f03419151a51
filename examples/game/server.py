"""A game server with no game: players join over UDP, ping it, and leave. The match ends when the last one has left.

It reports to Agones if it has Agones's sidecar, and otherwise runs as a plain pod. README.md has the settings.
"""

import asyncio
import os
import signal
import sys
import time

from platforms import find_platform

PORT = int(os.environ.get("PORT", "7654"))
VERSION = os.environ.get("VERSION", "1")
CAPACITY = int(os.environ.get("CAPACITY", "10"))
REUSE = os.environ.get("REUSE") == "true"
FAULT = os.environ.get("FAULT", "")
FAULT_SECONDS = float(os.environ.get("FAULT_SECONDS", "3"))

FAULTS = {
    "crash": lambda: os._exit(1),
    "exit": lambda: os._exit(0),
    "hang": lambda: time.sleep(10**6),
}
# A player who has been silent for this long has gone.
TIMEOUT_SECONDS = 30
# After the match, the last player may still be asking for a goodbye that was lost.
LINGER_SECONDS = 1


class Match(asyncio.DatagramProtocol):
    def __init__(self) -> None:
        # When each player was last heard.
        self.players: dict[str, float] = {}
        self.has_begun = False
        self.is_over = False

    def connection_made(self, transport: asyncio.DatagramTransport) -> None:
        self._transport = transport

    def datagram_received(self, data: bytes, address: tuple[str, int]) -> None:
        verb, _, player = data.decode(errors="replace").strip().partition(" ")
        self._transport.sendto(self._answer(verb, player).encode(), address)

    def _answer(self, verb: str, player: str) -> str:
        if verb == "JOIN" and player:
            return self._join(player)
        if verb == "PING" and player in self.players:
            self.players[player] = time.monotonic()
            return "PONG"
        if verb == "LEAVE" and self.has_begun:
            self.players.pop(player, None)
            return "BYE"
        return "UNKNOWN"

    def _join(self, player: str) -> str:
        if player not in self.players and (self.is_over or len(self.players) >= CAPACITY):
            return "FULL"
        if FAULT and not self.has_begun:
            asyncio.get_running_loop().call_later(FAULT_SECONDS, FAULTS[FAULT])
        self.has_begun = True
        self.players[player] = time.monotonic()
        return f"WELCOME {VERSION}"

    def drop_silent_players(self) -> None:
        since = time.monotonic() - TIMEOUT_SECONDS
        self.players = {player: heard for player, heard in self.players.items() if heard > since}


async def host_match(match: Match, platform) -> None:
    reported = 0
    while not match.is_over:
        await asyncio.sleep(0.2)
        match.drop_silent_players()
        count = len(match.players)
        match.is_over = match.has_begun and not count
        if count != reported and await platform.report_players(count, CAPACITY):
            reported = count
    await asyncio.sleep(LINGER_SECONDS)


async def main() -> None:
    loop = asyncio.get_running_loop()
    # A real game might play on for its grace period. This one stops, so that a wrong deletion shows as a lost match.
    loop.add_signal_handler(signal.SIGTERM, os._exit, 0)
    _, match = await loop.create_datagram_endpoint(Match, local_addr=("0.0.0.0", PORT))
    platform = find_platform(PORT)
    await platform.start()
    print(f"Version {VERSION} is ready on UDP port {PORT}.", flush=True)
    await host_match(match, platform)
    while REUSE:
        match.has_begun = False
        match.is_over = False
        await platform.ready_again()
        await host_match(match, platform)
    await platform.shut_down()


if __name__ == "__main__":
    if FAULT and FAULT not in FAULTS:
        sys.exit(f"FAULT is {FAULT!r}, and must be one of: {', '.join(FAULTS)}.")
    asyncio.run(main())
