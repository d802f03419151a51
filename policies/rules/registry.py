"""Lists the leaf policies, by the `type` that selects each."""

from collections.abc import Mapping

from policies.rules import adaptive, buffer, callout, capacity
from policies.rules.rule import PolicyRule

RULES: Mapping[str, PolicyRule] = {
    "Buffer": buffer.RULE,
    "Counter": capacity.RULE,
    "List": capacity.RULE,
    "Adaptive": adaptive.RULE,
    "Webhook": callout.SIZE_RULE,
    "Wasm": callout.SIZE_RULE,
    "Prometheus": callout.QUERY_RULE,
}
