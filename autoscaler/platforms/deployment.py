"""Scales Kubernetes's Deployments."""

from autoscaler.kube.resources import Resource
from autoscaler.platforms.pod_workloads import TEMPLATE_HASH
from autoscaler.platforms.replica_sets import through_replica_sets
from crds.external.workloads import PodWorkloadModel


class Deployment(PodWorkloadModel):
    KIND = "Deployment"
    API_VERSIONS = ("apps/v1",)


DEPLOYMENT = through_replica_sets(
    Resource("apps/v1", "deployments"),
    Deployment,
    hash_label=TEMPLATE_HASH,
    switch="deployments",
    description="Deployments.",
)
