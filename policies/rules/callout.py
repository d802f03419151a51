"""Turns the reply to a Webhook, Wasm or Prometheus policy into its answer.

These rules are asked only once there is a reply that is no failure. `evaluation` deals with the other cases.
"""

from collections.abc import Mapping
from fractions import Fraction
from math import ceil

from crds.fields.callouts import PrometheusPolicy
from crds.fields.policy import Node
from policies.decision import Answer
from policies.demand import Demand
from policies.rules.arithmetic import clamp
from policies.rules.buffer import spare_wanted
from policies.rules.replies import Failure, QueryResult
from policies.rules.rule import PolicyInputs, PolicyRule


def _size_answer(node: Node, inputs: PolicyInputs) -> Answer:
    value = _value_replied(node, inputs)
    if value is None:
        return _keep_size(node, inputs)
    return Answer(ceil(value), ceil(value), node.policy.type, (f"{node.label} answers {value}.",))


def _query_answer(node: Node, inputs: PolicyInputs) -> Answer:
    value = _value_replied(node, inputs)
    if value is None:
        return _keep_size(node, inputs)
    policy: PrometheusPolicy = node.policy.block
    needed = ceil(Fraction(value) / policy.target_per_server)
    reasons = [f"The query gives {float(value):.10g}, which at {policy.target_per_server} a server takes {needed}."]
    needed = max(needed, inputs.seated - inputs.view.cordoned)  # The query may count those who wait, or may not.
    spare, arithmetic = spare_wanted(policy, needed)
    reasons += arithmetic
    wish = needed + spare
    if spare:
        reasons.append(f"{needed} + a buffer of {spare} = {wish}.")
    if inputs.view.cordoned:  # A query knows nothing of these, so they come on top.
        wish += inputs.view.cordoned
        reasons.append(f"With {inputs.view.cordoned} cordoned, that makes {wish}.")
    replicas, limits = clamp(wish, policy.min_replicas, policy.max_replicas)
    return Answer(replicas, wish, node.policy.type, (*reasons, *limits), most=policy.max_replicas)


def size_asked(node: Node, reply: int | Fraction | QueryResult | None, current: int) -> int:
    """Returns the servers that a reply asks for, with no minimum or maximum."""
    value = reply.value if isinstance(reply, QueryResult) else reply
    if value is None:
        return current
    policy = node.policy.block
    if not isinstance(policy, PrometheusPolicy):
        return ceil(value)
    needed = ceil(Fraction(value) / policy.target_per_server)
    return needed + spare_wanted(policy, needed)[0]


def _value_replied(node: Node, inputs: PolicyInputs) -> int | Fraction | None:
    reply = inputs.replies[node.path]
    assert not isinstance(reply, Failure)
    return reply.value if isinstance(reply, QueryResult) else reply


def _keep_size(node: Node, inputs: PolicyInputs) -> Answer:
    reasons = (f"{node.label} says to keep the size.",)
    most = getattr(node.policy.block, "max_replicas", None)
    return Answer(inputs.current, inputs.current, node.policy.type, reasons, most=most)


def _replica_count(policy: object, demands: Mapping[str, Demand], current: int) -> int:
    return current


SIZE_RULE = PolicyRule(_size_answer, grows_by_totals=True, reusable=True, depends_on=_replica_count)
QUERY_RULE = PolicyRule(_query_answer, grows_by_totals=True, reusable=True, depends_on=_replica_count)
