"""Holds all that a browser shows."""
