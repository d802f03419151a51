"""Talks to the Kubernetes API: credentials, requests, watch caches, work queues and leader election."""
