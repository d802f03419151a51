"""Prometheus metrics. Gauges are read from the caches at each scrape, so a deleted object leaves no series."""
