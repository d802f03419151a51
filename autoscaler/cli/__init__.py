"""Implements the `fleetscale` command. Anything slow to import is imported by the command that needs it."""
