"""Indexes and totals over servers, from which decisions are made."""
