"""Says who may report demand for a namespace.

A client certificate can't say that. The allocator lets any valid one into every namespace, and Agones's chart hands the
same one, with no name in it, to all of them. So the grant is a bearer token, in a folder such as a mounted Secret. A
file is named NAMESPACE or NAMESPACE.MATCHMAKER, and has a token on each line, so that one can be replaced with no gap.
"""

import logging
from hashlib import sha256
from math import inf
from pathlib import Path

from autoscaler.kube.clock import monotonic
from crds.parsing.text import printable

log = logging.getLogger(__name__)
MIN_TOKEN_LENGTH = 16
_REREAD_SECONDS = 1.0


class Grants:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # By the namespace and the token's hash. The time that a lookup takes then says nothing about any token.
        self._matchmakers: dict[tuple[str, bytes], str] = {}
        self._read_at = -inf
        self._complaints: set[str] = set()

    def matchmaker(self, namespace: str, token: str) -> str | None:
        """Returns the name that this token has in the namespace, which may be empty, or None if it has no grant."""
        if monotonic() >= self._read_at + _REREAD_SECONDS:
            self._read()
            self._read_at = monotonic()
        return self._matchmakers.get((namespace, sha256(token.encode(errors="replace")).digest()))

    def _read(self) -> None:
        matchmakers = {}
        complaints = set()
        try:
            # A mounted Secret has entries of the kubelet's own, which start with dots.
            files = sorted(path for path in self._folder.iterdir() if not path.name.startswith("."))
        except OSError as error:
            files = []
            complaints.add(f"Nobody may report demand: {error}")
        for path in files:
            namespace, _, name = path.name.partition(".")
            try:
                tokens = path.read_bytes().split()
            except OSError as error:
                tokens = []
                complaints.add(f"Some tokens are ignored: {error}")
            for token in tokens:
                if len(token) < MIN_TOKEN_LENGTH:
                    complaints.add(f"A token in {path} is ignored: it has fewer than {MIN_TOKEN_LENGTH} characters")
                else:
                    matchmakers[namespace, sha256(token).digest()] = name
        for complaint in sorted(complaints - self._complaints):
            log.warning("%s", printable(complaint))
        self._matchmakers = matchmakers
        self._complaints = complaints
