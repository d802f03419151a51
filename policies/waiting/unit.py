"""Tells what an autoscaler's FleetDemands count: whole servers, or the slots of one counter or list."""

from collections.abc import Mapping

from crds.fields.policy import Policy
from policies.rules.evaluation import keys_named
from policies.servers import Key, Usage


def demand_unit(policy: Policy, template: Mapping[Key, Usage]) -> Key | None:
    """Returns the first counter or list that the policy names and the template has. None stands for whole servers.

    It does not depend on which part of the policy applies now, so a reporter's numbers keep their meaning all day.
    """
    return next((key for key in keys_named(policy, template) if key in template), None)
