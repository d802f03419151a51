"""Where things live in the API, and how requests for them fail. Cheap to import, unlike the client."""

from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from crds.base import API_VERSION


class ObjectKey(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True)
class Resource:
    api_version: str
    plural: str

    def path(self, namespace: str | None = None, name: str | None = None, subresource: str | None = None) -> str:
        root = "/apis" if "/" in self.api_version else "/api"
        parts = [*(("namespaces", namespace) if namespace else ()), self.plural, name, subresource]
        return "/".join([root, self.api_version, *(quote(part, safe="") for part in parts if part)])

    def __str__(self) -> str:
        group = self.api_version.rpartition("/")[0]
        return f"{self.plural}.{group}" if group else self.plural


AUTOSCALERS = Resource(API_VERSION, "fleetautoscalers")
SETS = Resource(API_VERSION, "gameserversets")
REVISIONS = Resource("apps/v1", "controllerrevisions")
CRDS = Resource("apiextensions.k8s.io/v1", "customresourcedefinitions")
EVENTS = Resource("v1", "events")
NAMESPACES = Resource("v1", "namespaces")
SECRETS = Resource("v1", "secrets")
NODES = Resource("v1", "nodes")
PODS = Resource("v1", "pods")
LEASES = Resource("coordination.k8s.io/v1", "leases")


class ClusterError(Exception):
    """The cluster could not be used: no credentials, no connection, or a refusal."""


class ApiError(ClusterError):
    """The API server answered, with a failure."""

    def __init__(self, status: int, message: str, retry_after: float = 0.0) -> None:
        super().__init__(f"{message} (HTTP {status})")
        self.status = status
        self.retry_after = retry_after


class NotLeading(ClusterError):
    """The write was not sent, because this process does not hold the Lease."""


class Outdated(Exception):
    """An object changed after it was judged. Decide again."""
