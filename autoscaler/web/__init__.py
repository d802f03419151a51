"""Holds all that a browser shows: the dashboard, the simulation's page, and the charts of both.

Python works out what to show, as plain values. All markup is in `templates/`, which `rendering.py` fills in with every
value escaped, so that names and messages from a cluster stay text. No page loads anything from elsewhere.
"""
