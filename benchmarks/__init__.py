"""Measures speed and cost. `make bench` runs the benchmarks, and docs/contributing/performance.md has the results."""
