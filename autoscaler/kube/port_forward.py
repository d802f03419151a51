"""Sends GET requests to a port on a pod's loopback, through the API server and the pod's kubelet.

The `kubernetes` library can forward a port only in its blocking client, so this speaks the WebSocket protocol itself.
The first byte of a message names its channel: 0 for the port's data, and 1 for the kubelet's errors. Each channel
opens with a message that holds only the port's number.
"""

import http.client
import io
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
import msgspec

from autoscaler.kube.client import Client
from autoscaler.kube.failures import why_no_answer
from autoscaler.kube.resources import PODS, ApiError, ClusterError, ObjectKey
from autoscaler.kube.throttle import retry_after
from crds.parsing.text import excerpt

_PROTOCOL = "v4.channel.k8s.io"
_DATA = b"\0"
_END_OF_HEAD = b"\r\n\r\n"
_MAX_HEAD_BYTES = 1 << 16
_MAX_BODY_BYTES = 1 << 27


class CannotForward(ClusterError):
    """The API server or the kubelet has refused the port-forward, so the pod was not reached."""

    def __init__(self, pod: ObjectKey, status: int, wait: float) -> None:
        if status == 403:
            cause = f"you may not get and create pods/portforward in the namespace {pod.namespace}"
        else:
            cause = f"no port could be forwarded to the pod {pod.name}"
        super().__init__(f"{cause} (HTTP {status})")
        self.status = status
        self.retry_after = wait


class _Refusal(msgspec.Struct):
    message: str
    reason: str = ""


class PortForward:
    """One connection to the port. It takes one request at a time."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self._open_channels: set[bytes] = set()
        self._received = bytearray()

    async def get(self, path: str) -> bytes:
        """Returns the answer's body. Raises ApiError for any status but 200, or else ClusterError."""
        await self._socket.send_bytes(_DATA + f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        while _END_OF_HEAD not in self._received and len(self._received) < _MAX_HEAD_BYTES:
            await self._receive()
        head, _, self._received = self._received.partition(_END_OF_HEAD)
        status, length = _read_head(bytes(head))
        while len(self._received) < length:
            await self._receive()
        body = bytes(self._received[:length])
        del self._received[:length]
        if status != 200:
            raise _error_in(status, body)
        return body

    async def _receive(self) -> None:
        message = await self._socket.receive()
        if message.type != aiohttp.WSMsgType.BINARY:
            raise ClusterError("the port-forward ended before the answer did")
        channel = message.data[:1]
        content = message.data[1:]
        if channel not in self._open_channels:
            self._open_channels.add(channel)
        elif channel == _DATA:
            self._received += content
        else:
            raise ClusterError(" ".join(content.decode(errors="replace").split())[:500])


def _read_head(head: bytes) -> tuple[int, int]:
    """Returns the status, and the length of the body."""
    status_line, _, fields = head.partition(b"\r\n")
    try:
        status = int(status_line.split()[1])
        length = int(http.client.parse_headers(io.BytesIO(fields)).get("Content-Length", ""))
    except (IndexError, ValueError, http.client.HTTPException):
        raise ClusterError("that is not an answer of fleetscale's") from None
    if not 0 <= length <= _MAX_BODY_BYTES:
        raise ClusterError(f"an answer of {length} bytes is not one of fleetscale's")
    return status, length


def _error_in(status: int, body: bytes) -> ApiError:
    try:
        refusal = msgspec.json.decode(body, type=_Refusal)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return ApiError(status, excerpt(body.decode(errors="replace").strip()))
    return ApiError(status, refusal.message, reason=refusal.reason)


@asynccontextmanager
async def port_forward(client: Client, pod: ObjectKey, port: int) -> AsyncIterator[PortForward]:
    """Needs `get` on pods/portforward, and from Kubernetes 1.35 on `create` too. The caller limits the time."""
    try:
        async with client.websocket(f"{PODS.path(*pod, 'portforward')}?ports={port}", _PROTOCOL) as socket:
            yield PortForward(socket)
    except aiohttp.WSServerHandshakeError as error:
        wait = retry_after(error.headers.get("Retry-After", "")) if error.headers else None
        raise CannotForward(pod, error.status, wait or 0.0) from None
    except (aiohttp.ClientError, ConnectionError) as error:
        raise ClusterError(f"can't reach {client.host}: {why_no_answer(error)}") from None
