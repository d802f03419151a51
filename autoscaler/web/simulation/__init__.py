"""Writes the simulator's report as one HTML file."""
