"""Holds the controllers, which read the caches, call the pure decisions, and write the results."""
