"""Tells a gRPC client to take its next calls elsewhere, while the server still serves those that are on their way.

grpcio sends HTTP/2's GOAWAY only as it stops, and cancels each call that comes before the client has seen it.
"""

from autoscaler.gateway.relay import End

_HEADER_BYTES = 9
# HEADERS and CONTINUATION. No other frame may come between these until one has the flag END_HEADERS.
_HEADER_FRAMES = (1, 9)
_END_HEADERS = 4
# 8 bytes of type 7, on stream 0: all streams so far will be served, and there is no error.
GOAWAY = bytes.fromhex("000008 07 00 00000000  7fffffff 00000000")


class ServerEnd(End):
    """The relay's end at grpcio. It follows the frames that pass, to know where one more may go."""

    def __init__(self) -> None:
        super().__init__()
        self._header = b""
        self._left = 0  # Of the present frame's payload.
        self._may_follow = False  # The server's own settings must come first.
        self._is_due = False

    def send_client_away(self) -> None:
        self._is_due = True
        self.data_received(b"")

    def data_received(self, data: bytes) -> None:
        self._follow(data)
        if self._is_due and self._may_follow and not self._header and not self._left:
            self._is_due = False
            data += GOAWAY
        if data:
            super().data_received(data)

    def _follow(self, data: bytes) -> None:
        position = 0
        while position < len(data):
            if self._left:
                skipped = min(self._left, len(data) - position)
                self._left -= skipped
                position += skipped
                continue
            part = data[position : position + _HEADER_BYTES - len(self._header)]
            self._header += part
            position += len(part)
            if len(self._header) == _HEADER_BYTES:
                kind, flags = self._header[3:5]
                self._left = int.from_bytes(self._header[:3])
                self._may_follow = kind not in _HEADER_FRAMES or bool(flags & _END_HEADERS)
                self._header = b""
