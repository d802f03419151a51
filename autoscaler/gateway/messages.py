"""Holds a call and its answer as they pass through the gateway, in one shape for REST and gRPC."""

from dataclasses import dataclass
from enum import StrEnum

# HTTP headers or gRPC metadata, in their order. Only gRPC has binary values.
Headers = tuple[tuple[str, str | bytes], ...]

# The allocator's words for its two refusals. Its flag --http-unallocated-status-code changes the code of the first, and
# a proxy's rate limit shares the default code, so only the words count. After these, the allocator knows of no server
# for the request. It may have stranded one by repeating a write whose answer it lost, but it can do that on any call.
_NONE_FREE = "there is no available GameServer to allocate"
_CONTENTION = "too many concurrent requests have overwhelmed the system"
_RESOURCE_EXHAUSTED = 8
_ABORTED = 10


class Result(StrEnum):
    ALLOCATED = "allocated"
    NONE_FREE = "none_free"
    CONTENTION = "contention"  # Another request took the chosen server, before anything was written.
    UNREACHABLE = "unreachable"  # No connection could be made, so nothing was sent.
    FAILED = "failed"  # Anything else. It may have allocated a server, so the gateway never repeats it.

    @property
    def is_refusal(self) -> bool:
        return self in (Result.NONE_FREE, Result.CONTENTION)


def result_of_error(code: int, text: str) -> Result:
    """Tells a certain refusal from other errors, by the gRPC code and message that both protocols carry."""
    if text == _NONE_FREE:
        return Result.NONE_FREE
    if text == _CONTENTION and code == _ABORTED:
        return Result.CONTENTION
    return Result.FAILED


@dataclass(frozen=True, slots=True)
class Message:
    protocol: str  # "rest" or "grpc".
    method: str  # The HTTP method.
    target: str  # The path and query, or the gRPC method.
    headers: Headers
    body: bytes
    address: str = ""  # Where the call came from, without the port.

    @property
    def size(self) -> int:
        return len(self.body) + sum(len(name) + len(value) for name, value in self.headers)

    def header(self, name: str) -> str:
        """Returns the first value of a header, whose name is given in lower case, or an empty string."""
        for key, value in self.headers:
            if key.lower() == name and isinstance(value, str):
                return value
        return ""


@dataclass(frozen=True, slots=True)
class Reply:
    result: Result
    code: int = 0  # The gRPC status code, which a REST error has in its body.
    text: str = ""  # The error's message.
    body: bytes = b""
    headers: Headers = ()
    trailers: Headers = ()  # Only for gRPC.
    status: int = 0  # Only for REST.


# The allocator's refusal with its default code.
USUAL_REFUSAL = Reply(Result.NONE_FREE, _RESOURCE_EXHAUSTED, _NONE_FREE)
