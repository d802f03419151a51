"""Moves live servers from an Agones Fleet to a set, and back."""
