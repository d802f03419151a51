"""Names the cluster's addresses and folders. They exist only inside its namespaces."""

from pathlib import Path

BRIDGE = "cluster0"
# The control plane, DNS and the registry are here, and so are the tests.
HOST = "10.200.0.1"
PODS = "10.244.0.0/16"
SERVICES = "10.96.0.0/16"
API_SERVICE = "10.96.0.1"
REGISTRY = "registry.example"

STATE = Path("/var/lib/cluster")
LOGS = Path("/var/log/cluster")
PROGRAMS = Path("/tmp/bin")
KUBECONFIG = STATE / "kubeconfig"
AUTHORITY = STATE / "ca.crt"
