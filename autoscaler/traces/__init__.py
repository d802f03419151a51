"""Reads demand over time from CSV files and from Prometheus."""
