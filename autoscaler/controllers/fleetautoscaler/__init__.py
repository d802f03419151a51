"""Implements the FleetAutoscaler controller, which sets each target's replica count."""
