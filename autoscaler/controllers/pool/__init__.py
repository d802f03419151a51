"""Runs FleetPools: their budget, their headroom and their status."""
