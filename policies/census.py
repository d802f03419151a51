"""The names under which the parts of a Snapshot were first released. They now live in `policies.state.index`."""

from policies.state.index import Nodes
from policies.state.index import ServerIndex as Census
from policies.state.index import TargetServers as Members

__all__ = ["Census", "Members", "Nodes"]
