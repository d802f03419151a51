"""Tells whether a request comes from another user of this machine, who is not to borrow our user's rights.

Only Linux says who owns a connection. Elsewhere, and for a tunnel that our user has opened, everybody counts as ours.
"""

import os
from pathlib import Path

_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
_ROOT = 0


def _trusted_users() -> set[int]:
    """Root can read our kubeconfig anyway."""
    return {os.getuid(), _ROOT}


def is_another_user(their_port: int, our_port: int) -> bool:
    ends = (f":{their_port:04X}", f":{our_port:04X}")
    for table in _TABLES:
        try:
            _, *lines = table.read_text().splitlines()
        except (OSError, ValueError):
            continue
        for line in lines:
            _, local, remote, _, _, _, _, owner, *_ = line.split()
            if (local[-5:], remote[-5:]) == ends and int(owner) not in _trusted_users():
                return True
    return False
