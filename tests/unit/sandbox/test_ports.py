import socket

import pytest

from autoscaler.sandbox.process import LOOPBACK, free_ports


def test_a_free_port_is_kept_from_others_until_its_server_listens():
    (port,) = free_ports(1)
    with socket.socket() as other, pytest.raises(OSError, match="in use"):
        other.bind((LOOPBACK, port))
    with socket.create_server((LOOPBACK, port)):
        socket.create_connection((LOOPBACK, port)).close()
