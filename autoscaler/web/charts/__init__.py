"""Draws the charts of the simulation's page and of the dashboard."""
