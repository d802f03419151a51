"""Runs the real Agones, from binaries that you supply, against the sandbox's API server."""
