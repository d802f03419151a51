"""fleetscale's Python API: the dry run, as functions.

>>> from autoscaler import load_files, what_if
>>> report = what_if(load_files("examples/lobby"), changes={"policy.buffer.bufferSize": 10})
>>> report.decisions[0].desired_replicas
14
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from autoscaler.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """Loaded on first use, so that the command line can prepare the interpreter before the heavy imports."""
        api = import_module("autoscaler.api")
        if name in ("__all__", *api.__all__):
            return getattr(api, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
