"""Hands our victims over to another platform's controller, and cleans up afterwards."""
