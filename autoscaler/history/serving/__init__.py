"""Serves the record over HTTP, from a controller or from the keeper."""
