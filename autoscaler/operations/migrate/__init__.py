"""Turns Agones's manifests into ours, and says how to put those in their place.

It reads a dry run's inventory, and writes nothing to a cluster. `convert` chooses the objects that move and builds
their manifests, with `set_spec` for a Fleet's spec. Each is validated as `validate` would, before it is printed.
`managers` finds the deploy tools that could undo the move, and `steps` words what the user does next.
"""

from autoscaler.operations.migrate.convert import Migration, check_route, migrate

__all__ = ["Migration", "check_route", "migrate"]
