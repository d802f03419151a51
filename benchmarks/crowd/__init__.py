"""Builds the crowded cluster of the fairness benchmark, and times requests for growth in it."""
