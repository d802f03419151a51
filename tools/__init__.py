"""Generates the files that follow from others. `make generate` runs it."""
