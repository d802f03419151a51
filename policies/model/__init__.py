"""Keeps the indexes and totals over servers from which decisions are made."""
