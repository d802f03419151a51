"""Turns the reply to a Webhook, Wasm or Prometheus policy into its answer."""

from fractions import Fraction
from math import ceil

from crds.fields.callouts import PrometheusPolicy
from crds.fields.policy import Node
from policies.decision import Answer
from policies.rules.buffer import clamp, spare_wanted
from policies.rules.replies import QueryResult


def callout_answer(node: Node, value: int | Fraction | QueryResult | None, current: int, cordoned: int = 0) -> Answer:
    """Returns a reply as an answer. A query knows nothing of the `cordoned` servers, so they come on top of it."""
    if isinstance(value, QueryResult):
        value = value.value
    if value is None:
        return Answer(current, current, node.policy.type, (f"{node.label} says to keep the size.",))
    block = node.policy.block
    if not isinstance(block, PrometheusPolicy):
        return Answer(ceil(value), ceil(value), node.policy.type, (f"{node.label} answers {value}.",))
    needed = ceil(Fraction(value) / block.target_per_server)
    spare, arithmetic = spare_wanted(block, needed)
    replicas, limits = clamp(needed + spare + cordoned, block.min_replicas, block.max_replicas)
    reasons = (
        f"The query gives {float(value):.10g}, which at {block.target_per_server} a server takes {needed}.",
        *arithmetic,
        *([f"{needed} + a buffer of {spare} = {needed + spare}."] if spare else []),
        *([f"With {cordoned} cordoned, that makes {needed + spare + cordoned}."] if cordoned else []),
        *limits,
    )
    return Answer(replicas, needed + spare + cordoned, node.policy.type, reasons)
