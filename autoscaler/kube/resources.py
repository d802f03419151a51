"""Defines the API's paths and the errors of requests. Unlike the client, this module is cheap to import."""

import re
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from crds.base import API_VERSION
from crds.external import karpenter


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
        scope = ["namespaces", namespace] if namespace else []
        parts = [*scope, self.plural, name, subresource]
        return "/".join([root, self.api_version, *(quote(part, safe="") for part in parts if part)])

    def __str__(self) -> str:
        group = self.api_version.rpartition("/")[0]
        return f"{self.plural}.{group}" if group else self.plural


AUTOSCALERS = Resource(API_VERSION, "fleetautoscalers")
SETS = Resource(API_VERSION, "gameserversets")
POOLS = Resource(API_VERSION, "fleetpools")
DEMANDS = Resource(API_VERSION, "fleetdemands")
REVISIONS = Resource("apps/v1", "controllerrevisions")
CRDS = Resource("apiextensions.k8s.io/v1", "customresourcedefinitions")
EVENTS = Resource("v1", "events")
NAMESPACES = Resource("v1", "namespaces")
SECRETS = Resource("v1", "secrets")
NODES = Resource("v1", "nodes")
NODE_CLAIMS = Resource(karpenter.API_VERSION, "nodeclaims")
NODE_POOLS = Resource(karpenter.API_VERSION, "nodepools")
PODS = Resource("v1", "pods")
LEASES = Resource("coordination.k8s.io/v1", "leases")
# A write through v1alpha1 drops the fields that only this version has.
CLONE_SETS = Resource("apps.kruise.io/v1beta1", "clonesets")
_CLONE_SET_PATH = re.compile(f"/apis/{CLONE_SETS.api_version}/((?:namespaces/[^/]+/)?{CLONE_SETS.plural}(?:/.*)?)")


def older_path(path: str) -> str | None:
    """Return the path to try if this one is not found. Older releases of Kruise serve CloneSets only as v1alpha1."""
    found = _CLONE_SET_PATH.fullmatch(path)
    return f"/apis/apps.kruise.io/v1alpha1/{found[1]}" if found else None


class ClusterError(Exception):
    """The cluster could not be used: no credentials, no connection, or a refusal."""


class ApiError(ClusterError):
    """The API server answered, with a failure."""

    def __init__(self, status: int, message: str, retry_after: float = 0.0, *, reason: str | None = None) -> None:
        super().__init__(f"{message} (HTTP {status})")
        self.status = status
        self.retry_after = retry_after
        # The code in a JSON refusal. It is empty if that has none, and None if the answer was no such JSON.
        self.reason = reason

    @staticmethod
    def without_status(text: str) -> str:
        """Returns the server's own words, from the text of such an error."""
        return re.sub(r" \(HTTP \d+\)$", "", text)


class NotLeading(ClusterError):
    """The write was not sent, because this process does not hold the Lease."""


class Outdated(Exception):
    """An object changed after it was read, so the decision has to be made again."""
