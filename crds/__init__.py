"""Defines the resources that users write, validates them, reads manifests and generates the CRDs."""
