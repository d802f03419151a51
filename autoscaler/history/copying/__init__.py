"""Copies the record from pod to pod, so that it outlasts each of them.

A pod asks its peers which times they hold, and fetches excerpts of those that it lacks. It never replaces a time that
it has. A new replica does so once, before it is ready. The keeper, which has the only volume, does so for ever.
"""
