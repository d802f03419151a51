"""Prints the commands' results, with a module for each kind of report.

All text goes through `terminal`, which spells out control characters, since names and messages come from a cluster.
"""
