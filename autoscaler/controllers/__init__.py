"""The controllers: they keep caches, call the pure decisions, and write the results."""
