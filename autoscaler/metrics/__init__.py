"""Builds the controller's Prometheus metrics."""
