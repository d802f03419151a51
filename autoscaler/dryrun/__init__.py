"""Implements the read-only commands: what-if, order, validate and migrate."""
