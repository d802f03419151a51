"""Joins policies to webhooks: asks what a decision needs, and hands the replies back as data."""
