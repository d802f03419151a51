"""Loads a dry run's objects from files or from a cluster."""
