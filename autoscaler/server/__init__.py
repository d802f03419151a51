"""The controller's HTTP endpoints."""
