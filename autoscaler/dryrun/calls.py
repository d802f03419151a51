"""Makes a dry run's callouts, when it is asked to. Slow to import, so nothing imports it otherwise."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from autoscaler.callouts.rounds import one_round, scale_request
from autoscaler.dryrun.inputs.blocking import run_blocking
from autoscaler.dryrun.inputs.inventory import Inventory
from crds.fields.policy import Node
from policies.rules.replies import Question, Replies
from policies.snapshot import Snapshot
from webhooks.client.callouts import Caller, ReadSecret, no_secrets
from webhooks.client.hosts import HostRules
from webhooks.client.http import Http


def call_out(
    inventory: Inventory,
    snapshot: Snapshot,
    unanswered: Callable[[Replies], Sequence[Node]],
    allowed_hosts: Iterable[str],
) -> Replies:
    """Makes one round of callouts. `unanswered` says which are still to be made, given the replies so far."""
    parsed = inventory.targets.get(snapshot.target.id)
    stored_status: Any = parsed.document.body.get("status") if parsed else None

    async def run() -> Replies:
        async with AsyncExitStack() as stack:
            secrets: ReadSecret = no_secrets
            if inventory.cluster:
                from autoscaler.callouts.secrets import read_secret
                from autoscaler.kube.client import connect
                from autoscaler.kube.connection import Credentials

                client = await stack.enter_async_context(connect(Credentials(*inventory.cluster)))
                secrets = partial(read_secret, client, snapshot.target.id.namespace)
            http = await stack.enter_async_context(Http(HostRules(allowed_hosts)))
            caller = Caller(http, secrets)
            stack.callback(caller.close)
            request = scale_request(snapshot.target, Question.about(snapshot), stored_status)
            return await one_round(caller, request, unanswered, {})

    return run_blocking(run())
