"""The earlier place of `autoscaler.state.debug`."""

from autoscaler.state.debug import debug, debugging

__all__ = ["debug", "debugging"]
