"""Finds connections whose other end has died without a word, as when its node is lost."""

import socket

_SILENT_SECONDS = 15


def notice_dead_peer(connection: socket.socket) -> None:
    """Has TCP probe an idle connection. gRPC's pings would do too, but the allocator hangs up on frequent ones."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    options = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 2, "TCP_KEEPCNT": 3, "TCP_USER_TIMEOUT": _SILENT_SECONDS * 1000}
    for name, value in options.items():
        if hasattr(socket, name):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
