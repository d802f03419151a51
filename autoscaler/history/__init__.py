"""Keeps the record of what happened to each autoscaler, and reads it back."""
