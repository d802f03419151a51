"""Replays demand through the real policies in virtual time."""
