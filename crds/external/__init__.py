"""Models other projects' resources, as far as we read them.

Unknown fields are passed over, since a newer version may add some. Targets are pydantic models, which give good
messages. Servers, nodes and other objects that come in thousands are msgspec structs, which skip what we don't read.
Here are Agones's, Karpenter's and Kubernetes's, and what all workloads share. A model that only one platform reads is
in that platform's module, in `autoscaler.platforms`.
"""
