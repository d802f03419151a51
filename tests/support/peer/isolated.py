"""Runs a command in a network namespace that has only loopback: `python -m tests.support.peer.isolated COMMAND`.

Agones listens on every interface and has no flag to stop that, so it is given no other interface to listen on.
The other platforms' real controllers get the same treatment.
"""

import asyncio
import os
import socket
import sys

from autoscaler.sandbox.binaries import CONTROL_PLANE, HELM, PROMETHEUS, SandboxError, install


def is_isolated():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def require_isolation():
    if not is_isolated():
        raise SandboxError("a peer may start only where there is nothing but loopback; start it through make")


if __name__ == "__main__":
    for packages in (CONTROL_PLANE, HELM, PROMETHEUS):  # Download first, since the new namespace has no network.
        asyncio.run(install(packages))
    inside = 'ip link set lo up && exec "$@"'
    os.execvp("unshare", ["unshare", "--net", "--map-root-user", "sh", "-c", inside, "sh", *sys.argv[1:]])
