"""Looks after plain pods that are in use: it protects them from eviction, and removes those whose game has exited."""
