"""Asks webhooks and Prometheus for a size."""
