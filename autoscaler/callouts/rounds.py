"""Makes one round of an autoscaler's callouts, for the controller and for `what-if --call`."""

import asyncio
import time
import uuid
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import msgspec

from crds.base import FieldPath
from crds.fields.policy import Node
from policies.rules.replies import Failure, QueryResult, Question, Replies, Reply
from policies.snapshot import Target
from webhooks.client.callouts import Caller
from webhooks.client.errors import CalloutError
from webhooks.client.partial import PartialNumber
from webhooks.review import FleetStatus, ScaleRequest

# Called after each callout with its type, its duration in seconds, and whether it gave an answer.
OnCallout = Callable[[str, float, bool], object]


def scale_request(target: Target, question: Question, stored_status: Any) -> ScaleRequest:
    """Builds what a webhook is sent. Only the running total of allocations comes from the stored status."""
    allocations = stored_status.get("allocations") if isinstance(stored_status, dict) else None
    status = {**question.status, "allocations": allocations if type(allocations) is int else 0}
    return ScaleRequest(
        uid="",
        name=target.id.name,
        namespace=target.id.namespace,
        status=msgspec.convert(status, FleetStatus),
        labels={key: str(value) for key, value in target.labels.items()},
        annotations={key: str(value) for key, value in target.annotations.items()},
    )


async def one_round(
    caller: Caller,
    request: ScaleRequest,
    unanswered: Callable[[Replies], Sequence[Node]],
    last: Replies,
    on_callout: OnCallout = lambda *_: None,
) -> Replies:
    """Asks until `unanswered` needs nothing more. A Chain's entry is asked only if those before it had no answer."""

    async def ask(node: Node) -> Reply:
        try:
            reply = await caller.ask(node, msgspec.structs.replace(request, uid=str(uuid.uuid4())))
            return QueryResult(Fraction(reply), reply.partial) if isinstance(reply, PartialNumber) else reply
        except CalloutError as error:
            message = str(error)
        except Exception as error:  # Whatever a reply provokes must stay with this autoscaler.
            message = f"unexpected {type(error).__name__}"
        before = last.get(node.path)
        return Failure(message, before.ticks + 1 if isinstance(before, Failure) else 1)

    async def timed(node: Node) -> Reply:
        started = time.monotonic()
        reply = await ask(node)
        on_callout(node.policy.type, time.monotonic() - started, not isinstance(reply, Failure))
        return reply

    replies: dict[FieldPath, Reply] = {}
    while nodes := unanswered(replies):
        together = _asked_together(nodes)
        answers = await asyncio.gather(*map(timed, together))
        replies |= zip((node.path for node in together), answers, strict=True)
    return replies


def _asked_together(nodes: Sequence[Node]) -> list[Node]:
    """Returns the callouts to make at once: all of them, or in a Chain those of the first entry that has any."""
    first_entry = nodes[0].path[:2]
    return [node for node in nodes if node.path[:1] != ("chain",) or node.path[:2] == first_entry]
