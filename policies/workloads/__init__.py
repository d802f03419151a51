"""Decisions about workloads that another controller runs, and to which we hand our victims."""
