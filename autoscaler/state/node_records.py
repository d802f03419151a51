"""Decodes nodes, and Karpenter's NodeClaims and NodePools. An object that can't be read gives no record."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from autoscaler.kube.cache import Decoded, with_header
from autoscaler.state.decoding import decode_as, identity_only, report_failure
from crds.external.karpenter import Budget, NodeClaim, NodePool
from crds.external.node import Node, NodeState
from policies.retire.drift import Drift, drift_of

T = TypeVar("T")


def decode_node(raw: msgspec.Raw) -> Decoded[NodeState]:
    return _decode(raw, Node, Node.state)


def decode_node_claim(raw: msgspec.Raw) -> Decoded[Drift]:
    """Gives a record only for a claim whose node has drifted."""
    return _decode(raw, NodeClaim, drift_of)


def decode_node_pool(raw: msgspec.Raw) -> Decoded[tuple[Budget, ...]]:
    return _decode(raw, NodePool, NodePool.budgets)


def _decode(raw: msgspec.Raw, struct: type, read: Callable[[Any], T | None]) -> Decoded[T]:
    try:
        return with_header(raw, read(decode_as(raw, struct)))
    except Exception as error:
        report_failure(identity_only(raw), error)
        return with_header(raw, None)
