"""Holds what the controllers know of the cluster: informers, expectations and live reads."""
