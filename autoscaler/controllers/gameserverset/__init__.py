"""Implements the GameServerSet controller, which creates and removes a set's servers."""
