"""Fuzzes the parsers that we wrote, with atheris. `make fuzz` runs it; CI does not."""
