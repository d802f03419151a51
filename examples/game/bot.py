"""Plays one match of the example game, and says whether it lasted to the end."""

import argparse
import asyncio
import secrets
import socket
import sys
from contextlib import suppress

PING_SECONDS = 0.5
# A server that has been silent for this long is lost.
TIMEOUT_SECONDS = 10


class MatchLost(Exception):
    """The server did not see the match through. The message says how."""


class Bot:
    def __init__(self, host: str, port: int) -> None:
        self._name = f"bot-{secrets.token_hex(4)}"
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._socket.connect((host, port))

    def __enter__(self) -> "Bot":
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    async def join(self) -> str:
        """Returns the game's version."""
        return await self._ask("JOIN", "WELCOME")

    async def play(self, until: asyncio.Event) -> None:
        while not until.is_set():
            await self._ask("PING", "PONG")
            await asyncio.sleep(PING_SECONDS)
        await self._ask("PING", "PONG")
        await self._ask("LEAVE", "BYE")

    async def _ask(self, verb: str, expected: str) -> str:
        """Asks until the answer comes, since UDP may lose either. Returns the rest of the answer."""
        loop = asyncio.get_running_loop()
        for _ in range(int(TIMEOUT_SECONDS / PING_SECONDS)):
            with suppress(OSError):  # A closed port is reported here, and so is a timeout.
                await loop.sock_sendall(self._socket, f"{verb} {self._name}".encode())
                async with asyncio.timeout(PING_SECONDS):
                    return await self._receive(expected)
            await asyncio.sleep(0.1)
        raise MatchLost("the server stopped answering")

    async def _receive(self, expected: str) -> str:
        while True:
            answer = await asyncio.get_running_loop().sock_recv(self._socket, 1024)
            word, _, rest = answer.decode(errors="replace").partition(" ")
            if word == expected:
                return rest
            if word == "FULL":
                raise MatchLost("the server had no room")
            if word == "UNKNOWN":
                raise MatchLost("the server has forgotten the match")


async def main(host: str, port: int, seconds: float) -> None:
    over = asyncio.Event()
    with Bot(host, port) as bot:
        print(f"Joined version {await bot.join()}.", flush=True)
        asyncio.get_running_loop().call_later(seconds, over.set)
        await bot.play(over)
    print("Played to the end.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("host")
    parser.add_argument("--port", type=int, default=7654)
    parser.add_argument("--seconds", type=float, default=10)
    arguments = parser.parse_args()
    try:
        asyncio.run(main(arguments.host, arguments.port, arguments.seconds))
    except (MatchLost, OSError) as error:
        sys.exit(f"Match lost: {error}.")
