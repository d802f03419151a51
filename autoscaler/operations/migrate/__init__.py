"""Turns Agones's manifests into ours, and says how to put those in their place."""

from autoscaler.operations.migrate.convert import Migration, check_route, migrate

__all__ = ["Migration", "check_route", "migrate"]
