"""Loads a dry run's objects from files, from Python values or from a cluster.

Every source gives the same items, which `autoscaler.manifests` sorts into Agones's objects, ours and the rest.
`workloads` finds the other platforms' objects among the rest, and `inventory` indexes them all as the controller's
caches would. `cluster` is imported only when it is used, because the Kubernetes client is slow to import.
"""
