from unittest.mock import Mock

import pytest

from autoscaler.gateway.relay import End
from autoscaler.gateway.serving.goaway import GOAWAY, ServerEnd


def frame(kind, flags, size):
    return size.to_bytes(3) + bytes([kind, flags]) + bytes(4 + size)


# Settings, a header block in two frames, data, and an empty frame.
GROUPS = [frame(4, 0, 6), frame(1, 0, 3) + frame(9, 4, 2), frame(0, 0, 20), frame(4, 1, 0)]


@pytest.mark.parametrize("step", [1, 7])
async def test_goaway_goes_once_and_only_between_whole_frames(step):
    stream = b"".join(GROUPS)
    allowed = [b"".join([*GROUPS[:count], GOAWAY, *GROUPS[count:]]) for count in range(1, len(GROUPS) + 1)]
    for asked_at in range(0, len(stream), step):
        sent = bytearray()
        client, server = End(), ServerEnd()
        client.connection_made(Mock(write=sent.extend, is_closing=lambda: False))
        server.connection_made(Mock())
        client.join(server)
        for position in range(0, len(stream), step):
            if position == asked_at:
                server.send_client_away()
            server.data_received(stream[position : position + step])
        assert sent in allowed
