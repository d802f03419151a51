"""Measures fleetscale's speed and cost. `make bench` runs the benchmarks, and docs/performance.md has the results."""
