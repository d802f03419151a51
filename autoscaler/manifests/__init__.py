"""Reads manifests: files to documents (`sources`), and documents to resources (`resources`)."""
