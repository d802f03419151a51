"""Serves the controller's HTTP endpoints."""
