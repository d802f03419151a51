"""Holds one adapter for each platform, which reads the platform's objects into the records that policies use."""
