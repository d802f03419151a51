"""Keeps the released names of a Snapshot's parts importable. The classes live in `policies.state.index`."""

from policies.state.index import Nodes
from policies.state.index import ServerIndex as Census
from policies.state.index import TargetServers as Members

__all__ = ["Census", "Members", "Nodes"]
