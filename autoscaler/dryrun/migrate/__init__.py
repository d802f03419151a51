"""Turns Agones's manifests into ours, and says how to put those in their place."""

from autoscaler.dryrun.migrate.convert import Migration, migrate

__all__ = ["Migration", "migrate"]
