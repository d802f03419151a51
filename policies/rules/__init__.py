"""Computes the answer of each policy type, and walks a policy's tree."""
