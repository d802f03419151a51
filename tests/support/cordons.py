"""Reads cordons off raw servers, without the code under test."""

from autoscaler.sandbox.agones_stand_in import FLEET_LABEL
from tests.support.workloads import pod_template

CORDONED = "fleetscale.dev/cordoned"
_TRACES = (CORDONED, "fleetscale.dev/cordoned-since", "fleetscale.dev/cordoned-by", "fleetscale.dev/removed-labels")
# The platforms that have cordons, each with the label that its matchmaker selects by.
MATCHMAKER_LABELS = {"Agones Fleet": FLEET_LABEL, "our set of GameServers": FLEET_LABEL, "our set of pods": "app"}


def cordon_of(server):
    return server["metadata"].get("labels", {}).get(CORDONED)


def image_of(server):
    """The image of a GameServer or a pod."""
    return server["spec"].get("template", server)["spec"]["containers"][0]["image"]


def traces_on(server):
    """The labels and annotations of a cordon that a server has."""
    metadata = server["metadata"]
    return [key for key in _TRACES if key in metadata.get("labels", {}) | metadata.get("annotations", {})]


def labelled_spec(platform):
    """What a target needs in its spec for its servers to have the matchmaker's label."""
    if MATCHMAKER_LABELS.get(platform, FLEET_LABEL) == FLEET_LABEL:
        return {}
    template = pod_template()
    return {"template": template | {"metadata": template["metadata"] | {"labels": {"app": "game"}}}}


def retiring(platform, **rules):
    """A `retire` that takes the matchmaker's label off. On GameServers, that is the default."""
    label = MATCHMAKER_LABELS[platform]
    return rules | ({} if label == FLEET_LABEL else {"removeLabels": [label]})
