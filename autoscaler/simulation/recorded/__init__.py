"""Turns a controller's record into requests that can be replayed, and compares replays with what really ran."""
